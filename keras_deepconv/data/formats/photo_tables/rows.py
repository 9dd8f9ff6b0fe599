"""Turns the rows of one or more tables into each photo's labels and split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keras_deepconv.data.formats.label_table import merge_spellings
from keras_deepconv.data.formats.photo_tables.columns import LabelColumns, row_splits
from keras_deepconv.data.formats.photo_tables.flags import is_yes
from keras_deepconv.data.formats.photo_tables.separators import labels_by_cell
from keras_deepconv.data.formats.photo_tables.table import PhotoTable
from keras_deepconv.data.options import NO_SEPARATOR
from keras_deepconv.data.source import SPLITS
from keras_deepconv.errors import DataError
from keras_deepconv.labels import fold

_NO_CLASS = "Unlabeled"  # Roboflow's column for the photos that nobody has labelled.
_RARE_SHARE = 0.01


@dataclass
class Rows:
    """The rows of a table, with their photos found.

    Attributes:
        table: The table.
        label_columns: Where its labels are; None if it is only a list of photos.
        photos: Each row's photo, which is "" for a row that names none.
        splits: Each row's split, where the table's name or one of its columns gives it.
        split_heading: The heading of that column.
    """

    table: PhotoTable
    label_columns: LabelColumns | None
    photos: list[str]
    splits: list[str | None]
    split_heading: str | None


@dataclass
class Labelling:
    """What tables say about photos, each of which is known by its name.

    Attributes:
        labels: The sorted labels of each labelled photo, in the order of the photos' names.
        unlabelled: The photos that have a row but no label.
        is_multi_label: Whether any photo has several labels.
    """

    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unlabelled: list[str] = field(default_factory=list)
    is_multi_label: bool = False


def locate_rows(table: PhotoTable, columns: LabelColumns | None, split: str | None) -> Rows:
    """Finds each row's photo. `split` is the one that the table is named after, if any."""
    cells = table.cells(table.file_column)
    own_splits, heading = row_splits(table) or ([None] * len(cells), None)
    splits = [own or split for own in own_splits]
    groups = defaultdict(list)
    for row, cell in enumerate(cells):
        if cell:
            groups[splits[row]].append(row)
    photos = [""] * len(cells)
    for group_split, rows in groups.items():
        labels = None
        if columns is not None and not columns.is_one_hot:
            labels = [table.columns[columns.positions[0]][row] for row in rows]
        found = table.locator.locate([cells[row] for row in rows], group_split, labels)
        for row, name in zip(rows, found, strict=True):
            photos[row] = name
    return Rows(table, columns, photos, splits, heading)


def splits_of_photos(tables: Sequence[Rows]) -> dict[str, str]:
    """Each listed photo's split. A photo that is listed for two splits is held out."""
    splits: dict[str, str] = {}
    for rows in tables:
        for name, split in zip(rows.photos, rows.splits, strict=True):
            if name and split and splits.setdefault(name, split) != split:
                splits[name] = max(splits[name], split, key=SPLITS.index)
    return splits


def read_labels(tables: Sequence[Rows], separator: str | None) -> Labelling:
    """Gathers each photo's labels from one-hot columns, from cells and from repeated rows."""
    row_labels = _row_labels(tables, separator)
    path = tables[0].table.path
    spelled = merge_spellings(path, _in_order_of_photos(tables, row_labels))
    gathered: dict[str, tuple[str, ...]] = {}
    blank: set[str] = set()
    repeats: dict[str, tuple[Path, int]] = {}
    for rows, labels in zip(tables, row_labels, strict=True):
        tidy = {
            row: tuple(sorted({spelled[x] for x in row})) for row in set(labels) - {None} if row
        }
        for line, name, row in zip(rows.table.lines, rows.photos, labels, strict=True):
            if row and not name:
                raise DataError(
                    f"{rows.table.path}, line {line}: the label {row[0]!r} has no file."
                )
            if row is None:
                blank.add(name)
                continue
            new = tidy.get(row, ())
            old = gathered.setdefault(name, new)
            if old != new:
                gathered[name] = tuple(sorted({*old, *new}))
                repeats.setdefault(name, (rows.table.path, line))
    gathered.pop("", None)
    several = [name for name, labels in gathered.items() if len(labels) > 1]
    if separator is None and several and all(name in repeats for name in several):
        _refuse_rare_repeats(gathered, several, repeats)
    # Among single labels, a row of zeros is a photo that nobody labelled, and not a negative.
    kept = {name: gathered[name] for name in sorted(gathered) if several or gathered[name]}
    return Labelling(kept, sorted((blank | gathered.keys()) - kept.keys() - {""}), bool(several))


