"""What the names of folders say about the files in them."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable

from keras_deepconv.data.split_names import split_named, words_beside_split

_PHOTO_WORDS = {
    *("image", "images", "img", "imgs", "photo", "photos", "pictures", "pics", "frames"),
    *("jpegimages", "pngimages", "jpeg", "jpg", "png"),
}
_ANNOTATION_WORDS = {
    *("annotation", "annotations", "annot", "annots", "anno", "annos", "ann", "anns", "label"),
    *("labels", "xml", "xmls", "json", "jsons", "txt", "txts", "outputs"),
}
# Masks have the same file names as their photos.
_MASK_FOLDER = re.compile(r"segmentation(class|object)\w*|masks|trimaps|(panoptic|stuff)_\w+")

Key = tuple[str, ...]


def is_photo_folder(name: str) -> bool:
    return not _PHOTO_WORDS.isdisjoint(_words(name))


def is_annotation_folder(name: str) -> bool:
    return not _ANNOTATION_WORDS.isdisjoint(_words(name))


@functools.lru_cache(maxsize=4096)
def holds_masks(folder: str) -> bool:
    return any(_MASK_FOLDER.fullmatch(name.casefold()) for name in folder.split("/"))


@functools.lru_cache(maxsize=2**16)
def key_of(folder: str) -> Key:
    """The path without the words that only tell photos from annotations.

    So `images/train`, `train/labels` and `train_annotations` all have the key ("train",).
    """
    key = []
    for name in folder.split("/"):
        words = [w for w in _words(name) if w not in _PHOTO_WORDS and w not in _ANNOTATION_WORDS]
        if words:
            key.append(" ".join(words))
    return tuple(key)


def splits_of_folders(folders: Iterable[str]) -> dict[str, str | None]:
    """The split that each folder lies in, judged by the innermost name that gives one.

    A name with other words, such as `seg_test`, counts only beside a match such as `seg_train`.
    This keeps a folder of `test_tube` photos out of the test split.
    """
    keys = {folder: key_of(folder) for folder in folders}
    names = {name for key in keys.values() for name in key if split_named(name)}
    splits_by_words = defaultdict(set)
    for name in names:
        splits_by_words[words_beside_split(name)].add(split_named(name))

    def split_of(key: Key) -> str | None:
        for name in reversed(key):
            if name in names:
                other_words = words_beside_split(name)
                if not other_words or len(splits_by_words[other_words]) > 1:
                    return split_named(name)
        return None

    return {folder: split_of(key) for folder, key in keys.items()}


def folder_of(name: str) -> str:
    """The folder part of a name with "/" in it. Much faster than `Path.parent`."""
    return name.rpartition("/")[0]


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())
