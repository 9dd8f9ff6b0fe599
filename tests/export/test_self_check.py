"""The check before publishing must notice a wrong network, even where probabilities hide it."""

import dataclasses

import numpy as np
import pytest
from keras import layers
from scipy.special import softmax

from keras_deepconv import export_model
from keras_deepconv.errors import ExportError
from keras_deepconv.export.self_check import Comparison
from keras_deepconv.models import saved
from tests.support.samples import small_model


@pytest.mark.parametrize("logits", [[30, 3, 0], [0.002, 0.001, 0]], ids=["saturated", "flat"])
def test_wrong_logits_are_noticed_when_the_probabilities_barely_move(logits):
    logits = np.array([logits], "float32")
    right, wrong = softmax(logits, 1), softmax(logits * 0.8, 1)
    assert np.abs(right - wrong).max() < 2e-4
    comparison = Comparison(is_16_bit=False, is_multi_label=False)
    comparison.require_same("It", softmax(logits * (1 + 1e-5), 1), right)
    with pytest.raises(ExportError, match="in its logits"):
        comparison.require_same("It", wrong, right)


@pytest.mark.parametrize("target", ["saved_model", "litert", "onnx"])
def test_a_fault_in_our_own_wrapping_is_not_published(target, tmp_path, monkeypatch):
    """A check that compared the wrapped graph with itself would pass here."""
    pytest.importorskip({"litert": "ai_edge_litert", "onnx": "tf2onnx"}.get(target, "tensorflow"))
    model = saved.label(small_model(), "small", preprocessing="caffe")
    graph = model.graph.before(layers.Rescaling(0.95), model.graph.input_shape)
    spoiled = dataclasses.replace(model, graph=graph)
    monkeypatch.setattr("keras_deepconv.dispatch.export.load", lambda choice: spoiled)
    with pytest.raises(ExportError, match="differs from the Keras model"):
        export_model(small_model(), tmp_path / "out", target=target)
    assert not (tmp_path / "out").exists()
