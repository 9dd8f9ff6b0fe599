"""The formulas behind the reports: intervals, average precision, F1 and thresholds."""

import math

import numpy as np

from keras_deepconv.inference.ranking import ranking

_Z_95 = 1.959964
_NEUTRAL_THRESHOLD = 0.5


def ratio(part: float, whole: float) -> float | None:
    """`part / whole`, or None where there is nothing to measure."""
    return float(part / whole) if whole else None


def wilson_interval(hits: float, trials: int) -> tuple[float, float]:
    """The 95% confidence interval of a proportion. It holds near 0 and 1, and for few trials."""
    share = hits / trials
    pull = _Z_95**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    spread = _Z_95 * math.sqrt(share * (1 - share) / trials + pull / (4 * trials)) / (1 + pull)
    return max(centre - spread, 0.0), min(centre + spread, 1.0)


def average_precision(
    scores: np.ndarray, targets: np.ndarray, total: int | None = None, interpolated: bool = True
) -> float:
    """The area under the precision-recall curve.

    Equal scores make one step of the curve, so the order of the photos does not matter.

    Args:
        scores: The model's score for each candidate.
        targets: 1 for a positive, 0 for a negative, and -1 for one to ignore.
        total: The number of positives, where some of them were not found and so have no score.
        interpolated: Whether to raise each precision to the best at any higher recall, as Pascal
            VOC 2010 does. Without it, the result is scikit-learn's.
    """
    _, predicted, hits = _counts_at_each_score(scores, targets)
    precision = hits / predicted
    if interpolated:
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    new_hits = np.diff(hits, prepend=0)
    return float((precision * new_hits).sum() / (total or new_hits.sum()))


def best_f1_thresholds(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each class, the threshold at which `scores >= threshold` has the best F1.

    A threshold lies midway between two neighbouring scores. Of equally good ones, that nearest
    to 0.5 is taken. A class with no positives or no negatives gets 0.5.

    Args:
        scores: Probabilities, of shape (photos, classes).
        targets: Of the same shape: 1 for present, 0 for absent, and -1 for unsure.
    """
    columns = zip(np.asarray(scores, np.float64).T, np.asarray(targets).T, strict=True)
    return np.array([_best_f1_threshold(*column) for column in columns])


def _best_f1_threshold(scores: np.ndarray, targets: np.ndarray) -> float:
    if not (targets == 1).any() or not (targets == 0).any():
        return _NEUTRAL_THRESHOLD
    distinct, predicted, hits = _counts_at_each_score(scores, targets)
    f1 = 2 * hits / (predicted + hits[-1])
    next_lower = np.append(distinct[1:], 0.0)
    best = ((distinct + next_lower) / 2)[f1 == f1.max()]
    return float(best[np.abs(best - _NEUTRAL_THRESHOLD).argmin()])


def _counts_at_each_score(
    scores: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores from high to low, how many reach each, and how many of those are hits."""
    is_known = targets >= 0
    order = ranking(scores[is_known])
    ordered = scores[is_known][order]
    hits = np.cumsum(targets[is_known][order] > 0)
    last_of_each = np.flatnonzero(np.diff(ordered, append=-np.inf))
    return ordered[last_of_each], last_of_each + 1, hits[last_of_each]
