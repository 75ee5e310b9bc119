"""Observing experiments on real fields: Whorls beside a tuned optimal interpolation.

    python benches/peers/real_fields.py DATA OUT [--case NAME]... [--seed S]

DATA holds era5-uk.nc, agulhas.nc and algerian-basin.nc; docs/real-fields.md says where they are
published. Each case gets a folder in OUT, with archive.nc, truth.nc and its observations.
"""

import argparse
import itertools
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import linalg, ndimage, sparse, spatial

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

BLOCK = 4
RADII = (2, 3, 6, 12, 24, 48)
MEMORIES = (0.0, 0.8, 0.95, 0.99)
TUNING_FRAMES = 50
SPIN_UP = 10


@dataclass(frozen=True)
class Case:
    file: str
    archive_frames: int
    network: str
    noise: float


CASES = {
    "era5-coarse": Case("era5-uk.nc", 576, "blocks", 0.2),
    "era5-clouds": Case("era5-uk.nc", 576, "clouds", 0.2),
    "era5-stations": Case("era5-uk.nc", 576, "stations", 0.2),
    "agulhas-coarse": Case("agulhas.nc", 280, "blocks", 0.03),
    "agulhas-drifters": Case("agulhas.nc", 280, "drifters", 0.03),
    "tracks": Case("algerian-basin.nc", 65, "tracks", 0.01),
}


@dataclass
class Experiment:
    observations: Path
    scored: xr.Dataset
    peer_error: float
    centred_error: float = np.nan


