"""Recognises the names that people give to training, validation and test splits."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from keras_deepconv.data.source import TEST, TRAIN, VALIDATION

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "validate", "validating", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), TEST),
}
# Words that stand beside a split's name without changing its meaning.
_FILLER_WORDS = (
    *("set", "sets", "data", "dataset", "split", "dir", "folder", "files", "list", "labels"),
    *("image", "images", "img", "imgs", "photos", "pictures", "jpg", "png", "public", "private"),
)
_RUN_TOGETHER = re.compile(f"({'|'.join(_SPLIT_WORDS)})({'|'.join(_FILLER_WORDS)})")


@functools.lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that a folder, a list or a file stem is named after, or None.

    Any other words may stand beside the split's, as in `seg_train` and `instances_val2017`. So
    `bullet_train` counts too; use `is_only_a_split_name` where a name could be a class.
    """
    words = words_of(name)
    splits = {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}
    if splits == {TRAIN, VALIDATION}:  # As in `train_val`, which holds all but the test photos.
        return TRAIN
    if splits == {TEST, VALIDATION} and "dev" in words:  # COCO's `test-dev2017`.
        return TEST
    return splits.pop() if len(splits) == 1 else None


@functools.lru_cache(maxsize=4096)
def is_only_a_split_name(name: str) -> bool:
    """True for `Valid`, `training_set` and `train2017`; False for `bullet_train`."""
    return split_named(name) is not None and not words_beside_split(name)


def split_of_folders(path: str) -> str | None:
    """The split of the innermost folder named after one: TEST for `training/test/1.jpg`."""
    return first_split(reversed(path.split("/")[:-1]))


def first_split(names: Iterable[str]) -> str | None:
    """The split of the first of `names` that is named after one."""
    return next(filter(None, map(split_named, names)), None)


def words_beside_split(name: str) -> tuple[str, ...]:
    """The words of `name` that say something more than its split: ("seg",) for `seg_train`."""
    return tuple(w for w in words_of(name) if w not in _SPLIT_WORDS and w not in _FILLER_WORDS)


def words_of(name: str) -> list[str]:
    """Cuts `name` at punctuation, digits and capitals, and between the halves of `trainset`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).casefold()
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+", spaced):
        if halves := _RUN_TOGETHER.fullmatch(word):
            words += halves.groups()
        else:
            words.append(word)
    return words
