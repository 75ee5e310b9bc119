"""Streaming filters, and Python functions as their parts."""

import sys
import threading

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import whorls
from conftest import TINY


def test_a_stream_gives_what_the_whole_job_gives(tmp_path, coarse, burgers):
    options = {"members": 2, "seed": 5}
    members = burgers.assimilate(coarse, **options)
    mean, spread = burgers.assimilate(coarse, spread=True, **options)
    stream = burgers.filter(**options)
    for time, frame in enumerate(coarse):
        if time == 6:
            stream.save_state(tmp_path / "state")
            stream = burgers.filter(resume=tmp_path / "state", **options)
        estimate = stream.assimilate(frame)
        assert_array_equal(estimate.mean, mean[time], strict=True)
        assert_array_equal(estimate.spread, spread[time])
        assert_array_equal(estimate.members, members[:, time])
    assert stream.assimilate().mean.shape == (1, 512) and stream.time == 12


def test_a_stream_matches_labelled_frames(observed, stations, model):
    tables = [table for _, table in stations.groupby("time")]
    for whole, frames in [(observed, list(observed)), (stations, tables)]:
        mean, spread = model.assimilate(whole, spread=True, on_misfit="continue")
        stream = model.filter(on_misfit="continue")
        for time, frame in enumerate(frames):
            estimate = stream.assimilate(frame)
            xr.testing.assert_equal(estimate.mean, mean[time])
            xr.testing.assert_equal(estimate.spread, spread[time])
        assert stream.time == 131
    assert model.filter(members=3).assimilate(observed[0]).members.dims == ("member", "lat", "lon")
    with pytest.raises(whorls.WhorlsError, match="has 12 frames"):
        model.filter().assimilate(observed)


def test_a_stream_keeps_a_small_signal_on_a_large_offset(field):
    pressure = 1e5 + 1e-3 * (field.values.astype("f8") - 285)
    blocks = whorls.observe(pressure[120:], operator="block")
    model = whorls.train(pressure[:120], operator="block", **TINY)
    stream, estimate = model.filter(), model.assimilate(blocks)
    assert_array_equal([stream.assimilate(frame).mean for frame in blocks], estimate, strict=True)
    # Single precision has steps of 0.008 there.
    assert np.nanstd(estimate - pressure[120:]) < 1e-3


def lorenz96(x):
    def tendency(x):
        return (np.roll(x, -1, -1) - np.roll(x, 2, -1)) * np.roll(x, 1, -1) - x + 8

    a = tendency(x)
    b = tendency(x + 0.025 * a)
    c = tendency(x + 0.025 * b)
    return x + (a + 2 * (b + c) + tendency(x + 0.05 * c)) * (0.05 / 6)


def trajectory(frames):
    states = [np.random.default_rng(0).normal(size=40)]
    for _ in range(frames + 99):
        states.append(lorenz96(states[-1]))
    return np.array(states[100:])


def test_the_letkf_has_the_published_score_on_lorenz96():
    rng, truth = np.random.default_rng(1), trajectory(2000)
    prior = truth[0] + rng.normal(size=(7, 40))
    letkf = whorls.EnsembleFilter(
        lorenz96, prior, noise=1, half_width=7.28, inflation=1.04, rotate=True
    )
    means = [letkf.assimilate(x + rng.normal(size=40)).mean for x in truth]
    rmse = np.sqrt(((means - truth) ** 2).mean(axis=1))[200:].mean()
    # Sakov and Oke (2008) have 0.22. Runs of this length scatter by about 0.01.
    assert abs(rmse - 0.22) < 0.03


def test_a_function_observes_as_the_built_in_points_do():
    truth, places = trajectory(5), np.arange(0, 40, 2)
    prior = truth[0] + np.random.default_rng(1).normal(size=(7, 40))
    threads, times = set(), []

    def forecast(states, time):
        threads.add(threading.get_ident())
        times.append(time)
        return lorenz96(states)

    operator = whorls.Operator(lambda x: x[places], places=places)
    own = whorls.EnsembleFilter(forecast, prior, noise=0.5, half_width=4, operator=operator)
    built_in = whorls.EnsembleFilter(lorenz96, prior, noise=0.5, half_width=4, places=places)
    for y in [*truth[:4, places], None]:
        assert_allclose(own.assimilate(y).members, built_in.assimilate(y).members, atol=1e-4)
    assert (threads, times) == ({threading.get_ident()}, [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("forecaster", "error"),
    [
        (lambda x: {}["key"], KeyError),
        (lambda x: sys.exit(), SystemExit),
        (lambda x: None, TypeError),
        (lambda x: x * 1j, TypeError),
        (lambda x: x[1:], whorls.WhorlsError),
        (lambda x: x * np.nan, whorls.WhorlsError),
    ],
)
def test_a_forecaster_may_fail_and_the_filter_goes_on(forecaster, error):
    prior, functions = np.random.default_rng(0).normal(size=(5, 3)), [lambda x: x, forecaster]
    etkf = whorls.EnsembleFilter(lambda x: functions.pop()(x), prior, noise=1, method="etkf")
    first = etkf.assimilate(np.zeros(3))
    with pytest.raises(error):
        etkf.assimilate(np.zeros(3))
    assert_array_equal(etkf.assimilate().members, first.members)


def gauges():
    places = np.random.default_rng(2).permutation(40)

    def adjoint(values):
        field = np.zeros((1, 40))
        field[0, places] = values
        return field

    return whorls.Operator(lambda field: field[0, places], adjoint, places)


def test_own_parts_train_and_run_in_the_learned_filter():
    states = trajectory(460)[:, None]
    archive, truth = states[:400], states[400:]
    parts = {"forecaster": lorenz96, "operator": gauges()}
    model = whorls.train(archive, noise=1, periodic="x", **parts, **TINY)
    values = truth[:, 0, gauges().places] + np.random.default_rng(1).normal(size=(60, 40))

    estimate = model.assimilate(values, **parts)
    linear = model.assimilate(values, operator=gauges(), method="oi")
    errors = [
        whorls.evaluate(each, truth, first_frame=20)["rmse_mean"] for each in (estimate, linear)
    ]
    # DAPPER has 0.41 for 3D-Var and 0.95 for optimal interpolation.
    assert errors[0] < 0.7 * errors[1]
    stream = model.filter(**parts)
    assert_array_equal([stream.assimilate(frame).mean for frame in values], estimate)

    for wrong in [
        {"forecaster": lambda x: 1 / 0},
        {"operator": whorls.Operator(gauges().apply, lambda y: 1 / 0)},
    ]:
        with pytest.raises(ZeroDivisionError):
            model.assimilate(values, **parts | wrong)
        with pytest.raises(ZeroDivisionError):
            whorls.train(archive, noise=1, periodic="x", **parts | wrong, **TINY)
    with pytest.raises(whorls.WhorlsError, match="forecaster of your own"):
        model.assimilate(values, operator=gauges())
