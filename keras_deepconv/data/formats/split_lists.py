"""Splits that come from lists of photos, such as `train.txt` and `test.txt`."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from keras_deepconv._util.progress import log
from keras_deepconv.data.formats.photo_tables.columns import row_splits
from keras_deepconv.data.formats.photo_tables.rows import locate_rows, splits_of_photos
from keras_deepconv.data.formats.reader import DataFolder
from keras_deepconv.data.source import TRAIN
from keras_deepconv.data.split_names import split_named, split_of_folders
from keras_deepconv.errors import some_of


def split_of_table(name: str) -> str | None:
    """The split that a table is named after: TEST for `test.csv` and for `test/labels.csv`."""
    return split_named(PurePosixPath(name).stem) or split_of_folders(name)


def listed_splits(folder: DataFolder, photos: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The splits that the folder's tables give to `photos`, and the names of those tables."""
    lists, splits_by_list = {}, {}
    for name, table in folder.tables.items():
        split = split_named(PurePosixPath(name).stem)
        if split or row_splits(table):
            rows = locate_rows(table, None, split)
            splits = {p: s for p, s in splits_of_photos([rows]).items() if p in photos}
            if splits:
                lists[name], splits_by_list[name] = rows, splits
    splits = {p: s for p, s in splits_of_photos(list(lists.values())).items() if p in photos}
    if set(splits.values()) <= {TRAIN}:
        return {}, []
    if _are_folds(list(splits_by_list.values()), splits):
        log.info("Not using the splits in %s, which are several folds.", some_of(list(lists)))
        return {}, []
    return dict.fromkeys(photos, TRAIN) | splits, list(lists)


def _are_folds(lists: Sequence[dict[str, str]], splits: dict[str, str]) -> bool:
    """Whether the lists are several splits of the same photos, as `train1.txt` and `train2.txt`."""
    for_training = [{photo for photo, split in one.items() if split == TRAIN} for one in lists]
    partly_held_out = [
        photos for photos in for_training if any(splits[photo] != TRAIN for photo in photos)
    ]
    return len(partly_held_out) > 1
