"""What a lag gains with a model, beside 4D-Var, and how its members and forecasts behave.

    python benches/peers/reanalysis.py TRUTH OBSERVED MODEL OUT [--whorls PATH] [--baseline]

TRUTH and OBSERVED are .npy files shaped [trajectory, time, y, x].
"""

import argparse
import os
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

SETTLED = 60
LEADS = 20


def rms(fields: Floats) -> Floats:
    return np.sqrt(np.mean(fields**2, (-2, -1)))


def lag_1_correlation(fields: Floats) -> float:
    products = np.mean(fields[..., 1:, :, :] * fields[..., :-1, :, :], (-2, -1))
    return float(np.mean(products / rms(fields)[..., 1:] / rms(fields)[..., :-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "truth", "observed", "model", "out":
        parser.add_argument(name, type=Path)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    parser.add_argument(
        "--baseline", action="store_true", help="only the comparison with 4D-Var"
    )
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    truth, observed = np.load(args.truth), np.load(args.observed)
    given, estimate, spread = (args.out / f"{name}.npy" for name in ("y", "x", "s"))

    def run(observations: Floats, options: str) -> Floats:
        np.save(given, observations)
        files = [given, "--model", args.model, "--out", estimate]
        subprocess.run(
            [args.whorls, "assimilate", *files, *options.split()], check=True
        )
        return np.load(estimate)

    def table(truth: Floats, observed: Floats, rows: list[str]) -> None:
        print("| Options | Mean RMSE | Pooled | Later half | CPU seconds |")
        for options in rows:
            start = sum(os.times()[2:4])
            errors = rms(run(observed, options) - truth)
            seconds = sum(os.times()[2:4]) - start
            later = errors[:, errors.shape[1] // 2 :]
            scores = errors.mean(), np.sqrt(np.mean(errors**2)), later.mean()
            cells = " | ".join(f"{x:.4f}" for x in scores)
            print(f"| {options} | {cells} | {seconds:.1f} |", flush=True)

    print(f"The first {SETTLED} frames of the first trajectory")
    rows = ["", "--lag all", "--method 4dvar --lag all"]
    table(truth[:1, :SETTLED], observed[:1, :SETTLED], rows)
    if args.baseline:
        return

    print("All frames")
    rows = ["", "--lag all", "--every 4", "--every 4 --lag 3", "--every 4 --lag all"]
    table(truth, observed, rows)

    first, wanted = observed[:, :SETTLED], truth[:, : SETTLED + LEADS]
    for options in "--lag 0", "--lag all":
        members = run(first, f"{options} --members 2")
        errors = run(first, options) - wanted[:, :SETTLED]
        departures = (members[0] - members[1]) / np.sqrt(2)
        print(
            f"{options}: lag-1 correlation {lag_1_correlation(departures):.2f} of the members "
            f"and {lag_1_correlation(errors):.2f} of the error; "
            f"spread over skill {rms(departures).mean() / rms(errors).mean():.2f}"
        )
    options = f"--forecast {LEADS} --members 4 --spread {spread}"
    errors = run(first, options) - wanted
    error, expected = (rms(x[:, SETTLED:]).mean(0) for x in (errors, np.load(spread)))
    print("RMSE by lead:", error.round(3))
    print("Spread over skill by lead:", (expected / error).round(2))


if __name__ == "__main__":
    main()
