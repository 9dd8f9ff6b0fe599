"""The argument parser of every command, which also prints `--help`."""

import argparse
import difflib
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from absl import flags
from absl.flags import argparse_flags

from keras_deepconv import __version__
from keras_deepconv.cli.commands import COMMANDS
from keras_deepconv.cli.commands.command import Command
from keras_deepconv.cli.flags.flag import SWITCH, Flag, read_value
from keras_deepconv.cli.spellings import for_argparse
from keras_deepconv.errors import UsageError

PROGRAM = "keras-deepconv"
REPEATABLE_FLAGS = ("model", "weights")
_HELP_FLAGS = ("--help", "-h", "-help")
_OVERVIEW = f"""\
Example:
  {PROGRAM} {COMMANDS["finetune"].example}

Use, train, evaluate and serve GoogLeNet and VGG.

Usage: {PROGRAM} COMMAND [flags]"""


class _Parser(argparse_flags.ArgumentParser):
    """absl's parser, which adds `--flagfile`. It raises on a mistake, and does not exit."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            inherited_absl_flags=flags.FlagValues(),  # Not the flags of other libraries.
            usage=argparse.SUPPRESS,  # Each description has it, after the example.
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
            add_help=False,
            **settings,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`).")


class _CommandParser(_Parser):
    """The parser of one command."""

    def __init__(self, command: Command, **settings: Any) -> None:
        super().__init__(**settings)
        self._flags = command.flags
        operands = command.operands
        self.add_argument_group("Arguments").add_argument(
            "operands",
            nargs="*",
            default=[],
            metavar=operands.placeholder if operands else None,
            help=operands.help if operands else argparse.SUPPRESS,
        )
        for title, members in command.groups.items():
            group = self.add_argument_group(title)
            for flag in members:
                _add_flag(group, flag)
        self.add_argument(*_HELP_FLAGS, action="help", help=argparse.SUPPRESS)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        namespace, unknown = super().parse_known_args(for_argparse(args, self._flags), namespace)
        if unknown:
            spelled = unknown[0].partition("=")[0]
            close = _closest(spelled, [f"--{name}" for name in self._flags])
            hint = f"did you mean {close}?" if close else "--help lists its flags."
            raise UsageError(f"`{self.prog}` has no flag {spelled}; {hint}")
        return namespace, unknown


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any], list[str]]:
    """Reads a command line.

    Returns:
        The command's name, the values of the flags that were given, and the operands.

    Raises:
        UsageError: If a command, a flag or a value is wrong.
        SystemExit: After printing help or the version.
    """
    try:
        given = vars(_build_parser().parse_args(_with_standard_command(arguments)))
    except flags.Error as error:  # A --flagfile that cannot be read.
        raise UsageError(" ".join(str(error).split())) from error
    name = given.pop("command")
    operands = given.pop("operands")
    return name, given, operands


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        description=_OVERVIEW,
        epilog=f"`{PROGRAM} COMMAND --help` shows an example of a command, and lists its flags.",
    )
    commands = parser.add_subparsers(
        title="Commands", dest="command", metavar="COMMAND", parser_class=_CommandParser
    )
    for name, command in COMMANDS.items():
        commands.add_parser(
            name,
            command=command,
            prog=f"{PROGRAM} {name}",
            help=command.summary,
            description=_description(name, command),
        )
    other = parser.add_argument_group("Flags")
    other.add_argument("--help", action="help", help="Show this page.")
    other.add_argument("--version", action="version", version=__version__, help="Show the version.")
    return parser


def _with_standard_command(arguments: Sequence[str]) -> list[str]:
    """Also accepts `train_detector` for `train-detector`, and `help COMMAND` for its `--help`."""
    if not arguments:
        return ["--help"]
    first, *rest = arguments
    if first == "--version":
        return [first]
    if first in ("help", *_HELP_FLAGS):
        topic = rest[0].replace("_", "-") if rest else None
        return [topic, "--help"] if topic in COMMANDS else ["--help"]
    name = first.replace("_", "-")
    if name not in COMMANDS:
        close = _closest(name, COMMANDS)
        hint = f"did you mean {close}?" if close else f"choose from {', '.join(COMMANDS)}."
        raise UsageError(f"There is no command {first!r}; {hint}")
    if set(rest) & set(_HELP_FLAGS):  # Help is shown even if another flag is wrong.
        return [name, "--help"]
    return [name, *rest]


def _closest(word: str, choices: Collection[str]) -> str | None:
    close = difflib.get_close_matches(word, choices, n=1)
    return close[0] if close else None


def _description(name: str, command: Command) -> str:
    usage = [PROGRAM, name]
    if command.operands:
        repeated = f"{command.operands.placeholder}..."
        usage.append(repeated if command.operands.required else f"[{repeated}]")
    usage += [f"--{flag.name}={flag.kind.placeholder}" for flag in command.required]
    paragraphs = [
        f"Example:\n  {PROGRAM} {command.example}",
        command.summary,
        f"Usage: {' '.join(usage)} [flags]",
    ]
    if command.takes_ensembles:
        repeatable = " and ".join(f"--{flag}" for flag in REPEATABLE_FLAGS if flag in command.flags)
        paragraphs.append(f"Repeat {repeatable} to combine several models into an ensemble.")
    return "\n\n".join(paragraphs)


class _SwitchAction(argparse.Action):
    """Stores True for `--name`, and False for `--noname`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, spelled: Any = None) -> None:
        setattr(namespace, self.dest, spelled == f"--{self.dest}")


class _ValueAction(argparse.Action):
    """Stores the value of the flag in `const`. A later value replaces an earlier one."""

    def __call__(self, parser: Any, namespace: Any, text: Any, spelled: Any = None) -> None:
        setattr(namespace, self.dest, read_value(self.const, text))


def _add_flag(group: argparse._ArgumentGroup, flag: Flag) -> None:
    text = flag.help if flag.default is None else f"{flag.help} (default: {flag.default})"
    text = text.replace("%", "%%")  # argparse formats its help with %.
    name, placeholder = f"--{flag.name}", flag.kind.placeholder
    if flag.kind is SWITCH:
        group.add_argument(name, f"--no{flag.name}", action=_SwitchAction, nargs=0, help=text)
    elif flag.name in REPEATABLE_FLAGS:
        group.add_argument(name, action="append", metavar=placeholder, help=text)
    else:
        group.add_argument(name, action=_ValueAction, const=flag, metavar=placeholder, help=text)
