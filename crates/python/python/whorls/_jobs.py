"""The main jobs, each of which runs the subcommand of its name."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from . import _options
from ._call import Arguments, with_options
from ._inputs import is_a, is_array
from ._options import Data, FilePath
from ._parts import Forecaster, Operator, named_or_own
from ._scores import Scores

if TYPE_CHECKING:
    from ._model import Model


@with_options("simulate", "out")
def simulate(
    flow: str, *, out: FilePath | None = None, **options: Unpack[_options.Simulate]
) -> Any:
    """Simulate ``"kraichnan"``, ``"burgers"``, ``"qg"``, ``"stochastic"`` or ``"sqg"``.

    Returns a NumPy array ``[trajectory, time, y, x]``, or the path ``out`` if that is given.
    ``"sqg"`` has two channels after the time.
    """
    with Arguments() as arguments:
        fields = arguments.output("fields", out)
        arguments.run("simulate", [flow], {**options, "out": fields})
        return arguments.result(fields)


@with_options("observe", "out")
def observe(
    fields: Data, *, out: FilePath | None = None, **options: Unpack[_options.Observe]
) -> Any:
    """Reduce fine ``fields`` to coarse observations, with NaN in their gaps.

    Returns an array of the same library, or the path ``out`` if that is given.
    """
    with Arguments() as arguments:
        inputs = arguments.inputs("fields", fields)
        observed = arguments.output("observations", out)
        arguments.run("observe", inputs, {**options, "out": observed})
        return arguments.result(observed)


@with_options("train", "out")
def train(
    truth: Data,
    *,
    out: FilePath | None = None,
    forecaster: Forecaster | None = None,
    operator: str | Operator | None = None,
    **options: Unpack[_options.Train],
) -> Model:
    """Train a model on the fine fields ``truth``, or with ``observed=True`` on observations alone.

    Args:
        truth: The archive, or a list of its days or runs. For a prior, a mapping names the cases.
        out: Where to save the model too. A run that is stopped then leaves ``OUT.checkpoint``,
            and the same call continues from it.
        forecaster: Your own, in place of a learned one: a function from states ``[member, y, x]``,
            or ``[member, channel, y, x]``, to those one frame later. It needs no gradient.
        operator: The name of a built-in one, or your own :class:`Operator` with its adjoint.
    """
    from ._model import load

    name, own = named_or_own(operator)
    with (
        Arguments() as arguments,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        path = Path(folder, "model.safetensors") if out is None else Path(out)
        given: dict[str, Any] = {**options, "operator": name, "out": path}
        if own is not None and given.get("like") is None:
            # The command asks for some kind of observations, and these are on no coarser grid.
            given["operator"] = "point"
        elif own is not None:
            given["like"] = _as_rows(given["like"], given)
        arguments.run("train", arguments.inputs("truth", truth), given, forecaster, own)
        return load(path)


@with_options("assimilate", "out", "spread", "model")
def assimilate(
    observations: Data,
    model: Model | FilePath | None = None,
    *,
    out: FilePath | None = None,
    spread: bool | FilePath = False,
    forecaster: Forecaster | None = None,
    operator: str | Operator | None = None,
    **options: Unpack[_options.Assimilate],
) -> Any:
    """Rebuild fine fields from ``observations``.

    Args:
        observations: Grids with NaN in their gaps or tables of points: one, or a list.
        model: A :class:`Model`, its file, or the name of a shipped one. Some methods need none.
        out: A file to write the estimate to. Its path is then returned in place of the fields.
        spread: ``True`` for the expected error at each point too, or a file to write that to.
        forecaster: Your own, if the model was trained with it.
        operator: Likewise, or the name of a built-in one if the observations do not record it.
            Values that are vectors come as ``[time, value]``.

    Returns:
        The estimate, or with ``spread`` the pair of the estimate and its spread.
    """
    name, own = named_or_own(operator)
    with Arguments() as arguments:
        given: dict[str, Any] = {**options, "model": model, "operator": name}
        if own is not None:
            observations = _as_rows(observations, given)
        inputs = arguments.inputs("observations", observations)
        given["out"] = arguments.output("estimate", out)
        if spread:
            given["spread"] = arguments.output("spread", None if spread is True else spread)
        arguments.run("assimilate", inputs, given, forecaster, own)
        estimate = arguments.result(given["out"])
        return (estimate, arguments.result(given["spread"])) if spread else estimate


@with_options("sample", "out", "model")
def sample(
    observations: Data,
    model: Model | FilePath,
    *,
    out: FilePath | None = None,
    **options: Unpack[_options.Sample],
) -> Any:
    """Draw fine fields from a prior, given each frame of coarse or gappy ``observations`` alone.

    Returns the members on a new first axis, or the path ``out`` if that is given.
    """
    with Arguments() as arguments:
        inputs = arguments.inputs("observations", observations)
        members = arguments.output("members", out)
        arguments.run("sample", inputs, {**options, "model": model, "out": members})
        return arguments.result(members)


@with_options("evaluate", "truth", "json")
def evaluate(estimate: Data, truth: Data = None, **options: Unpack[_options.Evaluate]) -> Scores:
    """Score ``estimate`` against ``truth``, where their names, places and times agree.

    Without a truth, give observations that the estimate has not seen as ``withheld``.
    """
    with Arguments() as arguments:
        inputs = [arguments.path("estimate", estimate)]
        report = arguments.run("evaluate", inputs, {**options, "truth": truth, "json": True})
        return Scores(json.loads(report))


def _as_rows(values: Any, options: dict[str, Any]) -> Any:
    """``[time, value]`` as frames of one row, which is how the library holds scattered values."""
    if not is_array(values) or len(values.shape) != 2 or options.get("axes") is not None:
        return values
    if is_a(values, "xarray", "DataArray"):
        along = values.dims[1]
        others = [name for name in values.coords if along in values.coords[name].dims]
        return values.drop_vars(others).rename({along: "x"}).expand_dims("y", 1)
    return values[:, None, :]
