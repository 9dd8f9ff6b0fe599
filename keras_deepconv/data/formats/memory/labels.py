"""Reads labels as Keras users hold them: names, class numbers, one-hot rows or lists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_deepconv.errors import DataError, UsageError

_Label = int | str


@dataclass(frozen=True)
class Labels:
    """Each photo's classes, or None if it has no label, and all classes in a model's order."""

    rows: list[tuple[str, ...] | None]
    class_names: list[str]
    are_numbers: bool


def read_labels(values: Sequence[Any], class_names: Sequence[str] | None) -> Labels:
    """`class_names` gives the name of each number. Without it, a number is its own name."""
    rows = [_labels_in(value, position) for position, value in enumerate(_unwrapped(values))]
    used = {label for row in rows for label in row or ()}
    if not used:
        raise DataError("`data` has no labelled photo.")
    are_numbers = all(isinstance(label, int) for label in used)
    if not are_numbers and class_names is not None:
        raise UsageError("`class_names` has no effect on `data` whose labels are names already.")
    ordered: list[Any] = sorted(used) if are_numbers else sorted(used, key=str)
    names = {label: str(label) for label in ordered}
    if class_names is not None:
        if ordered[0] < 0 or ordered[-1] >= len(class_names):
            raise DataError(
                f"The labels of `data` run from {ordered[0]} to {ordered[-1]}, and there are "
                f"{len(class_names)} classes, which count from 0."
            )
        names = {label: class_names[label] for label in ordered}
    named = [None if row is None else tuple(sorted({names[x] for x in row})) for row in rows]
    return Labels(named, list(dict.fromkeys(names.values())), are_numbers)


def _unwrapped(values: Sequence[Any]) -> list[Any]:
    """Plain Python values. One-hot rows become the numbers of their ones."""
    are_rows = all(isinstance(v, list | tuple) or len(getattr(v, "shape", ())) == 1 for v in values)
    widths = {len(row) for row in values} if are_rows else set()
    table = np.array(values) if len(widths) == 1 and max(widths) > 1 else None
    if table is None or table.dtype.kind not in "biuf":
        return [_plain(value) for value in values]
    if np.isin(table, (0, 1)).all():
        return [np.flatnonzero(row).tolist() for row in table]
    raise DataError(
        f"The labels of `data` have shape {table.shape}, and are not all 0 or 1. Give one-hot "
        "rows, or one class for each photo. For soft targets, use `label_smoothing`."
    )


def _plain(value: Any) -> Any:
    if hasattr(value, "numpy"):
        value = value.numpy()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _labels_in(value: Any, position: int) -> tuple[_Label, ...] | None:
    if isinstance(value, list | tuple | set | frozenset):
        parts = [_labels_in(_plain(part), position) for part in value]
        return tuple(label for part in parts for label in part or ())
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    if isinstance(value, str):
        return (value.strip(),) if value.strip() else None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return (int(value),)
    raise DataError(
        f"In `data`, label {position} is {value!r}. A label must be a class's name or its whole "
        "number, or a list of those."
    )
