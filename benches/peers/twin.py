"""Twin experiments on a flow of `whorls simulate`: a model beside a LETKF with the true equation."""

import argparse
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

# Frames count as settled from this one on.
SETTLED = 100
# The rival is tuned on the later half of so many frames of the archive.
TUNING_FRAMES = 60
HEADINGS = [
    "Whorls: mean; settled; a frame",
    "LETKF",
    "Its tuning",
    "Spread / skill",
    "Training, minutes",
]


@dataclass(frozen=True)
class Outcome:
    # The RMSE of Whorls and of the rival, in each run and frame.
    errors: list[Floats]
    cells: list[str]


def rms(fields: Floats) -> Floats:
    """That of each run and frame."""
    return np.sqrt(np.mean(fields.reshape(*fields.shape[:2], -1) ** 2, -1))


@dataclass(frozen=True)
class Bench:
    out: Path
    whorls: str
    minutes: float

    def load(self, name: str) -> Floats:
        return np.load(self.out / f"{name}.npy")

    def make(self, file: str, command: str) -> float:
        """Runs the command unless it has made its file, and returns the seconds that it took."""
        clock = self.out / f"{file}.seconds"
        if not clock.exists():
            start = time.perf_counter()
            arguments = [self.whorls, *command.split(), "--out", file]
            subprocess.run(arguments, cwd=self.out, check=True)
            clock.write_text(str(time.perf_counter() - start))
        return float(clock.read_text())

    def assimilate(
        self, name: str, arguments: str, truth: Floats
    ) -> tuple[Floats, float]:
        """The RMSE of each run and frame, and the seconds that a frame took."""
        seconds = self.make(f"{name}.npy", f"assimilate {arguments}")
        errors = rms(self.load(name).reshape(truth.shape) - truth)
        return errors, seconds / errors.size

    def cycle(
        self, name: str, sensing: str, observed: str, rival: str, tunings: list[str]
    ) -> Outcome:
        """Trains for the `sensing`, and runs both filters from cold.

        `observed` names the observations, with a `{}` for "truth" or "tuning". The rival takes the
        best of the `tunings` and of its own.
        """
        model = f"{name}.safetensors"
        options = f"{sensing} --minutes {self.minutes}"
        training = self.make(model, f"train archive.npy {options}")
        truth, observations = self.load("truth"), observed.format("truth")
        options = f"--model {model} --spread {name}-spread.npy"
        ours = self.assimilate(f"{name}-whorls", f"{observations} {options}", truth)
        calibration = rms(self.load(f"{name}-spread")).mean() / ours[0].mean()

        # With a spread, an ensemble writes its mean and not its members.
        letkf = f"--method letkf {rival} --spread {name}-letkf-spread.npy"
        rivals = [f"{letkf} {own}" for own in ["", *tunings]]

        def later_error(index: int) -> float:
            arguments = f"{observed.format('tuning')} {rivals[index]}"
            file, tuning = f"{name}-tuning-{index}", self.load("tuning")
            errors, _ = self.assimilate(file, arguments, tuning)
            return float(errors[:, TUNING_FRAMES // 2 :].mean())

        best = min(range(len(rivals)), key=later_error)
        arguments = f"{observations} {rivals[best]}"
        theirs = self.assimilate(f"{name}-letkf", arguments, truth)
        cells = [
            f"{errors.mean():.3f}; {errors[:, SETTLED:].mean():.3f}; {seconds:.3f} s"
            for errors, seconds in (ours, theirs)
        ]
        cells += [["Its own", *tunings][best], f"{calibration:.2f}"]
        return Outcome([ours[0], theirs[0]], [*cells, f"{training / 60:.1f}"])


def main(
    description: str,
    flow: str,
    cases: list[str],
    score: Callable[[Bench, str], Outcome],
    headings: list[str],
) -> None:
    """Scores the cases. The `headings` are those of the cells that `score` adds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("out", type=Path)
    parser.add_argument("--case", action="append", choices=cases)
    parser.add_argument("--seed", type=int, default=2027, help="of the truth")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.out, args.whorls, args.minutes)
    simulate = f"simulate {flow} --trajectories"
    bench.make("archive.npy", f"{simulate} 16 --frames 100 --seed {args.seed + 1}")
    bench.make("truth.npy", f"{simulate} 2 --frames 200 --seed {args.seed}")
    np.save(args.out / "tuning.npy", bench.load("archive")[:1, :TUNING_FRAMES])

    headings = ["Observed", *HEADINGS, *headings]
    rows = [headings, ["---"] * len(headings)]
    figure, axes = plt.subplots(layout="constrained")
    for colour, name in enumerate(args.case or cases):
        outcome = score(bench, name)
        rows.append([name, *outcome.cells])
        ours, theirs = (errors.mean(0) for errors in outcome.errors)
        axes.semilogy(ours, f"C{colour}", label=f"Whorls, {name}")
        axes.semilogy(theirs, f"C{colour}:", label=f"LETKF, {name}")
    axes.set(xlabel="Frame", ylabel="RMSE")
    figure.legend(loc="outside right upper")
    figure.savefig(args.out / "errors.png")
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    (args.out / "table.md").write_text(table)
    print(table)
