"""Cuts cells that hold several labels, and asks where a cell could be read either way."""

import ast
import functools
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from keras_deepconv.data.options import NO_SEPARATOR
from keras_deepconv.errors import DataError
from keras_deepconv.labels import fold, imagenet_synonyms

# What spreadsheets, databases and pandas write for an empty cell.
_MISSING = frozenset({"", "#N/A", "N/A", "n/a", "NaN", "NULL"})
_LONGEST_LIST = 10_000  # Characters.


def labels_by_cell(
    path: Path, cells: Collection[str], heading: str, separator: str | None
) -> dict[str, tuple[str, ...]]:
    """The labels in each of the different `cells` of a label column.

    Args:
        path: The table, for messages.
        cells: The different cells.
        heading: The column's heading.
        separator: The user's `label_separator`, or None to work it out.

    Raises:
        DataError: If `separator` is None and the cells could be single labels or lists of them.
    """
    labels: dict[str, tuple[str, ...]] = {cell: () for cell in cells if cell in _MISSING}
    if separator != NO_SEPARATOR:
        labels |= {cell: items for cell in cells if (items := _written_list(cell)) is not None}
    plain = sorted(cell for cell in cells if cell not in labels)
    separator = separator or _find_separator(path, plain, heading)
    return labels | {cell: _cut(cell, separator) for cell in plain}


def _cut(cell: str, separator: str) -> tuple[str, ...]:
    if separator == NO_SEPARATOR:
        return (cell,)
    return tuple(part.strip() for part in cell.split(separator) if part.strip())


def _written_list(cell: str) -> tuple[str, ...] | None:
    """The items of `['cat', 'dog']`, or of Label Studio's `{"choices": ["cat", "dog"]}`."""
    if not cell.startswith(("[", "{")) or len(cell) > _LONGEST_LIST:
        return None
    try:
        value = ast.literal_eval(cell)  # This reads literals only, and runs no code.
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
    if isinstance(value, dict):
        value = value.get("choices")
    if isinstance(value, list) and all(isinstance(item, str | int) for item in value):
        return tuple(str(item).strip() for item in value if str(item).strip())
    return None


def _find_separator(path: Path, cells: list[str], heading: str) -> str:
    if all(fold(cell) in _imagenet_names() for cell in cells) and any("," in c for c in cells):
        return NO_SEPARATOR  # Such as "tench, Tinca tinca".
    for separator in (";", "|", ",", " + ", " "):
        parts = {cell: _cut(cell, separator) for cell in cells}
        lists = [cell for cell in cells if len(parts[cell]) > 1]
        if not lists:
            continue
        uses = Counter(part for cell in cells for part in set(parts[cell]))
        alone = {parts[cell][0] for cell in cells if len(parts[cell]) == 1}
        shared = [cell for cell in lists if any(uses[part] > 1 for part in parts[cell])]
        made_of_labels = [cell for cell in lists if alone.issuperset(parts[cell])]
        if separator in (";", "|") and shared:
            return separator
        if separator in (",", " + ") and made_of_labels == lists:
            return separator
        if separator in (";", "|", ","):
            raise _question(path, lists[0], separator)
        # Most names with spaces are single classes, such as "golden retriever". Tags differ in
        # that a few words make many combinations.
        words_in_lists = {part for cell in lists for part in parts[cell]}
        has_many_combinations = len(cells) > len(uses) or len(lists) >= max(len(words_in_lists), 4)
        is_tagged = fold(heading) == "tags"
        if made_of_labels or (shared and (has_many_combinations or is_tagged)):
            raise _question(path, (made_of_labels or shared)[0], separator)
    return NO_SEPARATOR


def _question(path: Path, cell: str, separator: str) -> DataError:
    return DataError(
        f"{path}: is {cell!r} one class or several? Pass `label_separator` as {separator!r} for "
        f"several, or as {NO_SEPARATOR!r} for one."
    )


@functools.cache
def _imagenet_names() -> frozenset[str]:
    return frozenset(fold(", ".join(words)) for words in imagenet_synonyms().values())
