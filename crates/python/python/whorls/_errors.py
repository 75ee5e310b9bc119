"""What Whorls raises, and what it warns of."""

import inspect
import warnings


class WhorlsError(ValueError):
    """A job cannot be done. The message is the one that the command prints."""


class OptionError(WhorlsError, TypeError):
    """An option is unknown, invalid or missing, or conflicts with another."""


class WhorlsWarning(UserWarning):
    """A note or a warning of the command, such as that the model does not fit."""


def warn(message: str) -> None:
    """Warn from the first line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WhorlsWarning, stacklevel=level)
