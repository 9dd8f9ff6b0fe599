"""Finds the photos that a table names, which often lie in a folder that it does not mention."""

import functools
import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.data.formats.folder_names import holds_masks, is_container
from keras_deepconv.data.formats.label_table import file_finder, loosely, tidy_path
from keras_deepconv.data.source import TRAIN
from keras_deepconv.data.split_names import is_only_a_split_name, split_of_folders
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.images.listing import has_photo_suffix, visible_entries

_DEEPEST = 4  # How many levels of folders are searched, and how many parts of a path are compared.
_SAMPLE = 200
_NEARLY_ALL = 0.9

_Matches = dict[str, list[str]]  # For each path from a table, the photos that it could mean.


class PhotoIndex:
    """Looks photos up by the last parts of their paths. `list_names` is called on first use."""

    def __init__(self, list_names: Callable[[], Sequence[str]]) -> None:
        self._list_names = functools.cache(list_names)
        self._by_length: dict[int, _Matches] = {}

    def ending_in(self, tail: str) -> list[str]:
        """The photos whose path ends in `tail`, which may lack its file ending."""
        length = tail.count("/") + 1
        if length not in self._by_length:
            photos = defaultdict(list)
            for name in self._list_names():
                key = loosely(_tail(name, length))
                photos[key].append(name)
                if has_photo_suffix(key):
                    photos[key.rpartition(".")[0]].append(name)
            self._by_length[length] = photos
        return self._by_length[length].get(loosely(tail), [])


class PhotoLocator:
    """Turns the cells of one table into the names of photos, relative to `root`.

    Args:
        root: The folder that photos are named from.
        table: The table's path relative to `root`.
        index: The photos to search when a cell is not a path from the table's own folder.
    """

    def __init__(self, root: Path, table: str, index: PhotoIndex) -> None:
        self._root, self._table, self._index = root, table, index
        self._folder = posixpath.dirname(table)
        self._find = file_finder(root / self._folder)

    def is_path(self, cell: str) -> bool:
        """Whether `cell` is the path of a file, from the table's own folder."""
        return os.path.isfile(self._root / self._as_path(cell))  # noqa: PTH113 (It never raises.)

    def is_nearby(self, cell: str) -> bool:
        """Whether some photo in the index has the file name that `cell` ends in."""
        return bool(self._index.ending_in(_tail(tidy_path(cell), 1)))

    def locate(
        self, cells: Sequence[str], split: str | None, labels: Sequence[str] | None
    ) -> list[str]:
        """The photo that each cell names. A missing photo keeps a name, for the scan to report.

        Args:
            cells: File names, paths or ids.
            split: The split that these rows belong to, if it is known.
            labels: Each row's label, which may be the name of the folder that its photo is in.
        """
        sample = evenly_spaced(cells, _SAMPLE)
        if sum(map(self.is_path, sample)) > len(sample) / 2:
            return [self._as_path(cell) for cell in cells]
        tails = self._tails([tidy_path(cell) for cell in cells])
        matches = self._matches(tails)
        if labels is not None and _is_ambiguous(matches):
            in_folders = [f"{label}/{tail}" for label, tail in zip(labels, tails, strict=True)]
            closer = self._matches(in_folders)
            if len(closer) >= _NEARLY_ALL * len(matches):
                tails, matches = in_folders, closer
        chosen = self._choose(matches, split)
        return [
            chosen.get(tail) or self._as_path(cell) for cell, tail in zip(cells, tails, strict=True)
        ]

    def _as_path(self, cell: str) -> str:
        if not self._folder:
            return self._find(cell)
        return posixpath.normpath(posixpath.join(self._folder, self._find(cell)))

    def _tails(self, paths: list[str]) -> list[str]:
        """Drops the folders that exist only on another machine, as in `/content/drive/a/1.jpg`."""
        sample, different = evenly_spaced(paths, _SAMPLE), len(set(paths))
        longest = min(max(path.count("/") + 1 for path in sample), _DEEPEST)
        for length in range(longest, 0, -1):
            if any(self._index.ending_in(_tail(path, length)) for path in sample):
                tails = [_tail(path, length) for path in paths]
                # `cats/1.jpg` and `dogs/1.jpg` must never both become `1.jpg`.
                return tails if len(set(tails)) == different else paths
        return paths

    def _matches(self, tails: Sequence[str]) -> _Matches:
        return {tail: photos for tail in tails if (photos := self._index.ending_in(tail))}

    def _choose(self, matches: _Matches, split: str | None) -> dict[str, str]:
        """Picks one photo where several have the name, as `train/1.jpg` and `test/1.jpg` do."""
        preferences: list[Callable[[str], bool]] = [
            lambda name: split is not None and split_of_folders(name) == split,
            lambda name: name.startswith(f"{self._folder}/"),
            lambda name: split_of_folders(name) == TRAIN,
            lambda name: not holds_masks(posixpath.dirname(name)),
        ]
        for is_preferred in preferences:
            if _is_ambiguous(matches):
                matches = _narrowed(matches, is_preferred)
        if _is_ambiguous(matches) and (fullest := _fullest_folder(matches)) is not None:
            matches = _narrowed(matches, lambda name: posixpath.dirname(name) == fullest)
        for tail, photos in matches.items():
            if len(photos) > 1:
                raise DataError(
                    f"{self._root / self._table} names {tail!r}, which could be any of "
                    f"{some_of(photos, 3)}. Write the photos' whole paths in the table, or move "
                    "it into the folder that it describes."
                )
        return {tail: photos[0] for tail, photos in matches.items()}


