"""One folder for each class, with or without split folders such as `train/` above them."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence

from keras_deepconv.data.formats.folder_tree import ClassFolder, find_class_folders, folder_tree
from keras_deepconv.data.formats.other_annotations import other_annotations
from keras_deepconv.data.formats.photo_tables.columns import find_label_columns
from keras_deepconv.data.formats.reader import WITHOUT_TABLES, Reader
from keras_deepconv.data.formats.split_lists import listed_splits, split_of_table
from keras_deepconv.data.options import FROM_FOLDERS
from keras_deepconv.data.source import TRAIN, Example, FileSource
from keras_deepconv.errors import DataError
from keras_deepconv.labels import fold


class ClassFolders(Reader):
    def fits(self) -> bool:
        return self.near_miss() is None

    def near_miss(self) -> str | None:
        return self._found if isinstance(self._found, str) else None

    def how_to_choose(self) -> str:
        return f"`label_column` as {FROM_FOLDERS!r}"

    def read(self) -> FileSource:
        examples, unlabelled = self.photos()
        layout = "class folders"
        origin: str | None
        lists: list[str] = []
        if any(example.split for example in examples):
            layout, origin = "class folders and split folders", "the folders' names"
        else:
            splits, lists = self._listed_splits({example.name for example in examples})
            for example in examples:
                example.split = splits.get(example.name)
            origin = ", ".join(lists) or None
        root = self.folder.root
        ignored = [name for name in self.folder.listing.ignored if name not in lists]
        source = FileSource(root, root, examples, ignored)
        source.layout, source.split_origin, source.unlabelled = layout, origin, unlabelled
        return source

    def photos(self) -> tuple[list[Example], list[str]]:
        """The photos that are in class folders, and the names of the others."""
        assert not isinstance(self._found, str)
        spellings = _spellings_in_training(self._found)
        by_path = {inner.path: one for one in self._found for inner in one.folder.walk()}
        examples, unlabelled = [], []
        for name in self.folder.listing.photos:
            if one := by_path.get(name.rpartition("/")[0]):
                examples.append(Example(name, spellings[one.label], one.split))
            else:
                unlabelled.append(name)
        return examples, unlabelled

    def _listed_splits(self, photos: set[str]) -> tuple[dict[str, str], list[str]]:
        try:
            return listed_splits(self.folder, photos)
        except DataError as error:
            raise DataError(f"{error} {WITHOUT_TABLES}") from error

    @functools.cached_property
    def _found(self) -> list[ClassFolder] | str:
        """The class folders, or a message that says why there are none."""
        root, listing = self.folder.root, self.folder.listing
        trust_names = self.folder.options.label_column == FROM_FOLDERS
        if not trust_names and (annotations := other_annotations(root, listing)):
            return (
                f"{root} has annotations of objects ({annotations}), which are for "
                "`train-detector` and `train-localizer`. If its folders are classes too, pass "
                f"{self.how_to_choose()}."
            )
        if table := self._unclear_label_table():
            return f"The folders of {root} may not be its classes, given {table}. {WITHOUT_TABLES}"
        counts = Counter(name.rpartition("/")[0] for name in listing.photos)
        try:
            return find_class_folders(folder_tree(counts.items()), trust_names)
        except DataError as error:
            return f"{root} {error}"

    def _unclear_label_table(self) -> str | None:
        """A table that is named like `labels.csv`, but whose label column cannot be told."""
        for name, table in self.folder.tables.items():
            is_held_out = split_of_table(name) not in (TRAIN, None)
            if "label" in table.path.stem.lower() and len(table.headings) > 1 and not is_held_out:
                try:
                    find_label_columns(table, None)
                except DataError:
                    return name
        return None


def _spellings_in_training(classes: Sequence[ClassFolder]) -> dict[str, str]:
    """Maps each label to its spelling in the training folder: `val/Cats` is `train/cats`."""
    in_training = defaultdict(set)
    for one in classes:
        if one.split == TRAIN:
            in_training[fold(one.label)].add(one.label)
    spellings = {}
    for one in classes:
        matches = in_training[fold(one.label)]
        spellings[one.label] = min(matches) if len(matches) == 1 else one.label
    return spellings