_RowLabels = list[tuple[str, ...] | None]  # None for a row that nobody has labelled.


def _row_labels(tables: Sequence[Rows], separator: str | None) -> list[_RowLabels]:
    """The labels of each row of each table."""
    chosen = [(rows, rows.label_columns) for rows in tables if rows.label_columns]
    with_cells = [(rows, columns) for rows, columns in chosen if not columns.is_one_hot]
    by_cell: dict[str, tuple[str, ...]] = {}
    if with_cells:
        # All tables are judged together, since a small one may hold too few cells to tell.
        cells = {
            cell
            for rows, columns in with_cells
            for column in columns.positions
            for cell in rows.table.cells(column)
        }
        first, columns = with_cells[0]
        if separator is None and _are_folder_names(first, columns):
            separator = NO_SEPARATOR
        heading = first.table.headings[columns.positions[0]]
        by_cell = labels_by_cell(first.table.path, cells, heading, separator)
    elif separator is not None:
        raise DataError(
            f"`label_separator` has no effect on {tables[0].table.path}, which has one-hot columns."
        )
    return [_labels_in_table(rows.table, columns, by_cell) for rows, columns in chosen]


def _labels_in_table(
    table: PhotoTable, columns: LabelColumns, by_cell: dict[str, tuple[str, ...]]
) -> _RowLabels:
    classes = [table.headings[column] for column in columns.positions]
    if columns.is_one_hot and (twice := [name for name in classes if classes.count(name) > 1]):
        raise DataError(f"{table.path} has two columns named {twice[0]!r}; rename one.")

    def labels_in(cells: tuple[str, ...]) -> tuple[str, ...] | None:
        if not columns.is_one_hot:
            return tuple(label for cell in cells for label in by_cell[cell]) or None
        marked = [name for name, cell in zip(classes, cells, strict=True) if is_yes(cell)]
        if marked == [_NO_CLASS] or not any(cells):
            return None
        return tuple(name for name in marked if name != _NO_CLASS)

    rows = list(zip(*(table.columns[column] for column in columns.positions), strict=True))
    labels = {cells: labels_in(cells) for cells in set(rows)}
    return [labels[cells] for cells in rows]


def _are_folder_names(rows: Rows, columns: LabelColumns) -> bool:
    """Whether each label is the name of its photo's folder, which shows it to be one class."""
    cells = rows.table.columns[columns.positions[0]]
    pairs = {
        (name.rpartition("/")[0], cell)
        for name, cell in zip(rows.photos, cells, strict=True)
        if cell
    }
    return all(fold(folder.rpartition("/")[2]) == fold(cell) for folder, cell in pairs)


def _in_order_of_photos(tables: Sequence[Rows], row_labels: Sequence[_RowLabels]) -> list[str]:
    """Every label, in an order that sorting the spreadsheet does not change."""
    pairs = [
        (name, row)
        for rows, labels in zip(tables, row_labels, strict=True)
        for name, row in zip(rows.photos, labels, strict=True)
        if row
    ]
    return [label for _, row in sorted(pairs) for label in row]


def _refuse_rare_repeats(
    labels: dict[str, tuple[str, ...]], several: list[str], repeats: dict[str, tuple[Path, int]]
) -> None:
    """A second label for very few photos is more often a mistake than multi-label data."""
    is_lone = len(several) == 1 and len(labels) >= 10
    if is_lone or len(several) < _RARE_SHARE * len(labels):
        name = several[0]
        path, line = repeats[name]
        first, second, *_ = labels[name]
        raise DataError(
            f"{path}, line {line}: {name!r} is labelled both {first!r} and {second!r}, and only "
            f"{len(several)} of {len(labels)} photos have several labels. Keep one row, or pass "
            f"`label_separator` as {NO_SEPARATOR!r} to keep every row."
        )
