"""What the cells of any table of photos mean: file names, splits and spellings of labels."""

import functools
import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from keras_deepconv.data.split_names import split_named
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import has_photo_suffix
from keras_deepconv.labels import fold

FILE_HEADINGS = (
    *("file", "filename", "filepath", "path", "files", "filenames", "imagepath", "imagefile"),
    *("imagename", "image", "img", "photo", "imageid", "id", "name"),
)
LABEL_HEADINGS = ("label", "labels", "classname", "class", "category", "target", "species", "breed")
SPLIT_HEADINGS = ("split", "subset", "set")
_LONGEST_PATH = 1024  # Longer cells are text, such as a photo in base64.


def read_split(path: Path, line: int, cell: str | None) -> str | None:
    """The split that a cell names, or None if the cell is empty."""
    if not cell:
        return None
    if (split := split_named(cell)) is None:
        raise DataError(f"{path}, line {line}: split {cell!r} is not train, validation or test.")
    return split


def merge_spellings(path: Path, labels: Sequence[str]) -> dict[str, str]:
    """Maps each label to its most common spelling, so that `Cat` and `cat` are one class.

    Labels of a single letter keep their case, because `A` and `a` are classes of handwriting.
    """
    groups = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        groups[label if len(label) == 1 else fold(label)].append(label)
    for usual, *others in groups.values():
        if others:
            warn(f"{path}: read {some_of(others)} as {usual!r}.")
    return {label: group[0] for group in groups.values() for label in group}


def loosely(name: str) -> str:
    """The form in which Windows and macOS take two file names to be equal."""
    return unicodedata.normalize("NFC", name).casefold()


def tidy_path(typed: str) -> str:
    """A path from a table, with forward slashes, without "./", and with `~` expanded."""
    path = typed.replace("\\", "/")
    if path.startswith("~/"):
        path = Path.home().as_posix() + path[1:]
    return posixpath.normpath(path)


def file_finder(root: Path) -> Callable[[str], str]:
    """Makes a function that turns a typed path into the true name of a file under `root`.

    The typed path may have another letter case, backslashes, or no file ending. If no single file
    matches, it is returned as it is, so that the scan reports it as missing.
    """

    @functools.cache
    def entries(folder: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(root / folder))  # noqa: PTH208
        except (OSError, ValueError):  # The cell does not name a folder that can be listed.
            return frozenset()

    @functools.cache
    def loose_entries(folder: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in entries(folder):
            found[loosely(name)].append(name)
            if has_photo_suffix(name):
                found[loosely(name.rpartition(".")[0])].append(name)
        return found

    @functools.lru_cache(maxsize=4096)
    def resolve(path: str) -> str:
        folder, name = posixpath.split(path)
        if not name or len(path) > _LONGEST_PATH:
            return path
        folder = resolve(folder)
        if name not in entries(folder):
            matches = loose_entries(folder).get(loosely(name), ())
            name = matches[0] if len(matches) == 1 else name
        return posixpath.join(folder, name)

    return lambda typed: resolve(tidy_path(typed))
