"""An input convention is used only when it is stored, stated or shown."""

import csv
import logging

import keras
import numpy as np
import pytest
from keras import layers
from keras.applications.imagenet_utils import preprocess_input as keras_preprocess

from keras_deepconv import Classifier, applications
from keras_deepconv.errors import UsageError
from keras_deepconv.layers import InputAdapter, PreprocessInput
from keras_deepconv.models.arguments import choose_one
from keras_deepconv.models.known_inputs import choose_convention
from keras_deepconv.models.loading import starting_point
from keras_deepconv.models.saved import label, with_info
from keras_deepconv.passes.graph import Graph
from keras_deepconv.records import TORCHVISION_INPUT
from tests.support.samples import SHARED, blobs, needs_shared, small_model

PHOTO = blobs(37, 50)  # Already at a short side of 256 for a model that takes 32.
CROP = PHOTO[None, 2:34, 9:41].astype("float32")


def on_vgg(*front, top=("mine",), classes=3):
    """Some layers, then what passes for a VGG, then dense layers with the names in `top`."""
    base = [layers.Conv2D(2, 3, name="block1_conv1"), layers.MaxPooling2D(8, name="block1_pool")]
    head = [layers.Dense(classes, "softmax", name=name) for name in top]
    return keras.Sequential([keras.Input((32, 32, 3)), *front, *base, layers.Flatten(), *head])


def convention_of(model):
    return choose_convention(Graph.of(model), "m", None, None)


def keras_lambda(mode):
    return layers.Lambda(lambda x: keras_preprocess(x, mode=mode))


@pytest.mark.parametrize(
    ("front", "expected"),
    [
        (lambda: [keras_lambda("caffe")], "rgb"),
        (lambda: [layers.RandomFlip(), layers.Resizing(24, 24), PreprocessInput()], "rgb"),
        (lambda: [layers.Rescaling(255.0), PreprocessInput()], "unit"),
        (lambda: [layers.Lambda(lambda x: (x + 1) * 127.5), keras_lambda("caffe")], "tf"),
        (lambda: [InputAdapter(**vars(TORCHVISION_INPUT))], "caffe"),
    ],
)
def test_the_layers_in_front_of_a_known_network_show_the_convention(front, expected, caplog):
    with caplog.at_level(logging.INFO, "keras_deepconv"):
        assert convention_of(on_vgg(*front())) == expected
    assert f'm gets "{expected}" input' in caplog.text


@pytest.mark.parametrize(
    "build",
    [
        small_model,
        on_vgg,  # Its head may have been trained on 0-1.
        lambda: on_vgg(layers.RandomFlip(), layers.Resizing(24, 24)),
        lambda: on_vgg(layers.Rescaling(1 / 255)),
        lambda: on_vgg(layers.Lambda(lambda x: x / 127.5 - 1)),
        lambda: on_vgg(PreprocessInput(), PreprocessInput()),
    ],
)
def test_an_unknown_convention_is_refused_with_the_choices(build):
    with pytest.raises(UsageError, match='`preprocessing`: "rgb".*"unit".*"caffe".*"tf".*"torch"'):
        Classifier(build())


def test_another_family_is_recognised_with_its_own_convention():
    base = keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)

    def behind(*front):
        return keras.Sequential([keras.Input((32, 32, 3)), *front, base])

    assert convention_of(behind(layers.Rescaling(1 / 127.5, -1))) == "rgb"
    assert convention_of(behind(layers.Rescaling(2.0, -1))) == "unit"
    with pytest.raises(UsageError, match="does not show"):
        convention_of(behind(keras_lambda("caffe")))


def test_only_a_published_top_has_imagenets_classes():
    published = on_vgg(top=("fc1", "fc2", "predictions"), classes=1000)
    assert label(published, "m").classes.labels[0] == "tench"
    assert label(on_vgg(classes=1000), "m", preprocessing="unit").classes.labels[0] == "0"


