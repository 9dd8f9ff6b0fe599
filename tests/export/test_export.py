"""SavedModels, run through the session-based loader that TF Serving uses."""

import base64
import csv
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.tools.saved_model_utils import get_meta_graph_def
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

from keras_deepconv import Classifier, export_model, strategies, train
from keras_deepconv.errors import ExportError, UsageError
from keras_deepconv.export import saved_model, versions
from keras_deepconv.export.saved_model import as_example
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.saved import with_info
from tests.support import libtensorflow
from tests.support.runs import use_miniature
from tests.support.samples import (
    CAFFEMODEL,
    ROOT,
    SHARED,
    blobs,
    encoded,
    needs_shared,
    run_python,
    small_model,
    with_orientation,
)

NAMES = ['a "quoted" <b>|', "naïve\n花"]
PHOTOS = [
    encoded(blobs(300, 600), "JPEG"),
    encoded(blobs(90, 70, 1)),
    with_orientation(blobs(80, 99, 2), 6),
]


@pytest.fixture(scope="module")
def model():
    return with_info(small_model(2, activation=None), NAMES, {"license": "CC0"})


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    return export_model(model, tmp_path_factory.mktemp("exports") / 'my "best", $model')


@pytest.fixture(scope="module")
def call(exported):
    with session(Path(exported.path)) as function:
        yield function


def in_class_order(answer):
    return np.take_along_axis(answer["probabilities"], answer["classes"].argsort(1), 1)


@pytest.mark.parametrize("count", [0, 1, 70])
def test_every_output_leads_with_the_batch(count, call):
    photos = (PHOTOS * count)[:count]
    inputs = {
        "serving_default": photos,
        "features": photos,
        "pixels": np.zeros((count, 70, 90, 3), "uint8"),
        "classify": [as_example(photo).SerializeToString() for photo in photos],
    }
    shapes = {
        name: {k: v.shape for k, v in call(name, batch).items()} for name, batch in inputs.items()
    }
    answer = dict.fromkeys(("labels", "classes", "probabilities"), (count, 2)) | {"error": (count,)}
    assert shapes == {
        "serving_default": answer,
        "pixels": answer,
        "features": {"features": (count, 16), "error": (count,)},
        "classify": {"classes": (count, 2), "scores": (count, 2)},
    }


def test_answers_are_those_of_predict_and_repeat(model, call):
    answer = call("serving_default", PHOTOS)
    np.testing.assert_allclose(
        in_class_order(answer), Classifier(model).probabilities(PHOTOS), atol=2e-3
    )
    assert [label.decode() for label in answer["labels"][0]] == [
        NAMES[i] for i in answer["classes"][0]
    ]
    np.testing.assert_array_equal(
        call("serving_default", PHOTOS)["probabilities"], answer["probabilities"]
    )
    from_pixels = call("pixels", blobs(90, 70, 1)[None])
    np.testing.assert_allclose(
        from_pixels["probabilities"][0], answer["probabilities"][1], atol=1e-6
    )


def test_a_bad_row_does_not_fail_its_neighbours(call):
    answer = call("serving_default", [b"", PHOTOS[0], PHOTOS[1][:-30], b"text", PHOTOS[0][:2000]])
    bad = [0, 2, 3, 4]
    assert [bool(error) for error in answer["error"]] == [True, False, True, True, True]
    assert (answer["classes"][bad] == -1).all() and (answer["labels"][bad] == b"").all()
    assert not answer["probabilities"][bad].any()
    np.testing.assert_allclose(
        answer["probabilities"][1],
        call("serving_default", PHOTOS[:1])["probabilities"][0],
        atol=1e-6,
    )


def test_rows_keep_their_order_in_a_long_request_and_beside_a_large_photo(call):
    alone = call("serving_default", PHOTOS)["probabilities"]
    large = encoded(blobs(2100, 2000), "JPEG", progressive=True)
    found = call("serving_default", [*PHOTOS * 23, large])
    np.testing.assert_allclose(found["probabilities"][:-1], np.tile(alone, (23, 1)), atol=1e-5)
    assert not any(found["error"])


