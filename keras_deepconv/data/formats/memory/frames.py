"""A pandas DataFrame, whose columns are found as those of a CSV file are."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv.data.formats.photo_tables import rows as table_rows
from keras_deepconv.data.formats.photo_tables.columns import find_label_columns, row_splits
from keras_deepconv.data.formats.photo_tables.locating import PhotoIndex, PhotoLocator
from keras_deepconv.data.formats.photo_tables.table import PhotoTable, find_column
from keras_deepconv.data.options import DataOptions
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.images.listing import has_photo_suffix

_NAME = Path("The DataFrame")

Columns = tuple[list[Any], list[Any], list[str | None]]  # Each row's photo, labels and split.


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "iloc")


def read_frame(frame: Any, options: DataOptions) -> Columns:
    headings = [str(heading) for heading in frame.columns]
    values = [
        frame.iloc[:, column].astype(object).where(frame.iloc[:, column].notna(), None).tolist()
        for column in range(len(headings))
    ]
    if options.file_column is None:
        position = _photo_column(headings, values)
    else:
        position = find_column(_NAME, headings, options.file_column, "file_column")
    # The rows' numbers stand in for their photos, which need not be files.
    numbers = [str(row) for row in range(len(frame))]
    cells = [
        numbers if column == position else list(map(_as_text, values[column]))
        for column in range(len(headings))
    ]
    no_photos = PhotoLocator(Path(), _NAME.name, PhotoIndex(list))
    table = PhotoTable(
        _NAME, headings, True, list(range(len(frame))), [*cells], position, no_photos
    )
    columns = find_label_columns(table, options.label_column)
    splits = (row_splits(table) or ([None] * len(frame), None))[0]

    labels = values[columns.positions[0]]
    is_text = any(isinstance(label, str) for label in labels)
    if len(columns.positions) > 1 or is_text or options.label_separator is not None:
        rows = table_rows.Rows(table, columns, numbers, splits, None)
        found = table_rows.read_labels([rows], options.label_separator).labels
        labels = [found.get(number) for number in numbers]
    return values[position], labels, splits


def _photo_column(headings: list[str], values: list[list[Any]]) -> int:
    candidates = [column for column, cells in enumerate(values) if _holds_photos(cells[:20])]
    if len(candidates) > 1:  # A column of bare file names often stands beside the whole paths.
        candidates = [c for c in candidates if any(map(_exists, values[c][:20]))] or candidates
    if len(candidates) != 1:
        raise DataError(
            f"Pass `file_column` to say which of the DataFrame's columns, {some_of(headings, 12)}, "
            "holds the photos or their paths."
        )
    return candidates[0]


def _holds_photos(cells: list[Any]) -> bool:
    def is_photo(cell: Any) -> bool:
        if isinstance(cell, str | os.PathLike):
            return has_photo_suffix(os.fspath(cell)) or _exists(cell)
        return isinstance(cell, bytes | Image.Image) or np.ndim(cell) >= 2

    return any(map(is_photo, cells))


def _exists(cell: Any) -> bool:
    return not isinstance(cell, str | os.PathLike) or os.path.isfile(cell)  # noqa: PTH113


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else str(cell).strip()
