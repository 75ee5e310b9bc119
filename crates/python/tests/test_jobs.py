"""Each job gives what the command gives."""

import json
import pickle
import typing

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import whorls
from conftest import TINY, command
from whorls import _native, _options
from whorls._call import keyword


def test_numpy_arrays_are_those_of_the_command(tmp_path, shocks, burgers):
    command("simulate burgers --frames 12 --seed 1 --out truth.npy", tmp_path)
    command("observe truth.npy --grid 64 --out obs.npy", tmp_path)
    command("assimilate obs.npy --model burgers --members 2 --seed 3 --out out.npy", tmp_path)
    report = command("evaluate out.npy --truth truth.npy --first-frame 2 --json", tmp_path)

    observed = whorls.observe(shocks[None], grid=(1, 64))
    members = burgers.assimilate(observed, members=2, seed=3)
    for array, name in [(shocks[None], "truth"), (observed, "obs"), (members, "out")]:
        assert type(array) is np.ndarray
        assert_array_equal(array, np.load(tmp_path / f"{name}.npy"), strict=True)
    assert whorls.evaluate(members, shocks[None], first_frame=2) == json.loads(report)


def test_xarray_objects_are_those_of_the_command(tmp_path, archive, truth, observed, model):
    archive.to_netcdf(tmp_path / "archive.nc")
    observed.to_netcdf(tmp_path / "obs.nc")
    sizes = "--steps 8 --widths 8,8 --blocks 1"
    command(f"train archive.nc --like obs.nc --noise 0.05 {sizes} --out model", tmp_path)
    command("assimilate obs.nc --model model --out mean.nc --spread spread.nc", tmp_path)

    estimate, spread = model.assimilate(observed, spread=True)
    xr.testing.assert_equal(estimate, xr.load_dataarray(tmp_path / "mean.nc"))
    xr.testing.assert_equal(spread, xr.load_dataarray(tmp_path / "spread.nc"))
    xr.testing.assert_identical(estimate.coords.to_dataset(), truth.coords.to_dataset())
    assert (estimate.name, estimate.units, estimate.long_name) == ("t2m", "K", "temperature")

    scores = whorls.evaluate(estimate, truth, spread=spread)
    # The climatology has 1.
    assert scores["rmse_relative"] < 0.3
    assert scores.to_frame().loc["t2m", "rmse_mean"] == scores["rmse_mean"]


def test_a_reanalysis_with_a_forecast_is_that_of_the_command(tmp_path, truth, observed, model):
    past = observed[:9]
    past.to_netcdf(tmp_path / "obs.nc")
    model.save(tmp_path / "model")
    command("assimilate obs.nc --model model --lag all --forecast 3 --out out.nc", tmp_path)
    estimate = model.assimilate(past, lag="all", forecast=3)
    xr.testing.assert_equal(estimate, xr.load_dataarray(tmp_path / "out.nc"))
    assert_array_equal(estimate.time, truth.time)
    assert not estimate[:8].equals(model.assimilate(past)[:8])


def test_a_frame_is_read_as_its_csv_file(tmp_path, stations, model):
    stations.astype({"t2m": "f8"}).to_csv(tmp_path / "stations.csv", index=False)
    expected = model.assimilate(tmp_path / "stations.csv", on_misfit="continue")
    local = stations.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    long = stations.melt(["time", "lat", "lon"]).assign(note='a "quoted", line\n')
    for table in [stations, stations.set_index("time"), stations.assign(time=local), long]:
        xr.testing.assert_equal(model.assimilate(table, on_misfit="continue"), expected)


def test_a_dataset_keeps_its_variables_and_attributes(truth):
    fields = xr.Dataset({"u": truth, "v": -truth}, attrs={"title": "waves", "level": 2.0})
    blocks = whorls.observe(fields, operator="block", grid=(6, 10))
    assert (blocks.title, blocks.level) == ("waves", 2.0)
    xr.testing.assert_allclose(blocks.v[:, 2:], -truth.coarsen(lat=2, lon=2).mean()[:, 2:])
    assert list(whorls.evaluate(fields, fields).to_frame().index) == ["u", "v"]


def test_labels_come_back_as_they_were(truth):
    layers = xr.concat([truth, -truth], pd.Index(["upper", "lower"], name="channel"))
    assert whorls.observe(layers, operator="point").channel.values.tolist() == ["upper", "lower"]


def test_stacked_stations_are_a_table(truth, stations, model):
    stacked = truth[:, 4::3, 1::4].stack(station=["lat", "lon"])
    estimates = [model.assimilate(each, on_misfit="continue") for each in (stacked, stations)]
    xr.testing.assert_equal(*estimates)


@pytest.mark.parametrize("calendar", ["standard", "noleap", None])
def test_times_come_back_as_they_were(truth, calendar):
    fields = (
        truth.convert_calendar(calendar)
        if calendar
        else truth.assign_coords(time=truth.time - truth.time[0])
    )
    assert_array_equal(whorls.observe(fields, operator="point").time, fields.time)


