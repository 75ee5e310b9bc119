"""Trajectories of fifteen flows from exponax, for testing Whorls on a solver that is not its own.

Writes NAME-train.npy and NAME-test.npy, shaped [trajectory, time, channel, y, x], to a folder.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import exponax as ex
import jax
import numpy as np

TRAINING, TEST = 12, 3


@dataclass(frozen=True)
class Flow:
    """A solver's step, a random start, and the steps before the first frame and between frames."""

    step: Callable[[jax.Array], jax.Array]
    start: Callable[[jax.Array], jax.Array]
    spin_up: int
    stride: int
    frames: int = 100


class Rotation(ex.nonlin_fun.BaseNonlinearFun):
    """−(1 + i) |A|² A, with the two channels as the parts of A."""

    def __call__(self, u_hat: jax.Array) -> jax.Array:
        u, v = self.ifft(u_hat)
        return self.fft(-(u**2 + v**2) * jax.numpy.stack([u - v, v + u]))


class Spirals(ex.BaseStepper):
    """The λ-ω system ∂A/∂t = ∇²A + A − (1 + i) |A|² A."""

    def _build_linear_operator(self, derivative_operator: jax.Array) -> jax.Array:
        return 1 + jax.numpy.sum(derivative_operator**2, 0, keepdims=True)

    def _build_nonlinear_fun(self, derivative_operator: jax.Array) -> Rotation:
        return Rotation(2, self.num_points, dealiasing_fraction=1 / 2)


class Excitation(ex.nonlin_fun.BaseNonlinearFun):
    """The reactions of FitzHugh and Nagumo."""

    def __call__(self, u_hat: jax.Array) -> jax.Array:
        u, v = self.ifft(u_hat)
        return self.fft(jax.numpy.stack([u - u**3 - 0.005 - v, u - v]))


class FitzHughNagumo(ex.BaseStepper):
    """With the diffusivities of PDEBench (Takamoto et al. 2022)."""

    def _build_linear_operator(self, derivative_operator: jax.Array) -> jax.Array:
        laplacian = jax.numpy.sum(derivative_operator**2, 0)
        return jax.numpy.stack([0.001 * laplacian, 0.005 * laplacian])

    def _build_nonlinear_fun(self, derivative_operator: jax.Array) -> Excitation:
        return Excitation(2, self.num_points, dealiasing_fraction=1 / 2)


class Autocatalysis(ex.nonlin_fun.BaseNonlinearFun):
    """The reactions of the Brusselator, with a = 4.5 and b = 8."""

    def __call__(self, u_hat: jax.Array) -> jax.Array:
        u, v = self.ifft(u_hat)
        exchange = u**2 * v - 8 * u
        return self.fft(jax.numpy.stack([4.5 - u + exchange, -exchange]))


class Brusselator(ex.BaseStepper):
    """With diffusivities of 1 and 8, at which it forms Turing patterns."""

    def _build_linear_operator(self, derivative_operator: jax.Array) -> jax.Array:
        laplacian = jax.numpy.sum(derivative_operator**2, 0)
        return jax.numpy.stack([laplacian, 8 * laplacian])

    def _build_nonlinear_fun(self, derivative_operator: jax.Array) -> Autocatalysis:
        return Autocatalysis(2, self.num_points, dealiasing_fraction=1 / 2)


class Stirring(ex.nonlin_fun.BaseNonlinearFun):
    """The first channel is a vorticity, which advects all. Each has a steady source."""

    derivative: jax.Array

    def __init__(self, derivative_operator: jax.Array, num_points: int) -> None:
        super().__init__(2, num_points, dealiasing_fraction=2 / 3)
        self.derivative = derivative_operator

    def __call__(self, u_hat: jax.Array) -> jax.Array:
        dx, dy = self.derivative
        stream = u_hat[:1] * inverse_laplacian(self.derivative)
        jacobian = self.ifft(dx * stream) * self.ifft(dy * u_hat)
        jacobian -= self.ifft(dy * stream) * self.ifft(dx * u_hat)
        x, y = ex.make_grid(2, 2 * np.pi, self.num_points)
        sources = jax.numpy.stack([2 * jax.numpy.cos(3 * x + 4 * y), jax.numpy.sin(x)])
        return self.fft(sources[: len(u_hat)] - jacobian)


def inverse_laplacian(derivative_operator: jax.Array) -> jax.Array:
    laplacian = jax.numpy.sum(derivative_operator**2, 0, keepdims=True)
    return jax.numpy.where(laplacian == 0, 0, 1 / laplacian)


class Tracer(ex.BaseStepper):
    """Forced turbulence, and a dye that it stirs."""

    def _build_linear_operator(self, derivative_operator: jax.Array) -> jax.Array:
        laplacian = jax.numpy.sum(derivative_operator**2, 0)
        return jax.numpy.stack([0.004 * laplacian - 0.1, 0.008 * laplacian])

    def _build_nonlinear_fun(self, derivative_operator: jax.Array) -> Stirring:
        return Stirring(derivative_operator, self.num_points)


class BetaPlane(Tracer):
    """Forced turbulence with Rossby waves, β = 5."""

    def _build_linear_operator(self, derivative_operator: jax.Array) -> jax.Array:
        rossby = derivative_operator[:1] * inverse_laplacian(derivative_operator)
        return super()._build_linear_operator(derivative_operator)[:1] - 5 * rossby


