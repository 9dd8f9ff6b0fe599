"""Finds held-out photos that nearly repeat a photo of another split, and so inflate accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_deepconv.data.source import SPLITS, Example

LEAST_SIMILARITY = 0.9
_ROWS_AT_ONCE = 1024


def across_splits(features: np.ndarray, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """Each such photo's `file` and `split`, its `twin` and `twin_split`, and their `similarity`.

    The similarity is the cosine of their centred features. The most similar pair comes first.
    """
    lengths = np.maximum(np.linalg.norm(features, axis=1), np.finfo(np.float32).tiny)
    ranks = np.array([SPLITS.index(str(example.split)) for example in examples])
    held_out, pairs = np.flatnonzero(ranks), []
    for start in range(0, len(held_out), _ROWS_AT_ONCE):
        rows = held_out[start : start + _ROWS_AT_ONCE]
        cosines = features[rows] @ features.T / lengths / lengths[rows, None]
        cosines[ranks >= ranks[rows, None]] = -1
        for row, twin, cosine in zip(rows, cosines.argmax(1), cosines.max(1), strict=True):
            if cosine >= LEAST_SIMILARITY:
                pairs.append((min(float(cosine), 1.0), examples[row], examples[twin]))
    return [
        {
            "file": photo.name,
            "split": photo.split,
            "twin": twin.name,
            "twin_split": twin.split,
            "similarity": cosine,
        }
        for cosine, photo, twin in sorted(pairs, key=lambda pair: -pair[0])
    ]
