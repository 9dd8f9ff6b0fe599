"""Makes a source from what tables say about their photos."""

import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path

from keras_deepconv.data.formats.photo_tables.rows import (
    Labelling,
    Rows,
    splits_of_photos,
)
from keras_deepconv.data.source import TRAIN, Example, FileSource, MultiLabelSource
from keras_deepconv.data.split_names import first_split
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.labels import fold

_Splits = tuple[dict[str, str], str | None]  # Each photo's split, and what gave them.


def given_splits(tables: Sequence[Rows], labelling: Labelling) -> _Splits:
    """Splits from a column, or else from the tables' names, or else from the photos' folders."""
    splits = splits_of_photos(tables)
    splits = {name: split for name, split in splits.items() if name in labelling.labels}
    if heading := next((rows.split_heading for rows in tables if rows.split_heading), None):
        return splits, f"the column {heading!r}" if splits else None
    if len(tables) > 1 and set(splits.values()) - {TRAIN}:
        return splits, "the names of the tables or their folders"
    by_folder = _splits_of_folders(labelling)
    if TRAIN in by_folder.values() and len(set(by_folder.values())) > 1:
        splits = {name: by_folder[posixpath.dirname(name)] for name in labelling.labels}
        return splits, "the folders' names"
    return {}, None


def _splits_of_folders(labelling: Labelling) -> dict[str, str]:
    """Each folder's split, if every labelled photo is in a split folder."""
    folders = {name.rpartition("/")[0] for name in labelling.labels}
    classes = {fold(label) for labels in set(labelling.labels.values()) for label in labels}
    # Folders that all photos share, such as `/home/test`, say nothing about any of them.
    shared = len(posixpath.commonprefix([folder.split("/") for folder in folders]))
    splits = {}
    for folder in folders:
        parts = folder.split("/")[shared:]
        is_class = len(parts) == 1 and fold(parts[0]) in classes
        split = first_split(parts)
        if split is None or is_class:
            return {}
        splits[folder] = split
    return splits


def make_source(
    location: Path, root: Path, tables: dict[str, Rows], labelling: Labelling, given: _Splits
) -> FileSource:
    if not any(labelling.labels.values()):
        raise DataError(f"{location} lists no labelled photos.")
    splits, origin = given
    source: FileSource
    if labelling.is_multi_label:
        source = MultiLabelSource(location, root, labelling.labels, splits)
    else:
        examples = [
            Example(name, labels[0], splits.get(name)) for name, labels in labelling.labels.items()
        ]
        source = FileSource(location, root, examples, ())
    source.layout, source.split_origin = _layout(tables), origin
    return source


def _layout(tables: dict[str, Rows]) -> str:
    first = next(iter(tables.values()))
    headings, columns = first.table.headings, first.label_columns
    assert columns is not None
    labels = f"labels under {some_of([headings[column] for column in columns.positions])}"
    if columns.is_one_hot:
        labels = "one-hot columns"
    what = "a table" if len(tables) == 1 else f"the tables {some_of(list(tables))}"
    return f"{what} with files under {headings[first.table.file_column]!r} and {labels}"


def unlabelled_photos(labelling: Labelling, photos: Collection[str]) -> list[str]:
    return sorted({*labelling.unlabelled, *photos} - labelling.labels.keys())
