"""Training on coarse observations of simulated flows, with the truth used only for the score.

    python benches/peers/observed_flows.py OUT [CASE ...] [--minutes M] [--whorls PATH]

Any case but the Kraichnan ones needs `python benches/peers/foreign_flows.py OUT` first.
"""

import argparse
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# The options and the frames kept. One has twice the shipped model's viscosity and interval.
SIMULATED = {"kraichnan": ("", 1), "changed": ("--viscosity 0.002 --frames 400", 2)}
MEMBERS = 4


@dataclass(frozen=True)
class Case:
    """The name of a flow's files, its observations, and how a model is trained for them."""

    flow: str
    grid: int
    noise: float = 0.0
    minutes: float = 10.0
    start: str | None = None
    has_truth: bool = False


CASES = {
    "exact": Case("kraichnan", 32),
    "noisy": Case("kraichnan", 32, noise=0.1),
    "coarser": Case("kraichnan", 16),
    "adapted": Case("changed", 32, minutes=2.0, start="kraichnan"),
    "adapted-rival": Case(
        "changed", 32, minutes=2.0, start="kraichnan", has_truth=True
    ),
    "brusselator": Case("brusselator", 24),
    "tracer": Case("tracer", 24),
    "beta-plane": Case("beta-plane", 24),
    "spirals": Case("spirals", 24),
    "fitzhugh-nagumo": Case("fitzhugh-nagumo", 24),
    "hyperviscous": Case("hyperviscous", 24),
    "growing-front": Case("growing-front", 24),
    "swift-hohenberg": Case("swift-hohenberg", 24),
    "korteweg-de-vries": Case("korteweg-de-vries", 24),
    "decaying-turbulence": Case("decaying-turbulence", 24),
    "burgers-2d": Case("burgers-2d", 24),
    "allen-cahn": Case("allen-cahn", 24),
    "kolmogorov": Case("kolmogorov", 24),
    "kuramoto-sivashinsky": Case("kuramoto-sivashinsky", 20),
    "gray-scott": Case("gray-scott", 24),
}


def rms(fields: NDArray[np.floating]) -> NDArray[np.floating]:
    """That of each frame of each trajectory."""
    return np.sqrt(np.mean(fields.reshape(*fields.shape[:2], -1) ** 2, -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--minutes", type=float, help="in place of each case's own")
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    def whorls(command: str) -> None:
        subprocess.run([args.whorls, *command.split()], check=True, cwd=args.out)

    print("| Case | Mean RMSE | Upsampling | Ratio | Spread / skill |")
    for name in args.cases or CASES:
        case = CASES[name]
        for part, seed in ("train", 11), ("test", 2027):
            truth = f"{case.flow}-{part}.npy"
            if case.flow in SIMULATED and not (args.out / truth).exists():
                options, every = SIMULATED[case.flow]
                whorls(
                    f"simulate kraichnan {options} --trajectories 3 --seed {seed} --out {truth}"
                )
                np.save(args.out / truth, np.load(args.out / truth)[:, ::every])
            whorls(
                f"observe {truth} --grid {case.grid} --noise {case.noise} --seed {seed} --out {name}-{part}-seen.npy"
            )
        fields = np.load(args.out / f"{case.flow}-test.npy")
        side, model = fields.shape[-1], f"{name}.safetensors"
        if case.has_truth:
            data = f"{case.flow}-train.npy"
        else:
            data = f"{name}-train-seen.npy --observed"
        data += f" --from {case.start}" if case.start else f" --grid {side}"
        whorls(f"train {data} --minutes {args.minutes or case.minutes} --out {model}")

        given = f"assimilate {name}-test-seen.npy --out {name}-estimate.npy"
        errors = []
        for options in (
            f"--method upsample --grid {side}",
            f"--model {model} --members {MEMBERS} --spread {name}-spread.npy",
        ):
            whorls(f"{given} {options}")
            estimate = np.load(args.out / f"{name}-estimate.npy")
            errors.append(rms(estimate.reshape(fields.shape) - fields))
        upsampling, error = (each.mean() for each in errors)
        spread = rms(np.load(args.out / f"{name}-spread.npy"))
        ratio = np.sqrt(np.mean(spread**2) / np.mean(errors[1] ** 2))
        print(
            f"| {name} | {error:.3g} | {upsampling:.3g} | {error / upsampling:.3f} | {ratio:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
