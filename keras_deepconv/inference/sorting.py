"""Puts photos into a folder for each class, and never changes the originals."""

import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_deepconv._util import files
from keras_deepconv._util.digests import digest_of_file, digest_of_values
from keras_deepconv._util.files import Location
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.images.picture_names import safe_file_name
from keras_deepconv.records import MultiLabelPrediction, Prediction

UNSURE = "_unsure"
RECORD = "sorting.json"

Answers = Iterator[tuple[str, list[Prediction] | ImageError]]


class SortedFolder:
    """A later call with the same model and settings adds to it. Any other is refused.

    Args:
        sources: The photos and folders that the user gave.
        model: JSON values that identify the model and its protocol.
    """

    def __init__(
        self,
        output_dir: Location,
        sources: Sequence[Location],
        model: object,
        min_probability: float,
        link: bool,
    ) -> None:
        self._settings = {"min_probability": float(min_probability), "link": bool(link)}
        self._output = OutputFolder(output_dir, digest_of_values(model, self._settings))
        self._output.require_free([RECORD])
        folder = self._output.path.resolve()
        for source in sources:
            path = files.local_path(source, "photos").resolve()
            if folder.is_relative_to(path) or path.is_relative_to(folder):
                raise UsageError(
                    f"`output_dir` {output_dir} overlaps {source}, so the sorted photos would "
                    "later be read as new ones. Choose a folder beside it."
                )
        if not (folder / RECORD).exists() and any(folder.glob("[!.]*")):
            raise UsageError(f"`output_dir` {output_dir} is not empty; choose a new folder.")

    def fill(self, answers: Answers, labels: Sequence[str]) -> Answers:
        """Places each photo as its answer passes by."""
        folders = folder_names(labels)
        with self._output.claimed([RECORD]):
            self._output.write_text(RECORD, files.json_text(self._settings))
            for name, answer in answers:
                if not isinstance(answer, ImageError):
                    for folder in [folders[index] for index in self._classes_of(answer)] or [
                        UNSURE
                    ]:
                        self._place(Path(name), self._output.path / folder)
                yield name, answer

    def _classes_of(self, answer: Sequence[Prediction]) -> list[int]:
        if isinstance(answer[0], MultiLabelPrediction):
            return [one.index for one in answer if getattr(one, "present", False)]
        return (
            [answer[0].index] if answer[0].probability >= self._settings["min_probability"] else []
        )

    def _place(self, photo: Path, folder: Path) -> None:
        target = folder / photo.name.lstrip(".")
        if os.path.lexists(target) and not _has_content_of(target, photo):
            target = target.with_stem(f"{target.stem[:50]}.{digest_of_file(photo)[:10]}")
        if os.path.lexists(target):
            return
        with files.replacing(target) as draft:
            if self._settings["link"]:
                draft.symlink_to(photo.resolve())
            else:
                shutil.copy2(photo, draft)


def _has_content_of(target: Path, photo: Path) -> bool:
    return target.is_file() and filecmp.cmp(target, photo, shallow=False)


def folder_names(labels: Sequence[str]) -> list[str]:
    """A different, harmless name for each class, also where letter case makes no difference."""
    names = [safe_file_name(label).strip("._ ") for label in labels]
    counts = Counter(name.casefold() for name in (*names, RECORD, ""))
    return [
        name if counts[name.casefold()] == 1 else f"{name} (class {index})".strip()
        for index, name in enumerate(names)
    ]
