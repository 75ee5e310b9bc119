"""The stochastic Navier-Stokes benchmark of FlowDAS: Whorls beside a LETKF with the true equation.

    python benches/peers/stochastic.py OUT [--case NAME]... [--seed S] [--minutes M]

Simulates the flow, trains a model for each kind of observation, and writes table.md and errors.png.
Files that are already in OUT are kept, so a stopped run goes on.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from twin import Bench, Floats, Outcome, main

SIDE = 128
NOISE = 0.05
# The frames between the starts of steps from a known field.
INTERVAL = 10
RIVAL = "--flow stochastic --members 48"
TUNINGS = [
    f"--radius {radius} --relaxation {relaxation}"
    for radius, relaxation in [(12, 0.3), (20, 0.3), (20, 0.6), (32, 0.3)]
]


def block_centres(blocks: int) -> Floats:
    """[y, x] of each. The field there is the mean of the block's central 2×2 points."""
    centres = (np.arange(blocks) + 0.5) * SIDE / blocks - 0.5
    return np.reshape(np.meshgrid(centres, centres, indexing="ij"), (2, -1))


def fixed_points(share: float) -> Floats:
    chosen = np.random.default_rng(1).choice(SIDE**2, round(share * SIDE**2), False)
    return np.array(np.unravel_index(chosen, (SIDE, SIDE)), float)


@dataclass(frozen=True)
class Case:
    places: Floats
    # The authors' RMSE after one step, on their own data: Table 2 of arXiv 2501.16642.
    published: float


CASES = {
    "32x32": Case(block_centres(32), 0.077),
    "16x16": Case(block_centres(16), 0.174),
    "5%": Case(fixed_points(0.05), 0.156),
    "1.56%": Case(fixed_points(1 / 64), 0.373),
}


def write_table(path: Path, truth: Floats, places: Floats, seed: int) -> None:
    """Noisy observations of the fields [run, frame, y, x] at the places."""
    rng = np.random.default_rng(seed)
    rows = []
    for run, frame in np.ndindex(truth.shape[:2]):
        values = ndimage.map_coordinates(truth[run, frame], places, order=1)
        values = values + NOISE * rng.standard_normal(len(values))
        rows.append(np.stack(np.broadcast_arrays(run, frame, *places, values), 1))
    header = "run,frame,y,x,value"
    np.savetxt(path, np.concatenate(rows), "%g", ",", header=header, comments="")


def score(bench: Bench, name: str) -> Outcome:
    truth, case = bench.load("truth"), CASES[name]
    starts = truth[:, :-1:INTERVAL].reshape(-1, 1, SIDE, SIDE)
    ends = truth[:, 1::INTERVAL].reshape(starts.shape)
    np.save(bench.out / "starts.npy", starts)
    tables = {"truth": truth, "ends": ends, "tuning": bench.load("tuning")}
    for seed, (table, fields) in enumerate(tables.items()):
        write_table(bench.out / f"{name}-{table}.csv", fields, case.places, seed)

    observed = f"{name}-{{}}.csv --noise {NOISE}"
    sensing = f"--like {observed.format('tuning')}"
    cycled = bench.cycle(name, sensing, observed, RIVAL, TUNINGS)
    options = f"--model {name}.safetensors --start starts.npy"
    arguments = f"{observed.format('ends')} {options}"
    step, _ = bench.assimilate(f"{name}-step", arguments, ends)
    cells = [*cycled.cells, f"{step.mean():.3f}", str(case.published)]
    return Outcome(cycled.errors, cells)


if __name__ == "__main__":
    headings = ["One step", "One step of FlowDAS, as published"]
    main(__doc__, "stochastic", list(CASES), score, headings)
