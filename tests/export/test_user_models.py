"""Every export of a user's Keras model answers as `model.predict` does."""

import numpy as np
import pytest

from keras_deepconv import Classifier, export_model
from tests.support.user_models import PHOTO, user_model

# Nine seeds use every part of a model. A SavedModel takes ten times as long to check as a file.
CASES = [
    *((target, seed) for target in ("onnx", "litert") for seed in range(9)),
    ("saved_model", 0),
    *(pytest.param("saved_model", seed, marks=pytest.mark.slow) for seed in range(1, 9)),
]


@pytest.mark.parametrize(("target", "seed"), CASES)
def test_varied_models_export_with_kerass_answers(target, seed, tmp_path):
    made = user_model(seed)
    exported = export_model(made.model, tmp_path, target=target, preprocessing=made.preprocessing)
    classifier = Classifier(exported.path)
    np.testing.assert_allclose(classifier.probabilities(PHOTO), made.expected(), atol=1e-4)
    assert classifier.multi_label == made.multi_label
