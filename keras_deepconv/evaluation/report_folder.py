"""Writes a report into a user's `output_dir`, without replacing anything that is not its own."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import Location, local_path
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.source import Encoded, Example, Source
from keras_deepconv.errors import UsageError
from keras_deepconv.evaluation.reports import PREDICTIONS, REPORT
from keras_deepconv.evaluation.tally import digest_of_item, photos_of

_RUN_FILES = ("settings.json", "split.csv")


@contextlib.contextmanager
def report_folder(
    output_dir: Location, source: Source, split: str, job: Any, pictures: Sequence[str]
) -> Iterator[Path]:
    """Claims `output_dir`, yields a scratch folder, and copies the report from there at the end.

    Args:
        output_dir: The user's folder.
        source: The data that is scored.
        split: The part of it that is scored.
        job: JSON values that identify the models' content, and the settings that change results.
        pictures: The names of the report's pictures.

    Raises:
        UsageError: Before any scoring, if the report would replace a user's file, a run's own
            report, or the report of other models, data or settings.
    """
    path = local_path(output_dir, "output_dir")
    if all((path / name).is_file() for name in _RUN_FILES):
        raise UsageError(
            f"{path} is a run folder, which keeps the report of its own test photos. "
            f"Choose a new `output_dir`, such as {path / 'report'}."
        )
    output = OutputFolder(path, digest_of_values(job, split, _digest_of_data(source, split)))
    names = (PREDICTIONS, *pictures, REPORT)
    with output.claimed(names), tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        for name in names:
            with output.writing(name) as draft:
                shutil.copyfile(Path(scratch, name), draft)


def _digest_of_data(source: Source, split: str) -> str:
    """Changes with the name, the content and the labels of any photo in the split."""

    def describe(item: tuple[Example, Encoded]) -> str:
        example = item[0]
        return digest_of_values(example.name, source.labels_of(example), digest_of_item(item))

    items, total = photos_of(source, split)
    described = progress_bar(map_ahead(describe, items, chunk_size=32), "Checking", total or None)
    return digest_of_values(list(source.class_names), list(described))
