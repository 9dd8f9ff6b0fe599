import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv.inference import averaging

LOGITS = np.random.default_rng(0).normal(0, 50, (3, 2, 4)).astype("float32")


@pytest.mark.parametrize(("multi_label", "activate"), [(False, tf.nn.softmax), (True, tf.sigmoid)])
def test_arrays_and_traced_tensors_are_averaged_alike(multi_label, activate):
    def average(xp, logits):
        dense = averaging.over_dense_views(xp, logits, multi_label)
        return averaging.over_ensemble(xp, [dense, dense], [[0, 1, 2, 3], [3, 0, 1, 2]])

    mean = activate(LOGITS).numpy().mean((0, 1))
    expected = (mean + mean[[3, 0, 1, 2]]) / 2
    np.testing.assert_allclose(average(np, LOGITS), expected, atol=1e-6)
    traced = tf.function(lambda x: average(keras.ops, x), autograph=False)
    np.testing.assert_allclose(traced(LOGITS), expected, atol=1e-6)
