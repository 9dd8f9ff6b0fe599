"""What a command is."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras_deepconv
from keras_deepconv.cli.flags.common import FORMAT, VERBOSE
from keras_deepconv.cli.flags.flag import Flag
from keras_deepconv.cli.output import Result


@dataclass(frozen=True)
class Operands:
    """The arguments of a command that are not flags."""

    placeholder: str
    help: str
    required: bool = True


PHOTOS = Operands("PATH", "Photos, or folders of them.")


@dataclass(frozen=True)
class Command:
    """One command of the command line.

    Attributes:
        summary: One sentence that says what it does.
        example: A typical use, without the name of the program.
        run: Takes the operands as a list, if the command has any, and the given flags as keywords.
        required: The flags that must be given.
        optional: The other flags, under the titles of their groups in `--help`.
        operands: Its arguments that are not flags.
        takes_ensembles: Whether `--model` and `--weights` can be repeated.
        has_rows: Whether its result is a table, and so can be printed as CSV.
        resumes: Whether the same command continues the work after an interruption.
    """

    summary: str
    example: str
    run: Callable[..., Result]
    required: Sequence[Flag] = ()
    optional: Mapping[str, Sequence[Flag]] = dataclasses.field(default_factory=dict)
    operands: Operands | None = None
    takes_ensembles: bool = False
    has_rows: bool = True
    resumes: bool = False

    @property
    def formats(self) -> tuple[str, ...]:
        return ("table", "json", "csv") if self.has_rows else ("table", "json")

    @property
    def groups(self) -> dict[str, Sequence[Flag]]:
        """Every flag, under the title of its group."""
        form = (
            FORMAT if self.has_rows else FORMAT.but(help="How to print the result: table or json.")
        )
        output = (*self.optional.get("Output", ()), form, VERBOSE)
        return {"Required": self.required, **self.optional, "Output": output}

    @property
    def flags(self) -> dict[str, Flag]:
        """Every flag, by name."""
        return {flag.name: flag for group in self.groups.values() for flag in group}


def calls(function: str, present: Callable[[Any], Result]) -> Callable[..., Result]:
    """A command's `run` that calls one public function, which is not imported until then."""

    def run(**settings: Any) -> Result:
        return present(getattr(keras_deepconv, function)(**settings))

    return run
