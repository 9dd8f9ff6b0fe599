"""Linear SVMs on frozen features, and the scaling that makes their scores probabilities."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from keras_deepconv.evaluation.metrics import average_precision

# For features of length 1. On a tie the earlier wins, so the usual value comes first.
_STRENGTHS = (1.0, 0.3, 3.0, 0.1, 10.0, 30.0)


@dataclass(frozen=True)
class Examples:
    """`targets` has a column for each class: 1 for present, 0 for absent, -1 for unsure."""

    features: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True)
class Svm:
    """`features @ kernel + bias` are calibrated logits."""

    kernel: np.ndarray
    bias: np.ndarray
    strength: float
    validation_scores: dict[float, float]


def fit_svm(training: Examples, validation: Examples, multi_label: bool) -> Svm:
    """Fits one class against the rest. `validation` chooses C and then calibrates the scores."""
    fits = {strength: _fit(training, strength) for strength in _STRENGTHS}
    scores = {c: validation.features @ kernel + bias for c, (kernel, bias) in fits.items()}
    measure = _mean_average_precision if multi_label else _mean_class_recall
    quality = {c: measure(values, validation.targets) for c, values in scores.items()}
    best = max(quality, key=quality.__getitem__)
    slope, offset = (_platt if multi_label else _temperature)(scores[best], validation.targets)
    kernel, bias = fits[best]
    return Svm(kernel * slope, bias * slope + offset, best, quality)


def _fit(training: Examples, strength: float) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    columns = []
    for targets in training.targets.T:
        sure = targets >= 0
        if len(set(targets[sure])) < 2:  # A class in every photo leaves nothing to separate.
            columns.append(np.append(np.zeros(training.features.shape[1]), 2.0 * targets.max() - 1))
            continue
        svm = LinearSVC(C=strength, class_weight="balanced", random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(training.features[sure], targets[sure])
        columns.append(np.append(svm.coef_, svm.intercept_))
    solved = np.array(columns).T
    return solved[:-1], solved[-1]


def _mean_class_recall(scores: np.ndarray, targets: np.ndarray) -> float:
    truths = targets.argmax(1)
    return float(np.mean([np.mean(scores[truths == i].argmax(1) == i) for i in set(truths)]))


def _mean_average_precision(scores: np.ndarray, targets: np.ndarray) -> float:
    pairs = zip(scores.T, targets.T, strict=True)
    return float(np.mean([average_precision(s, t) for s, t in pairs if t.max() > 0] or [0]))


def _minimize(loss: Callable[[np.ndarray], float], start: list[float]) -> np.ndarray:
    from scipy.optimize import minimize

    # The first value is a slope, which must stay positive to keep the ranking.
    return minimize(loss, start, bounds=[(0.01, 100)] + [(None, None)] * (len(start) - 1)).x


def _temperature(scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Platt's softened targets keep the slope finite when validation has no mistake.
    softened = (targets * len(targets) + 2 / targets.shape[1]) / (len(targets) + 2)

    def loss(slope: np.ndarray) -> float:
        logits = slope * scores
        return float(np.sum(np.logaddexp.reduce(logits, 1) - (softened * logits).sum(1)))

    return _minimize(loss, [1.0]), np.zeros(1)


def platt_line(values: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """The slope and offset that make `values` logits. Verdicts of -1 are ignored."""
    values, present = values[verdicts >= 0], verdicts[verdicts >= 0] > 0
    positives, negatives = present.sum(), (~present).sum()
    softened = np.where(present, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(line: np.ndarray) -> float:
        logits = line[0] * values + line[1]
        return float(np.sum(np.logaddexp(0, logits) - softened * logits))

    return _minimize(loss, [1.0, 0.0])


def _platt(scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lines = [platt_line(s, t) for s, t in zip(scores.T, targets.T, strict=True)]
    slopes, offsets = np.array(lines).T
    return slopes, offsets
