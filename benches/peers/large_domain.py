"""How the cost of a frame grows with the area of a bounded domain, and with its points.

python benches/peers/large_domain.py OUT [--whorls PATH]
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

SIZES = ((162, 10_000), (512, 10_000), (512, 100_000))
ARCHIVE, OBSERVED, NOISE = 48, 12, 0.1


def write(side: int, points: int, folder: Path) -> xr.DataArray:
    """Writes an archive of drifting random fields, and later points. Returns their truth."""
    rng, frames = np.random.default_rng(0), ARCHIVE + OBSERVED
    white = rng.standard_normal((frames, side, side + frames), np.float32)
    scales = [w * ndimage.gaussian_filter(white, (2, w, w)) for w in (1.5, 4, 12)]
    smooth = np.sum(scales, 0)
    values = np.stack([field[:, t : t + side] for t, field in enumerate(smooth)])
    axes = {"time": np.arange(frames), "y": np.arange(side), "x": np.arange(side)}
    fields = xr.DataArray(values / values.std(), axes, name="level")
    fields[:ARCHIVE].to_netcdf(folder / "archive.nc")
    times = np.arange(ARCHIVE, frames).repeat(points)
    y, x = rng.uniform(0, side - 1, (2, len(times)))
    level = ndimage.map_coordinates(fields.values, [times, y, x], order=1)
    level = level + NOISE * rng.standard_normal(len(level))
    table = pd.DataFrame({"time": times, "y": y, "x": x, "level": level})
    table.to_csv(folder / "points.csv", index=False, float_format="%.4f")
    return fields[ARCHIVE:]


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """The seconds that a command takes, and its most memory in MB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    print("| Grid | Points | Seconds a frame | MB | RMSE | Training, seconds | MB |")
    for side, points in SIZES:
        folder = args.out / f"{side}-{points}"
        folder.mkdir(parents=True, exist_ok=True)
        truth = write(side, points, folder)
        training, running = (
            measure([args.whorls, *command.split()], folder)
            for command in (
                f"train archive.nc --like points.csv --noise {NOISE} --steps 4 --out m",
                "assimilate points.csv --model m --out mean.nc --spread spread.nc",
            )
        )
        error = float((xr.load_dataarray(folder / "mean.nc") - truth).std())
        print(
            f"| {side}² | {points:,} | {running[0] / OBSERVED:.3f} | {running[1]:.0f}"
            f" | {error:.3f} | {training[0]:.0f} | {training[1]:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
