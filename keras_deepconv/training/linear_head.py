"""The best last layer for frozen features, found by logistic regression and not by epochs."""

import warnings
from dataclasses import dataclass

import numpy as np

_STRENGTHS = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 3e-1, 1.0)  # C, for 1,024 features of unit variance.
_USUAL_WIDTH = 1024
_DEFAULT_STRENGTH = 3e-2

Labelled = tuple[np.ndarray, np.ndarray]  # Features, class indices.


@dataclass(frozen=True)
class LinearHead:
    kernel: np.ndarray
    bias: np.ndarray
    validation_loss: float


def fit_linear_head(training: Labelled, validation: Labelled, balance: bool) -> LinearHead:
    """The head with the lowest validation loss. Every class needs a training photo."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    features, labels = training
    mean = features.mean(axis=0)
    # One scale for all: scaling each feature would blow up those that rarely fire.
    scale = float(np.sqrt(features.var(axis=0).mean())) or 1.0
    standardized = (features - mean) / scale
    # The solution lies in the span of the photos, which is smaller when there are few of them.
    basis = np.linalg.qr(standardized.T)[0] if 2 * len(features) < len(mean) else None
    standardized = standardized if basis is None else standardized @ basis
    regression = LogisticRegression(
        class_weight="balanced" if balance else None, max_iter=300, warm_start=True
    )
    fits: list[LinearHead] = []
    for strength in _STRENGTHS if len(validation[1]) else (_DEFAULT_STRENGTH,):
        # Products this small run several times slower on a pool of threads.
        limits = threadpool_limits(1 if standardized.size < 2**23 else None)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), limits:
            regression.set_params(C=strength * _USUAL_WIDTH / len(mean)).fit(standardized, labels)
        kernel = (regression.coef_.T if basis is None else basis @ regression.coef_.T) / scale
        bias = regression.intercept_ - mean @ kernel
        if kernel.shape[1] == 1:  # For two classes, scikit-learn fits only their difference.
            kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
        loss = _loss(validation[0] @ kernel + bias, validation[1], balance)
        if fits and loss >= fits[-1].validation_loss:
            break
        fits.append(LinearHead(kernel.astype(np.float32), bias.astype(np.float32), loss))
    return fits[-1]


def _loss(logits: np.ndarray, labels: np.ndarray, balance: bool) -> float:
    if not len(labels):
        return 0.0
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=1 / np.bincount(labels)[labels] if balance else None))
