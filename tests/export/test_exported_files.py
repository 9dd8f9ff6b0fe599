"""LiteRT and ONNX files."""

import numpy as np
import pytest

from keras_deepconv import Classifier, export_model
from keras_deepconv.errors import ExportError, UsageError, WeightsError
from keras_deepconv.models.saved import with_info
from tests.support.samples import CAFFEMODEL, SHARED, blobs, needs_shared, run_python, small_model

for module in ("ai_edge_litert", "onnxruntime", "tf2onnx"):
    pytest.importorskip(module)

NAMES = ["blue", "green", "red"]


@pytest.fixture(scope="module")
def model():
    return with_info(small_model(activation=None), NAMES, {})


@pytest.mark.parametrize("target", ["litert", "onnx"])
def test_a_file_carries_its_names_and_preprocessing_and_needs_no_tensorflow(
    target, model, color_photos, tmp_path
):
    path = export_model(model, tmp_path / "out", target=target).path
    photos = [blobs(80, 120, seed) for seed in range(3)]
    for protocol in ("center", "crops10"):
        found, expected = (Classifier(source, protocol=protocol) for source in (path, model))
        np.testing.assert_allclose(
            found.probabilities(photos), expected.probabilities(photos), atol=1e-5
        )
    assert list(found.class_names) == NAMES
    with pytest.raises(UsageError, match="needs the Keras model"):
        Classifier(path, protocol="dense").predict(photos)

    code = (
        "import sys; from keras_deepconv.cli.main import main\n"
        "assert main(['predict', sys.argv[2], '--model', sys.argv[1], '--format=csv']) == 0\n"
        "assert main(['evaluate', '--data', sys.argv[2], '--model', sys.argv[1]]) == 0\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    assert "36 photos scored" in run_python(code, path, color_photos)


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_a_damaged_file_is_named(suffix, tmp_path):
    (tmp_path / f"m.{suffix}").write_bytes(b"not a model")
    with pytest.raises(WeightsError, match=f"m.{suffix} is cut off or damaged"):
        Classifier(tmp_path / f"m.{suffix}")


def test_int8_below_its_floor_is_not_published(model, color_photos, tmp_path):
    int8 = {"target": "litert", "precision": "int8"}
    with pytest.raises(UsageError, match="needs `data`"):
        export_model(model, tmp_path / "out", **int8)
    with pytest.raises(ExportError, match="of 18 photos.*nothing was published"):
        export_model(model, tmp_path / "out", data=color_photos, min_agreement=1.01, **int8)
    assert list((tmp_path / "out").iterdir()) == []


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "weights"), [("googlenet", CAFFEMODEL), ("vgg16", "torchvision")]
)
def test_int8_agrees_with_float32_on_other_photos(network, weights, tmp_path):
    result = export_model(
        network,
        tmp_path,
        weights,
        target="litert",
        precision="int8",
        data=SHARED / "imagenet_fullsize",
    )
    found, expected = (
        classifier.probabilities(SHARED / "imagenet_val").argmax(1)
        for classifier in (Classifier(result.path), Classifier(network, weights))
    )
    print("agreement", result.agreement, np.mean(found == expected))
    assert np.mean(found == expected) >= 0.97
