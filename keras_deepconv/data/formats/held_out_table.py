"""Class folders for training, and a table for the held-out photos, as in Tiny ImageNet."""

import functools

from keras_deepconv.data.formats.class_folders import ClassFolders
from keras_deepconv.data.formats.photo_tables.columns import find_label_columns
from keras_deepconv.data.formats.photo_tables.rows import locate_rows
from keras_deepconv.data.formats.photo_tables.table import PhotoTable
from keras_deepconv.data.formats.reader import Reader
from keras_deepconv.data.formats.split_lists import split_of_table
from keras_deepconv.data.source import TRAIN, Example, FileSource
from keras_deepconv.data.split_names import split_of_folders
from keras_deepconv.errors import DataError
from keras_deepconv.labels import fold


class HeldOutTable(Reader):
    def fits(self) -> bool:
        return bool(self._held_out)

    def how_to_choose(self) -> str:
        return f"a folder whose only table is {', '.join(self._held_out)}"

    def read(self) -> FileSource:
        examples, unlabelled = self._in_folders
        held_out = {e.name: e for found in self._held_out.values() for e in found}
        examples = [Example(e.name, e.label, e.split or TRAIN) for e in examples]
        examples += [held_out[name] for name in sorted(held_out)]
        root = self.folder.root
        ignored = [name for name in self.folder.listing.ignored if name not in self._held_out]
        source = FileSource(root, root, examples, ignored)
        source.layout = f"class folders, with more labels in {', '.join(self._held_out)}"
        source.split_origin = "the folders' names"
        source.unlabelled = [name for name in unlabelled if name not in held_out]
        return source

    @functools.cached_property
    def _in_folders(self) -> tuple[list[Example], list[str]]:
        folders = ClassFolders(self.folder)
        return folders.photos() if folders.fits() else ([], [])

    @functools.cached_property
    def _held_out(self) -> dict[str, list[Example]]:
        """The photos outside of the class folders that each table labels."""
        if not self.folder.tables:
            return {}
        examples, unlabelled = self._in_folders
        in_folders, outside = {example.name for example in examples}, set(unlabelled)
        classes = {fold(label): label for label in {example.label for example in examples}}
        found = {}
        for name, table in self.folder.tables.items():
            if not outside or (column := _column_of_classes(table, set(classes))) is None:
                continue
            rows = locate_rows(table, None, split_of_table(name))
            cells = zip(rows.photos, table.cells(column), rows.splits, strict=True)
            labelled = [
                Example(photo, classes[fold(label)], split or split_of_folders(photo))
                for photo, label, split in cells
                if photo and label and photo not in in_folders
            ]
            labels = {(example.name, example.label) for example in labelled}
            has_one_label_each = len(labels) == len(dict(labels))
            if has_one_label_each and any(example.name in outside for example in labelled):
                found[name] = labelled
        return found


def _column_of_classes(table: PhotoTable, classes: set[str]) -> int | None:
    """The column whose values are the names of the class folders."""
    matching = []
    for column, cells in enumerate(table.columns):
        values = {fold(cell) for cell in set(cells) if cell}
        # One value throughout is a placeholder for answers that are kept secret.
        if column != table.file_column and len(values) > 1 and values <= classes:
            matching.append(column)
    try:
        labels = find_label_columns(table, None)
    except DataError:  # Tiny ImageNet's list has no header, and four more columns.
        return matching[0] if len(matching) == 1 else None
    if not labels.is_one_hot and labels.positions[0] in matching:
        return labels.positions[0]
    return next((c for c in matching if not table.columns[c][0].isdigit()), None)
