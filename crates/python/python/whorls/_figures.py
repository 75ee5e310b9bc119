"""Looking at fields and models."""

from __future__ import annotations

import base64
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

from . import _options
from ._call import Arguments, with_options
from ._options import Data, FilePath


@dataclass(frozen=True)
class Picture:
    """The bytes of a PNG or GIF file, which a notebook shows."""

    data: bytes = field(repr=False)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        text = base64.b64encode(self.data).decode()
        if self.data.startswith(b"GIF"):
            return {"text/html": f'<img src="data:image/gif;base64,{text}">'}
        return {"image/png": text}


@with_options("plot", "out")
def plot(
    estimate: Data, *, out: FilePath | None = None, **options: Unpack[_options.Plot]
) -> Picture:
    """Draw fields, errors or spectra, or animate the fields. ``out`` is a file to write too."""
    with Arguments() as arguments, tempfile.TemporaryDirectory() as folder:
        name = "fields.gif" if options.get("show") == "animation" else "figure.png"
        path = Path(folder, name) if out is None else Path(out)
        arguments.run("plot", [arguments.path("estimate", estimate)], {**options, "out": path})
        return Picture(path.read_bytes())


@with_options("info")
def info(source: Data, **options: Unpack[_options.Info]) -> str:
    """Say how fields, a table or a model are understood, in lines to print."""
    with Arguments() as arguments:
        return arguments.run("info", [arguments.path("source", source)], options).rstrip()
