"""Checks the plain arguments of public functions against their annotations.

An argument of a wrong type would otherwise fail far from its cause, or be taken for true.
"""

import functools
import inspect
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from keras_deepconv.errors import UsageError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_Kind = tuple[str, Callable[[Any], bool]]  # A type in words, and its test.
_PLAIN: dict[Any, _Kind] = {
    type(None): ("None", lambda value: value is None),
    str: ("text", lambda value: isinstance(value, str)),
    os.PathLike: ("a path", lambda value: isinstance(value, os.PathLike)),
    int: ("a whole number", lambda value: isinstance(value, numbers.Integral)),
    float: ("a number", lambda value: isinstance(value, numbers.Real)),
    bool: (
        "True or False",
        lambda value: isinstance(value, numbers.Integral | np.bool_) and value in (0, 1),
    ),
}


def checks_types(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Makes `function` raise a UsageError for an argument of a wrong type."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        require_types(signature.bind(*args, **kwargs).arguments, function.__annotations__)
        return function(*args, **kwargs)

    return checked


def require_types(values: Mapping[str, Any], annotations: Mapping[str, Any]) -> None:
    """Checks text, paths, numbers, switches and lists of those, and skips any other type."""
    for name, value in values.items():
        kind = _kind_of(annotations.get(name))
        if kind is not None and not kind[1](value):
            raise UsageError(f"`{name}` must be {kind[0]}; received {reprlib.repr(value)}.")


def _kind_of(annotation: Any) -> _Kind | None:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        kinds = [kind for part in parts if (kind := _kind_of(part))]
        if len(kinds) < len(parts):
            return None
        words = " or ".join(words for words, _ in kinds)
        return words, lambda value: any(test(value) for _, test in kinds)
    if origin is Sequence and (item := _kind_of(parts[0])):
        words, test = item
        return f"an ordered list of {words}", lambda value: _is_list_of(value, test)
    return _PLAIN.get(origin or annotation)


def _is_list_of(value: Any, test: Callable[[Any], bool]) -> bool:
    """One text counts too, since several arguments take a name in the place of a list of names."""
    is_list = isinstance(value, Sequence | np.ndarray) and not isinstance(value, bytes)
    return is_list and np.iterable(value) and all(map(test, value))
