"""`keras-deepconv COMMAND`: reads flags, calls one function, prints its result."""

import difflib
import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from keras_deepconv import __version__
from keras_deepconv.cli import flags, output, terminal
from keras_deepconv.cli.commands import COMMANDS, Command
from keras_deepconv.errors import DeepconvError, UsageError, first_line, require_choice

_HELP = ("--help", "-h", "-help", "help")
_COMMON_FLAGS = ("format", "verbose")


def main(arguments: Sequence[str] | None = None, **extra_settings: Any) -> int:
    """Runs one command and returns its exit status. `extra_settings` go to its function."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        return _run(arguments, extra_settings)
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        terminal.say("Stopped. A training run resumes when its command is repeated.")
        return 130
    except Exception as error:
        message = _explain(error)
        if message is None or "--verbose" in arguments:
            raise
        terminal.say(f"Error: {message}")
        return 2 if isinstance(error, UsageError) else 1


def _explain(error: Exception) -> str | None:
    """One line for a failure that is not a fault of ours."""
    if isinstance(error, DeepconvError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else first_line(error)
    if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
        return f"Out of memory or disk ({first_line(error)}). Try a lower --batch_size."
    return None


def _run(arguments: list[str], extra_settings: dict[str, Any]) -> int:
    if arguments[:1] == ["--version"]:
        print(__version__)
        return 0
    if not arguments or arguments[0] in _HELP:
        named = arguments[1] if arguments[1:] and arguments[1] in COMMANDS else None
        print(_command_help(named) if named else _overview())
        return 0
    name, arguments = arguments[0].replace("_", "-"), arguments[1:]
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(COMMANDS)}."
        raise UsageError(f"There is no command {name!r}; {hint}")
    if set(arguments) & set(_HELP[:3]):
        print(_command_help(name))
        return 0

    command = COMMANDS[name]
    given, others = flags.parse((*command.flags, *_COMMON_FLAGS), arguments)
    form, verbose = given.pop("format", "table"), given.pop("verbose", False)
    require_choice("format", form, ("table", "json", "csv")[: 2 + command.has_rows])
    _check_arguments(name, command, given, others)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with terminal.tidy(verbose):
        if replicas := given.pop("cpu_replicas", None):
            from keras_deepconv.strategies import split_cpu

            split_cpu(replicas)
        result = command.run(*([others] if command.operands else []), **given, **extra_settings)
    output.show(result, form)
    sys.stdout.flush()
    for problem in result.problems:
        terminal.say(f"Error: {problem}")
    return 1 if result.problems else 0


def _check_arguments(name: str, command: Command, given: dict[str, Any], others: list[str]) -> None:
    if others and not command.operands:
        raise UsageError(f"{name} takes only flags (see --help); received {others[0]!r}.")
    if not others and command.operands[:1] not in ("", "["):
        raise UsageError(f"{name} needs {command.operands}: photos, or folders of them.")
    if missing := [flag for flag in command.required if not given.get(flag)]:
        raise UsageError(f"{name} needs {' and '.join(f'--{flag}' for flag in missing)}.")
    for flag in ("model", "weights"):
        if flag in given and not command.takes_ensembles:
            if len(given[flag]) > 1:
                raise UsageError(f"{name} takes one --{flag}.")
            given[flag] = given[flag][0]
    if "model" in command.flags:
        given.setdefault("model", "googlenet")


def _overview() -> str:
    rows = [(name, command.summary) for name, command in COMMANDS.items()]
    return (
        "GoogLeNet and VGG: use, train, evaluate and serve them.\n\n"
        f"Usage: keras-deepconv COMMAND [flags]\n\n{_columns(rows)}\n\n"
        "`keras-deepconv COMMAND --help` lists a command's flags."
    )


def _command_help(name: str) -> str:
    command = COMMANDS[name]
    required = [f"--{flag}=..." for flag in command.required]
    usage = " ".join(filter(None, ["keras-deepconv", name, command.operands, *required, "[flags]"]))
    rows = [
        (f"--{flag}", command.texts.get(flag, flags.FLAGS[flag][1]))
        for flag in (*command.flags, *_COMMON_FLAGS)
    ]
    notes = ["--model is googlenet unless given."] * (
        "model" in {*command.flags} - {*command.required}
    )
    repeated = " and ".join(f"--{flag}" for flag in ("model", "weights") if flag in command.flags)
    notes += [f"Repeat {repeated} for an ensemble."] * command.takes_ensembles
    return "\n\n".join(
        filter(None, [command.summary, f"Usage: {usage}", _columns(rows), " ".join(notes)])
    )


def _columns(rows: Sequence[tuple[str, str]]) -> str:
    indent = max(len(name) for name, _ in rows) + 4
    width = max(shutil.get_terminal_size().columns, 70)
    return "\n".join(
        textwrap.fill(
            text, width, initial_indent=f"  {name}".ljust(indent), subsequent_indent=" " * indent
        )
        for name, text in rows
    )