def clear_sky(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    """A quarter of [time, y, x], between clouds that change over some frames."""
    sky = ndimage.gaussian_filter(rng.standard_normal(shape), (2, 4, 4), mode="wrap")
    return np.asarray(sky > np.quantile(sky, 0.75))


def whole_blocks(data: xr.Dataset) -> xr.Dataset:
    """The data cut to whole blocks, with one land mask."""
    axes = next(iter(data.values())).dims[1:]
    data = data.isel({axis: slice(data.sizes[axis] // BLOCK * BLOCK) for axis in axes})
    return data.where(data.to_array().notnull().all(("variable", "time")))


def operators(
    network: str, frames: int, sea: Mask, rng: np.random.Generator
) -> list[sparse.csr_array]:
    """H for one variable in each frame, over the points of the sea."""
    points = sparse.eye_array(sea.sum(), dtype="f4", format="csr")
    if network == "blocks":
        rows, columns = np.nonzero(sea)
        labels = np.ravel_multi_index((rows // BLOCK, columns // BLOCK), sea.shape)
        members = sparse.vstack(
            [
                sparse.csr_array([labels == label], dtype="f4")
                for label, count in zip(
                    *np.unique(labels, return_counts=True), strict=True
                )
                if 2 * count >= BLOCK**2
            ],
            format="csr",
        )
        return [sparse.diags_array(1 / members.sum(1)) @ members] * frames
    if network == "stations":
        chosen = rng.permutation(sea.size).reshape(sea.shape) < 40
        return [points[chosen[sea]]] * frames
    if network == "clouds":
        seen = clear_sky((frames, *sea.shape), rng)
    else:
        seen = rng.random((frames, *sea.shape)) < 0.03
    return [points[frame[sea]] for frame in seen]


@dataclass
class CycledInterpolation:
    """x̃ = m + a (x̂ − m), corrected with the archive's covariance under a Gaussian taper."""

    states: Floats
    places: NDArray[np.integer]
    operators: list[sparse.csr_array]
    values: list[Floats]
    noise: float

    def analyses(self, frames: range, radius: float, memory: float) -> Iterator[Floats]:
        archive = self.states[: frames.start]
        mean = archive.mean(0)
        anomalies = archive - mean
        steps = anomalies[1:] - memory * anomalies[:-1]
        b = steps.T @ steps + (0.3 * memory) ** 2 * anomalies.T @ anomalies
        squares = spatial.distance.cdist(self.places, self.places, "sqeuclidean")
        b *= np.exp(-squares / (2 * radius**2)).astype("f4") / len(archive)
        analysis = mean
        for frame in frames:
            h, y = self.operators[frame], self.values[frame]
            background, hb = mean + memory * (analysis - mean), h @ b
            system = h @ hb.T + self.noise**2 * np.eye(len(y), dtype="f4")
            weights = linalg.solve(system, y - h @ background, assume_a="sym")
            analysis = background + weights @ hb
            yield analysis

    def error(self, frames: range, radius: float, memory: float) -> float:
        errors = (
            np.stack([*self.analyses(frames, radius, memory)]) - self.states[frames]
        )
        return float(np.sqrt(np.mean(errors[SPIN_UP:] ** 2)))

    def tuned_error(self, start: int) -> float:
        held_out = range(start - TUNING_FRAMES, start)
        settings = itertools.product(RADII, MEMORIES)
        best = min(settings, key=lambda setting: self.error(held_out, *setting))
        return self.error(range(start, len(self.states)), *best)


def gridded(
    case: Case, data: xr.Dataset, rng: np.random.Generator, folder: Path
) -> Experiment:
    """Observations on the grid or on its blocks, once a frame."""
    data = whole_blocks(data)
    axes = next(iter(data.values())).dims[1:]
    fields = data.to_array().transpose("time", ...).values
    sea = np.isfinite(fields).all((0, 1))
    states = fields[..., sea].reshape(len(fields), -1).astype("f4")
    single = operators(case.network, len(states), sea, rng)
    every = [sparse.block_diag([h] * len(data), "csr") for h in single]
    values = [
        h @ state + case.noise * rng.standard_normal(h.shape[0], np.float32)
        for h, state in zip(every, states, strict=True)
    ]

    start, places = case.archive_frames, np.argwhere(sea)
    truth = data.isel(time=slice(start, None))
    side = BLOCK if case.network == "blocks" else 1
    observed = np.nan * truth.coarsen(dict.fromkeys(axes, side)).mean()
    for frame, (h, y) in enumerate(zip(single[start:], values[start:], strict=True)):
        rows, columns = places[h.argmax(1)].T // side
        for field, own in zip(observed.values(), np.split(y, len(data)), strict=True):
            field.values[frame, rows, columns] = own
    data.isel(time=slice(start)).to_netcdf(folder / "archive.nc")
    truth.to_netcdf(folder / "truth.nc")
    if case.network in ("stations", "drifters"):
        path = folder / f"{case.network}.csv"
        observed.to_dataframe().dropna().to_csv(path)
    else:
        path = folder / f"{case.network}.nc"
        observed.to_netcdf(path)
    places = np.tile(places, (len(data), 1))
    peer = CycledInterpolation(states, places, every, values, case.noise)
    scored = truth.isel(time=slice(SPIN_UP, None))
    return Experiment(path, scored, peer.tuned_error(start))


def altimetry(
    case: Case, data: xr.Dataset, rng: np.random.Generator, folder: Path
) -> Experiment:
    """Two slanted passes a day at uneven times, mapped from the 20 days before, or with the 15 after too."""
    level, axes = data.adt, ["latitude", "longitude"]
    days, ny, nx = level.shape
    origin, cell = np.array([level[axis][0] for axis in axes], float), 1 / 8
    passes = []
    for day in np.sort(rng.uniform(0, days - 1, 2 * days)):
        rows = np.arange(0, ny - 1, 0.5)
        columns = rng.uniform(-5, nx + 5) + rng.choice([-0.55, 0.55]) * (rows - ny / 2)
        track = pd.DataFrame(origin + cell * np.c_[rows, columns], columns=axes)
        time = level.time.values[0] + np.timedelta64(round(day * 86400), "s")
        exact = level.interp(time=time).interp(dict(track.to_xarray())).values
        noise = case.noise * rng.standard_normal(len(rows))
        passes.append(track.assign(time=time, adt=exact + noise))
    table = pd.concat(passes).dropna()
    table.to_csv(folder / "tracks.csv", index=False)
    data.isel(time=slice(case.archive_frames)).to_netcdf(folder / "archive.nc")
    truth = data.where(level.notnull().all("time"))
    truth.to_netcdf(folder / "truth.nc")

    mean = level[: case.archive_frames].mean("time")
    table = table[::2].reset_index()
    anomalies = table.adt.values - mean.interp(dict(table[axes].to_xarray())).values
    times = (table.time.values - level.time.values[0]) / np.timedelta64(1, "D")
    places = table[axes].to_numpy() / cell
    grid = mean.to_dataframe().reset_index()[axes].to_numpy() / cell

    def covariance(a: Floats, b: Floats, lags: Floats) -> Floats:
        squares = spatial.distance.cdist(a, b, "sqeuclidean")
        in_space = np.exp(-squares / 6**2) + np.exp(-squares / 30**2)
        return 0.03**2 * in_space * np.exp(-((lags / 15) ** 2))

    scored = range(case.archive_frames + 5, days)

    def error(ahead: float) -> float:
        errors = []
        for day in scored:
            used = (day - 20 < times) & (times < day + ahead) & np.isfinite(anomalies)
            at, when = places[used], times[used]
            system = covariance(at, at, when[:, None] - when)
            system += 1.5 * case.noise**2 * np.eye(len(at))
            weights = linalg.solve(system, anomalies[used], assume_a="sym")
            increment = (covariance(grid, at, day - when) @ weights).reshape(mean.shape)
            errors.append(mean.values + increment - truth.adt.values[day])
        return float(np.sqrt(np.nanmean(np.square(errors))))

    path = folder / "tracks.csv"
    return Experiment(path, truth.isel(time=scored), error(0.5), error(15))


def rms_map(fields: xr.Dataset) -> Floats:
    return np.sqrt((fields**2).mean("time").to_array().values.ravel())


def score(case: Case, experiment: Experiment, whorls: str) -> str:
    """Trains and runs Whorls, and returns its columns of the table."""
    folder, observations = experiment.observations.parent, experiment.observations.name
    operator = "--operator block" if case.network == "blocks" else ""
    options = f"--like {observations} {operator} --noise {case.noise} --minutes 2"

    def run(command: str) -> None:
        subprocess.run([whorls, *command.split()], cwd=folder, check=True)

    def scores(lag: str) -> tuple[float, float, float]:
        """The RMSE, spread over skill, and the correlation of their maps."""
        outputs = f"--lag {lag} --out estimate-{lag}.nc --spread spread-{lag}.nc"
        run(f"assimilate {observations} --model model.safetensors {outputs}")
        errors = xr.load_dataset(folder / f"estimate-{lag}.nc") - experiment.scored
        spreads = xr.load_dataset(folder / f"spread-{lag}.nc").sel(time=errors.time)
        maps = np.stack([rms_map(errors), rms_map(spreads)])
        maps = maps[:, np.isfinite(maps).all(0)]
        error, spread = np.sqrt(np.mean(maps**2, 1))
        return error, spread / error, np.corrcoef(maps)[0, 1]

    run(f"train archive.nc {options} --out model.safetensors")
    (error, *spread), (smoothed, smoothed_spread, _) = scores("0"), scores("all")
    ratios = [f"{error / experiment.peer_error:.3f}", *(f"{x:.2f}" for x in spread)]
    lagged = smoothed / error, smoothed_spread, smoothed / experiment.centred_error
    return " | ".join([f"{error:.4f}", *ratios, *(f"{x:.2f}" for x in lagged)]).replace(
        "nan", ""
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    print(
        "| Case | Peer | Whorls | Ratio | Spread / skill | Correlation "
        "| Lagged over the filter | Its spread / skill | Over the centred peer |"
    )
    for name in args.case or CASES:
        case, folder = CASES[name], args.out / name
        folder.mkdir(parents=True, exist_ok=True)
        data = xr.load_dataset(args.data / case.file).drop_encoding()
        observe = altimetry if case.network == "tracks" else gridded
        experiment = observe(case, data, np.random.default_rng(args.seed), folder)
        ours = score(case, experiment, args.whorls)
        print(f"| {name} | {experiment.peer_error:.4f} | {ours} |", flush=True)


if __name__ == "__main__":
    main()
