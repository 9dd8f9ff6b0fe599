import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from keras_deepconv.evaluation.metrics import average_precision, best_f1_thresholds, wilson_interval

# Few distinct scores, so that there are ties.
PHOTOS = st.lists(st.tuples(st.integers(0, 8), st.integers(-1, 1)), min_size=2, max_size=30).filter(
    lambda photos: {0, 1} <= {target for _, target in photos}
)


def columns(photos):
    scores, targets = np.array(photos).T
    return scores / 8, targets


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_interval_is_scipys(trials, share):
    hits = int(share * trials)
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson_interval(hits, trials) == pytest.approx(tuple(expected), abs=1e-6)


@given(PHOTOS)
def test_average_precision_is_scikit_learns_also_with_ties(photos):
    scores, targets = columns(photos)
    expected = reference.average_precision_score(targets[targets >= 0], scores[targets >= 0])
    assert average_precision(scores, targets, interpolated=False) == pytest.approx(expected)


@given(PHOTOS)
def test_no_threshold_has_a_better_f1(photos):
    scores, targets = columns(photos)
    (threshold,) = best_f1_thresholds(scores[:, None], targets[:, None])
    scores, targets = scores[targets >= 0], targets[targets >= 0]
    precision, recall, _ = reference.precision_recall_curve(targets, scores)
    best = (2 * precision * recall / (precision + recall).clip(1e-9)).max()
    assert reference.f1_score(targets, scores >= threshold) == pytest.approx(best)


def test_a_threshold_lies_midway_or_at_one_half_where_the_photos_say_nothing():
    scores = np.repeat([[0.9], [0.3], [0.1]], 3, axis=1)
    targets = np.array([[1, 0, 1], [1, 0, 1], [0, -1, -1]])
    np.testing.assert_allclose(best_f1_thresholds(scores, targets), [0.2, 0.5, 0.5])
    np.testing.assert_allclose(best_f1_thresholds(scores[:0], targets[:0]), [0.5] * 3)
