"""The best last layer for frozen features, found by logistic regression and not by epochs."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_STRENGTHS = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 3e-1, 1.0)  # C, for 1,024 features of unit variance.
_USUAL_WIDTH = 1024
_DEFAULT_STRENGTH = 3e-2
_CERTAIN_LOGIT = 5.0  # For a class that is always or never the label, and so cannot be fitted.


class Labelled(NamedTuple):
    """Feature vectors with their labels.

    `labels` holds class indices. Where photos have several labels, it has a column for each class
    instead: 1 for present, 0 for absent and -1 for unsure.
    """

    features: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class LinearHead:
    kernel: np.ndarray
    bias: np.ndarray
    validation_loss: float


def fit_linear_head(
    training: Labelled, validation: Labelled, classes: int, balance: bool
) -> LinearHead:
    """The head with the lowest validation loss, among several strengths of regularisation."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    features, labels = training
    mean = features.mean(axis=0)
    # One scale serves all features, since scaling each would magnify those that rarely fire.
    scale = float(np.sqrt(features.var(axis=0).mean())) or 1.0
    standardized = (features - mean) / scale
    # The solution lies in the span of the photos, which is smaller when there are few of them.
    basis = None
    if 2 * len(features) < len(mean):
        basis = np.linalg.qr(standardized.T)[0]
        standardized = standardized @ basis

    is_multi_label = labels.ndim == 2
    class_weight = "balanced" if balance and not is_multi_label else None
    regressions = [
        LogisticRegression(class_weight=class_weight, max_iter=300, warm_start=True)
        for _ in range(classes if is_multi_label else 1)
    ]
    best = None
    for strength in _STRENGTHS if len(validation.labels) else (_DEFAULT_STRENGTH,):
        for regression in regressions:
            regression.set_params(C=strength * _USUAL_WIDTH / len(mean))
        # Products this small run several times slower on a pool of threads.
        limits = threadpool_limits(1 if standardized.size < 2**23 else None)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), limits:
            if is_multi_label:
                kernel, bias = _fit_each_class(regressions, standardized, labels)
            else:
                kernel, bias = _fit_softmax(regressions[0], standardized, labels, classes)
        kernel = (kernel if basis is None else basis @ kernel) / scale
        bias = bias - mean @ kernel
        loss = _loss(validation.features @ kernel + bias, validation.labels, balance)
        if best is not None and loss >= best.validation_loss:
            break
        best = LinearHead(kernel.astype(np.float32), bias.astype(np.float32), loss)
    assert best is not None
    return best


def _fit_softmax(
    regression: Any, features: np.ndarray, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    kernel, bias = np.zeros((features.shape[1], classes)), np.full(classes, -_CERTAIN_LOGIT)
    present = np.unique(labels)
    bias[present] = 0
    if len(present) > 1:
        regression.fit(features, labels)
        # For two classes, scikit-learn fits only the difference between their logits.
        shares = [-0.5, 0.5] if len(present) == 2 else 1
        kernel[:, present] = regression.coef_.T * shares
        bias[present] = regression.intercept_ * shares
    return kernel, bias


def _fit_each_class(
    regressions: list[Any], features: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    kernel, bias = np.zeros((features.shape[1], len(regressions))), np.zeros(len(regressions))
    for index, regression in enumerate(regressions):
        is_sure = labels[:, index] >= 0
        is_present = labels[is_sure, index] > 0
        if not is_present.any():
            bias[index] = -_CERTAIN_LOGIT
        elif is_present.all():
            bias[index] = _CERTAIN_LOGIT
        else:
            regression.fit(features if is_sure.all() else features[is_sure], is_present)
            kernel[:, index], bias[index] = regression.coef_[0], regression.intercept_[0]
    return kernel, bias


def _loss(logits: np.ndarray, labels: np.ndarray, balance: bool) -> float:
    if not len(labels):
        return 0.0
    if labels.ndim == 2:
        losses = np.logaddexp(0, logits) - labels * logits
        return float(losses[labels >= 0].sum() / len(labels))
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
    weights = 1 / np.bincount(labels)[labels] if balance else None
    return float(np.average(losses, weights=weights))
