import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import whorls

# Small enough to train in about a second.
TINY = {"steps": 8, "widths": [8, 8], "blocks": 1}


def command(line, cwd):
    """The standard output of the command that the wheel holds."""
    arguments = [sys.executable, "-m", "whorls", *line.split()]
    done = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def waves(frames, ny=12, nx=20):
    """Hourly temperatures of travelling waves whose phases wander, with a corner of land."""
    rng = np.random.default_rng(0)
    y, x = np.meshgrid(np.arange(ny) / ny, np.arange(nx) / nx, indexing="ij")
    values = np.full((frames, ny, nx), 285.0)
    for ky, kx in rng.uniform(-6, 6, (12, 2)):
        phase = np.cumsum(rng.normal(0.2, 0.2, frames))[:, None, None]
        values += np.cos(ky * y + kx * x - phase) / 2
    values[:, :3, :4] = np.nan
    coordinates = {
        "time": pd.date_range("2019-03-01", periods=frames, freq="h"),
        "lat": ("lat", 56 - 0.25 * np.arange(ny), {"units": "degrees_north"}),
        "lon": ("lon", -4 + 0.25 * np.arange(nx), {"units": "degrees_east"}),
    }
    attributes = {"units": "K", "long_name": "temperature"}
    return xr.DataArray(values.astype("f4"), coordinates, list(coordinates), "t2m", attributes)


@pytest.fixture(scope="session")
def field():
    return waves(132)


@pytest.fixture(scope="session")
def archive(field):
    return field[:120]


@pytest.fixture(scope="session")
def truth(field):
    return field[120:]


@pytest.fixture(scope="session")
def observed(truth):
    return truth.where(np.random.default_rng(1).random(truth.shape) < 0.2)


@pytest.fixture(scope="session")
def stations(truth):
    return truth[:, 4::3, 1::4].to_dataframe().reset_index()


@pytest.fixture(scope="session")
def model(archive, observed):
    return whorls.train(archive, like=observed, noise=0.05, **TINY)


@pytest.fixture(scope="session")
def shocks():
    """Burgers' flow, ``[time, 1, x]``."""
    return whorls.simulate("burgers", frames=12, seed=1)[0]


@pytest.fixture(scope="session")
def coarse(shocks):
    return whorls.observe(shocks, grid=64)


@pytest.fixture(scope="session")
def burgers():
    return whorls.load("burgers")