def test_extreme_shapes_get_an_answer_or_their_own_error(model, call):
    shapes = [(1, 1), (2, 1_000_000), (1_000_000, 1), (2, 1_000_001), (1_000_001, 2)]
    photos = [encoded(np.full((*shape, 3), 90, "uint8")) for shape in shapes]
    photos += [encoded(np.full((1, 65_500, 3), 90, "uint8"), "JPEG")]
    answer = call("serving_default", photos)
    assert [bool(error) for error in answer["error"]] == [False, False, False, True, True, False]
    expected = Classifier(model).probabilities(photos[:1])
    np.testing.assert_allclose(in_class_order(answer)[[0, 1, 2, 5]] - expected, 0, atol=1e-4)
    assert call("pixels", np.zeros((1, 2, 1_000_001, 3), "uint8"))["error"] == [b""]
    assert call("pixels", np.zeros((1, 0, 5, 3), "uint8"))["error"] == [b"the photo has no pixels"]
    with pytest.raises(ExportError, match="at most 100,000 photos"):
        call("pixels", np.zeros((10**9, 0, 0, 3), "uint8"))


def test_the_server_is_never_told_to_merge_requests(exported):
    assert "batching" not in exported.docker
    assert "enable_batching" not in (ROOT / "saved_models/compose.yaml").read_text()


def test_a_multi_label_model_returns_every_class_that_predict_calls_present(tmp_path):
    names, network = list("abcdefg"), small_model(7, activation=None)
    # The weakest class is always present, and the strongest never is.
    network.get_layer("top").bias.assign([-6, 0, 0, 0, 0, 0, 4])
    provenance = {"multi_label": True, "thresholds": {"a": 1e-9, "b": 0.3, "g": 1.1}}
    model = with_info(network, names, provenance, multi_label=True)
    path = Path(export_model(model, tmp_path).path)
    with session(path) as call:
        answer = call("serving_default", [*PHOTOS, b""])
    assert (answer["present"].dtype, answer["present"].shape) == (bool, (4, 7))
    for row, predictions in enumerate(Classifier(model).predict(PHOTOS)):
        present = {label.decode() for label in answer["labels"][row][answer["present"][row]]}
        assert present == {one.label for one in predictions if one.present}
        assert "a" in present and "g" not in present
    assert not answer["present"][3].any()
    assert "| 1 | b | b | 0.300 |" in (path / "assets.extra/model_card.md").read_text()


def test_warmup_and_config_parse_with_the_official_protos_and_replay(exported, call):
    version = Path(exported.path)
    config = text_format.Parse(
        (version.parent / "models.config").read_text(), model_server_config_pb2.ModelServerConfig()
    )
    (served,) = config.model_config_list.config
    assert (served.name, served.base_path) == ("my_best_model", "/models/my_best_model")
    replayed = []
    for record in tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests")):
        log = prediction_log_pb2.PredictionLog.FromString(record.numpy())
        request = getattr(log, log.WhichOneof("log_type")).request
        replayed.append(request.model_spec.signature_name)
        signature = get_meta_graph_def(exported.path, "serve").signature_def[replayed[-1]]
        if log.HasField("classify_log"):
            assert signature.method_name == "tensorflow/serving/classify"
            assert list(signature.inputs) == ["inputs"]
            batch = [example.SerializeToString() for example in request.input.example_list.examples]
            assert call("classify", batch)["scores"].sum() == pytest.approx(1)
        elif replayed[-1] == "model_card":
            (card,) = call("model_card", tf.make_ndarray(request.inputs["request"]))["card"]
            assert json.loads(card) == json.loads(
                (version / "assets.extra/model_card.json").read_text()
            )
        else:
            (key,) = signature.inputs
            assert call(replayed[-1], tf.make_ndarray(request.inputs[key]))["error"] == [b""]
    assert sorted(replayed) == ["classify", "features", "model_card", "pixels", "serving_default"]


