"""Rewrites the spellings that absl accepts and argparse does not."""

from collections.abc import Iterator, Mapping, Sequence

from keras_deepconv.cli.flags.flag import SWITCH, Flag, read_value


def for_argparse(arguments: Sequence[str], flags: Mapping[str, Flag]) -> list[str]:
    """A command's flags in their standard spelling, followed by its operands.

    Flags and operands can come in any order. Everything after `--` is an operand.
    """
    named: list[str] = []
    operands: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            operands += remaining
        elif argument.startswith("-") and argument != "-":
            named.append(_standard_spelling(argument, remaining, flags))
        else:
            operands.append(argument)
    return [*named, "--", *operands] if operands else named


def _standard_spelling(argument: str, remaining: Iterator[str], flags: Mapping[str, Flag]) -> str:
    """One flag as `--name=value`, `--name` or `--noname`. Its value may come from `remaining`."""
    spelled, equals, value = argument.partition("=")
    name = spelled.removeprefix("-").removeprefix("-").replace("-", "_")
    switches = [flag.name for flag in flags.values() if flag.kind is SWITCH]
    if name in switches:
        is_on = read_value(flags[name], value) if equals else True
        return f"--{name}" if is_on else f"--no{name}"
    for switch in switches:
        if name in (f"no{switch}", f"no_{switch}"):
            return f"--no{switch}{equals}{value}"
    if name not in flags and name != "undefok":  # absl's parser adds --undefok.
        return spelled  # With a value that has a space, argparse would take it for an operand.
    given = value if equals else next(remaining, None)
    return f"--{name}" if given is None else f"--{name}={given}"
