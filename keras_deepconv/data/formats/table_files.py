"""Labels in tables: one beside the photos, one for each split, or one in each split's folder."""

import functools
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path

from keras_deepconv.data.formats.photo_tables.columns import (
    LabelColumns,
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
    Labelling,
    Rows,
    locate_rows,
    read_labels,
    splits_of_photos,
)
from keras_deepconv.data.formats.photo_tables.table import PhotoTable, read_photo_table
from keras_deepconv.data.formats.reader import Reader
from keras_deepconv.data.formats.split_lists import listed_splits, split_of_table
from keras_deepconv.data.formats.tables import plain_heading
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.source import TRAIN, Example, FileSource, MultiLabelSource
from keras_deepconv.data.split_names import first_split, is_only_a_split_name, split_named
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.labels import fold

_Splits = tuple[dict[str, str], str | None]  # Each photo's split, and what gave them.


def read_table_file(path: Path, options: DataOptions) -> FileSource:
    """Reads a table that was itself given as `data`."""
    root = path.parent
    locator = PhotoLocator(root, path.name, PhotoIndex(lambda: photos_near(root)))
    table = read_photo_table(path, locator, options.file_column)
    columns = find_label_columns(table, options.label_column)
    # The table's name only helps to find its photos, as `train.csv` points to `train/`.
    named_split = None if row_splits(table) else split_named(path.stem)
    rows = locate_rows(table, columns, named_split)
    labelling = read_labels([rows], options.label_separator)
    source = _source(path, root, {path.name: rows}, labelling, _given_splits([rows], labelling))
    source.unlabelled = _unlabelled(labelling, _photos_beside(root, labelling.labels))
    return source


class TableFiles(Reader):
    """A folder that holds its tables."""

    takes_table_options = True

    def fits(self) -> bool:
        return bool(self._label_columns[0])

    def near_miss(self) -> str | None:
        errors = self._label_columns[1] or self.folder.table_errors
        return str(errors[0]) if errors else None

    def how_to_choose(self) -> str:
        return f"{self.folder.root / next(iter(self._label_columns[0]))} as `data`"

    def read(self) -> FileSource:
        root, listing = self.folder.root, self.folder.listing
        tables = self._tables_to_read()
        labelling = read_labels(list(tables.values()), self.folder.options.label_separator)
        splits, origin = _given_splits(list(tables.values()), labelling)
        used = list(tables)
        if not splits:
            splits, lists = listed_splits(self.folder, labelling.labels)
            origin = ", ".join(lists) or None
            used += lists
        location = root / next(iter(tables)) if len(tables) == 1 else root
        source = _source(location, root, tables, labelling, (splits, origin))
        source.unlabelled = _unlabelled(labelling, listing.photos)
        source.ignored = [name for name in listing.ignored if name not in used]
        return source

    @functools.cached_property
    def _label_columns(self) -> tuple[dict[str, LabelColumns], list[DataError]]:
        """Where each table has its labels, and the questions that the other tables raise."""
        tables = self.folder.tables
        found: dict[str, LabelColumns] = {}
        questions = []
        for name in sorted(tables, key=lambda name: split_of_table(name) not in (TRAIN, None)):
            is_held_out = split_of_table(name) not in (TRAIN, None)
            if self.folder.is_voc and "xmin" in map(plain_heading, tables[name].headings):
                continue  # It repeats what the XML files say.
            try:
                columns = find_label_columns(tables[name], self.folder.options.label_column)
            except DataError as error:
                questions.append(error)
                continue
            if _lists_classes(tables[name], columns):
                continue
            # A competition's `test.csv` keeps every column of `train.csv` except the labels.
            if is_held_out and (found or questions) and not self._matches(name, columns, found):
                continue
            found[name] = columns
        return found, questions

    def _matches(self, name: str, columns: LabelColumns, others: dict[str, LabelColumns]) -> bool:
        """Whether a held-out table has its labels where some other table does."""
        tables = self.folder.tables
        heading = plain_heading(tables[name].headings[columns.positions[0]])
        for other, theirs in others.items():
            has_same_heading = heading == plain_heading(tables[other].headings[theirs.positions[0]])
            is_same_kind = columns.is_one_hot == theirs.is_one_hot
            if is_same_kind and (has_same_heading or not columns.is_only_choice):
                return True
        return not others and not columns.is_only_choice and not columns.is_one_hot

    def _tables_to_read(self) -> dict[str, Rows]:
        """All tables, if each describes other photos or another split."""
        found = self._label_columns[0]
        names = list(found)
        for_splits = [name for name in names if split_of_table(name)]
        if len(set(map(split_of_table, for_splits))) > 1:
            names = for_splits  # Any other table is the whole that these were cut from.
        tables = {
            name: locate_rows(self.folder.tables[name], found[name], split_of_table(name))
            for name in names
        }
        if not _overlap(tables):
            return tables
        if "labels.csv" in tables:
            return {"labels.csv": tables["labels.csv"]}
        raise DataError(
            f"{self.folder.root} has several tables of the same photos: {some_of(names)}. "
            "Pass one of them as `data`."
        )


def _lists_classes(table: PhotoTable, columns: LabelColumns) -> bool:
    """True for a table of class numbers and names, whose numbers happen to name photos too."""
    labels = table.columns[columns.positions[0]]
    is_numbered = all(cell.isdigit() for cell in table.columns[table.file_column])
    return is_numbered and not columns.is_one_hot and len(set(labels)) == len(labels)


def _overlap(tables: dict[str, Rows]) -> bool:
    """Whether two tables of the same split, or one of no split, share a photo."""
    by_split: dict[str | None, set[str]] = {}
    for name, rows in tables.items():
        split, photos = split_of_table(name), set(rows.photos) - {""}
        for other, theirs in by_split.items():
            if (other == split or None in (other, split)) and not photos.isdisjoint(theirs):
                return True
        by_split.setdefault(split, set()).update(photos)
    return False


def _given_splits(tables: Sequence[Rows], labelling: Labelling) -> _Splits:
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


def _source(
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


def _unlabelled(labelling: Labelling, photos: Collection[str]) -> list[str]:
    return sorted({*labelling.unlabelled, *photos} - labelling.labels.keys())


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
