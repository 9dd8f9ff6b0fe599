"""The files at a path that a user gave, and the photos that go with them."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.data.formats.annotated.folder_names import (
    folder_of,
    holds_masks,
    is_annotation_folder,
    is_photo_folder,
    key_of,
)
from keras_deepconv.data.split_names import is_only_a_split_name, split_named
from keras_deepconv.errors import DataError
from keras_deepconv.images.listing import Listing, has_photo_suffix, list_photos, visible_entries

_SAMPLED_FILES = 20  # How many files of each folder are opened to recognise a format.
_GLIMPSE_DEPTH = 5
_GLIMPSE_FOLDERS = 3


class Contents:
    """A folder or an annotation file. Nothing is listed until it is needed.

    Attributes:
        given: The path, made absolute.
        folder: The path itself, or the folder of a file.
    """

    def __init__(self, given: Path) -> None:
        self.given = Path(os.path.abspath(given))  # noqa: PTH100 (Links must stay unresolved.)
        self.is_file = not self.given.is_dir()
        self.folder = self.given.parent if self.is_file else self.given

    def files(self, *suffixes: str) -> list[Path]:
        """The given file, or those in the given folder, if they have one of the suffixes."""
        if self.is_file:
            return [self.given] if self.given.suffix.lower() in suffixes else []
        names = self._listing.documents
        return [self.folder / name for name in names if name.lower().endswith(suffixes)]

    @property
    def root(self) -> Path:
        """The folder that holds both the annotations and the photos."""
        return self._photos[0]

    @property
    def photos(self) -> list[str]:
        """Every photo, by its name relative to `root`."""
        return self._photos[1]

    def name_of(self, path: Path) -> str:
        """The name of one of `files` relative to `root`."""
        return path.as_posix().removeprefix(self.root.as_posix()).lstrip("/")

    def photos_near(self, annotated: Iterable[str], root: Path | None = None) -> list[str]:
        """The photos that the annotations should cover, given the names of those that they do.

        For a whole data set that is every photo. If the user chose some of its annotations, it is
        the photos in the same folders as the annotated ones, whose names are relative to `root`.
        """
        if not self.is_file and self.root == self.folder:
            return self.photos
        photos = []
        for name in sorted({folder_of(name) for name in annotated}):
            folder = (root or self.root) / name
            if folder.is_dir():
                prefix = f"{name}/" if name else ""
                names = [entry.name for entry in _visible_entries(folder)]
                photos += [prefix + one for one in names if has_photo_suffix(one)]
        return photos

    def ignored(self, used: Iterable[Path]) -> list[str]:
        """The files in the given folder that are neither photos nor among `used`."""
        if self.is_file:
            return []
        taken = {path.as_posix() for path in used}
        masks = [name for name in self._listing.photos if holds_masks(folder_of(name))]
        prefix = self.folder.as_posix()
        return [name for name in self._listing.ignored + masks if f"{prefix}/{name}" not in taken]

    def whole_set(self) -> "Contents":
        """For formats with a file for each photo, where one such file stands for all of them."""
        if not self.is_file:
            return self
        if is_only_a_split_name(self.folder.name):
            return type(self)(self.folder.parent)
        return type(self)(self.folder)

    @functools.cached_property
    def _listing(self) -> Listing:
        return list_photos(self.folder)

    @functools.cached_property
    def _photos(self) -> tuple[Path, list[str]]:
        if photos := _without_masks(self._listing.photos):
            return self.folder, photos
        # The path holds only annotations, as `annots` or `labels/train` does.
        inner = self.folder
        if is_annotation_folder(inner.parent.name):
            if photos := _photos_beside(inner):
                return inner.parent, photos
            inner = inner.parent
        if photos := _photos_beside(inner):
            return inner.parent, photos
        return self.folder, []


class Glimpse(Contents):
    """Enough of a folder to recognise its format, at a cost that does not grow with its classes."""

    @functools.cached_property
    def _listing(self) -> Listing:
        listing = Listing()
        for name in _some_files(self.folder, "", _GLIMPSE_DEPTH):
            if has_photo_suffix(name):
                listing.photos.append(name)
            else:
                listing.documents.append(name)
        return listing


def start_of(path: Path) -> str:
    """The first lines of a file in lower case, for recognising ASCII words in any encoding."""
    if not path.is_file():  # Reading a pipe would never end.
        return ""
    try:
        with path.open("rb") as file:
            start = file.read(8192)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    return start.replace(b"\0", b"").decode("ascii", "ignore").lower()


def sample_by_folder(paths: Iterable[Path]) -> Iterator[tuple[list[Path], list[Path]]]:
    """For each folder, its share of `paths` and a few of those to look into."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[os.path.dirname(path)].append(path)  # noqa: PTH120 (much faster)
    for group in by_folder.values():
        yield group, list(evenly_spaced(group, _SAMPLED_FILES))


def _without_masks(photos: Iterable[str]) -> list[str]:
    names = list(photos)
    # A folder called `masks` holds the photos themselves if there are no others.
    others = [name for name in names if not holds_masks(folder_of(name))]
    return others or [name for name in names if name.casefold().startswith("masks/")]


def _photos_beside(folder: Path) -> list[str]:
    """The photos next to a folder of annotations, by their names relative to its parent."""
    entries = [entry for entry in _visible_entries(folder.parent) if entry.name != folder.name]
    siblings = [entry.name for entry in entries if entry.is_dir()]
    # Beside a folder of any other name, `holiday_photos` is somebody's unrelated folder.
    chosen = [name for name in siblings if is_photo_folder(name) and not key_of(name)]
    photos = []
    if is_annotation_folder(folder.name):
        photos = [entry.name for entry in entries if has_photo_suffix(entry.name)]
        chosen = [name for name in siblings if is_photo_folder(name) or split_named(name)]
        if not chosen and not photos:
            chosen = siblings
    for name in chosen:
        photos += [f"{name}/{photo}" for photo in list_photos(folder.parent / name).photos]
    return _without_masks(photos)


def _some_files(folder: Path, prefix: str, depth: int) -> Iterator[str]:
    """Enters each folder with a telling name, and only the first few of the others."""
    others = 0
    for entry in _visible_entries(folder):
        if not entry.is_dir():
            yield prefix + entry.name
            continue
        name = entry.name
        if not (is_annotation_folder(name) or is_photo_folder(name) or split_named(name)):
            others += 1
            if others > _GLIMPSE_FOLDERS:
                continue
        if depth > 1:
            yield from _some_files(folder / name, f"{prefix}{name}/", depth - 1)


def _visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries, _ = visible_entries(folder)
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {error.strerror}.") from error
    return entries