def test_names_stay_text_in_the_card_and_the_commands(exported):
    extras = Path(exported.path) / "assets.extra"
    card = json.loads((extras / "model_card.json").read_text())
    assert (card["class_names"], card["models"][0]["license"]) == (NAMES, "CC0")
    assert "<b>" not in (extras / "model_card.md").read_text()
    words = shlex.split(exported.docker)
    (mount,) = csv.reader([words[words.index("--mount") + 1]])
    assert mount[1] == f"source={Path(exported.path).parent}"


def test_the_printed_curl_line_sends_the_photo(exported, call, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(PHOTOS[0])
    body = subprocess.check_output(exported.curl.rpartition(" | curl")[0], shell=True, cwd=tmp_path)
    (instance,) = json.loads(body)["instances"]
    assert call("serving_default", [base64.b64decode(instance["b64"])])["error"] == [b""]


def test_a_run_trained_with_replicas_and_xla_serves_in_a_new_process(
    color_photos, tmp_path, monkeypatch
):
    use_miniature(monkeypatch)
    settings = {"image_size": 32, "batch_size": 8, "epochs": 4, "learning_rate": 0.1, "xla": True}
    run = train(
        "vgg-a",
        color_photos,
        tmp_path / "run",
        recipe="modern",
        strategy=strategies.open_strategy("mirrored"),
        **settings,
    )
    path = export_model(run.output_dir, tmp_path / "served").path

    code = (
        "import sys, tensorflow.compat.v1 as tf\n"
        "with tf.Session(graph=tf.Graph()) as s:\n"
        "  d = tf.saved_model.load(s, ['serve'], sys.argv[1]).signature_def['serving_default']\n"
        "  feed = {d.inputs['image_bytes'].name: [open(sys.argv[2], 'rb').read()]}\n"
        "  print(s.run(d.outputs['labels'].name, feed)[0, 0].decode())"
    )
    assert run_python(code, path, color_photos / "green/003.jpg").strip() == "green"
    stored = [
        shape for name, shape in tf.train.list_variables(f"{path}/variables/variables") if shape
    ]
    kept = keras.saving.load_model(tmp_path / "run/model.keras").count_params()
    assert 0 < sum(map(np.prod, stored)) <= kept
    assert b"XlaMustCompile" not in Path(path, "saved_model.pb").read_bytes()
    assert (
        json.loads(Path(path, "assets.extra/model_card.json").read_text())["accuracy"]["top1"] == 1
    )


@pytest.mark.parametrize(
    "protocol", ["center", pytest.param("crops144", marks=pytest.mark.slow), "dense_and_crops"]
)
def test_ensembles_and_protocols_export(protocol, model, tmp_path):
    models = [model, with_info(small_model(2, 96, 1, None), NAMES[::-1], {})]
    with session(Path(export_model(models, tmp_path, protocol=protocol).path)) as call:
        answer = call("serving_default", [*PHOTOS, b""])
    expected = Classifier(models, protocol=protocol).probabilities(PHOTOS)
    np.testing.assert_allclose(in_class_order(answer)[:3], expected, atol=2e-3)
    assert answer["error"][3]


def test_bfloat16_exports_and_answers_in_float32(model, tmp_path):
    with session(Path(export_model(model, tmp_path, precision="bfloat16").path)) as call:
        found = in_class_order(call("serving_default", PHOTOS))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, Classifier(model).probabilities(PHOTOS), atol=0.03)


def test_a_layer_that_calls_python_is_refused_by_name(tmp_path):
    def calls_python(x):
        return tf.ensure_shape(tf.numpy_function(np.abs, [x], tf.float32), x.shape)

    layer = keras.layers.Lambda(calls_python, output_shape=lambda shape: shape, name="my_filter")
    model = keras.Sequential([keras.Input((64, 64, 3)), layer, small_model()])
    with pytest.raises(ExportError, match="my_filter.* calls Python"):
        export_model(model, tmp_path, preprocessing="caffe")
    assert list(tmp_path.iterdir()) == []


