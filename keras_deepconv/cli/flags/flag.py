"""What a flag is, and how each kind of value is read."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from absl import flags

from keras_deepconv.errors import UsageError


@dataclass(frozen=True)
class Kind:
    """A kind of value.

    Attributes:
        placeholder: What stands for the value in `--help`.
        read: Turns the text of a value into a Python value, or raises ValueError.
        expected: What a right value looks like, for the message about a wrong one.
    """

    placeholder: str
    read: Callable[[str], Any] = str
    expected: str = "text"


@dataclass(frozen=True)
class Flag:
    """One flag. Its name is also the keyword of the Python function that receives it.

    Attributes:
        name: The flag without its dashes.
        kind: How its value is read.
        help: One or more full sentences for `--help`.
        default: What `--help` shows as the default. It is never passed to the function.
    """

    name: str
    kind: Kind
    help: str
    default: str | None = None

    def but(self, **changes: Any) -> "Flag":
        """A copy for a command in which the flag has another meaning or default."""
        return dataclasses.replace(self, **changes)


def _whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(",") if part)


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(float(part) for part in text.split(",") if part)


def _names_or_file(text: str) -> str | list[str]:
    """Text with a comma is a list of names, unless a file has that name."""
    # Unlike pathlib, os.path does not raise on a list that is too long to be a file name.
    is_file = os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113
    if is_file or "," not in text:
        return text
    return NAMES.read(text)


TEXT = Kind("TEXT")
NAME = Kind("NAME")
PATH = Kind("PATH")
FOLDER = Kind("FOLDER")
WHOLE_NUMBER = Kind("N", flags.IntegerParser().parse, "a whole number")
NUMBER = Kind("X", flags.FloatParser().parse, "a number")
WHOLE_NUMBERS = Kind("N,...", _whole_numbers, "whole numbers with commas between them")
WHOLE_RANGE = Kind("LOW,HIGH", _whole_numbers, "two whole numbers with a comma between them")
RANGE = Kind("LOW,HIGH", _numbers, "two numbers with a comma between them")
NAMES = Kind("NAME,...", flags.ListParser().parse, "names with commas between them")
NAMES_OR_FILE = Kind("NAMES", _names_or_file, "names with commas between them, or a file")
SWITCH = Kind("", flags.BooleanParser().parse, "true or false")


def as_text(value: Any) -> str:
    """A Python value as it is written on the command line."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, tuple):
        return ",".join(as_text(part) for part in value)
    return str(value)


def read_value(flag: Flag, text: str) -> Any:
    """The Python value of `text`, which a user gave for `flag`."""
    try:
        return flag.kind.read(text)
    except ValueError as error:
        raise UsageError(
            f"--{flag.name} must be {flag.kind.expected}; received {text!r}."
        ) from error
