"""The two-surface SQG benchmark: Whorls beside a LETKF of 20 with the true equation.

    python benches/peers/sqg.py OUT [--case NAME]... [--seed S] [--minutes M]

Simulates the flow, trains a model for each kind of observation, and writes table.md and errors.png.
Files that are already in OUT are kept, so a stopped run goes on.
"""

from dataclasses import dataclass

import numpy as np

from twin import Bench, Outcome, main

SIDE = 64
CELL_KM = 20_000 / SIDE


@dataclass(frozen=True)
class Case:
    # The part of the points at which both surfaces are observed, and the noise in K.
    share: float
    noise: float
    # That of the benchmark's published tuning.
    radius_km: float


CASES = {"5%": Case(0.05, 1, 1500), "25%": Case(0.25, 5, 2500)}


def score(bench: Bench, name: str) -> Outcome:
    case = CASES[name]
    mask = np.zeros((SIDE, SIDE), "f4")
    count = round(case.share * mask.size)
    mask.flat[np.random.default_rng(1).choice(mask.size, count, replace=False)] = 1
    np.save(bench.out / f"{name}-mask.npy", mask)
    noise = f"--noise {case.noise}"
    sensing = f"--operator point --scale 1 --gaps {name}-mask.npy {noise}"
    for fields in ("truth", "tuning"):
        bench.make(f"{name}-{fields}.npy", f"observe {fields}.npy {sensing}")
    published = f"--radius {case.radius_km / CELL_KM} --relaxation 0.5"
    shorter = f"--radius {0.7 * case.radius_km / CELL_KM:.1f} --relaxation 0.7"
    observed = f"{name}-{{}}.npy --operator point {noise}"
    return bench.cycle(
        name, sensing, observed, "--flow sqg --members 20", [published, shorter]
    )


if __name__ == "__main__":
    main(__doc__, "sqg", list(CASES), score, [])