def test_a_stated_convention_must_agree_with_a_stored_one():
    run = with_info(small_model(side=32, activation=None), ["a", "b", "c"], {})
    expected = run.predict(applications.preprocess_input(CROP))
    for stated in (None, "caffe", keras.applications.vgg16.preprocess_input):
        found = Classifier(run, preprocessing=stated).probabilities(PHOTO)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    for stated in ("unit", lambda x: x / 255):
        with pytest.raises(UsageError, match="contradicts"):
            Classifier(run, preprocessing=stated)

    wrapped = Classifier(keras.Sequential([keras.Input((32, 32, 3)), PreprocessInput(), run]))
    np.testing.assert_allclose(wrapped.probabilities(PHOTO), expected, atol=1e-5)
    assert wrapped.class_names == ("a", "b", "c")


def test_each_member_of_an_ensemble_can_have_its_own():
    run = with_info(small_model(side=32, activation=None), ["0", "1", "2"], {})
    mine = small_model(side=32, seed=1)
    expected = (run.predict(applications.preprocess_input(CROP)) + mine.predict(CROP / 255)) / 2
    found = Classifier([run, mine], preprocessing=[None, "unit"]).probabilities(PHOTO)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_numpy_function_sees_one_photo_at_a_time():
    def standardize(x):
        return (x - x.mean()) / x.std()

    model = small_model(side=32)
    found = Classifier(model, preprocessing=standardize).probabilities([PHOTO, PHOTO // 3])
    np.testing.assert_allclose(found[:1], model.predict(standardize(CROP)), atol=1e-5)


@pytest.mark.parametrize(
    ("preprocessing", "message"),
    [
        ("imagenet", "must be one of 'rgb', 'unit'"),
        (["unit", "tf"], "once for each model"),
        (lambda x: x[0], "must return shape"),
        (lambda x: x.convert("L"), "failed on a float32 batch"),
    ],
)
def test_a_wrong_preprocessing_is_named(preprocessing, message):
    with pytest.raises(UsageError, match=message):
        Classifier(on_vgg(), preprocessing=preprocessing)


def test_published_weights_take_no_preprocessing():
    with pytest.raises(UsageError, match="`preprocessing` has no effect"):
        Classifier("vgg16", preprocessing="unit")


def test_a_weights_file_takes_the_stated_convention(tmp_path):
    keras.utils.set_random_seed(0)
    model = applications.GoogLeNet(weights=None, classes=3, classifier_activation=None)
    last = model.get_layer("predictions")
    last.kernel.assign(last.kernel * 1000)
    model.save_weights(path := tmp_path / "mine.weights.h5")
    photo = blobs(256, 256)
    expected = keras.ops.softmax(
        model(keras_preprocess(photo[None, 16:240, 16:240] + 0.0, mode="torch"))
    )

    found = Classifier("googlenet", path, preprocessing="torch").probabilities(photo)

    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.ptp(found) > 0.01
    start = starting_point(choose_one("googlenet", path, "finetune", preprocessing="torch"))
    assert start.checkpoint.normalization == TORCHVISION_INPUT
    with pytest.raises(UsageError, match="a function cannot be saved"):
        starting_point(choose_one("googlenet", path, "finetune", preprocessing=abs))


def test_a_saved_lambda_of_our_preprocess_input_loads(tmp_path):
    model = on_vgg(layers.Lambda(applications.preprocess_input))
    model.save(tmp_path / "m.keras")
    found = Classifier(tmp_path / "m.keras").probabilities(PHOTO)
    np.testing.assert_allclose(found, model.predict(CROP), atol=1e-5)


@needs_shared
def test_real_weights_behind_augmentation_and_a_lambda_are_as_accurate_as_alone(googlenet):
    with (SHARED / "imagenet_val/labels.csv").open() as file:
        rows = list(csv.DictReader(file))[:24]
    photos = [SHARED / "imagenet_val" / row["file"] for row in rows]
    front = [layers.RandomFlip(), layers.RandomRotation(0.2), keras_lambda("caffe")]
    wrapped = Classifier(keras.Sequential([keras.Input((224, 224, 3)), *front, googlenet]))

    found = wrapped.probabilities(photos)

    np.testing.assert_allclose(found, Classifier(googlenet).probabilities(photos), atol=1e-4)
    best = [wrapped.class_names[index] for index in found.argmax(1)]
    hits = [name == row["label"] for name, row in zip(best, rows, strict=True)]
    # OpenCV gets 76.8% of the whole set right. On 24 photos, the standard error is 8.6%.
    assert np.mean(hits) == pytest.approx(0.768, abs=0.09)
