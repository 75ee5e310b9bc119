"""Python functions as the forecaster and as the observation operator."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import WhorlsError
from ._inputs import to_reals

Fields: TypeAlias = NDArray[np.float32]
Forecaster: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Operator:
    """An observation operator ``H`` of your own.

    The functions get float32 NumPy arrays, and may return those of NumPy, JAX or PyTorch.

    Attributes:
        apply: ``H x``: from a field to its observed values, which are a vector or a grid.
            For a model the field is one channel ``[y, x]``, and for an :class:`EnsembleFilter` it
            is one member.
        adjoint: ``Hᵀ y``: from such values to a field. A model needs it.
        places: The ``[y, x]`` of each value in grid points, on a last axis of 2, or only its
            ``x``. The LETKF needs them, and a model's analysis is faster with them.
    """

    apply: Callable[[Fields], Any]
    adjoint: Callable[[Fields], Any] | None = None
    places: ArrayLike | None = None


class NativeOperator(NamedTuple):
    """An :class:`Operator` between arrays of two axes, with places ``[value, 2]``."""

    apply: Callable[[Fields], Fields]
    adjoint: Callable[[Fields], Fields] | None
    places: NDArray[np.float64] | None
    rows: int


def as_places(places: ArrayLike) -> NDArray[np.float64]:
    """``[..., 2]``, from pairs ``[y, x]`` or from a vector of ``x``."""
    array = np.array(places, np.float64, order="C")
    if array.ndim == 1:
        array = np.stack([np.zeros_like(array), array], axis=-1)
    if array.ndim not in (2, 3) or array.shape[-1] != 2:
        raise WhorlsError(f"places have the shape {array.shape}, but must be [y, x] pairs")
    return array


def named_or_own(operator: str | Operator | None) -> tuple[str | None, Operator | None]:
    """The name of a built-in operator, and the user's own. At most one is not ``None``."""
    return (operator, None) if isinstance(operator, str | None) else (None, operator)


def native_operator(operator: Any, member: tuple[int, ...] | None = None) -> NativeOperator:
    """That of a model, or of an ensemble whose members have the shape ``member``."""
    own = operator if isinstance(operator, Operator) else Operator(operator)
    if not callable(own.apply):
        raise TypeError(f"an operator is a function or an Operator, not {type(operator).__name__}")
    places = None if own.places is None else as_places(own.places)

    def apply(field: Fields) -> Fields:
        values = to_reals(own.apply(field.reshape(member or field.shape)), "the operator's result")
        return values if values.ndim == 2 and member is None else values.reshape(1, -1)

    def adjoint(values: Fields) -> Fields:
        assert own.adjoint is not None
        field = to_reals(own.adjoint(values[0] if len(values) == 1 else values), "the adjoint")
        return field if field.ndim == 2 else field.reshape(1, -1)

    is_grid = places is not None and places.ndim == 3 and member is None
    return NativeOperator(
        apply,
        None if own.adjoint is None else adjoint,
        None if places is None else places.reshape(-1, 2),
        len(places) if places is not None and is_grid else 1,
    )


def native_forecaster(
    forecaster: Forecaster, member: tuple[int, ...] | None = None
) -> Callable[[Fields, int], Fields]:
    """A step of ``[member, channel, y, x]``, from a function of members of the shape ``member``.

    Without one they are ``[y, x]``, or ``[channel, y, x]`` if there are several channels.
    """
    if not callable(forecaster):
        raise TypeError(f"a forecaster is a function, not {type(forecaster).__name__}")
    try:
        takes_time = "time" in inspect.signature(forecaster).parameters
    except ValueError:
        # Some compiled functions have no signature.
        takes_time = False

    def step(states: Fields, time: int) -> Fields:
        members, channels, *grid = states.shape
        shape = (members, *(member or (grid if channels == 1 else states.shape[1:])))
        given = states.reshape(shape)
        result = forecaster(given, time=time) if takes_time else forecaster(given)
        forecast = to_reals(result, "the forecast")
        if forecast.shape != shape:
            raise WhorlsError(f"the forecast has the shape {forecast.shape}, but must have {shape}")
        return forecast.reshape(states.shape)

    return step
