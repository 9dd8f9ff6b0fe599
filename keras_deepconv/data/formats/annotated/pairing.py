"""Formats with one annotation file for each photo: which photo and which split each file has."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Generic, TypeVar

from keras_deepconv.data.formats.annotated.contents import Contents
from keras_deepconv.data.formats.annotated.folder_names import folder_of, splits_of_folders
from keras_deepconv.data.formats.annotated.photo_matcher import PhotoMatcher
from keras_deepconv.data.formats.annotated.split_lists import SplitLists, lists_in
from keras_deepconv.data.source import TRAIN, Example, FileSource
from keras_deepconv.errors import DataError, some_of, warn

Content = TypeVar("Content")

FOLDER_NAMES = "the folders' names"


@dataclass
class Paired(Generic[Content]):
    """Photos with their splits, and what was read for each, by the photo's name."""

    photos: FileSource
    annotations: dict[str, Content]


def pair_with_photos(
    contents: Contents,
    paths: Sequence[Path],
    read: Callable[[Path], tuple[Content, str] | None],
    layout: str,
    photo_folder: str = "",
) -> Paired[Content]:
    """Reads each annotation file and finds the photo with the same stem.

    Args:
        contents: Where the files are.
        paths: The annotation files, in the order that their photos will have.
        read: Gives a file's content and the photo name that it states, which may be empty. It
            gives None for a file that turns out not to be an annotation.
        layout: The `Source.layout`.
        photo_folder: The only folder that may hold the photos, if the layout prescribes one.
    """
    prefix = f"{photo_folder}/" if photo_folder else ""
    photos = [photo for photo in contents.photos if photo.startswith(prefix)]
    matcher = PhotoMatcher(photos)
    splits = _Splits(contents.root, [contents.name_of(path) for path in paths])
    files = {}
    for path in paths:
        name = contents.name_of(path)
        if name in splits.by_file and (result := read(path)):
            files[name] = result
    if not files:
        raise DataError(f"{contents.given} holds no annotation of a listed photo.")

    found = _photos_of({name: stated for name, (_, stated) in files.items()}, matcher)
    if not found:
        raise DataError(
            f"None of the photos that {some_of(list(files))} describe is in {contents.root}. "
            "Put them beside those files, or in a folder called `images`."
        )
    examples, annotations = [], {}
    for name, (content, _) in files.items():
        # A missing photo stays in the list, so that the scan reports it as unreadable.
        missing = prefix + PurePosixPath(name).stem if prefix else _without_suffix(name)
        photo = found.get(name, missing)
        examples.append(Example(photo, "", splits.by_file[name]))
        annotations[photo] = content
    origin = splits.origin or split_by_folders(examples)
    used = [contents.root / name for name in files] + splits.list_paths
    source = FileSource(contents.given, contents.root, examples, contents.ignored(used))
    source.layout, source.split_origin = layout, origin
    unlisted = {match for name in splits.unlisted if (match := matcher.find(_stem(name), name))}
    source.ignored = [*source.ignored, *sorted(unlisted)]
    source.unlabelled = [
        photo
        for photo in contents.photos_near(annotations)
        if photo.startswith(prefix) and photo not in annotations and photo not in unlisted
    ]
    return Paired(source, annotations)


def split_by_folders(examples: Sequence[Example]) -> str | None:
    """Gives photos the splits that their folders are named after. Returns the `split_origin`."""
    splits = splits_of_folders({folder_of(example.name) for example in examples})
    if len({split or TRAIN for split in splits.values()}) < 2:
        return None
    for example in examples:
        example.split = splits[folder_of(example.name)]
    return FOLDER_NAMES


class _Splits:
    """The split of each annotation file, from the nearest lists or else from its folder.

    Attributes:
        by_file: Holds every file that is to be read. None leaves the split open.
        unlisted: The files that are left out because the lists omit them.
    """

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        self._root = root
        self._nearest = functools.cache(self._nearest_lists)
        by_folder = splits_of_folders({folder_of(name) for name in names})
        if len({split or TRAIN for split in by_folder.values()}) < 2:
            by_folder = {}
        self.origin = FOLDER_NAMES if by_folder else None
        self.by_file: dict[str, str | None] = {}
        self.unlisted = []
        used: dict[SplitLists, None] = {}
        for name in names:
            split = by_folder.get(folder_of(name))
            if lists := self._nearest(folder_of(name)):
                used[lists] = None
                split = lists.split_of(_without_suffix(name)) or split
                if split is None and TRAIN in lists.splits:
                    self.unlisted.append(name)
                    continue
            self.by_file[name] = split
        self.list_paths = [path for lists in used for path in lists.paths]
        if used:
            self._report([name for lists in used for name in lists.unmatched()])

    def _nearest_lists(self, folder: str) -> SplitLists | None:
        lists = lists_in(self._root / folder)
        if lists is None and folder:
            return self._nearest(folder_of(folder))
        return lists

    def _report(self, unmatched: Sequence[str]) -> None:
        lists = some_of([path.relative_to(self._root).as_posix() for path in self.list_paths])
        self.origin = f"the lists {lists}"
        if self.unlisted:
            warn(
                f"Left out {len(self.unlisted)} annotated photo(s) that are in none of the lists "
                f"{lists}: {some_of(self.unlisted)}."
            )
        if unmatched:
            warn(f"{len(unmatched)} listed photo(s) have no annotation: {some_of(unmatched)}.")


def _photos_of(stated_names: dict[str, str], matcher: PhotoMatcher) -> dict[str, str]:
    """Each annotation file's photo. The name that a file states is often stale, so it is second."""
    owners: dict[str, str] = {}
    unmatched = []
    for name, stated in stated_names.items():
        photo = matcher.find(_stem(name), name, hint=stated)
        if photo is None:
            unmatched.append(name)
        elif owners.setdefault(photo, name) != name:
            raise DataError(
                f"Both {owners[photo]} and {name} describe {photo}. Pass the folder that holds "
                "the annotations to use."
            )
    for name in unmatched:
        if stated_names[name] and (photo := matcher.find(stated_names[name], name)):
            owners.setdefault(photo, name)
    return {name: photo for photo, name in owners.items()}


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0]


def _stem(name: str) -> str:
    return _without_suffix(name).rpartition("/")[2]
