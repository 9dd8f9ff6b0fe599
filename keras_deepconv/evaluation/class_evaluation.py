"""A classifier's scores on the labelled photos that it is given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv.data.source import Example, Items, Source
from keras_deepconv.evaluation import multi_label, single_label
from keras_deepconv.evaluation.reports import Report, classes_to_list, write_report
from keras_deepconv.evaluation.tally import NO_PHOTOS, Tally
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.inference.served.scorer import ServedScorer, require_every_class
from keras_deepconv.models.seen_photos import SeenPhotos

_IMAGENET_VALIDATION = (50_000, 1000)  # Photos and classes.


@dataclass(frozen=True, kw_only=True)
class Evaluation(Report):
    """The result of `evaluate` where each photo has one class. It adds these to `Report`.

    Attributes:
        crops_per_image: The views of each photo for each model. A dense pass counts as one.
            It is 0 if a server does not say.
        top1: The share of photos whose class is the model's best answer.
        top5: The share of photos whose class is among the five best answers. It is None for an
            export that returns fewer than five of its classes.
        top1_interval: The 95% confidence interval of `top1`.
        top5_interval: The 95% confidence interval of `top5`.
        mean_class_recall: The mean recall of the classes that have photos.

    Example:
        >>> report = keras_deepconv.evaluate("runs/flowers", "new_photos")
        >>> print(report.top1, [(row.label, row.recall) for row in report.per_class])
    """

    crops_per_image: int
    top1: float
    top5: float | None
    top1_interval: tuple[float, float]
    top5_interval: tuple[float, float] | None
    mean_class_recall: float


@dataclass(frozen=True, kw_only=True)
class MultiLabelEvaluation(Report):
    """The result of `evaluate` where the model or the data is multi-label.

    It adds these to `Report`. F1 is measured on what `predict` calls present: the classes that
    reach their threshold, or the one best class of a single-label model. Each row of `per_class`
    is a dict of `id`, `label`, `images`, `average_precision`, `precision`, `recall`, `f1` and
    `threshold`.

    Attributes:
        crops_per_image: The views of each photo for each model. A dense pass counts as one.
        map: The mean average precision of the classes that have photos, as in scikit-learn.
        voc_map: The same with Pascal VOC 2010's interpolated precision, which is never lower.
        micro_f1: The F1 score of all decisions taken together.
        macro_f1: The mean F1 score of the classes that have photos.
        precision_at_1: The share of labelled photos whose best class is one of their labels. On
            single-label data this is the top-1 accuracy.

    Example:
        >>> report = keras_deepconv.evaluate("runs/tags", "tags.csv")
        >>> print(report.map, report.micro_f1)
    """

    crops_per_image: int
    map: float
    voc_map: float
    micro_f1: float
    macro_f1: float
    precision_at_1: float


def score_classes(
    scorer: Scorer | ServedScorer,
    source: Source,
    items: Items,
    total: int | None,
    split: str,
    folder: Path | None = None,
    class_names: Sequence[str] | None = None,
    *,
    held_out: bool = False,
    seen: SeenPhotos = NO_PHOTOS,
    published: Sequence[dict[str, Any]] = (),
) -> Report:
    """Scores a classifier on some photos.

    Args:
        scorer: The model or ensemble, with its protocol.
        source: The data that the photos come from.
        items: The photos.
        total: Their number, if it is known.
        split: The name of their split.
        folder: A scratch folder for the report's files.
        class_names: The classes among `items`, where those are fewer than the source's.
        held_out: Whether it is known that no photo outside `seen` trained or chose a model.
        seen: The photos to leave out.
        published: The figures to add if the photos turn out to be ImageNet's validation set.
    """
    classes = scorer.classes
    names = class_names or source.class_names
    indices = dict(zip(names, classes.indices_of(names), strict=True))
    tally = Tally(source, [runtime.name for runtime in scorer.runtimes], seen)
    results = tally.readable(scorer.score(tally.unseen(items, total)))

    answers: multi_label.MultiLabelAnswers | single_label.SingleLabelAnswers
    kind: type[Report]
    if is_scored_as_multi_label(scorer, source):
        if isinstance(scorer, ServedScorer):
            results = _with_every_class(results)
        answers = multi_label.MultiLabelAnswers(
            results, source, classes, indices, scorer.thresholds
        )
        kind = MultiLabelEvaluation
    else:
        answers = single_label.SingleLabelAnswers(results, source, classes, indices)
        kind = Evaluation

    details = tally.details()
    listed = classes_to_list(len(classes), indices.values())
    if (details["images"], len(indices)) == _IMAGENET_VALIDATION:
        details["published"] = list(published)
    details["crops_per_image"] = scorer.protocol.view_count
    report = kind(
        protocol=scorer.protocol.name,
        split=split,
        held_out=held_out,
        classes_not_listed=len(classes) - len(listed),
        **details,
        **answers.figures(listed),
    )
    if folder is not None:
        write_report(folder, report)
        answers.write(folder)
    return report


def is_scored_as_multi_label(scorer: Scorer | ServedScorer, source: Source) -> bool:
    return source.is_multi_label or scorer.thresholds is not None


def _with_every_class(
    results: Iterable[tuple[Example, np.ndarray]],
) -> Iterator[tuple[Example, Any]]:
    for example, probabilities in results:
        require_every_class(probabilities, "Mean average precision")
        yield example, probabilities