def flows() -> dict[str, Flow]:
    """Each flow by the name of its files."""
    smooth = ex.ic.RandomTruncatedFourierSeries(2, cutoff=5, max_one=True)
    velocity = ex.ic.RandomMultiChannelICGenerator([smooth, smooth])
    blobs = ex.ic.RandomMultiChannelICGenerator(
        [
            ex.ic.RandomGaussianBlobs(2, num_blobs=3, one_complement=True),
            ex.ic.RandomGaussianBlobs(2, num_blobs=3),
        ]
    )
    return {
        "kolmogorov": Flow(
            ex.stepper.KolmogorovFlowVorticity(
                2, 2 * np.pi, 96, 0.004, diffusivity=0.005
            ),
            lambda key: smooth(96, key=key),
            spin_up=3000,
            stride=20,
        ),
        "kuramoto-sivashinsky": Flow(
            ex.stepper.KuramotoSivashinsky(2, 70.0, 80, 0.1),
            lambda key: smooth(80, key=key),
            spin_up=1000,
            stride=5,
        ),
        "gray-scott": Flow(
            ex.stepper.reaction.GrayScott(
                2, 1.0, 96, 1.0, feed_rate=0.018, kill_rate=0.051
            ),
            lambda key: blobs(96, key=key),
            spin_up=2000,
            stride=10,
        ),
        "decaying-turbulence": Flow(
            ex.stepper.NavierStokesVorticity(
                2, 2 * np.pi, 96, 0.002, diffusivity=0.002
            ),
            lambda key: 15 * smooth(96, key=key),
            spin_up=1500,
            stride=40,
        ),
        "burgers-2d": Flow(
            ex.stepper.Burgers(2, 2 * np.pi, 96, 0.005, diffusivity=0.008),
            lambda key: velocity(96, key=key),
            spin_up=100,
            stride=8,
        ),
        "allen-cahn": Flow(
            ex.stepper.reaction.AllenCahn(2, 2 * np.pi, 96, 0.05, diffusivity=0.005),
            lambda key: smooth(96, key=key),
            spin_up=100,
            stride=5,
        ),
        "swift-hohenberg": Flow(
            ex.stepper.reaction.SwiftHohenberg(2, 16 * np.pi, 96, 0.05),
            lambda key: smooth(96, key=key),
            spin_up=400,
            stride=5,
            frames=200,
        ),
        "korteweg-de-vries": Flow(
            ex.stepper.KortewegDeVries(
                2,
                40.0,
                96,
                0.002,
                advect_over_diffuse=True,
                diffuse_over_diffuse=True,
                single_channel=True,
            ),
            lambda key: 2 * smooth(96, key=key),
            spin_up=500,
            stride=10,
            frames=200,
        ),
        "spirals": Flow(
            Spirals(2, 80.0, 96, 0.05, num_channels=2, order=2),
            lambda key: velocity(96, key=key),
            spin_up=400,
            stride=4,
            frames=200,
        ),
        "fitzhugh-nagumo": Flow(
            FitzHughNagumo(2, 2.0, 96, 0.02, num_channels=2, order=2),
            lambda key: velocity(96, key=key),
            spin_up=500,
            stride=5,
            frames=200,
        ),
        "hyperviscous": Flow(
            ex.stepper.generic.GeneralVorticityConvectionStepper(
                2,
                2 * np.pi,
                96,
                0.004,
                linear_coefficients=(-0.05, 0.0, 0.0, 0.0, -2e-5),
                injection_mode=6,
                injection_scale=0.5,
            ),
            lambda key: smooth(96, key=key),
            spin_up=4000,
            stride=15,
            frames=200,
        ),
        "growing-front": Flow(
            ex.stepper.generic.GeneralGradientNormStepper(
                2, 2 * np.pi, 96, 0.001, linear_coefficients=(0.0, 0.0, 0.03)
            ),
            lambda key: smooth(96, key=key),
            spin_up=100,
            stride=5,
            frames=200,
        ),
        "brusselator": Flow(
            Brusselator(2, 40.0, 96, 0.005, num_channels=2, order=2),
            lambda key: (
                np.array([4.5, 8 / 4.5])[:, None, None] + 0.3 * velocity(96, key=key)
            ),
            spin_up=4000,
            stride=20,
            frames=200,
        ),
        "tracer": Flow(
            Tracer(2, 2 * np.pi, 96, 0.005, num_channels=2, order=2),
            lambda key: velocity(96, key=key),
            spin_up=4000,
            stride=16,
            frames=200,
        ),
        "beta-plane": Flow(
            BetaPlane(2, 2 * np.pi, 96, 0.005, num_channels=1, order=2),
            lambda key: smooth(96, key=key),
            spin_up=4000,
            stride=16,
            frames=200,
        ),
    }


def trajectory(flow: Flow, key: jax.Array) -> jax.Array:
    """The frames after the spin-up."""
    start = ex.repeat(flow.step, flow.spin_up)(flow.start(key))
    frames: jax.Array = ex.rollout(ex.repeat(flow.step, flow.stride), flow.frames)(
        start
    )
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the flows [default: all]")
    args = parser.parse_args()
    folder = args.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in args.names or flows():
        run = jax.jit(partial(trajectory, flows()[name]))
        keys = jax.random.split(jax.random.key(0), TRAINING + TEST)
        fields = np.stack([run(key) for key in keys])
        np.save(folder / f"{name}-train.npy", fields[:TRAINING])
        np.save(folder / f"{name}-test.npy", fields[TRAINING:])


if __name__ == "__main__":
    main()
