"""The order in which a model's answers are given."""

import numpy as np


def ranking(probabilities: np.ndarray) -> np.ndarray:
    """Class indices, best first. Ties go to the lower index, as in the serving graph."""
    return np.argsort(-probabilities, kind="stable")
