"""`check` with a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv.data.check import DataReport
from keras_deepconv.data.source import Example, Source
from keras_deepconv.errors import DataError, UsageError
from keras_deepconv.evaluation.mistakes import MOST_MISTAKES, Mistake, draw_photos
from keras_deepconv.models.arguments import ModelChoice
from keras_deepconv.training.label_checks.features import photo_features
from keras_deepconv.training.label_checks.near_duplicates import across_splits
from keras_deepconv.training.label_checks.suspects import rank_suspects

SUSPECTS_PICTURE = "suspects.png"


@dataclass(frozen=True)
class LabelReport(DataReport):
    """What `check` found with the help of a model. It has every field of `DataReport` too.

    Attributes:
        suspects: Every photo's `file`, `label`, `likely` class and `doubt`, most suspect first.
            The doubt is one minus the probability that a cross-validated head gives the label.
        near_duplicates: Each validation or test photo that nearly repeats one of an earlier split:
            its `file` and `split`, its `twin` and `twin_split`, and their `similarity`, up to 1.
        suspects_picture: The path of the picture of the first suspects, if one was drawn.

    Example:
        >>> report = keras_deepconv.check("photos", model="googlenet")
        >>> [(one["file"], one["likely"]) for one in report.suspects[:10]]
    """

    suspects: list[dict[str, Any]]
    near_duplicates: list[dict[str, Any]]
    suspects_picture: str | None


def check_labels(
    report: DataReport,
    source: Source,
    examples: list[Example],
    choice: ModelChoice,
    folder: Path | None,
) -> LabelReport:
    """Adds to the `report` on `examples`, which have been read and split."""
    if source.is_multi_label:
        raise UsageError("`model` checks only data with one label for each photo; drop it.")
    if report.problems:
        raise DataError(f"{report.problems[0]} Mend that, or drop `model`.")
    features = photo_features(choice, source, examples)
    suspects = rank_suspects(features, examples)
    picture = None if folder is None else _draw(folder, source, examples, suspects)
    return LabelReport(
        **vars(report),
        suspects=suspects,
        near_duplicates=across_splits(features, examples),
        suspects_picture=picture,
    )


def _draw(
    folder: Path, source: Source, examples: list[Example], suspects: list[dict[str, Any]]
) -> str:
    by_name = {example.name: example for example in examples}
    shown = [
        Mistake(by_name[one["file"]], (f"labelled {one['label']}", f"likely {one['likely']}"))
        for one in suspects
        if one["likely"] != one["label"]
    ][:MOST_MISTAKES]
    # People mend labels and check again, so the same data set's earlier picture may be replaced.
    output = OutputFolder(folder, digest_of_values("suspects", source.location))
    with output.claimed([SUSPECTS_PICTURE]), output.writing(SUSPECTS_PICTURE) as draft:
        title = "The most doubted labels" if shown else "No label is doubted"
        draw_photos(draft, shown, source, title, "whole")
    return str(output.path / SUSPECTS_PICTURE)
