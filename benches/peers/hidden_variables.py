"""Two flows of which one variable is observed: Whorls beside a linear regression.

    python benches/peers/hidden_variables.py cylinder|two-layers OUT [--whorls PATH]

The observations are noisy means of 4×4 blocks. The cylinder takes five minutes to simulate.
"""

import argparse
import subprocess
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from numpy.typing import NDArray

Floats = NDArray[np.floating]

SPIN_UP = 20
# The D2Q9 lattice.
CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1], "f4")[:, None, None]
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1], "f4")[:, None, None]
WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, "f4")[:, None, None]
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
SPEED, DIAMETER = 0.07, 14


@dataclass
class Flow:
    training: xr.Dataset
    test: xr.Dataset
    observed: str
    noise: float
    periodic: bool


def stream(f: jax.Array) -> jax.Array:
    shifts = zip(f, CY.ravel(), CX.ravel(), strict=True)
    return jnp.stack([jnp.roll(own, (int(y), int(x)), (0, 1)) for own, y, x in shifts])


def equilibrium(density: jax.Array, u: jax.Array, v: jax.Array) -> jax.Array:
    along = 3 * (CX * u + CY * v)
    return WEIGHTS * density * (1 + along + along * along / 2 - 1.5 * (u * u + v * v))


def moments(f: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    density = f.sum(0)
    return density, (CX * f).sum(0) / density, (CY * f).sum(0) / density


def wake(reynolds: float) -> Floats:
    """u, v and p behind a cylinder in a channel, by a regularised lattice Boltzmann method."""
    y, x = np.indices((66, 192))
    solid = (y % 65 == 0) | ((x - 39) ** 2 + (y - 31) ** 2 < (DIAMETER / 2) ** 2)
    inflow = (6 * SPEED * (y - 0.5) / 64 * (1 - (y - 0.5) / 64)).astype("f4")
    bounced = stream(np.stack([solid] * 9))
    kept = 1 - 1 / (0.5 + 3 * SPEED * DIAMETER / reynolds)

    def step(_: int, f: jax.Array) -> jax.Array:
        density, u, v = moments(f)
        inlet = equilibrium(density[:, 1:2], inflow, 0)
        outlet = equilibrium(
            1 + 0.9 * (density[:, -2:-1] - 1), u[:, -2:-1], v[:, -2:-1]
        )
        f = jnp.where(x == 0, inlet, jnp.where(x == 191, outlet, f))
        f = jnp.where(bounced, f[OPPOSITE], stream(f))
        balanced = equilibrium(*moments(f))
        xx, yy, xy = ((c * (f - balanced)).sum(0) for c in (CX**2, CY**2, CX * CY))
        stress = (CX**2 - 1 / 3) * xx + (CY**2 - 1 / 3) * yy + 2 * CX * CY * xy
        return jnp.where(solid, WEIGHTS, balanced + kept * 4.5 * WEIGHTS * stress)

    advance = jax.jit(lambda f: jax.lax.fori_loop(0, 60, step, f))
    f = jnp.asarray(equilibrium(1, inflow, 0.03 * (abs(x - 57) < 12)), "f4")
    frames = []
    for _ in range(270):
        f = advance(f)
        density, u, v = moments(f)
        fields = [u / SPEED, v / SPEED, (density - 1) / 3 / SPEED**2]
        frames.append(np.where(solid, np.nan, fields)[:, 1:65:2, 1::2])
    settled = np.array(frames[170:], "f4")
    settled[:, 2] -= np.nanmean(settled[:, 2], (1, 2), keepdims=True)
    return settled


def dataset(runs: Floats, names: list[str], step: float, cell: float) -> xr.Dataset:
    _, frames, _, ny, nx = runs.shape
    axes = {
        "time": step * np.arange(frames),
        "y": cell * np.arange(ny),
        "x": cell * np.arange(nx),
    }
    return xr.Dataset(
        {name: (("run", *axes), runs[:, :, i]) for i, name in enumerate(names)}, axes
    )


def cylinder() -> Flow:
    training, test = (
        dataset(
            np.stack([wake(number) for number in numbers]), ["u", "v", "p"], 0.3, 1 / 7
        )
        for numbers in ([60, 70, 80, 90, 110, 120, 130, 100], [75, 115])
    )
    return Flow(training, test, "u", 0.05, periodic=False)


def two_layers() -> Flow:
    """Stream functions of quasi-geostrophic flow with pyqg's defaults, every two days."""
    n, side, dt, spin_up = 64, 1e6, 7200, 18000
    k, m = (
        2
        * np.pi
        / side
        * np.array(np.meshgrid(np.arange(n // 2 + 1), np.fft.fftfreq(n, 1 / n)))
    )
    k2, f1 = k * k + m * m, 15e3**-2 / 1.25
    f2 = f1 / 4
    determinant = np.where(k2 > 0, k2 * (k2 + f1 + f2), np.inf)
    shear, stretching, drag = np.array([[0.025, 0], [f1, -f2], [0, 5.787e-7]])[
        ..., None, None
    ]
    gradient = 1.5e-11 + 0.025 * stretching
    damping = np.exp(-23.6 * np.maximum(np.sqrt(k2) * side / n - 0.65 * np.pi, 0) ** 4)
    q = np.fft.rfft2(1e-6 * np.random.default_rng(0).normal(size=(2, n, n))) * (k2 > 0)
    rates: list[NDArray[np.complexfloating]] = []
    frames = []
    for step in range(spin_up + 24 * 950):
        psi = (
            np.stack([-(k2 + f2) * q[0] - f1 * q[1], -f2 * q[0] - (k2 + f1) * q[1]])
            / determinant
        )
        pv, u, v = np.fft.irfft2([q, -1j * m * psi, 1j * k * psi])
        east, north = np.fft.rfft2([(u + shear) * pv, v * pv])
        rate = -1j * k * (east + gradient * psi) - 1j * m * north + drag * k2 * psi
        rates = [rate, *rates[:2]]
        if step >= spin_up and step % 24 == 0:
            frames.append(np.fft.irfft2(psi))
        if step >= 2:
            rate = (23 * rates[0] - 16 * rates[1] + 5 * rates[2]) / 12
        q = damping * (q + dt * rate)
    data = dataset(np.array([frames], "f4"), ["upper", "lower"], 2.0, side / n)
    training, test = data.isel(time=slice(750)), data.isel(time=slice(850, None))
    return Flow(training, test, "upper", 75.0, periodic=True)


def observe(field: xr.DataArray, noise: float, seed: int) -> xr.DataArray:
    is_sea = field.notnull().coarsen(y=4, x=4).mean() >= 0.5
    blocks = field.coarsen(y=4, x=4).mean().where(is_sea)
    return blocks + noise * np.random.default_rng(seed).standard_normal(
        blocks.shape, np.float32
    )


def by_mode(states: Floats, seen: Floats, observed: Floats) -> Floats:
    """Regresses each Fourier mode on its alias in the latest eight frames."""

    def lagged(y: Floats) -> NDArray[np.complexfloating]:
        spectra = np.tile(np.fft.fft2(y[0]), (1, 4, 4))[..., :33]
        return np.stack([np.roll(spectra, lag, 0) for lag in range(8)], -1).transpose(
            1, 2, 0, 3
        )

    inputs = lagged(seen)[:, :, 8:]
    adjoint = inputs.conj().swapaxes(2, 3)
    targets = np.fft.rfft2(states[0, 8:]).transpose(2, 3, 0, 1)
    weights = np.linalg.solve(adjoint @ inputs, adjoint @ targets)
    return np.fft.irfft2((lagged(observed) @ weights).transpose(2, 3, 0, 1))[None]


def ridge(states: Floats, seen: Floats, observed: Floats) -> Floats:
    """Regresses every point on all observations of the latest three frames."""

    def lagged(y: Floats) -> Floats:
        anomalies = np.nan_to_num(y - seen.mean((0, 1))).reshape(*y.shape[:2], -1)
        return np.concatenate([np.roll(anomalies, lag, 1) for lag in range(3)], 2)

    inputs, mean = np.concatenate(lagged(seen)[:, 2:]), states.mean((0, 1))
    targets = np.nan_to_num(states - mean)[:, 2:].reshape(len(inputs), -1)
    weights = np.linalg.solve(
        inputs.T @ inputs + 2 * np.eye(inputs.shape[1]), inputs.T @ targets
    )
    return mean + (lagged(observed) @ weights).reshape(*observed.shape[:2], *mean.shape)


def stacked(data: xr.Dataset) -> Floats:
    """[run, time, variable, y, x]."""
    return np.stack([field.values for field in data.values()], 2)


def rms_maps(fields: Floats) -> Floats:
    """[variable, point at sea], after the spin-up."""
    maps = np.sqrt(np.mean(fields[:, SPIN_UP:] ** 2, (0, 1)))
    return maps[:, np.isfinite(maps[0])]


def main() -> None:
    flows = {"cylinder": cylinder, "two-layers": two_layers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flow", choices=flows)
    parser.add_argument("out", type=Path)
    parser.add_argument("--whorls", default="whorls", help="the binary")
    args = parser.parse_args()
    flow = flows[args.flow]()
    observed = observe(flow.test[flow.observed], flow.noise, 0)
    args.out.mkdir(parents=True, exist_ok=True)
    flow.training.to_netcdf(args.out / "train.nc")
    flow.test.to_netcdf(args.out / "test.nc")
    observed.to_netcdf(args.out / "observed.nc")
    options = f"--like observed.nc --operator block --noise {flow.noise} --minutes 5"
    for command in (
        f"train train.nc {options} --out model",
        "assimilate observed.nc --model model --out estimate.nc --spread spread.nc",
    ):
        subprocess.run([args.whorls, *command.split()], cwd=args.out, check=True)

    truth, names = stacked(flow.test), list(flow.test)
    seen = observe(flow.training[flow.observed], flow.noise, 1)
    regress = by_mode if flow.periodic else ridge
    regression = regress(stacked(flow.training), seen.values, observed.values)
    estimate, spread = (
        stacked(xr.load_dataset(args.out / name)[names])
        for name in ("estimate.nc", "spread.nc")
    )
    maps = np.stack(
        [rms_maps(each) for each in (regression - truth, estimate - truth, spread)], 1
    )
    sizes = np.sqrt(np.nanmean(truth.var(1), (0, 2, 3)))
    print("| Variable | Regression | Whorls | Ratio | Spread / skill | Correlation |")
    for name, own, size in zip(names, maps, sizes, strict=True):
        peer, error, expected = np.sqrt(np.mean(own**2, 1)) / size
        correlation = np.corrcoef(own[1], own[2])[0, 1]
        print(
            f"| {name} | {peer:.3f} | {error:.3f} | {error / peer:.2f} | {expected / error:.2f} | {correlation:.2f} |"
        )


if __name__ == "__main__":
    main()
