"""Filters that take their observations one frame at a time."""

from __future__ import annotations

import json
import operator as operators
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _options
from ._call import Arguments, ModelFile
from ._errors import OptionError, WhorlsError, warn
from ._inputs import is_a, is_array, to_reals
from ._options import Data, FilePath
from ._outputs import Kind, Written
from ._parts import (
    Fields,
    Forecaster,
    Operator,
    as_places,
    named_or_own,
    native_forecaster,
    native_operator,
)


@dataclass(frozen=True)
class Estimate:
    """What a filter knows of one frame. Land is NaN.

    Attributes:
        mean: The best estimate.
        spread: Its expected error at each point, if the filter knows that or has members.
        members: Draws from the posterior on a first axis, if there are any.
        misfit: Why the observations do not fit the model, if they do not.
    """

    mean: Any
    spread: Any = None
    members: Any = None
    misfit: str | None = None


class Filter:
    """The filter of a model, for one trajectory.

    Frame by frame it gives what :func:`assimilate` gives for all frames at once, and it takes those
    of that job's options which concern the filter, such as ``members``, ``seed`` and ``resume``.
    """

    def __init__(
        self,
        model: ModelFile | FilePath,
        *,
        forecaster: Forecaster | None = None,
        operator: str | Operator | None = None,
        **options: Unpack[_options.Filter],
    ) -> None:
        known = _options.Filter.__optional_keys__
        if unknown := sorted(options.keys() - known):
            raise OptionError(
                f"a filter has no option {unknown[0]}; it takes {', '.join(sorted(known))}"
            )
        name, own = named_or_own(operator)
        with Arguments() as arguments:
            given = {**options, "model": model, "operator": name, "out": "unused"}
            call = arguments.call("assimilate", ["unused"], given, forecaster, own)
            self._stream = _native.Stream(call)
        self._offsets = np.reshape(self._stream.offsets, (-1, 1, 1))
        self._is_unfit = False

    @property
    def time(self) -> int | None:
        """The latest frame, counted from the first of the model's archive."""
        return self._stream.time

    def assimilate(self, observations: Data = None, *, time: int | None = None) -> Estimate:
        """Forecast to the next frame, and correct that with its ``observations``.

        Args:
            observations: A grid ``[y, x]`` or ``[channel, y, x]`` with NaN in its gaps, or an
                xarray object, a pandas frame or a list of those for one time. ``None`` gives the
                forecast, as NumPy arrays.
            time: The frame of observations that have no time of their own, if it is not the next.
        """
        if is_a(observations, "pandas", "DataFrame") and observations.empty:
            observations = None
        if observations is None or (is_array(observations) and not hasattr(observations, "coords")):
            values = None if observations is None else _as_channels(observations)
            mean, spread, members, misfit = self._stream.assimilate(values, time)

            def convert(fields: Fields) -> Any:
                return fields[0] if len(fields) == 1 else fields

            stack: Any = np.stack
        else:
            with Arguments() as arguments:
                inputs = arguments.inputs("observations", observations)
                out = arguments.output("estimate", None)
                mean, spread, members, misfit = self._stream.assimilate_files(inputs, time, out)
                frame = _Frame(arguments.written(out), arguments.kind)
            convert, stack = frame.convert, frame.stack

        if self._offsets.size:
            mean, members = mean + self._offsets, [member + self._offsets for member in members]
        cause, is_unfit = misfit or (None, False)
        was_unfit, self._is_unfit = self._is_unfit, is_unfit
        if is_unfit and not was_unfit:
            warn(f"the observations do not fit the model at frame {self.time}: {cause}")
        return Estimate(
            convert(mean),
            None if spread is None else convert(spread),
            stack([convert(member) for member in members]) if members else None,
            cause,
        )

    def save_state(self, path: FilePath) -> None:
        """Write the state, from which ``resume=path`` continues a filter or a whole job."""
        self._stream.save_state(path)


def _as_channels(observations: Any) -> NDArray[np.float64]:
    values = to_reals(observations, "a frame of observations", np.float64)
    if not 1 <= values.ndim <= 3:
        raise WhorlsError(
            f"a frame has the shape {values.shape}; expected [y, x] or [channel, y, x]"
        )
    return values.reshape((1,) * (3 - values.ndim) + values.shape)


