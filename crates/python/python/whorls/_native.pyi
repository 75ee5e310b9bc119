from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._display import Display
from ._inputs import Array, Attributes, Column
from ._parts import NativeOperator

_Path: TypeAlias = str | PathLike[str]
_Fields: TypeAlias = NDArray[np.float32]
_Step: TypeAlias = Callable[[_Fields, int], _Fields]
_Estimated: TypeAlias = tuple[_Fields, _Fields | None, list[_Fields], tuple[str, bool] | None]

__all__ = [
    "VERSION",
    "Call",
    "Ensemble",
    "Mount",
    "Stream",
    "command",
    "is_shipped",
    "options_of",
    "save_model",
]

VERSION: str

def command(arguments: Sequence[str]) -> int: ...
def options_of(subcommand: str) -> list[tuple[str, str]]: ...
def is_shipped(name: _Path) -> bool: ...
def save_model(name: _Path, out: _Path) -> None: ...

@final
class Mount:
    @property
    def path(self) -> str: ...
    @staticmethod
    def dataset(name: str, arrays: Sequence[Array], attributes: Attributes) -> Mount: ...
    @staticmethod
    def table(name: str, columns: Sequence[tuple[str, Column]]) -> Mount: ...
    @staticmethod
    def file(name: str, contents: bytes) -> Mount: ...
    @staticmethod
    def output(name: str, most_in_memory: int) -> Mount: ...
    def take(self) -> tuple[str, NDArray[np.uint8]]: ...
    def close(self) -> None: ...

@final
class Call:
    def __new__(
        cls,
        subcommand: str,
        inputs: Sequence[_Path],
        options: str,
        forecaster: _Step | None,
        operator: NativeOperator | None,
    ) -> Call: ...
    def run(self, display: Display) -> None: ...

@final
class Stream:
    def __new__(cls, call: Call) -> Stream: ...
    @property
    def time(self) -> int | None: ...
    @property
    def offsets(self) -> list[float]: ...
    def assimilate(self, values: NDArray[np.float64] | None, time: int | None) -> _Estimated: ...
    def assimilate_files(
        self, paths: Sequence[_Path], time: int | None, out: _Path
    ) -> _Estimated: ...
    def save_state(self, path: _Path) -> None: ...

@final
class Ensemble:
    def __new__(
        cls,
        forecaster: _Step,
        prior: _Fields,
        observer: NDArray[Any] | NativeOperator,
        periodic: Sequence[bool],
        config: str,
    ) -> Ensemble: ...
    def assimilate(self, values: _Fields, errors: _Fields) -> tuple[_Fields, _Fields, _Fields]: ...
