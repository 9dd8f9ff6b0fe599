"""LiteRT and ONNX files."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv import Classifier, evaluate, export_model
from keras_deepconv._util.digests import digest_of_file
from keras_deepconv.errors import ExportError, UsageError, WeightsError
from keras_deepconv.export.single_file import SingleFile
from keras_deepconv.inference.runtimes.exported import _tflite_card
from keras_deepconv.models.saved import with_info
from keras_deepconv.models.seen_photos import SeenPhotos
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


def test_a_file_replaces_only_that_of_the_same_model(model, tmp_path):
    first = Path(export_model(model, tmp_path, target="onnx").path)
    assert export_model(model, tmp_path, target="onnx").path == str(first)
    content = first.read_bytes()
    (tmp_path / "mine.tflite").write_text("a user's own file")
    for other, settings in [
        (with_info(small_model(seed=1, activation=None), NAMES, {}), {"target": "onnx"}),
        (model, {"target": "onnx", "class_names": ["x", "y", "z"]}),
        (model, {"target": "litert", "name": "mine.tflite"}),
    ]:
        with pytest.raises(UsageError, match="would be lost.*`name`"):
            export_model(other, tmp_path, **settings)
    assert first.read_bytes() == content
    assert (tmp_path / "mine.tflite").read_text() == "a user's own file"


def test_the_same_weights_under_another_convention_are_another_model(tmp_path):
    export_model(small_model(), tmp_path, target="onnx", preprocessing="tf")
    with pytest.raises(UsageError, match="another model"):
        export_model(small_model(), tmp_path, target="onnx", preprocessing="unit")


def test_a_file_remembers_the_photos_that_trained_it(color_photos, tmp_path):
    seen = SeenPhotos.of_digests(map(digest_of_file, color_photos.glob("*/00[0-4].jpg")))
    model = with_info(small_model(activation=None), NAMES, seen.as_provenance())
    path = export_model(model, tmp_path, target="onnx", data=color_photos).path
    accuracy = onnx_card(path)["accuracy"]
    report = evaluate(path, color_photos)
    assert (accuracy["images"], accuracy["held_out"]) == (21, True)
    assert (report.images, report.left_out, report.top1) == (21, 15, accuracy["top1"])


@pytest.mark.parametrize("target", ["litert", "onnx"])
def test_a_multi_label_file_keeps_its_thresholds(target, tmp_path):
    provenance = {"multi_label": True, "thresholds": {"blue": 0.0, "green": 1.1}}
    model = with_info(small_model(activation=None), NAMES, provenance, multi_label=True)
    path = export_model(model, tmp_path, target=target).path
    (found,), (expected,) = (Classifier(one).predict(blobs(80, 90)) for one in (path, model))
    assert [(p.label, p.present) for p in found] == [(p.label, p.present) for p in expected]
    assert {p.label: p.present for p in found}.items() >= {"blue": True, "green": False}.items()


def test_int8_has_its_own_agreement_and_not_float32s_accuracy(color_photos, tmp_path, monkeypatch):
    tested = {"protocol": "center", "images": 9, "top1": 1.0, "top1_interval": [0.7, 1.0]}
    model = with_info(small_model(activation=None), NAMES, {"test": tested})
    settings = {"target": "litert", "precision": "int8", "data": color_photos}
    result = export_model(model, tmp_path / "good", min_agreement=0, **settings)
    card = json.loads(_tflite_card(Path(result.path)))
    assert (card["accuracy"], card["original_accuracy"]) == (None, tested)
    assert card["agreement"] == {"share": result.agreement, "images": 18}

    run = SingleFile.run
    monkeypatch.setattr(SingleFile, "run", lambda *arguments: 1 - run(*arguments))
    with pytest.raises(ExportError, match="of 18 photos.*nothing was published"):
        export_model(model, tmp_path / "bad", **settings)
    assert not (tmp_path / "bad").exists()


@pytest.mark.parametrize("target", ["litert", "onnx"])
def test_a_layer_that_a_runtime_lacks_is_a_one_line_error(target, tmp_path):
    layer = keras.layers.Lambda(lambda x: tf.math.digamma(x + 300), output_shape=lambda s: s)
    model = keras.Sequential([keras.Input((64, 64, 3)), layer, small_model()])
    with pytest.raises(ExportError, match=f"cannot be converted to {target}") as caught:
        export_model(model, tmp_path / "out", target=target, preprocessing="rgb")
    assert "\n" not in str(caught.value) and not (tmp_path / "out").exists()


def onnx_card(path):
    import onnx

    return json.loads(onnx.load(path).metadata_props[-1].value)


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


def test_a_large_dense_kernel_bypasses_the_onnx_converter_and_is_still_stored(
    tmp_path, monkeypatch
):
    import tf2onnx

    def recording_inputs(function, specs, **options):
        shapes.extend(tuple(spec.shape) for spec in specs)
        return convert(function, specs, **options)

    shapes, convert = [], tf2onnx.convert.from_function
    monkeypatch.setattr(tf2onnx.convert, "from_function", recording_inputs)
    layers = [keras.layers.Flatten(), keras.layers.Dense(400, "relu"), keras.layers.Dense(3)]
    model, photos = keras.Sequential([keras.Input((32, 32, 3)), *layers]), [blobs(40, 60)]

    path = export_model(model, tmp_path, target="onnx", preprocessing="unit").path

    assert (3072, 400) in shapes
    expected = Classifier(model, preprocessing="unit").probabilities(photos)
    np.testing.assert_allclose(Classifier(path).probabilities(photos), expected, atol=1e-5)