@dataclass
class _Frame:
    """Gives fields the names and the coordinates of one that was written."""

    written: Written
    kind: Kind

    def convert(self, fields: Fields) -> Any:
        header = self.written.header
        frame = Written(header, fields.reshape(header["counts"])).convert(self.kind)
        if self.kind == Kind.NUMPY:
            return frame[0]
        return frame.isel({axis["name"]: 0 for axis in header["axes"] if axis["role"] == "time"})

    def stack(self, members: list[Any]) -> Any:
        if self.kind == Kind.NUMPY:
            return np.stack(members)
        import xarray as xr

        return xr.concat(members, "member", coords="minimal", compat="override")


class EnsembleFilter:
    """An ensemble Kalman filter over a forecaster of your own, which needs no training.

    Args:
        forecaster: A function from all members to those one frame later. If it has a parameter
            ``time``, that is the frame that they are at, counted from 0.
        prior: The members at the first frame: ``[member, x]``, ``[member, y, x]`` or
            ``[member, channel, y, x]``.
        noise: The standard deviation of the observations' errors: one, or one for each value.
        places: Where each channel is observed, in grid points: ``[y, x]`` pairs, or ``x`` alone.
            The default is at every point.
        operator: In place of ``places``, an :class:`Operator` or a function of one member.
        method: The local ensemble transform filter, the global one, or the filter with perturbed
            observations.
        half_width: For the LETKF, Gaspari and Cohn's ``c`` in grid points. Observations reach ``2c``.
        stride: For the LETKF, the grid points between local analyses.
        inflation: The factor on the anomalies after each analysis.
        rotate: Whether the members are then mixed at random, keeping their mean and covariance.
        periodic: Whether the domain wraps around, or whether its y and its x do.
        seed: That of the rotations and of the perturbed observations.
    """

    def __init__(
        self,
        forecaster: Forecaster,
        prior: ArrayLike,
        *,
        noise: ArrayLike,
        places: ArrayLike | None = None,
        operator: Operator | Forecaster | None = None,
        method: Literal["letkf", "etkf", "enkf"] = "letkf",
        half_width: float | None = None,
        stride: int = 1,
        inflation: float = 1.0,
        rotate: bool = False,
        periodic: bool | Sequence[bool] = True,
        seed: int = 0,
    ) -> None:
        members = to_reals(prior, "the prior")
        if not 2 <= members.ndim <= 4 or not np.isfinite(members).all():
            raise WhorlsError("the prior must be finite, with an axis of members and 1 to 3 others")
        if (method == "letkf") != (half_width is not None):
            raise OptionError("the method letkf needs a half_width, and no other takes one")
        local = {"half_width": float(half_width or 0), "stride": operators.index(stride)}
        analyses = {"letkf": {"local": local}, "etkf": "transform", "enkf": "perturbed"}
        if not np.isfinite([half_width or 0, inflation]).all() or min(stride, seed) < 0:
            raise OptionError(
                "half_width and inflation must be finite, stride and seed not negative"
            )
        if method not in analyses:
            raise OptionError(f"there is no method {method!r}; choose letkf, etkf or enkf")
        config = {
            "analysis": analyses[method],
            "inflation": float(inflation),
            "rotate": bool(rotate),
            "seed": operators.index(seed),
        }
        self._shape = members.shape
        states = np.expand_dims(members, tuple(range(1, 5 - members.ndim)))
        observer: Any
        if operator is None:
            everywhere = np.moveaxis(np.indices(states.shape[2:]), 0, -1)
            observer = as_places(everywhere if places is None else places).reshape(-1, 2)
        elif places is None:
            observer = native_operator(operator, self._shape[1:])
        else:
            raise OptionError("give the places of an operator in its Operator")
        self._rows = states.shape[1] if operator is None else 1
        self._noise = to_reals(noise, "the noise")
        self._filter = _native.Ensemble(
            native_forecaster(forecaster, self._shape[1:]),
            states,
            observer,
            np.broadcast_to(periodic, 2).astype(bool).tolist(),
            json.dumps(config),
        )

    def assimilate(self, observations: ArrayLike | None = None) -> Estimate:
        """Forecast to the next frame, and analyse its ``observations``, in which NaN is missing.

        The first frame is that of the prior. ``None`` gives the forecast.
        """
        values = errors = np.empty((0, 0), np.float32)
        if observations is not None:
            values = to_reals(observations, "the observations")
            errors = np.broadcast_to(self._noise, values.shape).reshape(self._rows, -1)
            values = values.reshape(self._rows, -1)
        mean, spread, members = self._filter.assimilate(values, errors)
        shape = self._shape
        return Estimate(mean.reshape(shape[1:]), spread.reshape(shape[1:]), members.reshape(shape))
