"""The failures that a user can mend. Each message is one line and names its cause."""

import numbers
import warnings
from collections.abc import Collection, Sequence
from typing import Any


class DeepconvError(Exception):
    """Base of every error below; the command line prints these without a traceback."""


class UsageError(DeepconvError, ValueError):
    """An argument is wrong, or contradicts another."""


class WeightsError(UsageError):
    """A weights or model file is missing, damaged or made for another network."""


class ImageError(UsageError):
    """A photo cannot be read."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class DataError(UsageError):
    """A data set is missing, ambiguous or does not suit the model."""


class DownloadError(DeepconvError, OSError):
    """Weights could not be downloaded or verified."""


class TrainingError(DeepconvError, RuntimeError):
    """A run stopped before its end."""


class ExportError(DeepconvError, RuntimeError):
    """An export failed its own check, and was not published."""


class DeepconvWarning(UserWarning):
    """The job goes on, but its user should know this."""


def warn(message: str) -> None:
    warnings.warn(message, DeepconvWarning, stacklevel=3)


def first_line(error: BaseException) -> str:
    """Shortens another library's error so that it fits inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Quotes the first few names and counts the rest."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def require_choice(argument: str, value: Any, choices: Collection[Any]) -> None:
    if not any(value == choice for choice in choices):
        listed = ", ".join(repr(choice) for choice in choices)
        raise UsageError(f"`{argument}` must be one of {listed}; received {value!r}.")


def require_count(argument: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(
            f"`{argument}` must be a whole number of at least {least}; received {value!r}."
        )


def require_fraction(argument: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < 1:
        raise UsageError(f"`{argument}` must be at least 0 and below 1; received {value!r}.")
