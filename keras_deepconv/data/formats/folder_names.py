"""Folder names that say something other than which class the photos inside belong to."""

import functools
from collections.abc import Collection

from keras_deepconv.data.split_names import words_of

_CONTAINER_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpegimages", "jpg", "jpgs", "jpeg", "png", "pngs"}
    | {"photos", "pictures", "pics", "data", "dataset", "files", "frames"}
)
_PART_WORDS = frozenset({"part", "batch", "all"})
_MASK_WORDS = frozenset({"masks", "segmentation", "segmentations", "annotations", "thumbnails"})
_UNLABELLED_WORDS = frozenset(
    {"pred", "predict", "prediction", "predictions", "unlabelled", "unlabeled", "unsorted"}
)


def is_container(name: str) -> bool:
    """True for `images` and `JPEGImages`; False for `cat_images`."""
    words = set(words_of(name))
    return bool(words & _CONTAINER_WORDS) and words <= _CONTAINER_WORDS | _PART_WORDS


def are_numbered_parts(names: Collection[str]) -> bool:
    """True for `ham_images_part_1` beside `ham_images_part_2`; False for `class_1`, `class_2`."""
    wordings = {tuple(words_of(name)) for name in names}
    if len(names) < 2 or len(wordings) > 1:
        return False
    words = set(wordings.pop())
    return bool(words & _CONTAINER_WORDS) or words == {"batch"}


@functools.lru_cache(maxsize=4096)
def holds_masks(path: str) -> bool:
    """Whether the folder at `path` holds pictures made from the photos, and named like them."""
    return bool(set(words_of(path)) & (_MASK_WORDS | {"mask", "labels", "gt"}))


def is_for_unlabelled(name: str) -> bool:
    """True for `seg_pred`, `single_prediction` and `unlabeled`."""
    return bool(set(words_of(name)) & _UNLABELLED_WORDS)
