import csv
import io
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from keras_deepconv import Classifier, applications
from keras_deepconv.applications import preprocess_input
from keras_deepconv.errors import ImageError, UsageError, WeightsError
from keras_deepconv.layers import model_info
from keras_deepconv.models.saved import with_info
from tests.support.samples import (
    CAFFEMODEL,
    SHARED,
    blobs,
    encoded,
    needs_shared,
    run_python,
    small_model,
    with_orientation,
)

PHOTO = blobs(73, 110)  # Already at a short side of 256 for a model that takes 64.
CROP = PHOTO[None, 4:68, 23:87]


@pytest.fixture(scope="module")
def model():
    return small_model()


@pytest.fixture(scope="module")
def classifier(model):
    return Classifier(model, preprocessing="caffe", class_names=["a", "b", "n01440764"])


def test_every_form_of_one_photo_gets_the_models_answer_on_its_centre_crop(
    model, classifier, tmp_path
):
    path = tmp_path / "photo.png"
    path.write_bytes(encoded(PHOTO))
    forms = [path, str(path), tmp_path, encoded(PHOTO), PHOTO, Image.open(path), tf.constant(PHOTO)]
    expected = model(preprocess_input(CROP)).numpy()
    np.testing.assert_allclose(classifier.probabilities(forms), expected.repeat(7, 0), atol=1e-6)
    for form in (*forms, PHOTO[None], iter([PHOTO])):
        np.testing.assert_allclose(classifier.probabilities(form), expected, atol=1e-6)


def test_file_objects_are_photos_and_are_read_before_their_generator_goes_on(classifier, tmp_path):
    (path := tmp_path / "photo.png").write_bytes(encoded(PHOTO))
    expected = classifier.predict(PHOTO)
    assert list(classifier.stream(io.BytesIO(encoded(PHOTO)))) == [("photo 0", expected[0])]

    def opened():
        for _ in range(3):
            with path.open("rb") as file:
                yield file
        yield file

    names, results = zip(*classifier.stream(opened()), strict=True)
    assert names[:3] == (str(path),) * 3
    assert [result[0].id for result in results[:3]] == [expected[0][0].id] * 3
    assert isinstance(results[3], ImageError) and "closed" in str(results[3])


@pytest.mark.parametrize("setting", [{"batch_size": 4}, {"runtime": "openvino"}])
def test_settings_for_crops_are_refused_with_a_dense_protocol(setting, model):
    if "runtime" in setting and not find_spec("openvino"):
        pytest.skip("needs the all extra")
    with pytest.raises(UsageError, match=f"`{next(iter(setting))}.*` has no effect"):
        Classifier(model, preprocessing="caffe", protocol="dense", **setting)


def test_predictions_come_best_first_with_names(classifier):
    (found,) = classifier.predict(PHOTO, top_k=10)
    assert {(p.index, p.id, p.label) for p in found} == {
        (0, "a", "a"),
        (1, "b", "b"),
        (2, "n01440764", "tench"),
    }
    assert [p.probability for p in found] == pytest.approx(
        sorted(classifier.probabilities(PHOTO)[0])[::-1]
    )
    assert classifier.predict([]) == []


@needs_shared
def test_real_weights_answer_as_their_home_library(crops):
    framed = np.pad(crops, [(0, 0), (16, 16), (16, 16), (0, 0)])
    for network, weights, file in (
        ("googlenet", CAFFEMODEL, "googlenet"),
        ("VGG-D", "torchvision", "vgg16_torchvision"),
    ):
        expected = tf.nn.softmax(np.load(SHARED / f"reference/{file}_logits.npy"))
        np.testing.assert_allclose(
            Classifier(network, weights).probabilities(framed), expected, rtol=4e-3
        )


@needs_shared
def test_imagenet_accuracy_is_opencvs():
    with (SHARED / "imagenet_val/labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    found = Classifier("googlenet", CAFFEMODEL).predict(
        [SHARED / "imagenet_val" / r["file"] for r in rows], 1
    )
    hits = [best.id == row["label"] for (best,), row in zip(found, rows, strict=True)]
    assert np.mean(hits) == pytest.approx(0.768, abs=0.01)


def test_every_orientation_gives_the_upright_answer(classifier):
    found = classifier.probabilities([with_orientation(PHOTO, n, "PNG") for n in range(1, 9)])
    np.testing.assert_allclose(found, classifier.probabilities(PHOTO).repeat(8, 0), atol=1e-6)


