"""Labels in tables: one beside the photos, one for each split, or one in each split's folder."""

import functools

from keras_deepconv.data.formats.photo_tables.columns import (
    LabelColumns,
    find_label_columns,
)
from keras_deepconv.data.formats.photo_tables.rows import (
    Rows,
    locate_rows,
    read_labels,
)
from keras_deepconv.data.formats.photo_tables.sources import (
    given_splits,
    make_source,
    unlabelled_photos,
)
from keras_deepconv.data.formats.photo_tables.table import PhotoTable
from keras_deepconv.data.formats.reader import Reader
from keras_deepconv.data.formats.split_lists import listed_splits, split_of_table
from keras_deepconv.data.formats.tables import plain_heading
from keras_deepconv.data.source import TRAIN, FileSource
from keras_deepconv.errors import DataError, some_of

_FEWEST_PLACEHOLDERS = 10  # A shorter table may have just one class by chance.


class TableFolder(Reader):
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
        splits, origin = given_splits(list(tables.values()), labelling)
        used = list(tables)
        if not splits:
            splits, lists = listed_splits(self.folder, labelling.labels)
            origin = ", ".join(lists) or None
            used += lists
        location = root / next(iter(tables)) if len(tables) == 1 else root
        source = make_source(location, root, tables, labelling, (splits, origin))
        source.unlabelled = unlabelled_photos(labelling, listing.photos)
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
            if _has_no_answers(tables[name], columns, is_held_out):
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


def _has_no_answers(table: PhotoTable, columns: LabelColumns, is_held_out: bool) -> bool:
    """True if the labels are all empty, or are one placeholder throughout a held-out table."""
    cells = [set(table.columns[column]) for column in columns.positions]
    is_constant = all(len(different) == 1 for different in cells)
    is_placeholder = is_held_out and is_constant and len(table.lines) >= _FEWEST_PLACEHOLDERS
    return is_placeholder or not any(map(any, cells))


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
