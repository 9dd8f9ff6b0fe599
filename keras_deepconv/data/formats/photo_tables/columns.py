"""Decides which columns of a table hold the labels, and which holds the split."""

from collections.abc import Sequence
from dataclasses import dataclass

from keras_deepconv.data.formats.label_table import (
    FILE_HEADINGS,
    LABEL_HEADINGS,
    SPLIT_HEADINGS,
    read_split,
)
from keras_deepconv.data.formats.photo_tables.flags import (
    are_flags,
    are_mostly_flags,
    is_flag,
    is_yes,
)
from keras_deepconv.data.formats.photo_tables.table import PhotoTable, find_column
from keras_deepconv.data.formats.tables import plain_heading
from keras_deepconv.data.source import TEST, TRAIN
from keras_deepconv.data.split_names import is_only_a_split_name, split_named, words_of
from keras_deepconv.errors import DataError, some_of

_LABEL_WORDS = frozenset(
    {"label", "labels", "class", "classes", "category", "categories", "tag", "tags", "choice"}
    | {"target", "species", "breed", "diagnosis", "dx", "disease", "genre", "genres"}
)
# Headings of columns that describe a photo's file or origin, and not what it shows.
_DETAIL_WORDS = frozenset(
    {"id", "index", "unnamed", "url", "width", "height", "size", "date", "time", "fold", "kfold"}
    | {"author", "photographer", "license", "licence", "source", "note", "notes", "remarks"}
    | {"comment", "comments", "description", "caption"}
)


@dataclass(frozen=True)
class LabelColumns:
    """Where a table's labels are.

    Attributes:
        positions: The columns.
        is_one_hot: Whether each column is a class, and its cells say yes or no.
        is_only_choice: Whether the column was taken just because the table has no other.
    """

    positions: tuple[int, ...]
    is_one_hot: bool = False
    is_only_choice: bool = False


def find_label_columns(table: PhotoTable, label_column: str | None) -> LabelColumns:
    """Finds the labels, or raises a `DataError` that asks for `label_column`."""
    if label_column is not None:
        return _named_columns(table, label_column)
    others = [
        column
        for column in range(len(table.headings))
        if column != table.file_column and not _holds_splits(table, column)
    ]
    filled = [column for column in others if any(table.columns[column])]
    flags = [column for column in filled if table.headings[column] and _is_flag(table, column)]
    described = [column for column in filled if column in flags or not _is_detail(table, column)]
    is_all_flags = len(flags) > 1 and flags == described
    if is_all_flags and _has_one_yes_in_each_row(table, flags):  # Even with a class "target".
        return LabelColumns(tuple(flags), is_one_hot=True)
    plain = [plain_heading(heading) for heading in table.headings]
    if usual := next((name for name in LABEL_HEADINGS if name in plain), None):
        if plain.count(usual) > 1:
            raise DataError(f"{table.path} has two columns named {usual!r}; rename one.")
        if plain.index(usual) != table.file_column:
            return LabelColumns((plain.index(usual),))
    if is_all_flags:
        return LabelColumns(tuple(flags), is_one_hot=True)
    likely = [column for column in others if _LABEL_WORDS & set(words_of(table.headings[column]))]
    if len(likely) == 1:
        return LabelColumns((likely[0],))
    # The whales of one well-known table are under "Id", so a lone id column can hold labels.
    remaining = described or [column for column in filled if plain[column].endswith("id")]
    if len(remaining) == 1 and (
        not table.has_header or _could_be_classes(table.columns[remaining[0]])
    ):
        return LabelColumns((remaining[0],), is_only_choice=True)
    raise DataError(_question(table, filled, flags))


def row_splits(table: PhotoTable) -> tuple[list[str | None], str] | None:
    """Each row's split and the heading that it comes from, or None if no column holds splits."""
    columns = [column for column in range(len(table.headings)) if _holds_splits(table, column)]
    usual = [c for c in columns if plain_heading(table.headings[c]) in SPLIT_HEADINGS]
    if usual:
        columns = [min(usual, key=lambda c: SPLIT_HEADINGS.index(plain_heading(table.headings[c])))]
    if not columns:
        return None
    readings = [_read_splits(table, column) for column in columns]
    headings = [table.headings[column] for column in columns]
    if any(reading != readings[0] for reading in readings):
        raise DataError(
            f"{table.path} gives different splits under {some_of(headings)}. Rename the column "
            "that you want to 'split'."
        )
    return readings[0], headings[0]


