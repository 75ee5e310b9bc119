"""Trained models."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Unpack

from . import _jobs, _native, _options
from ._call import Arguments, ModelFile, with_options
from ._figures import info
from ._filters import Filter
from ._options import Data, FilePath
from ._parts import Forecaster, Operator


class Model(ModelFile):
    """A trained filter or prior, from :func:`train` or :func:`load`.

    It never changes, so threads may share it, and it can be pickled.
    """

    @with_options("assimilate", "out", "spread", "model", "flow", "grid")
    def assimilate(
        self,
        observations: Data,
        *,
        out: FilePath | None = None,
        spread: bool | FilePath = False,
        forecaster: Forecaster | None = None,
        operator: str | Operator | None = None,
        **options: Unpack[_options.Assimilate],
    ) -> Any:
        """Rebuild fine fields from ``observations``, as :func:`whorls.assimilate` does.

        With ``spread=True`` it returns the estimate and the expected error at each point.
        """
        return _jobs.assimilate(
            observations,
            self,
            out=out,
            spread=spread,
            forecaster=forecaster,
            operator=operator,
            **options,
        )

    @with_options("sample", "out", "model")
    def sample(
        self, observations: Data, *, out: FilePath | None = None, **options: Unpack[_options.Sample]
    ) -> Any:
        """Draw members from this prior, as :func:`whorls.sample` does."""
        return _jobs.sample(observations, self, out=out, **options)

    def filter(
        self,
        *,
        forecaster: Forecaster | None = None,
        operator: str | Operator | None = None,
        **options: Unpack[_options.Filter],
    ) -> Filter:
        """A :class:`Filter`, which takes observations one frame at a time."""
        return Filter(self, forecaster=forecaster, operator=operator, **options)

    def save(self, path: FilePath) -> None:
        """Write the model's file, which the command takes too."""
        with Arguments() as arguments:
            _native.save_model(arguments.path("model", self), path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<whorls.Model {self._name!r}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(info(self))

    def _identity(self) -> str | bytes:
        return self._contents or self._name


def load(name: FilePath) -> Model:
    """A shipped model, or else the model file at this path.

    The filters ``"kraichnan"`` and ``"burgers"`` are shipped, and the priors ``"qg-eddy-1e4"``,
    ``"qg-eddy-1e3"``, ``"qg-jet-1e4"`` and ``"qg-jet-1e3"``.
    """
    if _native.is_shipped(name):
        return Model(os.fsdecode(name), None)
    return Model(Path(name).name, Path(name).read_bytes())


# Pickles name it by its public place.
Model.__module__ = "whorls"
