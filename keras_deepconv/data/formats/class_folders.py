"""A folder of class folders, with or without `train/`, `val/` and `test/` above them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from keras_deepconv.data.source import SPLIT_SPELLINGS, TRAIN, Example, FileSource
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import list_photos
from keras_deepconv.labels import fold


def read_class_folders(root: Path) -> FileSource:
    listing = list_photos(root)
    has_splits = _has_split_folders(listing.photos)
    examples, unlabelled = [], []
    labels: dict[str, str] = {}  # One string for each class, however many photos it has.
    for name in listing.photos:
        *folders, _ = name.split("/", 2)
        split = SPLIT_SPELLINGS.get(folders[0].lower()) if has_splits and folders else None
        if len(folders) <= has_splits or (has_splits and split is None):
            unlabelled.append(name)
        else:
            label = folders[has_splits]
            examples.append(Example(name, labels.setdefault(label, label), split))
    if not examples:
        found = "its photos are not in any" if unlabelled else "it holds no photos"
        raise DataError(f"{root} needs one folder of photos for each class; {found}.")
    if unlabelled:
        warn(f"Left out {len(unlabelled)} photo(s) in no class folder: {some_of(unlabelled)}.")
    if has_splits:
        _spell_as_in_training(examples)
    return FileSource(root, root, examples, [*listing.ignored, *unlabelled])


def _has_split_folders(names: Sequence[str]) -> bool:
    """Tells `train/cats/1.jpg` from `train/1.jpg`, a photo of a train."""
    nested = direct = 0
    has_other_folders = has_training = False
    for name in names:
        top, *rest = name.split("/", 2)
        split = SPLIT_SPELLINGS.get(top.lower())
        has_other_folders |= split is None and bool(rest)
        has_training |= split == TRAIN
        nested += split is not None and len(rest) == 2
        direct += split == TRAIN and len(rest) == 1
    return nested > direct and (has_training or not has_other_folders)


def _spell_as_in_training(examples: Sequence[Example]) -> None:
    """`val/Cats` is the class of `train/cats`."""
    spellings = defaultdict(list)
    for label in {example.label for example in examples if example.split == TRAIN}:
        spellings[fold(label)].append(label)
    labels = {example.label for example in examples}
    renamed = {label: found[0] for label in labels if len(found := spellings[fold(label)]) == 1}
    for example in examples:
        example.label = renamed.get(example.label, example.label)
