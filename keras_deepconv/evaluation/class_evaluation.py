"""A classifier's scores on labelled photos, and the files that show them."""

import dataclasses
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv.data.source import Example, Items, Source
from keras_deepconv.evaluation import metrics
from keras_deepconv.evaluation.reports import Report, Tally
from keras_deepconv.images import pictures
from keras_deepconv.images.reading import Photo
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.labels import Classes
from keras_deepconv.protocols import center_crop

_MISTAKES_SHOWN = 24
_IMAGENET_VALIDATION = (50_000, 1000)  # Photos, classes.


@dataclass(frozen=True, kw_only=True)
class Evaluation(Report):
    """For one class a photo. Accuracies are fractions, and intervals have 95% confidence.

    Attributes:
        crops_per_image: Views of each photo for each model, a dense pass counting as one.
    """

    crops_per_image: int
    top1: float
    top5: float
    top1_interval: tuple[float, float]
    top5_interval: tuple[float, float]
    mean_class_recall: float


@dataclass(frozen=True, kw_only=True)
class MultiLabelEvaluation(Report):
    """For any number of classes a photo: the mean of each class's average precision."""

    crops_per_image: int
    map: float


@dataclass(frozen=True, slots=True)
class Answer:
    """What a model said of one photo. `rank` is the true class's place, from 0.

    Only for multi-label data, `scores` and `targets` (1, 0, or -1 for unsure) cover every class.
    """

    example: Example
    truth: int
    answer: int
    confidence: float
    rank: int
    scores: Any = None
    targets: Any = None


def score_classes(
    scorer: Scorer,
    source: Source,
    items: Items,
    total: int | None,
    split: str,
    folder: Path | None = None,
    class_names: Sequence[str] | None = None,
    seen: Set[str] = frozenset(),
    published: Sequence[dict[str, Any]] = (),
) -> Report:
    """Scores `items` of `source`, and writes the report's files into `folder`.

    Args:
        class_names: The classes among `items`, where those are fewer than the source's.
        published: The figures to give if these turn out to be ImageNet's validation photos.
    """
    names = class_names or source.class_names
    indices = dict(zip(names, scorer.classes.indices_of(names), strict=True))
    tally, answers = Tally(source, seen), []
    for example, result in tally.readable(scorer.score(tally.unseen(items, total))):
        labels = {indices[name]: sure for name, sure in source.labels_of(example).items()}
        answers.append(_answer_of(example, result, labels, source.is_multi_label))
    report = (_summarize_multi_label if source.is_multi_label else _summarize)(
        answers,
        scorer.classes,
        protocol=scorer.protocol.name,
        crops_per_image=scorer.protocol.view_count,
        split=split,
        **tally.details(),
    )
    if (report.images, len(report.per_class)) == _IMAGENET_VALIDATION:
        report = dataclasses.replace(report, published=list(published))
    if folder is not None:
        _write_report(folder, report, answers, scorer.classes, source)
    return report


def _answer_of(
    example: Example, probabilities: np.ndarray, labels: dict[int, bool], multi_label: bool
) -> Answer:
    order = metrics.ranking(probabilities)
    rank = int(np.isin(order, list(labels)).argmax())
    answer = Answer(example, int(order[rank]), int(order[0]), float(probabilities[order[0]]), rank)
    if not multi_label:
        return answer
    targets = np.zeros(len(order), np.int8)
    targets[list(labels)] = [1 if sure else -1 for sure in labels.values()]
    return dataclasses.replace(answer, scores=probabilities, targets=targets)


def _summarize_multi_label(answers: Sequence[Answer], classes: Classes, **details: Any) -> Report:
    scores, targets = (
        np.array([getattr(a, key) for a in answers]).T for key in ("scores", "targets")
    )
    per_class: list[dict[str, Any]] = [
        {"id": classes.ids[i], "label": classes.labels[i], "images": int((targets[i] > 0).sum())}
        | {"average_precision": metrics.average_precision(scores[i], targets[i])}
        for i in np.flatnonzero(targets.max(1) > 0)
    ]
    mean = float(np.mean([row["average_precision"] for row in per_class] or [0]))
    return MultiLabelEvaluation(map=mean, per_class=per_class, **details)


def _summarize(answers: Sequence[Answer], classes: Classes, **details: Any) -> Report:
    truths, given = _columns(answers)
    count = len(answers)
    top1, top5 = (sum(answer.rank < k for answer in answers) for k in (1, 5))
    per_class = metrics.class_scores(truths, given, classes.ids, classes.labels)
    return Evaluation(
        top1=top1 / count,
        top5=top5 / count,
        top1_interval=metrics.wilson_interval(top1, count),
        top5_interval=metrics.wilson_interval(top5, count),
        mean_class_recall=float(np.mean([score.recall for score in per_class])),
        per_class=per_class,
        **details,
    )


def _write_report(
    folder: Path,
    evaluation: Report,
    answers: Sequence[Answer],
    classes: Classes,
    source: Source,
) -> None:
    ids, labels = classes.ids, classes.labels
    evaluation.write(folder)
    if source.is_multi_label:
        table = ((a.example.name, a.example.label, *a.scores.tolist()) for a in answers)
        files.write_text(folder / "predictions.csv", files.csv_text(("file", "label", *ids), table))
        return
    header = ("file", "label", "predicted", "predicted_label", "probability", "rank_of_label")
    rows = (
        (a.example.name, ids[a.truth], ids[a.answer], labels[a.answer], a.confidence, a.rank + 1)
        for a in answers
    )
    files.write_text(folder / "predictions.csv", files.csv_text(header, rows))
    pictures.confusion_matrix(folder / "confusion_matrix.png", *_columns(answers), labels)

    worst = sorted((a for a in answers if a.rank), key=lambda a: -a.confidence)[:_MISTAKES_SHOWN]
    crops = {
        example.name: center_crop(Photo(encoded, example.name), 224, 224)
        for example, encoded in source.read([a.example for a in worst])
    }
    pictures.contact_sheet(
        folder / "mistakes.png",
        [crops[a.example.name] for a in worst],
        [
            (a.example.name, f"is {labels[a.truth]}", f"said {labels[a.answer]} {a.confidence:.0%}")
            for a in worst
        ],
        "The most confident mistakes" if worst else "No mistakes",
    )


def _columns(answers: Sequence[Answer]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([a.truth for a in answers]), np.array([a.answer for a in answers])
