"""From Python's arguments to those of a subcommand."""

import importlib.util
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from textwrap import fill
from typing import Any, Self, TypeVar

import numpy as np

from . import _inputs, _native
from ._display import Display
from ._inputs import is_a, is_array
from ._outputs import Kind, Written
from ._parts import Forecaster, native_forecaster, native_operator

# The bytes above which a result is mapped from a temporary file. An allocator grants more than the
# machine has, and the process is then killed, whereas a full disk is an error.
_MOST_IN_MEMORY = 1 << 30
# The same from a lazy input, so that memory does not grow with its length.
_MOST_FROM_LAZY = 1 << 22

Function = TypeVar("Function", bound=Callable[..., Any])


class ModelFile:
    """The name of a shipped model, or the bytes of a model file."""

    def __init__(self, name: str, contents: bytes | None) -> None:
        self._name = name
        self._contents = contents


class Arguments:
    """Gives paths to the inputs and the outputs of one call, for as long as its ``with`` block."""

    def __init__(self) -> None:
        self._mounts: list[_native.Mount] = []
        self._outputs: dict[str, _native.Mount] = {}
        self._is_lazy = False
        self.kind = Kind.NUMPY

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for mount in self._mounts:
            mount.close()

    def path(self, name: str, source: Any) -> str:
        """That of one input, which messages call ``name``."""
        if isinstance(source, str | os.PathLike):
            return os.fsdecode(source)
        if isinstance(source, ModelFile):
            if source._contents is None:
                return source._name
            return self._keep(_native.Mount.file(source._name, source._contents))
        if is_a(source, "pandas", "DataFrame"):
            return self._keep(_native.Mount.table(name, _inputs.describe_table(source)))
        if is_a(source, "xarray", "DataArray", "Dataset"):
            arrays, attributes = _inputs.describe_xarray(source)
        elif is_array(source):
            arrays, attributes = [_inputs.describe_array(source)], {}
        else:
            raise TypeError(
                f"{name} must be an array, an xarray object, a pandas frame or a path, "
                f"not {type(source).__name__}"
            )
        self._is_lazy |= any(isinstance(array.values, _inputs.Lazy) for array in arrays)
        return self._keep(_native.Mount.dataset(name, arrays, attributes))

    def inputs(self, name: str, sources: Any) -> list[str]:
        """The paths of one input, a list, or a mapping from names. The results follow their type."""
        if is_a(sources, "xarray", "Dataset") or not isinstance(sources, list | tuple | Mapping):
            sources = {name: sources}
        elif not isinstance(sources, Mapping):
            sources = {f"{name}[{index}]": source for index, source in enumerate(sources)}
        for source in sources.values():
            self.kind = max(self.kind, _kind(source))
            self._is_lazy |= isinstance(source, str | os.PathLike | np.memmap)
        return [self.path(str(key), source) for key, source in sources.items()]

    def output(self, name: str, path: str | os.PathLike[str] | None) -> str:
        """``path``, or without one a place in memory. Call it after :meth:`inputs`."""
        if path is not None:
            return os.fsdecode(path)
        mount = _native.Mount.output(name, _MOST_FROM_LAZY if self._is_lazy else _MOST_IN_MEMORY)
        self._outputs[mount.path] = mount
        return self._keep(mount)

    def written(self, path: str) -> Written:
        """What was written to an :meth:`output` in memory."""
        return Written.take(self._outputs[path])

    def result(self, path: str) -> Any:
        """The fields of an :meth:`output` in memory, or else the path of its file."""
        return self.written(path).convert(self.kind) if path in self._outputs else Path(path)

    def call(
        self,
        subcommand: str,
        inputs: Sequence[str],
        options: Mapping[str, Any],
        forecaster: Forecaster | None = None,
        operator: Any = None,
    ) -> _native.Call:
        """An option that is ``None`` keeps its default."""
        given = {key.rstrip("_"): value for key, value in options.items() if value is not None}
        return _native.Call(
            subcommand,
            inputs,
            json.dumps({key: self._value(key, value) for key, value in given.items()}),
            None if forecaster is None else native_forecaster(forecaster),
            None if operator is None else native_operator(operator),
        )

    def run(
        self,
        subcommand: str,
        inputs: Sequence[str],
        options: Mapping[str, Any],
        forecaster: Forecaster | None = None,
        operator: Any = None,
    ) -> str:
        """Run a subcommand, and return what it printed. ``progress`` is among the options."""
        options = dict(options)
        display = Display(subcommand, options.pop("progress", None))
        call = self.call(subcommand, inputs, options, forecaster, operator)
        try:
            call.run(display)
        finally:
            display.close()
        return display.printed

    def _keep(self, mount: _native.Mount) -> str:
        self._mounts.append(mount)
        return mount.path

    def _value(self, key: str, value: Any) -> Any:
        """As a file of options has it: a flag, text, or a list of those."""
        if is_array(value) and len(value.shape) < 2 and not is_a(value, "xarray", "Dataset"):
            value = _inputs.to_numpy(value).tolist()
        if isinstance(value, list | tuple):
            return [self._value(key, item) for item in value]
        if isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return str(value)
        return self.path(key, value)


def _kind(source: Any) -> Kind:
    if is_a(source, "xarray", "Dataset"):
        return Kind.DATASET
    if is_a(source, "xarray", "DataArray"):
        return Kind.DATA_ARRAY
    if is_array(source) or (
        isinstance(source, str | os.PathLike) and Path(source).suffix == ".npy"
    ):
        return Kind.NUMPY
    # Tables and other files have coordinates, which only xarray can keep.
    return Kind.DATA_ARRAY if importlib.util.find_spec("xarray") else Kind.NUMPY


def keyword(option: str) -> str:
    """Python's name for the long name of an option."""
    return "from_" if option == "from" else option.replace("-", "_")


def with_options(subcommand: str, *without: str) -> Callable[[Function], Function]:
    """Add the command's own help on its options to a docstring, less those that it explains."""

    def document(function: Function) -> Function:
        lines = [f"\n    Options, as in ``whorls {subcommand} --help``:"]
        for option, text in _native.options_of(subcommand):
            if option not in without:
                lines.append(
                    fill(f"{' ' * 8}{keyword(option)}: {text}", 100, subsequent_indent=" " * 12)
                )
        function.__doc__ = (function.__doc__ or "").rstrip(" ") + "\n".join(lines) + "\n"
        return function

    return document