@pytest.mark.parametrize(
    "photos", [PHOTO / 255, [PHOTO, preprocess_input(PHOTO)], PHOTO[None].astype(int)]
)
def test_floats_are_refused_with_what_to_pass(photos, classifier):
    with pytest.raises(UsageError, match="uint8 RGB pixels in 0-255"):
        classifier.predict(photos)


def test_predict_raises_at_a_bad_photo_and_stream_goes_on(classifier):
    photos = [PHOTO, "missing.jpg", b"junk", PHOTO]
    with pytest.raises(ImageError, match=r"missing\.jpg: no such file"):
        classifier.predict(photos)
    names, results = zip(*classifier.stream(photos), strict=True)
    assert names == ("photo 0", "missing.jpg", "photo 2", "photo 3")
    assert [isinstance(result, ImageError) for result in results] == [False, True, True, False]


def test_threads_can_share_a_classifier(classifier):
    batches = [[blobs(70, 90, 10 * n + i) for i in range(5)] for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(classifier.probabilities, batches))
    np.testing.assert_allclose(together, [classifier.probabilities(b) for b in batches], atol=1e-6)


@pytest.mark.parametrize(
    "preprocess", [preprocess_input, keras.applications.vgg16.preprocess_input]
)
def test_a_model_that_normalises_for_itself_is_not_normalised_twice(preprocess, model, tmp_path):
    pixels = keras.Input((64, 64, 3))
    keras.Model(pixels, model(preprocess(pixels), training=False)).save(tmp_path / "m.keras")
    found = Classifier(tmp_path / "m.keras").probabilities(PHOTO)
    np.testing.assert_allclose(found, model(preprocess_input(CROP)), atol=1e-6)


def test_logits_and_binary_outputs_become_probabilities():
    x = preprocess_input(CROP)
    logits, binary = small_model(activation=None), small_model(1, activation="sigmoid")
    np.testing.assert_allclose(
        Classifier(logits, preprocessing="caffe").probabilities(PHOTO),
        tf.nn.softmax(logits(x)),
        atol=1e-6,
    )
    chance = float(binary(x)[0, 0])
    np.testing.assert_allclose(
        Classifier(binary, preprocessing="caffe").probabilities(PHOTO),
        [[1 - chance, chance]],
        atol=1e-6,
    )


def test_a_model_with_three_heads_predicts_with_the_main_one():
    heads = applications.GoogLeNet(True, None, None, (98, 98, 3), classes=5, include_auxiliary=True)
    photo = blobs(112, 112)
    expected = heads(preprocess_input(photo[None, 7:105, 7:105]))["main"]
    np.testing.assert_allclose(Classifier(heads).probabilities(photo), expected, atol=1e-5)


def test_class_names_survive_keras_and_a_newer_format_is_refused(tmp_path, monkeypatch):
    with_info(small_model(activation=None), ["x", "y", "z"], {}).save(tmp_path / "a.keras")
    keras.saving.load_model(tmp_path / "a.keras").save(tmp_path / "b.keras")
    assert Classifier(tmp_path / "b.keras").class_names == ("x", "y", "z")
    monkeypatch.setattr(model_info, "FORMAT_VERSION", 0)
    with pytest.raises(WeightsError, match="format version 1.*upgrade"):
        Classifier(tmp_path / "b.keras")


def test_a_saved_model_cannot_run_code(tmp_path):
    keras.Sequential([keras.Input((32, 32, 3)), keras.layers.Lambda(lambda x: x)]).save(
        tmp_path / "m.keras"
    )
    with pytest.raises(WeightsError, match=r"m\.keras.*Lambda"):
        Classifier(tmp_path / "m.keras")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("resnet",), "'resnet' is no run folder, saved file or network"),
        ((["vgg16", "vgg19"], "torchvision"), "once for each network"),
        ((__file__,), "give the file as `weights`"),
    ],
)
def test_a_wrong_model_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        Classifier(*arguments)


def test_importing_the_package_loads_no_tensorflow():
    code = "import sys; from keras_deepconv import Classifier, check, evaluate; print(*sys.modules)"
    assert {"tensorflow", "keras"}.isdisjoint(run_python(code).split())
