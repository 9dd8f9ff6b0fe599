"""A CSV of `file,label`, and optionally `split`, with paths relative to it."""

import functools
import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from keras_deepconv.data.formats.tables import read_table
from keras_deepconv.data.source import SPLIT_SPELLINGS, Example, FileSource
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import has_photo_suffix
from keras_deepconv.labels import fold

FILE_HEADINGS = (
    *("file", "filename", "filepath", "path", "files", "filenames", "imagepath", "imagefile"),
    *("imagename", "image", "img", "photo", "imageid", "id", "name"),
)
LABEL_HEADINGS = ("label", "labels", "classname", "class", "category", "target", "species", "breed")
SPLIT_HEADINGS = ("split", "subset", "set")


def read_label_table(path: Path) -> FileSource:
    columns = {"file": FILE_HEADINGS, "label": LABEL_HEADINGS, "split": SPLIT_HEADINGS}
    find = file_finder(path.parent)
    examples: dict[str, Example] = {}
    unlabelled = []
    repeats = []
    for line, cells in read_table(path, columns, required=("file", "label")):
        if not cells["file"]:
            raise DataError(f"{path}, line {line}: the label {cells['label']!r} has no file.")
        name = find(cells["file"])
        if not cells["label"]:
            unlabelled.append(name)
            continue
        example = Example(name, cells["label"], read_split(path, line, cells.get("split")))
        if examples.setdefault(name, example) is not example:
            repeats.append((line, example))
    if not examples:
        raise DataError(f"{path} lists no labelled photos.")
    for line, example in repeats:
        first = examples[example.name]
        if fold(first.label) != fold(example.label):
            raise DataError(
                f"{path}, line {line}: {example.name!r} is labelled both {first.label!r} and "
                f"{example.label!r}; keep one."
            )
    if unlabelled:
        warn(f"Left out {len(unlabelled)} row(s) of {path} with no label: {some_of(unlabelled)}.")
    # Sorting the spreadsheet must not change a run.
    ordered = [examples[name] for name in sorted(examples)]
    spellings = merge_spellings(path, [example.label for example in ordered])
    for example in ordered:
        example.label = spellings[example.label]
    return FileSource(path, path.parent, ordered, unlabelled)


def read_split(path: Path, line: int, cell: str | None) -> str | None:
    if cell and cell.lower() not in SPLIT_SPELLINGS:
        raise DataError(f"{path}, line {line}: split {cell!r} is not train, validation or test.")
    return SPLIT_SPELLINGS[cell.lower()] if cell else None


def merge_spellings(path: Path, labels: Sequence[str]) -> dict[str, str]:
    """Maps each label to its commonest spelling. Single letters differ by case on purpose."""
    groups = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        groups[label if len(label) == 1 else fold(label)].append(label)
    for usual, *others in groups.values():
        if others:
            warn(f"{path}: read {some_of(others)} as {usual!r}.")
    return {label: group[0] for group in groups.values() for label in group}


def file_finder(root: Path) -> Callable[[str], str]:
    """Finds a typed path as Windows and macOS would, and with its ending left off."""

    def loosely(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    @functools.cache
    def entries(folder: str) -> frozenset[str]:
        return frozenset(os.listdir(root / folder) if (root / folder).is_dir() else ())  # noqa: PTH208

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
        if not name:
            return path
        folder = resolve(folder)
        if name not in entries(folder):
            matches = loose_entries(folder).get(loosely(name), ())
            name = matches[0] if len(matches) == 1 else name
        return posixpath.join(folder, name)

    return lambda typed: resolve(posixpath.normpath(typed.replace("\\", "/")))
