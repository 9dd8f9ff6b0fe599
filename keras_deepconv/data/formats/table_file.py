"""A table that is itself given as `data`."""

import posixpath
from collections.abc import Collection
from pathlib import Path

from keras_deepconv.data.formats.photo_tables.columns import (
    find_label_columns,
    row_splits,
)
from keras_deepconv.data.formats.photo_tables.locating import (
    PhotoIndex,
    PhotoLocator,
    folders_in,
    photos_in,
    photos_near,
)
from keras_deepconv.data.formats.photo_tables.rows import (
    locate_rows,
    read_labels,
)
from keras_deepconv.data.formats.photo_tables.sources import (
    given_splits,
    make_source,
    unlabelled_photos,
)
from keras_deepconv.data.formats.photo_tables.table import read_photo_table
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.source import FileSource
from keras_deepconv.data.split_names import is_only_a_split_name, split_named
from keras_deepconv.errors import DataError
from keras_deepconv.images.listing import has_photo_suffix

_NOT_TABLES = (".json", ".xml", ".yaml", ".yml")


def read_table_file(path: Path, options: DataOptions) -> FileSource:
    """Reads a table that was itself given as `data`."""
    if path.suffix.lower() in _NOT_TABLES or has_photo_suffix(path.name):
        raise DataError(f"{path} is not a table of labels. Give a CSV, or the data set's folder.")
    root = path.parent
    locator = PhotoLocator(root, path.name, PhotoIndex(lambda: photos_near(root)))
    table = read_photo_table(path, locator, options.file_column)
    columns = find_label_columns(table, options.label_column)
    # The table's name only helps to find its photos, as `train.csv` points to `train/`.
    named_split = None if row_splits(table) else split_named(path.stem)
    rows = locate_rows(table, columns, named_split)
    labelling = read_labels([rows], options.label_separator)
    source = make_source(path, root, {path.name: rows}, labelling, given_splits([rows], labelling))
    source.unlabelled = unlabelled_photos(labelling, _photos_beside(root, labelling.labels))
    return source


def _photos_beside(root: Path, labelled: Collection[str]) -> list[str]:
    """The photos in the folders that a table uses, and in split folders beside the table.

    The table's own folder is not searched in full, because it may be a home folder.
    """
    folders = {posixpath.dirname(name) for name in labelled}
    photos = [name for folder in folders for name in photos_in(root, folder, depth=0)]
    if not any(map(posixpath.isabs, folders)):
        for folder in filter(is_only_a_split_name, folders_in(root)):
            photos += photos_in(root, folder, depth=2)
    return photos
