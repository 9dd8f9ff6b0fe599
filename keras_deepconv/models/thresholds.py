"""The probabilities from which a multi-label model calls a class present. Imports no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_deepconv.errors import UsageError

MULTI_LABEL_KEY, THRESHOLDS_KEY = "multi_label", "thresholds"
DEFAULT_THRESHOLD = 0.5


def thresholds_of(
    provenances: Sequence[Mapping[str, Any]], class_ids: Sequence[str]
) -> np.ndarray | None:
    """One threshold for each of `class_ids`, or None for models that give a photo one label.

    A class is present where its probability is at least its threshold. An ensemble's threshold is
    the mean of its members'.

    Raises:
        UsageError: If only some of the models are multi-label.
    """
    kinds = {bool(provenance.get(MULTI_LABEL_KEY)) for provenance in provenances}
    if len(kinds) > 1:
        raise UsageError(
            "An ensemble cannot mix multi-label models with models that give a photo one label."
        )
    if True not in kinds:
        return None
    stored = [provenance.get(THRESHOLDS_KEY) or {} for provenance in provenances]
    rows = [[by_class.get(name, DEFAULT_THRESHOLD) for name in class_ids] for by_class in stored]
    return np.mean(rows, axis=0).astype(np.float32)