def test_what_observe_records_reaches_assimilate(shocks, burgers):
    blocks = whorls.observe(
        xr.DataArray(shocks, dims=["time", "y", "x"]), operator="block", grid=64
    )
    with pytest.raises(whorls.WhorlsError, match="made by the operator Block"):
        burgers.assimilate(blocks)


def test_arrays_serve_as_options(truth):
    seen = np.random.default_rng(0).random(truth.shape[1:]) < 0.5
    gappy = whorls.observe(truth, operator="point", scale=1, gaps=seen)
    xr.testing.assert_equal(gappy, truth.where(seen))
    wrong = truth.where(seen, truth + 1)
    assert whorls.evaluate(wrong, truth, mask=seen)["rmse_mean"] == 0


def test_a_run_starts_from_an_array_as_from_its_file(tmp_path, shocks, coarse, burgers):
    np.save(tmp_path / "start.npy", shocks[:1])
    np.save(tmp_path / "obs.npy", coarse[1:])
    command("assimilate obs.npy --model burgers --start start.npy --out out.npy", tmp_path)
    known = burgers.assimilate(coarse[1:], start=shocks[:1])
    assert_array_equal(known, np.load(tmp_path / "out.npy"), strict=True)
    assert (known != burgers.assimilate(coarse[1:])).any()


def test_samples_are_those_of_the_command(tmp_path):
    y, x = np.meshgrid(*[np.arange(64) * np.pi / 32] * 2, indexing="ij")
    fields = sum(6 * np.cos(k * x + k) * np.sin((5 - k) * y) for k in range(1, 5))
    observed = whorls.observe(fields[None], operator="qg", out=tmp_path / "obs.npy")
    command("sample obs.npy --model qg-eddy-1e4 --members 2 --steps 2 --out out.npy", tmp_path)
    members = whorls.load("qg-eddy-1e4").sample(np.load(observed), members=2, steps=2)
    assert_array_equal(members, np.load(tmp_path / "out.npy"), strict=True)


def test_a_picture_and_the_facts_are_those_of_the_command(tmp_path, truth, stations, model):
    truth.to_netcdf(tmp_path / "truth.nc")
    stations.to_csv(tmp_path / "stations.csv", index=False)
    command("plot truth.nc --observations stations.csv --range 283,287 --out a.png", tmp_path)
    picture = whorls.plot(truth, observations=stations, range=(283, 287))
    assert picture.data == (tmp_path / "a.png").read_bytes()
    assert whorls.plot(truth[:2], show="animation").data.startswith(b"GIF")
    assert whorls.info(stations) == command("info stations.csv", tmp_path).rstrip()
    assert "t2m, temperature, in K" in whorls.info(model)


def test_models_pickle_and_save(tmp_path, model, observed, burgers):
    expected = model.assimilate(observed)
    model.save(tmp_path / "model.safetensors")
    for copy in [pickle.loads(pickle.dumps(model)), whorls.load(tmp_path / "model.safetensors")]:
        xr.testing.assert_equal(copy.assimilate(observed), expected)
    assert pickle.loads(pickle.dumps(burgers)) == burgers != model


def test_a_model_is_trained_further(model, archive, observed):
    further = whorls.train(archive, from_=model, like=observed, steps=TINY["steps"])
    assert further != model
    assert further.assimilate(observed).shape == observed.shape


@pytest.mark.parametrize(
    "job", ["simulate", "observe", "train", "assimilate", "sample", "evaluate", "plot", "info"]
)
def test_every_option_has_a_type_and_its_help(job):
    function = getattr(whorls, job)
    typed = set(typing.get_type_hints(getattr(_options, job.title())))
    options = {keyword(name) for name, _ in _native.options_of(job)} - {"json"}
    named = set(function.__annotations__)
    assert typed - {"progress"} == options - named
    assert all(f"{option}: " in function.__doc__ for option in options - named)


def test_messages_are_the_library_s(coarse, burgers):
    with pytest.raises(whorls.WhorlsError, match="burgers, kraichnan, qg-eddy-1e4"):
        whorls.load("no such model")
    with pytest.raises(whorls.OptionError, match='unknown key "member"; assimilate takes'):
        burgers.assimilate(coarse, member=2)
    with pytest.raises(whorls.OptionError, match="invalid value '-1'"):
        burgers.assimilate(coarse, seed=-1)
    with pytest.raises(whorls.OptionError, match="cannot be used with"):
        whorls.train(coarse, obs_grid=8, steps=1, minutes=1)
    with pytest.warns(whorls.WhorlsWarning) as caught:
        burgers.assimilate(1000 * coarse, on_misfit="linear")
    assert "other units" in str(caught[0].message) and caught[0].filename == __file__
