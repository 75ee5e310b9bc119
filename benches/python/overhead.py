"""The Python package beside the binary: the same values, the time a frame, and peak memory.

    python benches/python/overhead.py target/release/whorls

Each time is the least of several runs that take turns. The binary reads and writes `.npy` files.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import whorls
import xarray as xr

PEAK = """
import sys, warnings, whorls, xarray as xr
warnings.simplefilter("ignore", whorls.WhorlsWarning)
observed = xr.open_dataset(sys.argv[1])
whorls.assimilate(observed, sys.argv[2], out=sys.argv[3] or None, on_misfit="continue")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def clocks() -> Any:
    """Seconds on the wall, and of CPU in this process and its children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = time.process_time() + children.ru_utime + children.ru_stime
    return np.array([time.perf_counter(), cpu])


def compare(binary: Path, name: str, observed: Any, repeats: int) -> None:
    model = whorls.load(name)
    labelled = xr.DataArray(observed, dims=["time", "y", "x"])
    np.save("observed.npy", observed)

    def command() -> None:
        line = f"assimilate observed.npy --model {name} --out estimate.npy"
        subprocess.run([binary, *line.split()], check=True, capture_output=True)

    def stream() -> Any:
        running = model.filter()
        return [running.assimilate(frame).mean for frame in observed]

    ways: dict[str, Callable[[], Any]] = {
        "the binary": command,
        "NumPy": lambda: model.assimilate(observed),
        "xarray": lambda: model.assimilate(labelled),
        "a stream": stream,
    }
    least = dict.fromkeys(ways, np.full(2, np.inf))
    for _ in range(repeats):
        for way, run in ways.items():
            start = clocks()
            estimate = run()
            least[way] = np.minimum(least[way], clocks() - start)
            if estimate is not None:
                np.testing.assert_array_equal(estimate, np.load("estimate.npy"))
    for way, seconds in least.items():
        wall, cpu = 1e3 * seconds / len(observed)
        print(f"  {way:<12} {wall:7.3f} ms a frame, {cpu:7.3f} ms of CPU")


def peak_memory(name: str, observed: Any) -> None:
    for frames in (len(observed) // 10, len(observed)):
        xr.DataArray(observed[:frames], dims=["time", "y", "x"]).to_netcdf("lazy.nc")
        for out in ("", "estimate.nc"):
            peak = subprocess.check_output(
                [sys.executable, "-c", PEAK, "lazy.nc", name, out]
            )
            print(
                f"  {frames} frames to {out or 'an array'}: {int(peak) / 1024:.0f} MiB"
            )


def waves(frames: int) -> Any:
    """Travelling waves on 48×80 points, whose phases wander."""
    rng = np.random.default_rng(0)
    y, x = np.meshgrid(np.arange(48) / 48, np.arange(80) / 80, indexing="ij")
    fields = np.zeros((frames, 48, 80), np.float32)
    for ky, kx in rng.integers(-8, 9, (20, 2)):
        phase = np.cumsum(rng.normal(0.2, 0.1, frames))[:, None, None]
        fields += np.cos(2 * np.pi * (ky * y + kx * x) - phase)
    return fields


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    # The small model is hardly trained, and says so.
    warnings.simplefilter("ignore", whorls.WhorlsWarning)
    binary = args.binary.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print("32² to 256², 100 frames")
        truth = whorls.simulate("kraichnan", frames=100, seed=1)[0]
        compare(binary, "kraichnan", whorls.observe(truth, grid=32), args.repeats)

        print("12×20 to 48×80, 500 frames")
        truth = waves(5200)
        whorls.train(truth[:200], obs_grid=(12, 20), steps=60, out="model")
        observed = whorls.observe(truth[200:], grid=(12, 20))
        compare(binary, "model", observed[:500], args.repeats)
        print("Peak memory from a NetCDF file that xarray has opened")
        peak_memory("model", observed)


if __name__ == "__main__":
    main()
