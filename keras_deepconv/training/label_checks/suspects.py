"""Ranks photos by how much a head that never saw them doubts their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.source import Example
from keras_deepconv.training.linear_head import Labelled, fit_linear_head

FOLDS = 5


def rank_suspects(features: np.ndarray, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """Every photo's `file`, `label`, `likely` class and `doubt`, the most doubted first.

    The doubt is one minus the probability of the photo's label.
    """
    names, labels = np.unique([example.label for example in examples], return_inverse=True)
    folds = _folds_of(examples)
    nothing = Labelled(features[:0], labels[:0])
    doubts, likely = np.zeros(len(examples)), np.zeros(len(examples), int)
    for fold in progress_bar(np.unique(folds), "Cross-validating", FOLDS):
        is_held_out = folds == fold
        training = Labelled(features[~is_held_out], labels[~is_held_out])
        head = fit_linear_head(training, nothing, len(names), balance=True)
        probabilities = softmax((features[is_held_out] @ head.kernel + head.bias).astype(float), 1)
        own = np.take_along_axis(probabilities, labels[is_held_out, None], 1)[:, 0]
        doubts[is_held_out], likely[is_held_out] = 1 - own, probabilities.argmax(1)
    return [
        {
            "file": examples[row].name,
            "label": examples[row].label,
            "likely": str(names[likely[row]]),
            "doubt": float(doubts[row]),
        }
        for row in np.argsort(-doubts, kind="stable")
    ]


def _folds_of(examples: Sequence[Example]) -> np.ndarray:
    """Deals each class out evenly. Copies share a fold, or they would vouch for one another."""
    by_digest: dict[str, int] = {}
    for example in sorted(examples, key=lambda example: (example.label, example.digest)):
        by_digest.setdefault(example.digest, len(by_digest) % FOLDS)
    return np.array([by_digest[example.digest] for example in examples])
