"""Text files such as `ImageSets/Main/val.txt`, which list the photos of one split."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from keras_deepconv.data.formats.annotated.folder_names import Key, folder_of, key_of
from keras_deepconv.data.formats.annotated.photo_matcher import shared_ending, stem_of
from keras_deepconv.data.formats.tables import read_text
from keras_deepconv.data.source import SPLITS, TRAIN
from keras_deepconv.data.split_names import is_only_a_split_name, split_named
from keras_deepconv.images.listing import has_photo_suffix

_USUAL_NAMES = ("trainval", "train", "val", "test")
# Beside the split lists, VOC has one for each class, in which every line ends in a flag.
_CLASS_FLAG = re.compile(r"\s(-1|0|1)$")


class SplitLists:
    """The lists that apply to one folder of annotation files."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths: list[Path] = []
        self.splits: set[str] = set()
        self._entries: dict[str, list[tuple[Key, str]]] = defaultdict(list)
        self._unmatched: dict[str, str] = {}
        for split in SPLITS:
            named = [path for path in paths if split_named(path.stem) == split]
            # Beside `train.txt`, a list such as `train_small.txt` is somebody's experiment.
            for path in [path for path in named if path.stem in _USUAL_NAMES] or named:
                self._read(path, split)

    def split_of(self, name: str) -> str | None:
        """The split of an annotation file, given its name without the suffix."""
        stem = stem_of(name)
        if stem not in self._entries:
            return None
        self._unmatched.pop(stem, None)
        key = key_of(folder_of(name))
        # A photo in two lists is held out, which is also how `val` takes its share of `trainval`.
        _, split = max(
            self._entries[stem],
            key=lambda entry: (shared_ending(entry[0], key), SPLITS.index(entry[1])),
        )
        return split

    def unmatched(self) -> list[str]:
        """The listed photos that `split_of` was never asked about."""
        return sorted(self._unmatched.values())

    def _read(self, path: Path, split: str) -> None:
        lines = lines_of(path)
        if path.stem not in _USUAL_NAMES and all(_CLASS_FLAG.search(line) for line in lines):
            return
        for line in lines:
            name = _photo_in(line).replace("\\", "/")
            self._entries[stem_of(name)].append((key_of(folder_of(name)), split))
            self._unmatched[stem_of(name)] = name
        if lines:
            self.paths.append(path)
            self.splits.add(split)


def lists_in(folder: Path) -> SplitLists | None:
    """The lists of the data set in `folder`, if it has any."""
    for place in ("ImageSets/Main", "ImageSets"):
        lists = SplitLists(_text_files(folder, place))
        if lists.splits:
            return lists
    # Elsewhere a text file can be anything, so it needs a plain name and must hold photos out.
    for place in ("", "splits", "annotations"):
        paths = [path for path in _text_files(folder, place) if _is_loose_list(path)]
        lists = SplitLists(paths)
        if lists.splits - {TRAIN}:
            return lists
    return None


def lines_of(path: Path) -> list[str]:
    """The lines of a text file that are not blank, without space at their ends."""
    lines = (line.strip().strip("\ufeff\x1a") for line in read_text(path).splitlines())
    return [line for line in lines if line]


def _text_files(folder: Path, place: str) -> list[Path]:
    """The text files in a subfolder, whose name may be written in any case."""
    pattern = "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in f"{place}/*.txt")
    paths = folder.glob(pattern.lstrip("/"))
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())


def _is_loose_list(path: Path) -> bool:
    if not is_only_a_split_name(path.stem):
        return False
    # `test_001.txt` may be the annotation of `test_001.jpg`: it is empty or a row of numbers.
    lines = lines_of(path)
    return bool(lines) and not re.fullmatch(r"\d+(\s+[-+.,\deE]+){4,}", lines[0])


def _photo_in(line: str) -> str:
    """Some tools write the annotation's path or a label after the photo's."""
    line = line.strip('"')
    first = line.split()[0] if line.split() else line
    if has_photo_suffix(first) and not has_photo_suffix(line):
        return first
    return re.sub(r"\.xml$", "", line, flags=re.IGNORECASE)
