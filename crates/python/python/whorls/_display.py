"""The progress and the messages of a job, in a terminal or a notebook."""

import sys
from typing import Any

from ._errors import warn

# A job that ends within so many seconds shows no bar.
_DELAY = 0.5


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Display:
    """What the library calls while a job runs."""

    def __init__(self, job: str, progress: bool | None) -> None:
        self._job = job
        self._is_shown = _is_watched() if progress is None else progress
        self._bar: Any = None
        self._warnings: list[str] = []
        self.printed = ""

    def say(self, line: str) -> None:
        kind, _, message = line.partition(": ")
        if kind in ("note", "warning"):
            self._warnings.append(message)
        # The caller knows where the result goes.
        elif self._is_shown and not line.startswith("wrote "):
            self._close_bar()
            print(line, file=sys.stderr)

    def print(self, text: str) -> None:
        self.printed += text

    def frames(self, done: int, total: int) -> None:
        self._advance(done, "", total=total, unit=" frames")

    def training(self, fraction: float, status: str) -> None:
        style = "{desc}: {percentage:3.0f}%|{bar:20}|{postfix}"
        self._advance(int(1000 * fraction), status, total=1000, bar_format=style)

    def close(self) -> None:
        """End the bar, and issue the warnings."""
        self._close_bar()
        for message in self._warnings:
            warn(message)

    def _advance(self, position: int, status: str, **style: Any) -> None:
        if not self._is_shown:
            return
        if self._bar is None:
            # Its bar of text needs no widgets in a notebook.
            from tqdm import tqdm

            self._bar = tqdm(desc=self._job, delay=_DELAY, miniters=0, **style)
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(position - self._bar.n)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
