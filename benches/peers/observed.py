"""Training from observations alone: Whorls beside DINEOF and beside interpolation.

    python benches/peers/observed.py DATA OUT [--case NAME]... [--seed S] [--minutes M]

DATA holds era5-uk.nc and agulhas.nc; docs/real-fields.md says where they are published. Each case
gets a folder in OUT. Whorls sees only the observations, and the truth gives only the final score.
"""

import argparse
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from scipy import fft, ndimage, signal

from real_fields import BLOCK, CASES, Floats, clear_sky, whole_blocks

# The error of pydineof with 30 modes on the cloudy series of seed 0, in K.
DINEOF = 1.04


@dataclass(frozen=True)
class Experiment:
    truth: xr.Dataset
    observed: xr.Dataset
    # The peer's name, and its estimate or else its error.
    peers: dict[str, Floats | float]
    training: str = ""
    assimilation: str = ""


def stacked(data: xr.Dataset) -> Floats:
    """[variable, time, y, x]."""
    return data.to_array().values


def interpolations(coarse: Floats, periodic: bool) -> Iterator[tuple[str, Floats]]:
    """Truncations of a periodic field, or else block means, on a grid BLOCK times as fine."""
    gaps = np.isnan(coarse[0, 0])
    rows, columns = ndimage.distance_transform_edt(
        gaps, return_distances=False, return_indices=True
    )
    coarse = coarse[..., rows, columns]
    ny, nx = BLOCK * np.array(gaps.shape)
    first = 0 if periodic else (BLOCK - 1) / 2
    places = (np.mgrid[:ny, :nx] - first) / BLOCK
    mode = "grid-wrap" if periodic else "reflect"
    for name, order in (("bilinear", 1), ("bicubic", 3)):
        fields = [
            ndimage.map_coordinates(field, places, order=order, mode=mode)
            for field in coarse.reshape(-1, *gaps.shape)
        ]
        yield name, np.reshape(fields, (*coarse.shape[:2], ny, nx))
    if periodic:
        fine = signal.resample(signal.resample(coarse, ny, axis=2), nx, axis=3)
    else:
        cosines = fft.dctn(coarse, axes=(2, 3), norm="forward")
        fine = fft.idctn(cosines, s=(ny, nx), axes=(2, 3), norm="forward")
    yield "spectral", fine


def coarsened(truth: xr.Dataset, observed: xr.Dataset, periodic: bool) -> Experiment:
    ny, nx = stacked(truth).shape[2:]
    peers: dict[str, Floats | float] = dict(interpolations(stacked(observed), periodic))
    return Experiment(truth, observed, peers, training=f"--grid {ny}x{nx}")


def block_means(
    truth: xr.Dataset, noise: float, rng: np.random.Generator
) -> Experiment:
    """The means of the blocks that are at least half sea, with noise."""
    blocks = truth.coarsen(dict.fromkeys(next(iter(truth.values())).dims[1:], BLOCK))
    means = blocks.mean().where(2 * blocks.count() >= BLOCK**2)
    noisy = means.map(lambda x: x + noise * rng.standard_normal(x.shape))
    return coarsened(truth, noisy, periodic=False)


def cloudy(data: Path, rng: np.random.Generator) -> Experiment:
    """A quarter of the points in all 744 hours."""
    case = CASES["era5-clouds"]
    truth = whole_blocks(xr.load_dataset(data / case.file).drop_encoding())
    seen = clear_sky(truth.t2m.shape, rng)
    noisy = truth + case.noise * rng.standard_normal(truth.t2m.shape)
    observed = noisy.where(xr.DataArray(seen, dims=truth.t2m.dims))
    return Experiment(truth, observed, {"DINEOF": DINEOF}, assimilation="--lag all")


def coarse(name: str, data: Path, rng: np.random.Generator) -> Experiment:
    """The frames that real_fields.py scores, without its archive."""
    case = CASES[name]
    truth = whole_blocks(xr.load_dataset(data / case.file).drop_encoding())
    return block_means(
        truth.isel(time=slice(case.archive_frames, None)), case.noise, rng
    )


def random_fields(slope: float, rng: np.random.Generator) -> xr.Dataset:
    """200 independent periodic fields of unit variance, whose modes have the power k^-slope."""
    wavenumbers = np.hypot(*np.meshgrid(*[fft.fftfreq(64, 1 / 64)] * 2))
    amplitudes = np.maximum(wavenumbers, 2) ** (-slope / 2)
    fields = fft.ifft2(amplitudes * fft.fft2(rng.standard_normal((200, 64, 64)))).real
    return xr.Dataset({"field": (("time", "y", "x"), fields / fields.std())})


def random_truncated(_: Path, rng: np.random.Generator) -> Experiment:
    truth = random_fields(3, rng)
    side = truth.sizes["x"] // BLOCK
    kept = signal.resample(signal.resample(truth.field, side, axis=1), side, axis=2)
    return coarsened(
        truth, xr.Dataset({"field": (truth.field.dims, kept)}), periodic=True
    )


def random_blocks(_: Path, rng: np.random.Generator) -> Experiment:
    """A corner of those fields, which is not periodic."""
    corner = random_fields(4, rng).isel(y=slice(40), x=slice(48))
    return block_means(corner, 0.05, rng)


EXPERIMENTS: dict[str, Callable[[Path, np.random.Generator], Experiment]] = {
    "era5-clouds": cloudy,
    "era5-coarse": partial(coarse, "era5-coarse"),
    "agulhas-coarse": partial(coarse, "agulhas-coarse"),
    "random-truncated": random_truncated,
    "random-blocks": random_blocks,
}


def score(experiment: Experiment, folder: Path, whorls: str, minutes: float) -> str:
    """Trains and runs Whorls, and returns the columns of the table."""
    experiment.observed.to_netcdf(folder / "observed.nc")

    def run(command: str) -> None:
        subprocess.run([whorls, *command.split()], cwd=folder, check=True)

    options = f"{experiment.training} --minutes {minutes}"
    run(f"train observed.nc --observed {options} --out model.safetensors")
    options = f"{experiment.assimilation} --out estimate.nc --spread spread.nc"
    run(f"assimilate observed.nc --model model.safetensors {options}")
    truth = stacked(experiment.truth)
    estimate, spread = (
        stacked(xr.load_dataset(folder / name)[list(experiment.truth)])
        for name in ("estimate.nc", "spread.nc")
    )
    # Every method is scored where the truth and the observations both show sea.
    sea = np.isfinite(truth + estimate)

    def rms(values: Floats) -> float:
        return float(np.sqrt(np.mean(values[sea] ** 2)))

    peers = {
        name: peer if isinstance(peer, float) else rms(peer - truth)
        for name, peer in experiment.peers.items()
    }
    best, error = min(peers, key=peers.__getitem__), rms(estimate - truth)
    ratios = f"{error / peers[best]:.3f} | {rms(spread) / error:.2f}"
    return f"{best} {peers[best]:.4f} | {error:.4f} | {ratios}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--case", action="append", choices=EXPERIMENTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    print("| Case | Peer | Whorls | Ratio | Spread / skill |")
    for name in args.case or EXPERIMENTS:
        folder = args.out / name
        folder.mkdir(parents=True, exist_ok=True)
        experiment = EXPERIMENTS[name](args.data, np.random.default_rng(args.seed))
        columns = score(experiment, folder, args.whorls, args.minutes)
        print(f"| {name} | {columns} |", flush=True)


if __name__ == "__main__":
    main()
