"""Classification scores, from the rank that a model gave each photo's true class."""

import math
from dataclasses import dataclass

import numpy as np

from keras_deepconv.inference.ranking import ranking

_Z_95 = 1.959964


@dataclass(frozen=True)
class ClassScore:
    """`precision` is None for a class that was never the answer."""

    id: str
    label: str
    images: int
    recall: float
    precision: float | None


def wilson_interval(hits: float, trials: int) -> tuple[float, float]:
    """The 95% confidence interval of a proportion, which holds near 0 and 1 and for few trials."""
    share, pull = hits / trials, _Z_95**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    spread = _Z_95 * math.sqrt(share * (1 - share) / trials + pull / (4 * trials)) / (1 + pull)
    return max(centre - spread, 0.0), min(centre + spread, 1.0)


def class_scores(
    truths: np.ndarray, answers: np.ndarray, ids: tuple[str, ...], labels: tuple[str, ...]
) -> list[ClassScore]:
    """One score for each class that has photos."""
    images, answered, hits = (
        np.bincount(indices, minlength=len(ids)).tolist()
        for indices in (truths, answers, truths[truths == answers])
    )
    return [
        ClassScore(
            ids[i],
            labels[i],
            images[i],
            hits[i] / images[i],
            hits[i] / answered[i] if answered[i] else None,
        )
        for i in range(len(ids))
        if images[i]
    ]


def average_precision(scores: np.ndarray, targets: np.ndarray, total: int | None = None) -> float:
    """The area under the envelope of precision, as in VOC 2010. Targets of -1 are ignored.

    Args:
        total: How many there are to find, where some of them have no score.
    """
    is_hit = targets[targets >= 0][ranking(scores[targets >= 0])] > 0
    precision = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[is_hit].sum() / (total or is_hit.sum()))
