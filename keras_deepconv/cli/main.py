"""`keras-deepconv COMMAND`: reads the flags, calls one function, and prints its result."""

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

from keras_deepconv.cli import failures, output, terminal
from keras_deepconv.cli.invocation import Invocation, read_invocation
from keras_deepconv.cli.output import Result
from keras_deepconv.errors import UsageError

SUCCESS = 0
FAILURE = 1
WRONG_USAGE = 2
# A shell reports these for a program that SIGINT or SIGPIPE stopped.
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None, **extra_settings: Any) -> int:
    """Runs one command and returns its exit status. `extra_settings` go to its function."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        invocation = read_invocation(sys.argv[1:] if arguments is None else arguments)
    except SystemExit:  # The parser has printed help or the version.
        return _print(Result(None), "table")
    except UsageError as error:
        terminal.say(f"Error: {error}")
        return WRONG_USAGE

    try:
        result = _run(invocation, extra_settings)
    except KeyboardInterrupt:
        resumes = invocation.command.resumes
        terminal.say("Stopped. Run the same command again to resume." if resumes else "Stopped.")
        return INTERRUPTED
    except Exception as error:
        message = failures.describe(error, invocation)
        if message is None or invocation.verbose:
            raise
        terminal.say(f"Error: {message}")
        return WRONG_USAGE if isinstance(error, UsageError) else FAILURE
    return _print(_with_ensemble_note(result, invocation), invocation.format)


def _run(invocation: Invocation, extra_settings: dict[str, Any]) -> Result:
    command, settings = invocation.command, invocation.settings | extra_settings
    with terminal.tidy(invocation.verbose):
        if invocation.cpu_replicas is not None:
            from keras_deepconv.strategies import split_cpu

            split_cpu(invocation.cpu_replicas)
        if command.operands:
            return command.run(invocation.operands, **settings)
        return command.run(**settings)


def _with_ensemble_note(result: Result, invocation: Invocation) -> Result:
    """Someone who repeats `--model` may expect a comparison, so say that it is not one."""
    models = invocation.ensemble
    if not models:
        return result
    note = f"This result is for one ensemble of {len(models)} models: {', '.join(models)}."
    if invocation.format != "table":  # JSON and CSV have no place for a note.
        terminal.say(note)
    return dataclasses.replace(result, notes=[note, *result.notes])


def _print(result: Result, form: str) -> int:
    """Prints a result and its problems, and returns the exit status."""
    try:
        output.show(result, form)
    except BrokenPipeError:  # The reader has all that it wants, as `| head` has.
        _discard_standard_output()
        return PIPE_CLOSED
    except OSError as error:
        _discard_standard_output()
        terminal.say(f"Error: Cannot write to standard output: {error.strerror}.")
        return FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
    for problem in result.problems:
        terminal.say(f"Error: {problem}")
    return FAILURE if result.problems else SUCCESS


def _discard_standard_output() -> None:
    """Otherwise Python would try to write the rest when it exits, and fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
