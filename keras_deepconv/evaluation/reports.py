"""What every evaluation reports, whatever the kind of model."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_deepconv._util import files

REPORT, PREDICTIONS = "evaluation.json", "predictions.csv"
_MOST_FOREIGN_CLASSES = 100
_HEADLINE = (
    *("protocol", "images", "held_out"),
    *("top1", "top1_interval", "map", "micro_f1", "macro_f1", "error"),
)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The part of a result of `evaluate` that every kind of model has.

    Attributes:
        protocol: The name of the views that were taken of each photo.
        images: The number of photos that were scored.
        skipped: The number of photos that could not be read.
        seconds: The time that scoring took.
        models: The name of each model. With more than one, the figures are an ensemble's.
        split: The part of the data that was scored: "train", "validation", "test" or "all".
        held_out: True if it is known that no scored photo trained or chose a model. False if a
            model does not record its photos, as with published weights and your own models.
        left_out: The number of photos that were not scored, because they trained or chose a model.
        unreadable: The `file` and `reason` of each skipped photo.
        published: The weights' published accuracy. It is given only on ImageNet's validation set.
        per_class: A row for each class of the model. A figure that cannot be measured is None.
        classes_not_listed: If the model has over 100 classes that the data lacks, as an ImageNet
            model has on a few folders, those get no rows, and this is their number.

    Example:
        >>> report = keras_deepconv.evaluate("runs/flowers", "new_photos")
        >>> print(report.images, report.held_out)
    """

    protocol: str
    images: int
    skipped: int
    seconds: float
    models: list[str] = field(default_factory=list)
    split: str = "all"
    held_out: bool = False
    left_out: int = 0
    unreadable: list[dict[str, str]] = field(default_factory=list)
    published: list[dict[str, Any]] = field(default_factory=list)
    per_class: list[Any] = field(default_factory=list)
    classes_not_listed: int = 0

    def headline(self) -> dict[str, Any]:
        """Picks out the main figures, which are stored in a model and shown on its card.

        Returns:
            `protocol`, `images`, `held_out`, and the main scores of this kind of report.

        Example:
            >>> keras_deepconv.evaluate("runs/flowers", "new_photos").headline()["top1"]
        """
        return {key: getattr(self, key) for key in _HEADLINE if hasattr(self, key)}


def write_report(folder: Path, report: Report) -> None:
    files.write_text(folder / REPORT, files.json_text(dataclasses.asdict(report)))


def classes_to_list(class_count: int, in_data: Iterable[int]) -> list[int]:
    """The classes that get a row: all of the model's, unless they would bury the data's own."""
    own = sorted(set(in_data))
    if class_count - len(own) > _MOST_FOREIGN_CLASSES:
        return own
    return list(range(class_count))
