"""Any array gives a result or an exception."""

import subprocess
import sys

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import whorls


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


LAYOUTS = {
    "double": lambda a: a.astype("f8"),
    "big-endian": lambda a: a.astype(">f4"),
    "big-endian and strided": lambda a: np.repeat(a, 2, axis=-1).astype(">f8")[..., ::2],
    "Fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "unaligned": unaligned,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "masked": np.ma.masked_invalid,
    "dask": lambda a: dask.array.from_array(a, chunks=(5, 1, 20)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_changes_no_value(layout, coarse, burgers):
    expected, given = burgers.assimilate(coarse), LAYOUTS[layout](coarse)
    assert_array_equal(burgers.assimilate(given), expected, strict=True)
    assert_array_equal(burgers.filter().assimilate(given[0]).mean, expected[0], strict=True)


def test_masked_integers_are_gaps():
    counts = np.ma.masked_equal(np.arange(64, dtype="i2").reshape(1, 8, 8), 9)
    observed = whorls.observe(counts, operator="point", scale=1)
    assert_array_equal(observed, counts.astype("f4").filled(np.nan))


WRONG = {
    "number": 3.0,
    "list": [[1.0, 2.0]],
    "nothing": [],
    "object": object(),
    "complex": np.ones((1, 1, 64), complex),
    "text": np.full((1, 1, 64), "a"),
    "objects": np.full((1, 1, 64), None),
    "dates": np.zeros((1, 1, 64), "M8[s]"),
    "records": np.zeros((1, 1, 64), [("a", "f4")]),
    "booleans": np.ones((1, 1, 64), bool),
    "scalar": np.array(1.0),
    "empty": np.ones((0, 1, 64)),
    "other grid": np.ones((1, 3, 63)),
    "seven axes": np.ones((2,) * 7),
    "infinite": np.full((1, 1, 64), np.inf),
    "too large": np.full((1, 1, 64), 1e300),
    "other columns": pd.DataFrame({"a": [1], "b": ["c"]}),
    "no variables": xr.Dataset(),
    "text in xarray": xr.DataArray(np.full((1, 1, 64), "a")),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_input_raises(name, burgers):
    for job in [burgers.assimilate, burgers.filter().assimilate]:
        with pytest.raises((whorls.WhorlsError, TypeError)):
            job(WRONG[name])


class Recorded:
    """A lazy array that counts how often each value is read."""

    def __init__(self, values, fail=lambda box: box):
        self.values, self.fail = values, fail
        self.shape, self.dtype = values.shape, values.dtype
        self.reads, self.largest = np.zeros(values.shape, int), 0

    def __getitem__(self, key):
        self.reads[key] += 1
        self.largest = max(self.largest, self.values[key].size)
        return self.fail(self.values[key])


def test_a_lazy_array_is_read_once_and_a_frame_at_a_time():
    values = np.random.default_rng(0).random((20, 256, 256), "f4")
    lazy = Recorded(values)
    result = whorls.observe(lazy, operator="point", scale=1)
    assert (lazy.reads == 1).all() and lazy.largest == 256 * 256
    assert_array_equal(result, values)
    # So large a result lies in a file, and is still an ordinary array.
    result += 1
    assert_array_equal(result, values + 1)


def test_a_lazy_array_may_fail(coarse, burgers):
    with pytest.raises(ZeroDivisionError):
        burgers.assimilate(Recorded(coarse, lambda box: 1 / 0))
    with pytest.raises(whorls.WhorlsError, match="of a lazy array"):
        burgers.assimilate(Recorded(coarse, lambda box: box[1:]))


@pytest.mark.parametrize("chunks", [None, {"time": 5}])
def test_an_opened_file_stays_lazy(tmp_path, chunks, observed, model):
    observed.transpose("lon", "time", "lat").to_netcdf(tmp_path / "obs.nc")
    with xr.open_dataset(tmp_path / "obs.nc", chunks=chunks) as opened:
        xr.testing.assert_equal(model.assimilate(opened).t2m, model.assimilate(observed))
        assert not opened.t2m.variable._in_memory


PEAK = """
import sys, numpy as np, whorls
class Lazy:
    shape, dtype = (int(sys.argv[1]), 32, 32), np.dtype("f4")
    def __getitem__(self, key):
        return np.ones([part.stop - part.start for part in key], "f4")
whorls.assimilate(Lazy(), method="upsample")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_grow_with_a_lazy_array():
    short, long = (
        int(subprocess.check_output([sys.executable, "-c", PEAK, n])) for n in ["64", "640"]
    )
    # In kB. The longer result alone has 164,000.
    assert long - short < 16_000
