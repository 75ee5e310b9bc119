"""DAPPER's LETKF on Lorenz-96, beside that of Whorls with the same NumPy forecaster.

    pip install dapper
    python benches/python/lorenz96.py [--cycles N]

The setting is that of Sakov and Oke (2008), with DAPPER's tuning. Both get the same truth and
observations, and both times include the scoring.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import whorls
from dapper import rc, set_seed
from dapper.da_methods import LETKF
from dapper.mods.Lorenz96 import step
from dapper.mods.Lorenz96.sakov2008 import HMM
from dapper.tools import progressbar

MEMBERS = 7
INFLATION = 1.04
RADIUS = 4
# DAPPER's Gaspari-Cohn taper has this half-width for each unit of its radius.
HALF_WIDTH = 1.82


def report(name: str, run: Callable[[], float], cycles: int, repeats: int) -> None:
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        rmse = run()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    wall, cpu = (1e3 * min(times) / cycles for times in (walls, cpus))
    print(f"{name:<20} RMSE {rmse:.3f}   {wall:.3f} ms a cycle, {cpu:.3f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    progressbar.disable_progbar = True
    # Its other statistics, such as ranks and the members' singular values, would slow it down.
    rc.comps["error_only"] = True
    HMM.tseq.Ko = args.cycles - 1
    set_seed(1)
    truth, observations = HMM.simulate()
    prior = step(HMM.X0.sample(MEMBERS), 0, HMM.tseq.dt)

    def dapper() -> float:
        letkf = LETKF(N=MEMBERS, rot=True, infl=INFLATION, loc_rad=RADIUS)
        letkf.assimilate(HMM, truth, observations, liveplots=False)
        return float(letkf.stats.err.rms.a[HMM.tseq.masko].mean())

    def ours(stride: int) -> float:
        letkf = whorls.EnsembleFilter(
            lambda states: step(states, 0, HMM.tseq.dt),
            prior,
            noise=1,
            half_width=HALF_WIDTH * RADIUS,
            stride=stride,
            inflation=INFLATION,
            rotate=True,
        )
        errors = np.array([letkf.assimilate(y).mean for y in observations]) - truth[1:]
        return float(np.sqrt((errors**2).mean(axis=1))[HMM.tseq.masko].mean())

    report("DAPPER", dapper, args.cycles, args.repeats)
    # DAPPER makes one local analysis for each two variables.
    report("Whorls, stride 2", lambda: ours(2), args.cycles, args.repeats)
    report("Whorls, stride 1", lambda: ours(1), args.cycles, args.repeats)


if __name__ == "__main__":
    main()
