"""Finds the photo that an annotation means, when it does not give a path that works."""

import functools
import posixpath
from collections import defaultdict
from collections.abc import Sequence

from keras_deepconv.data.formats.annotated.folder_names import (
    Key,
    folder_of,
    key_of,
    splits_of_folders,
)
from keras_deepconv.data.formats.label_table import loosely
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.images.listing import has_photo_suffix


class PhotoMatcher:
    """Photos by file name. Among photos of one name, the folders decide."""

    def __init__(self, photos: Sequence[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for photo in photos:
            self._by_stem[stem_of(photo)].append(photo)
        self._splits = splits_of_folders({folder_of(photo) for photo in photos})
        self._given_splits = set(self._splits.values())
        self._keys = {key_of(folder) for folder in self._splits}
        self._names_repeat = any(
            len(set(map(folder_of, group))) > 1 for group in self._by_stem.values()
        )

    def has_stem(self, name: str) -> bool:
        return self._stem_for(name) in self._by_stem

    def find(
        self, typed: str, annotation: str, split: str | None = None, hint: str = ""
    ) -> str | None:
        """The photo's name, or None if it is missing.

        Args:
            typed: Its name or path as written, perhaps on another machine or without a suffix.
            annotation: The name of the annotation file, relative to the same folder as the photos.
            split: The split that the annotation file is named after.
            hint: A file name that decides between photos that differ only in their suffix.
        """
        folder, name = posixpath.split(typed.replace("\\", "/"))
        stem = self._stem_for(name)
        candidates = self._by_stem.get(stem, [])
        if not self._names_repeat and len(candidates) == 1:
            return candidates[0]
        near = folder_of(annotation)
        if self._names_repeat:
            candidates = self._in_the_right_folder(stem, key_of(near), key_of(folder), split)
        if len(candidates) < 2:
            return candidates[0] if candidates else None

        def closeness(photo: str) -> tuple[int, ...]:
            photo_folder, photo_name = posixpath.split(photo)
            return (
                photo_folder == posixpath.join(near, folder).rstrip("/"),
                shared_ending(key_of(photo_folder), key_of(near) + key_of(folder)),
                shared_ending(key_of(photo_folder)[::-1], key_of(near)[::-1]),
                bool(photo_folder) and posixpath.basename(photo_folder) in annotation,
                photo_name in (name, hint),
                photo_name.casefold() in (name.casefold(), hint.casefold()),
                photo_name.startswith(name),
            )

        best = max(map(closeness, candidates))
        closest = [photo for photo in candidates if closeness(photo) == best]
        if len(closest) > 1:
            raise DataError(
                f"{annotation} could mean any of {some_of(closest)} by {typed!r}; "
                "remove or rename the other photos."
            )
        return closest[0]

    def _stem_for(self, name: str) -> str:
        # In `a.png.jpg`, the stem itself ends like a photo.
        whole = loosely(name)
        return whole if whole in self._by_stem else stem_of(name)

    def _in_the_right_folder(
        self, stem: str, near: Key, typed: Key, split: str | None
    ) -> list[str]:
        """Where names repeat, a missing photo must not be replaced by its namesake elsewhere."""
        for key in (near + typed, *(typed[start:] for start in range(len(typed)))):
            if key and key in self._keys:
                return self._by_key.get((key, stem), [])
        candidates = self._by_stem.get(stem, [])
        if split and split in self._given_splits:
            return [photo for photo in candidates if self._splits[folder_of(photo)] == split]
        return candidates

    @functools.cached_property
    def _by_key(self) -> dict[tuple[Key, str], list[str]]:
        by_key = defaultdict(list)
        for stem, photos in self._by_stem.items():
            for photo in photos:
                by_key[key_of(folder_of(photo)), stem].append(photo)
        return by_key


def stem_of(name: str) -> str:
    """A file's name without its folder and photo suffix, in one spelling."""
    base = name.rpartition("/")[2]
    return loosely(base.rpartition(".")[0] if has_photo_suffix(base) else base)


def shared_ending(first: Key, second: Key) -> int:
    """The number of folders at the end of two keys that are equal."""
    count = 0
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one != other:
            break
        count += 1
    return count
