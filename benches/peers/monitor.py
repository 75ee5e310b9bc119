"""False alarms and detections of the monitor, on simulated and real flows.

    python benches/peers/monitor.py OUT [--real DATA] [--case NAME]... [--whorls PATH]

DATA holds era5-uk.nc and agulhas.nc; docs/real-fields.md says where they are published. Models that
are in OUT already are used again.
"""

import argparse
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

Floats = NDArray[np.floating]

FRAMES = 40
DEADLINE = 10
SMALL = "kraichnan --grid 64 --viscosity 0.004"
BLOCKS = "--operator block --noise"


@dataclass(frozen=True)
class Case:
    """`flow` is simulated, or else a file. A real one is observed anew for each of its `runs`."""

    flow: str
    grid: str
    sensing: str = ""
    runs: int = 50
    frames: int = 300
    model: str = "model"
    lifetime: float = np.inf


CASES = {
    "kraichnan-256": Case("kraichnan", "32", runs=6, model="kraichnan"),
    "burgers": Case("burgers", "1x64", runs=40, frames=700, model="burgers"),
    "exact": Case(SMALL, "16"),
    "noisy": Case(SMALL, "16", "--noise 0.1"),
    "gappy": Case(SMALL, "16", f"{BLOCKS} 0.05 --gaps moving:0.3"),
    "decaying": Case(SMALL, "16", lifetime=100),
    "qg": Case("qg --grid 64", "16", "--operator block", runs=20),
    "era5": Case("era5-uk.nc", "8x12", f"{BLOCKS} 0.2", runs=10),
    "era5-gappy": Case("era5-uk.nc", "8x12", f"{BLOCKS} 0.2 --gaps moving:0.5", 10),
    "agulhas": Case("agulhas.nc", "10x20", f"{BLOCKS} 0.03", runs=15),
}

