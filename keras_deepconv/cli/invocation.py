"""One command line, read and checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.commands.command import Command
from keras_deepconv.cli.flags.common import DEFAULT_MODEL
from keras_deepconv.cli.parser import REPEATABLE_FLAGS, parse
from keras_deepconv.errors import UsageError, require_choice, require_count


@dataclass(frozen=True)
class Invocation:
    """What the user asked for.

    Attributes:
        command: The command to run.
        operands: Its arguments that are not flags.
        settings: The keyword arguments for its function: the given flags, and the default model.
        format: How to print the result.
        verbose: Whether to show other libraries' messages and tracebacks.
        cpu_replicas: How many devices to split the CPU into, if any.
    """

    command: Command
    operands: list[str]
    settings: dict[str, Any]
    format: str
    verbose: bool
    cpu_replicas: int | None

    @property
    def ensemble(self) -> list[str]:
        """The models, if `--model` was repeated."""
        models = self.settings.get("model")
        return models if isinstance(models, list) and len(models) > 1 else []


def read_invocation(arguments: Sequence[str]) -> Invocation:
    """Raises UsageError for a mistake, and SystemExit after printing help."""
    name, settings, operands = parse(arguments)
    command = COMMANDS[name]
    form = settings.pop("format", "table")
    verbose = settings.pop("verbose", False)
    cpu_replicas = settings.pop("cpu_replicas", None)

    require_choice("format", form, command.formats)
    _require_operands(name, command, operands)
    missing = [f"--{flag.name}" for flag in command.required if not settings.get(flag.name)]
    if missing:
        raise UsageError(f"{name} needs {' and '.join(missing)}.")
    if cpu_replicas is not None:
        require_count("cpu_replicas", cpu_replicas, least=2)
        if settings.get("strategy") != "mirrored":
            raise UsageError("--cpu_replicas has no effect without --strategy=mirrored.")

    if not command.takes_ensembles:
        settings = _with_one_model(name, settings)
    if "model" in command.flags and command.flags["model"].default == DEFAULT_MODEL:
        settings.setdefault("model", DEFAULT_MODEL)
    return Invocation(command, operands, settings, form, verbose, cpu_replicas)


def _require_operands(name: str, command: Command, operands: list[str]) -> None:
    if command.operands is None:
        if operands:
            raise UsageError(f"{name} takes only flags (see --help); received {operands[0]!r}.")
    elif command.operands.required and not operands:
        raise UsageError(f"{name} needs PATH...: photos, or folders of them.")


def _with_one_model(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    single = {}
    for flag in REPEATABLE_FLAGS:
        if flag in settings:
            if len(settings[flag]) > 1:
                raise UsageError(f"{name} takes only one --{flag}.")
            single[flag] = settings[flag][0]
    return settings | single