def test_an_export_that_answers_wrongly_is_not_published(model, tmp_path, monkeypatch):
    write, other = saved_model.write, small_model(2, seed=7, activation=None)
    copy = keras.models.clone_model(other)

    def write_other_weights(*arguments):
        before = copy.get_weights()
        copy.set_weights([3 * array for array in other.get_weights()])
        write(*arguments)
        copy.set_weights(before)

    monkeypatch.setattr(saved_model, "write", write_other_weights)
    with pytest.raises(ExportError, match="nothing was published"):
        export_model(copy, tmp_path, preprocessing="caffe")
    assert list(tmp_path.iterdir()) == []


def test_numbered_folders_are_always_whole(model, tmp_path):
    def numbered():
        return sorted(path.name for path in tmp_path.iterdir() if path.name.isdecimal())

    def fill(draft):
        (draft / "saved_model.pb").touch()
        assert not draft.name.isdecimal() and numbered() == ["9"]

    (tmp_path / "9").mkdir()
    killed = (
        "import os, sys, pathlib, keras_deepconv.export.versions as v\n"
        "v.publish(pathlib.Path(sys.argv[1]), lambda d: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", killed, tmp_path]).returncode == -9
    assert versions.publish(tmp_path, fill).name == "10"
    with pytest.raises(UsageError, match="give the folder above"):
        export_model(model, tmp_path / "10")


@pytest.fixture(scope="module")
def real_googlenet(tmp_path_factory):
    return export_model("googlenet", tmp_path_factory.mktemp("real"), CAFFEMODEL).path


@needs_shared
@pytest.mark.parametrize("network", ["googlenet", pytest.param("vgg16", marks=pytest.mark.slow)])
def test_real_models_agree_with_predict(network, tmp_path, request):
    weights = CAFFEMODEL if network == "googlenet" else "torchvision"
    path = (
        request.getfixturevalue("real_googlenet")
        if network == "googlenet"
        else export_model(network, tmp_path, weights).path
    )
    turned = sorted(SHARED.glob("image_formats/exif_orientation/Landscape_[1-8].jpg"))
    photos = [
        file.read_bytes() for file in (*turned, *sorted(SHARED.glob("imagenet_fullsize/*.JPEG")))
    ]
    with session(Path(path)) as call:
        found = np.concatenate(
            [
                call("serving_default", photos[i : i + 16])["classes"][:, 0]
                for i in range(0, 208, 16)
            ]
        )
    agrees = found == Classifier(network, weights).probabilities(photos).argmax(1)
    print("agreement", agrees[8:].mean())
    assert agrees[:8].all() and agrees[8:].mean() >= 0.99


@needs_shared
@pytest.mark.skipif(not os.environ.get("LIBTENSORFLOW"), reason="LIBTENSORFLOW names no C library")
def test_an_older_c_runtime_gives_the_same_classes(real_googlenet):
    photos = [SHARED / "imagenet_fullsize/n01440764.JPEG", SHARED / "flowers/LICENSE.txt"]
    photos += [
        SHARED / "image_formats" / name
        for name in ("exif_orientation/Landscape_6.jpg", "pillow/hopper.gif")
    ]
    signature = get_meta_graph_def(real_googlenet, "serve").signature_def["serving_default"]
    tensors = signature.inputs["image_bytes"].name, signature.outputs["classes"].name
    command = [sys.executable, libtensorflow.__file__, os.environ["LIBTENSORFLOW"], real_googlenet]

    found = json.loads(subprocess.check_output([*command, *tensors, *photos]))

    assert found["version"] < tf.__version__
    with session(Path(real_googlenet)) as call:
        expected = call("serving_default", [photo.read_bytes() for photo in photos])["classes"]
    assert found["values"] == expected.ravel().tolist()
    assert found["values"][:6:5] == [0, -1]  # A tench, and a text file.