# Mistakes in the flow, from fields [time, y, x] of twice the length.
WRONG_FLOWS: dict[str, Callable[[Floats], Floats]] = {
    "swapped": lambda x: x[:FRAMES].swapaxes(1, 2),
    "flipped": lambda x: x[:FRAMES, :, ::-1],
    "reversed": lambda x: x[FRAMES - 1 :: -1],
    "doubled step": lambda x: x[::2],
    "repeated": lambda x: x[: FRAMES // 2].repeat(2, 0),
    "times 2": lambda x: 2 * x[:FRAMES],
    "times 0.01": lambda x: 0.01 * x[:FRAMES],
}


def zeroed(y: Floats) -> Floats:
    """Gaps as zeros. Observations without gaps get a strip of them."""
    if not np.isnan(y).any(where=np.isfinite(y).any(0)):
        y[..., : y.shape[-1] // 4] *= 0
    return np.where(np.isfinite(y).any(0), np.nan_to_num(y), np.nan)


def stuck(y: Floats) -> Floats:
    """The first sensor from the middle on that has a value keeps it."""
    flat = y.reshape(len(y), -1)
    middle = flat.shape[1] // 2 + y.shape[-1] // 2 * (y.shape[1] > 1)
    sensor = middle + np.isfinite(flat[0, middle:]).argmax()
    flat[:, sensor] = flat[0, sensor]
    return y


WRONG_SENSORS: dict[str, Callable[[Floats], Floats]] = {
    "zeros": zeroed,
    "one stuck": stuck,
    "all stuck": lambda y: np.broadcast_to(y[0], y.shape),
}


@dataclass
class Study:
    case: Case
    folder: Path
    whorls: str

    def run(self, command: str) -> None:
        arguments = [self.whorls, *command.split()]
        subprocess.run(arguments, cwd=self.folder, check=True, capture_output=True)

    def simulate(self, name: str, runs: int, seed: int) -> None:
        case, path = self.case, self.folder / name
        size = f"--trajectories {runs} --frames {case.frames} --seed {seed}"
        self.run(f"simulate {case.flow} {size} --out {name}")
        if np.isfinite(case.lifetime):
            data = xr.load_dataset(path)
            fading = np.exp(-np.arange(case.frames, dtype="f4") / case.lifetime)
            (data * xr.DataArray(fading, dims="time")).to_netcdf(path)

    def prepare(self, real: Path) -> None:
        """Writes truth.nc, which training never sees, and the model."""
        case = self.case
        if case.flow.endswith(".nc"):
            data = xr.load_dataset(real / case.flow).drop_encoding()
            axes = next(iter(data.values())).dims[1:]
            data = data.isel({axis: slice(data.sizes[axis] // 4 * 4) for axis in axes})
            cut = int(0.77 * data.sizes["time"])
            data.isel(time=slice(cut)).to_netcdf(self.folder / "archive.nc")
            later = data.isel(time=slice(cut, None)).expand_dims(trajectory=case.runs)
            later.to_netcdf(self.folder / "truth.nc")
        else:
            self.simulate("truth.nc", case.runs, seed=102)
            if case.model == "model":
                self.simulate("archive.nc", 8, seed=1)
        if case.model == "model":
            budget = "--minutes 0.5" if case.flow.endswith(".nc") else "--steps 800"
            options = f"--obs-grid {case.grid} {case.sensing} {budget}"
            self.run(f"train archive.nc {options} --out model")

    def observe(self, truth: xr.Dataset) -> xr.Dataset:
        truth.drop_encoding().to_netcdf(self.folder / "fields.nc")
        options = f"--grid {self.case.grid} {self.case.sensing}"
        self.run(f"observe fields.nc {options} --out observed.nc")
        return xr.load_dataset(self.folder / "observed.nc")

    def assimilate(self, observed: xr.Dataset, response: str) -> xr.Dataset:
        """The estimate, with a variable `unfit` even where no frame is."""
        observed.drop_encoding().to_netcdf(self.folder / "observed.nc")
        options = f"--model {self.case.model} --on-misfit {response}"
        self.run(f"assimilate observed.nc {options} --out estimate.nc")
        estimate = xr.open_dataset(self.folder / "estimate.nc")
        none = xr.DataArray(0).expand_dims(
            {axis: estimate.sizes[axis] for axis in ("trajectory", "time")}
        )
        return estimate.assign(unfit=estimate.get("unfit", none))

    def false_alarms(self, truth: xr.Dataset) -> str:
        with self.assimilate(self.observe(truth), "linear") as estimate:
            unfit = estimate.unfit.values
        return f"{unfit.size} | {unfit.sum():.0f} | {unfit.sum(1).max():.0f}"

    def detections(self, truth: xr.Dataset) -> list[str]:
        """For each mistake, the first unfit frame, their share, and the factor on the error."""
        source = truth.isel(trajectory=0, time=slice(2 * FRAMES))
        shape = next(iter(source.values())).shape
        mistakes = ["none", *WRONG_FLOWS, *WRONG_SENSORS]
        fields = source.isel(time=slice(FRAMES)).expand_dims(trajectory=len(mistakes))
        fields = fields.drop_vars("trajectory", errors="ignore").copy(deep=True)
        possible = {"swapped": shape[1] == shape[2]}
        for name, field in fields.items():
            field.values = field.values.copy()
            for index, (mistake, make) in enumerate(WRONG_FLOWS.items(), 1):
                if possible.get(mistake, True):
                    wrong, land = make(source[name].values), 0 * field.values[index]
                    field.values[index] = np.nan_to_num(wrong) + land
        observed = self.observe(fields)
        for field in observed.values():
            for index, make in enumerate(WRONG_SENSORS.values(), 1 + len(WRONG_FLOWS)):
                field.values[index] = make(field.values[index])
        with self.assimilate(observed, "continue") as estimate:
            unfit = estimate.unfit.values
            errors = np.stack(
                [estimate[name].values - fields[name].values for name in fields]
            )
        sizes = np.nanstd(fields.to_array().values, axis=(0, 2, 3, 4))
        relative = (
            np.sqrt(np.nanmean(errors[:, :, DEADLINE:] ** 2, (0, 2, 3, 4))) / sizes
        )
        cells = []
        for mistake, flags, factor in zip(
            mistakes, unfit, relative / relative[0], strict=True
        ):
            first = int(flags.argmax()) if flags.any() else FRAMES
            verdict = f"{first} ({flags.mean():.0%})" if flags.any() else "–"
            missed = "**" * bool(factor >= 1.5 and first > DEADLINE)
            cell = f"{missed}{verdict}, ×{factor:.1f}{missed}"
            cells.append(cell if possible.get(mistake, True) else "")
        return cells[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    columns = ["Valid frames", "Unfit", "Most in a run", *WRONG_FLOWS, *WRONG_SENSORS]
    print(f"| Case | {' | '.join(columns)} |")
    for name in args.case or CASES:
        study = Study(CASES[name], args.out / name, args.whorls)
        if study.case.flow.endswith(".nc") and not args.real:
            continue
        study.folder.mkdir(parents=True, exist_ok=True)
        if not (study.folder / "model").exists():
            study.prepare(args.real)
        truth = xr.load_dataset(study.folder / "truth.nc")
        cells = [study.false_alarms(truth), *study.detections(truth)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