def photos_near(folder: Path) -> list[str]:
    """The photos that a table in `folder` may name, relative to that folder.

    They lie a few levels below it. If there are none, they may lie beside it, as in `../images`.
    """
    photos = list(photos_in(folder, "", _DEEPEST))
    if photos or is_only_a_split_name(folder.resolve().name):
        return photos
    for name in folders_in(folder / ".."):
        if is_container(name) or is_only_a_split_name(name):
            photos += photos_in(folder, f"../{name}", _DEEPEST - 1)
    return photos


def photos_in(root: Path, folder: str, depth: int) -> Iterator[str]:
    """The files with a photo's ending in `root / folder`, and up to `depth` levels below it."""
    for entry in _entries(root / folder):
        name = posixpath.join(folder, entry.name)
        if not entry.is_dir():
            if has_photo_suffix(name):
                yield name
        elif depth > 0 and not _leads_back(entry):
            yield from photos_in(root, name, depth - 1)


def folders_in(folder: Path) -> list[str]:
    return [entry.name for entry in _entries(folder) if entry.is_dir()]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return visible_entries(folder)[0]
    except OSError:  # The folders near a table need not be the user's own.
        return []


def _leads_back(entry: os.DirEntry[str]) -> bool:
    path = Path(entry.path)
    return entry.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())


def _tail(path: str, length: int) -> str:
    return "/".join(path.split("/")[-length:])


def _is_ambiguous(matches: _Matches) -> bool:
    return any(len(photos) > 1 for photos in matches.values())


def _narrowed(matches: _Matches, is_preferred: Callable[[str], bool]) -> _Matches:
    preferred = {
        tail: kept
        for tail, photos in matches.items()
        if (kept := list(filter(is_preferred, photos)))
    }
    if len(preferred) >= _NEARLY_ALL * len(matches):
        # The other rows' photos are missing. A photo of the same name elsewhere is another photo.
        return preferred
    return matches | preferred


def _fullest_folder(matches: _Matches) -> str | None:
    """The folder that holds at least twice as many of the named photos as any other."""
    counts = Counter(posixpath.dirname(name) for photos in matches.values() for name in photos)
    (folder, most), *others = counts.most_common(2)
    return folder if others and most >= 2 * others[0][1] else None
