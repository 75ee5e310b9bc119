"""The stochastic and SQG flows in JAX, by their benchmarks' recipes.

Prints the standard deviation of a run and its CPU time a frame, spin-up included.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, NDArray

UNIT = 3.068  # The stochastic benchmark's standard deviation.
KICKS = (40, 8)  # Its steps in a frame, and its forced waves.


def resize(spectra: jax.Array, n: int) -> jax.Array:
    """Spectra on another grid, without the Nyquist modes."""
    h = min(spectra.shape[-2], n) // 2
    out = jnp.zeros((*spectra.shape[:-2], n, n // 2 + 1), spectra.dtype)
    out = out.at[..., :h, :h].set(spectra[..., :h, :h])
    return out.at[..., 1 - h :, :h].set(spectra[..., 1 - h :, :h])


def modes(n: int) -> tuple[NDArray[np.float64], ...]:
    """The periods along x and y of each entry of a spectrum."""
    return tuple(np.meshgrid(np.fft.rfftfreq(n, 1 / n), np.fft.fftfreq(n, 1 / n)))


def stochastic(n: int = 192, dt: float = 0.0125) -> Callable[..., jax.Array]:
    """The next 128×128 frame, given a frame and standard normal kicks."""
    kx, ky = modes(n)
    x, y = np.meshgrid(*[np.arange(n) * 2 * np.pi / n] * 2)
    k2 = kx**2 + ky**2
    keep = dt * ((kx < n / 3) & (abs(ky) < n / 3))
    decay = np.exp(-dt / 2 * (1e-3 * k2 + 0.1))
    velocity = 1j * np.stack([ky, -kx]) / np.maximum(k2, 1)
    phases = (6 * x, 7 * x, 5 * (x + y), 8 * (x + y))
    forced = np.fft.rfft2([wave(a) for a in phases for wave in (np.sin, np.cos)])

    def slope(w: jax.Array) -> jax.Array:
        u, v = jnp.fft.irfft2(w * velocity)
        a, b = jnp.fft.rfft2(jnp.stack([v * v - u * u, u * v]))
        return a * (keep * kx * ky) + b * (keep * (kx**2 - ky**2))

    def step(w: jax.Array, kick: jax.Array) -> tuple[jax.Array, None]:
        a = slope(w)
        b = slope((w + a / 2) * decay)
        c = slope(w * decay + b / 2)
        d = slope((w * decay + c) * decay)
        w = (w + a / 6) * decay**2 + (b + c) * decay / 3 + d / 6
        return w + dt**0.5 * jnp.tensordot(kick, forced, 1), None

    def frame(field: ArrayLike, kicks: jax.Array) -> jax.Array:
        w = resize(jnp.fft.rfft2(jnp.asarray(field), norm="forward"), n)
        w = jax.lax.scan(step, w * (UNIT * n**2), kicks)[0]
        return jnp.fft.irfft2(resize(w, 128) / (UNIT * n**2), norm="forward")

    return jax.jit(frame)


def sqg(n: int = 64, dt: float = 1200.0) -> Callable[..., jax.Array]:
    """The temperatures [2, n, n] three hours on. Lengths are in units of 1,000 km."""
    relaxation, kelvin, first = 10 * 86400.0, 1e-4 * 300 / 9.8, 2 * np.pi / 20
    kx, ky = (m * first for m in modes(n))
    k = np.maximum(np.hypot(kx, ky), 1e-3)
    own, other = (
        np.where(k > 1e-3, 1e-8 / kelvin / (k * f(k)), 0) for f in (np.tanh, np.sinh)
    )
    y = np.arange(n)[:, None] * 20 / n
    profile = -kelvin * 15 * 100 / np.tanh(first / 2) * np.cos(first * y)
    jet = np.fft.rfft2(np.broadcast_to(profile, (n, n)), norm="forward")
    damping = np.exp(-dt / 86400 * (k / (np.pi * n / 20)) ** 8)

    def slope(q: jax.Array) -> jax.Array:
        lower, upper = q
        psi = jnp.stack([upper * other - lower * own, upper * own - lower * other])
        gradients = jnp.stack([psi * kx, psi * ky, q * kx, q * ky]) * 1j
        px, py, qx, qy = jnp.fft.irfft2(resize(gradients, 3 * n // 2), norm="forward")
        jacobian = resize(jnp.fft.rfft2(px * qy - py * qx, norm="forward"), n)
        # The padded transforms of sqgturb make its Jacobian 2.25 times the equation's.
        return dt * (-(q - jet) / relaxation - 2.25 * jacobian)

    def step(_: int, q: jax.Array) -> jax.Array:
        a = slope(q)
        b = slope(q + a / 2)
        c = slope(q + b / 2)
        return (q + (a + 2 * b + 2 * c + slope(q + c)) / 6) * damping

    def frame(field: ArrayLike) -> jax.Array:
        q = resize(jnp.fft.rfft2(jnp.asarray(field), norm="forward"), n)
        return jnp.fft.irfft2(jax.lax.fori_loop(0, 9, step, q), norm="forward")

    return jax.jit(frame)


def main() -> None:
    """Simulates one trajectory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flow", choices=["stochastic", "sqg"])
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--fixture", type=Path, help="write a state and its forecast")
    args = parser.parse_args()
    is_sqg, rng = args.flow == "sqg", np.random.default_rng(1)
    forecast, spin_up = (sqg(), 2400) if is_sqg else (stochastic(), 60)

    def advance(field: ArrayLike, forcing: float) -> NDArray[np.float32]:
        kicks = [] if is_sqg else [forcing * rng.standard_normal(KICKS, np.float32)]
        return np.asarray(forecast(field, *kicks))

    shape, deviation = ((2, 64, 64), 0.3) if is_sqg else ((128, 128), 0.1)
    field = deviation * rng.standard_normal(shape, np.float32)
    field -= field.mean((-2, -1), keepdims=True)
    advance(field, 0)  # Compiles.
    start, frames = time.process_time(), []
    for _ in range(spin_up + args.frames):
        frames.append(field := advance(field, 1))
    milliseconds = 1e3 * (time.process_time() - start) / len(frames)
    print(f"deviation {np.std(frames[spin_up:]):.3f}, {milliseconds:.2f} ms a frame")
    if args.fixture:
        # At half strength the winds are too weak for Whorls to divide a step.
        field = field / 2
        np.save(args.fixture, np.stack([field, advance(field, 0)]))


if __name__ == "__main__":
    main()