def _named_columns(table: PhotoTable, label_column: str) -> LabelColumns:
    names = [label_column] if label_column in table.headings else label_column.split(",")
    positions = tuple(
        find_column(table.path, table.headings, name.strip(), "label_column") for name in names
    )
    if table.file_column in positions:
        heading = table.headings[table.file_column]
        raise DataError(
            f"`label_column` names {heading!r}, which holds the file names of {table.path}. "
            "Choose another column, or pass `file_column` too."
        )
    flags = [column for column in positions if _is_flag(table, column)]
    if len(flags) > 1 and len(flags) < len(positions):
        raise DataError(_stray_value(table, next(c for c in positions if c not in flags)))
    return LabelColumns(positions, is_one_hot=len(flags) > 1)


def _is_flag(table: PhotoTable, column: int) -> bool:
    return are_flags(table.columns[column])


def _is_detail(table: PhotoTable, column: int) -> bool:
    heading = table.headings[column]
    if not heading or plain_heading(heading) in FILE_HEADINGS:
        # "name" can head the classes, but then its values repeat.
        return not heading or not _could_be_classes(table.columns[column])
    return bool(_DETAIL_WORDS & set(words_of(heading)))


def _has_one_yes_in_each_row(table: PhotoTable, flags: Sequence[int]) -> bool:
    rows = zip(*(table.columns[column] for column in flags), strict=True)
    return all(sum(is_yes(cell) for cell in row) == 1 for row in set(rows))


def _could_be_classes(cells: Sequence[str]) -> bool:
    """False for captions and measurements, which seldom repeat."""
    filled = [cell for cell in cells if cell]
    return 0 < len(set(filled)) <= 0.75 * len(filled)


def _holds_splits(table: PhotoTable, column: int) -> bool:
    heading = plain_heading(table.headings[column])
    if column == table.file_column or heading in LABEL_HEADINGS:
        return False
    if heading == "split" or _flagged_split(table, column):
        return True
    values = set(table.columns[column]) - {""}
    if len(values) > 20:
        return False
    names = {value for value in values if is_only_a_split_name(value)}
    splits = set(map(split_named, names))
    if heading in SPLIT_HEADINGS:  # Numbers there are splits too, and `read_split` refuses them.
        return bool(splits) or all(value.isdigit() for value in values)
    # A lone "train" may be a vehicle among others, and a lone "valid" may be a status.
    return len(splits) > 1 or (names == values and bool(splits & {TRAIN, TEST}))


def _flagged_split(table: PhotoTable, column: int) -> str | None:
    """The split of a yes-or-no column such as `is_train`, or fastai's `is_valid`."""
    words = words_of(table.headings[column])
    if len(words) < 2 or words[0] != "is" or not _is_flag(table, column):
        return None
    split = split_named(words[1])
    yes = sum(is_yes(cell) for cell in table.columns[column])
    if split != TRAIN and yes > len(table.lines) / 2:  # Then `is_valid` means "is correct".
        return None
    return split


def _read_splits(table: PhotoTable, column: int) -> list[str | None]:
    cells = table.cells(column)
    if flagged := _flagged_split(table, column):
        otherwise = TEST if flagged == TRAIN else TRAIN
        return [flagged if is_yes(cell) else otherwise for cell in cells]
    return [
        read_split(table.path, line, cell) for line, cell in zip(table.lines, cells, strict=True)
    ]


def _question(table: PhotoTable, others: Sequence[int], flags: Sequence[int]) -> str:
    if not others:
        return f"{table.path} names photos, but has no column of labels."
    headings = some_of([table.headings[column] for column in others], 12)
    question = f"{table.path} could have its labels under {headings}. Pass `label_column`"
    flawed = [column for column in others if not _is_flag(table, column)]
    if len(others) > 1 and flawed and all(are_mostly_flags(table.columns[c]) for c in flawed):
        stray = _stray_value(table, flawed[0])
        return f"{stray} If the columns are not one-hot, pass `label_column`."
    if len(flags) < 2:
        return f"{question}."
    example = ",".join(table.headings[column] for column in flags[:3])
    return f"{question}, with commas between the headings of one-hot columns, as in {example!r}."


def _stray_value(table: PhotoTable, column: int) -> str:
    cells = zip(table.lines, table.columns[column], strict=True)
    line, cell = next((line, cell) for line, cell in cells if not is_flag(cell))
    return f"{table.path}, line {line}: {cell!r} under {table.headings[column]!r} is not 0 or 1."
