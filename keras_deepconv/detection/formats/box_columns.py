"""Finds the columns of a table of boxes."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_deepconv.data.formats.annotated.contents import start_of
from keras_deepconv.data.formats.label_table import FILE_HEADINGS, LABEL_HEADINGS, SPLIT_HEADINGS
from keras_deepconv.data.formats.photo_tables.columns import row_splits
from keras_deepconv.data.formats.photo_tables.locating import PhotoIndex, PhotoLocator
from keras_deepconv.data.formats.photo_tables.table import PhotoTable, find_column
from keras_deepconv.data.formats.tables import (
    DELIMITERS,
    MOST_TITLE_ROWS,
    Row,
    plain_heading,
    read_rows,
    read_table,
    read_text,
)
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.formats.annotations import CORNERS
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.images.listing import has_photo_suffix

BOX_COLUMNS: Mapping[str, Sequence[str]] = {
    "file": FILE_HEADINGS,
    "xmin": ("xmin", "x1", "left"),
    "ymin": ("ymin", "y1", "top"),
    "xmax": ("xmax", "x2", "right"),
    "ymax": ("ymax", "y2", "bottom"),
}
_OBJECT_COLUMNS = {
    **BOX_COLUMNS,
    "label": (*LABEL_HEADINGS, "labelname"),
    "split": SPLIT_HEADINGS,
    "difficult": ("difficult", "isdifficult"),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
}
_REQUIRED = ("file", *CORNERS, "label")
# A table without a header, as Roboflow writes for RetinaNet: a photo, four numbers and a label.
_BARE_ROW = re.compile(r'.*\.[a-z]{3,4}"?([,;\t|] *"?-?[\d.]+"?){4}[,;\t|] *"?[^\W\d]')


@dataclass(frozen=True)
class _Header:
    cells: list[str]
    line: int
    delimiter: str


def lists_objects(path: Path, options: DataOptions, is_chosen: bool = False) -> bool:
    """Whether a table begins as one of boxes does.

    Args:
        path: The table.
        options: They may name its column of labels.
        is_chosen: Whether the user passed this very file. Otherwise it needs a column of labels,
            and must have none of scores, which would make it a model's findings.
    """
    start = start_of(path)
    for line in start.splitlines():
        headings = {plain_heading(cell) for cell in re.split(f"[{DELIMITERS}]", line)}
        if _has_corners(headings):
            if options.label_column or headings.intersection(_OBJECT_COLUMNS["label"]):
                return is_chosen or "score" not in headings
            # Without labels, `left`, `top` and so on could be classes in one-hot columns.
            return is_chosen and "left" not in headings
    return bool(_BARE_ROW.match(start.lstrip()))


def object_rows(path: Path, options: DataOptions) -> Iterator[Row]:
    """The rows of a table of objects, with their cells under the usual headings."""
    text = read_text(path)
    header = _find_header(path, text)
    if header is None:
        if options.table_options():
            raise DataError(f"{path} needs a header row with the columns {','.join(_REQUIRED)}.")
        yield from read_table(path, _OBJECT_COLUMNS, _REQUIRED)
        return
    columns = dict(_OBJECT_COLUMNS)
    for column, wanted in (("file", options.file_column), ("label", options.label_column)):
        if wanted is not None:
            position = find_column(path, header.cells, wanted, f"{column}_column")
            columns[column] = (plain_heading(header.cells[position]),)
    headings = set(map(plain_heading, header.cells))
    others = _other_columns(path, text, header, columns)
    if headings.isdisjoint(columns["file"]):
        columns["file"] = (plain_heading(_file_heading(others)),)
    if headings.isdisjoint(columns["label"]):
        raise DataError(
            f"{path} has the columns {some_of(header.cells, 12)}. Pass `label_column` to say "
            "which holds the labels."
        )
    found = row_splits(others) if headings.isdisjoint(SPLIT_HEADINGS) else None
    splits = dict(zip(others.lines, found[0], strict=True)) if found else {}
    for line, cells in read_table(path, columns, _REQUIRED):
        if split := splits.get(line):
            cells["split"] = split
        yield line, cells


def _has_corners(headings: set[str]) -> bool:
    return all(headings.intersection(BOX_COLUMNS[corner]) for corner in CORNERS)


def _find_header(path: Path, text: str) -> _Header | None:
    for delimiter in DELIMITERS:
        for line, cells in itertools.islice(read_rows(path, text, delimiter), MOST_TITLE_ROWS):
            if _has_corners(set(map(plain_heading, cells))):
                return _Header(cells, line, delimiter)
    return None


def _other_columns(
    path: Path, text: str, header: _Header, known: Mapping[str, Sequence[str]]
) -> PhotoTable:
    """The columns with unknown headings. Their values may show them to hold files or splits."""
    usual = {heading for headings in known.values() for heading in headings}
    positions = [i for i, cell in enumerate(header.cells) if plain_heading(cell) not in usual]
    lines: list[int] = []
    columns: list[list[str]] = [[] for _ in positions]
    if positions:
        for line, cells in read_rows(path, text, header.delimiter):
            if line > header.line and cells != header.cells:
                lines.append(line)
                for column, position in zip(columns, positions, strict=True):
                    column.append(cells[position] if position < len(cells) else "")
    headings = [header.cells[position] for position in positions]
    # The table is only searched for splits, so it needs no file column and no photos.
    no_photos = PhotoLocator(path.parent, path.name, PhotoIndex(list))
    return PhotoTable(path, headings, True, lines, list(columns), -1, no_photos)


def _file_heading(table: PhotoTable) -> str:
    headings = [
        heading
        for heading, cells in zip(table.headings, table.columns, strict=True)
        if cells and has_photo_suffix(cells[0])
    ]
    if len(headings) != 1:
        raise DataError(f"Pass `file_column` to say which column of {table.path} names the photos.")
    return headings[0]
