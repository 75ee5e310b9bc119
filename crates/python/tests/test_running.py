"""Threads, processes, interrupts and progress."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import whorls
from conftest import TINY
from whorls import _display


def test_threads_share_a_model(coarse, burgers):
    def draw(seed):
        return burgers.assimilate(coarse, members=1, seed=seed)

    with ThreadPoolExecutor(4) as threads:
        assert_array_equal(list(threads.map(draw, range(8))), [draw(seed) for seed in range(8)])


def test_a_filter_refuses_a_second_call_at_once():
    def forecast(states):
        with ThreadPoolExecutor(1) as other, pytest.raises(RuntimeError, match="in another call"):
            other.submit(etkf.assimilate).result()
        return states + 1

    etkf = whorls.EnsembleFilter(forecast, np.eye(3), noise=1, method="etkf")
    etkf.assimilate()
    assert_array_equal(etkf.assimilate().members, np.eye(3) + 1)


def test_a_callback_may_call_whorls(shocks):
    def smooth(states):
        return whorls.assimilate(whorls.observe(states, grid=64), method="upsample")

    etkf = whorls.EnsembleFilter(smooth, shocks, noise=1, method="etkf")
    etkf.assimilate()
    assert_array_equal(etkf.assimilate().members, smooth(shocks))


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_runs_a_pickled_model(coarse, burgers):
    expected = burgers.assimilate(coarse)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(burgers.assimilate, [coarse]).get(60), expected)


def test_another_thread_runs_meanwhile_and_can_interrupt(tmp_path):
    def interrupt():
        while not list(tmp_path.iterdir()):
            pass
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    # It would take hours.
    with pytest.raises(KeyboardInterrupt):
        whorls.simulate("burgers", frames=1_000_000, out=tmp_path / "truth.npy")
    assert not (tmp_path / "truth.npy").exists()


def test_interrupted_training_continues_from_its_checkpoint(
    tmp_path, monkeypatch, archive, observed, model
):
    def train():
        return whorls.train(archive, like=observed, noise=0.05, out=tmp_path / "model", **TINY)

    fractions = []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_display.Display, "training", lambda *_: signal.raise_signal(signal.SIGINT))
        train()
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint"]

    monkeypatch.setattr(
        _display.Display, "training", lambda _, part, status: fractions.append(status)
    )
    xr.testing.assert_equal(train().assimilate(observed), model.assimilate(observed))
    assert " step 2," in fractions[0]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_progress_is_shown_only_where_it_is_watched(capsys, monkeypatch, coarse, burgers):
    monkeypatch.setattr(_display, "_DELAY", 0)
    burgers.assimilate(coarse)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    burgers.assimilate(coarse)
    assert "12/12" in capsys.readouterr().err
    burgers.assimilate(coarse, progress=False)
    assert capsys.readouterr() == ("", "")


def test_the_notebook_runs_on_generated_data(tmp_path, monkeypatch):
    monkeypatch.setenv("WHORLS_MINUTES", "0.03")
    notebook = nbformat.read(Path(__file__).parents[3] / "examples/reanalysis.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("train: " in output.get("text", "") for output in outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
