"""A user's Keras model answers as `model.predict` does, or is refused clearly."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from keras_deepconv import Classifier
from keras_deepconv.errors import UsageError
from keras_deepconv.features.grad_cam import GradCam
from keras_deepconv.inference.runtimes import keras_runtime
from keras_deepconv.models.saved import label
from keras_deepconv.passes.heads import logits
from tests.support.samples import blobs
from tests.support.user_models import CROP, PHOTO, SIDE, Subclassed, user_model

UNIT = CROP / np.float32(255)
PLAIN = {"convention": "unit", "front": "none", "body": "plain", "wrapper": "none", "grey": False}


def tiny(*front, head=None):
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(4, 3, strides=4, activation="relu"), layers.Flatten()]
    head = head or [layers.Dense(3, "softmax")]
    return keras.Sequential([keras.Input((SIDE, SIDE, 3)), *front, *body, *head])


def answer(model, **options):
    return Classifier(model, **{"preprocessing": "unit"} | options).probabilities(PHOTO)


@pytest.mark.parametrize("seed", range(18))
def test_varied_models_answer_as_in_keras(seed):
    made = user_model(seed)
    runtime = "auto" if seed % 2 else "tensorflow"
    classifier = Classifier(made.model, preprocessing=made.preprocessing, runtime=runtime)
    expected = made.expected()
    assert np.ptp(expected) > 0.01, made.parts
    np.testing.assert_allclose(classifier.probabilities(PHOTO), expected, atol=1e-4)
    assert classifier.multi_label == made.multi_label


@pytest.mark.parametrize("body", ["training_argument", "dropout_subclass", "subclassed_layer"])
def test_users_layers_are_run_one_by_one_in_inference_mode(body):
    made = user_model(0, **PLAIN | {"body": body, "front": "random", "head": "softmax"})
    graph = label(made.model, "m", preprocessing="unit").graph
    assert isinstance(graph.steps[-1].layer, layers.Dense)
    np.testing.assert_allclose(graph.run(CROP.astype("float32")), made.expected(), atol=1e-5)


def test_a_random_layer_that_is_kept_is_switched_off():
    model = tiny(layers.RandomSaturation(0.9), layers.RandomShear(0.5, 0.5))
    graph = label(model, "m", preprocessing="unit").graph
    assert len(graph.steps) == 6
    np.testing.assert_allclose(graph.run(CROP.astype("float32")), model.predict(UNIT), atol=1e-5)


class AlwaysDropout(layers.Dropout):
    def call(self, x, training=False):
        return super().call(x, training=True)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (AlwaysDropout(0.5), "differently each time"),
        (layers.Lambda(lambda x: x - ops.mean(x)), "other photos in its batch"),
    ],
)
def test_a_model_with_no_one_answer_is_refused(layer, message):
    with pytest.raises(UsageError, match=message):
        answer(tiny(layer))


def test_training_frozen_into_a_call_follows_keras():
    inputs = keras.Input((SIDE, SIDE, 3))
    model = keras.Model(inputs, tiny()(layers.Dropout(0.5)(inputs, training=True)))
    if np.allclose(model.predict(UNIT), model.predict(UNIT)):  # Older Keras overrules the call.
        np.testing.assert_allclose(answer(model), model.predict(UNIT), atol=1e-5)
    else:
        with pytest.raises(UsageError, match="training=True"):
            answer(model)


def test_masks_reach_the_layers_that_use_them():
    rows = [
        layers.Reshape((7, 28)),
        layers.Lambda(lambda x: x * np.float32([1, 0] * 3 + [1])[:, None]),
    ]
    head = [*rows, layers.Masking(), layers.Dropout(0.5), layers.GlobalAveragePooling1D()]
    model = tiny(head=[*head, layers.Dense(3, "softmax")])
    np.testing.assert_allclose(answer(model), model.predict(UNIT), atol=1e-5)


def test_a_models_own_predict_step_is_used():
    class Sharpened(keras.Model):
        def predict_step(self, data):
            return ops.softmax(3 * super().predict_step(data))

    plain = tiny(head=[layers.Dense(3)])
    model = Sharpened(plain.inputs[0], plain.outputs[0])
    np.testing.assert_allclose(answer(model), model.predict(UNIT), atol=1e-5)


def test_a_rewrite_that_changes_the_answers_is_not_used(monkeypatch):
    model = tiny()
    monkeypatch.setattr(keras_runtime, "optimize", lambda g, *_: g.then(layers.Softmax()))
    np.testing.assert_allclose(answer(model, runtime="tensorflow"), model.predict(UNIT), atol=1e-6)


def test_answers_follow_the_model_when_it_is_trained_further():
    model = tiny()
    classifier = Classifier(model, preprocessing="unit")
    before = classifier.probabilities(PHOTO)
    model.compile("sgd", "sparse_categorical_crossentropy")
    model.train_on_batch(UNIT, np.array([0]))
    np.testing.assert_allclose(classifier.probabilities(PHOTO), model.predict(UNIT), atol=1e-5)
    assert np.abs(model.predict(UNIT) - before).max() > 0.01


@pytest.mark.parametrize("wrap", [lambda model: model, Subclassed])
def test_logits_that_look_like_probabilities_still_get_their_softmax(wrap):
    bias = keras.initializers.Constant([0.1, 0.5, 0.9])
    model = wrap(tiny(head=[layers.Dense(3, kernel_initializer="zeros", bias_initializer=bias)]))
    expected = ops.softmax(model(UNIT))
    np.testing.assert_allclose(answer(model), expected, atol=1e-5)


def test_logits_trained_with_a_binary_loss_get_sigmoids(tmp_path):
    model = tiny(head=[layers.Dense(3)])
    model.compile("sgd", keras.losses.BinaryCrossentropy(from_logits=True))
    model.save(tmp_path / "m.keras")
    for source in (model, tmp_path / "m.keras"):
        np.testing.assert_allclose(answer(source), ops.sigmoid(model(UNIT)), atol=1e-5)


def test_a_classifier_needs_no_dense_layer_but_a_backbone_is_refused():
    stem = [keras.Input((SIDE, SIDE, 3)), layers.Conv2D(3, 3), layers.GlobalAveragePooling2D()]
    model = keras.Sequential([*stem, layers.Softmax()])
    np.testing.assert_allclose(answer(model), model.predict(UNIT), atol=1e-5)
    with pytest.raises(UsageError, match="not a classifier"):
        answer(keras.Sequential(stem))


@pytest.mark.parametrize(
    ("head", "divisor"), [("log_softmax", 1), ("lambda_softmax", 1), ("temperature", 2)]
)
def test_logits_are_found_behind_any_softmax(head, divisor):
    model = user_model(1, **PLAIN, head=head).model
    dense = next(layer for layer in model.layers if isinstance(layer, layers.Dense))
    features = keras.Model(model.input, dense.input).predict(UNIT)
    found = logits(label(model, "m", preprocessing="unit").graph).run(CROP.astype("float32"))
    kernel, bias = dense.get_weights()
    np.testing.assert_allclose(found, (features @ kernel + bias) / divisor, atol=1e-5)


@pytest.mark.parametrize("head", ["temperature", "sigmoids", "binary"])
def test_dense_evaluation_at_the_models_own_size_averages_a_photo_and_its_mirror(head):
    made = user_model(2, **PLAIN | {"front": "operators"}, head=head)
    photo = blobs(SIDE, SIDE)
    dense = Classifier(made.model, preprocessing="unit", protocol="dense", scales=[224])
    expected = made.expected(np.stack([photo, photo[:, ::-1]])).mean(0)
    np.testing.assert_allclose(dense.probabilities(photo)[0], expected, atol=1e-5)


def squeezed():
    inputs = keras.Input((SIDE, SIDE, 3))
    gates = layers.GlobalAveragePooling2D(keepdims=True)(inputs)
    return keras.Model(inputs, tiny()(layers.Multiply()([inputs, gates])))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: user_model(0, **PLAIN, head="averaged").model, "need a model's logits"),
        (lambda: tiny(layers.Resizing(20, 20, name="squash")), "'squash' on a larger image"),
        (lambda: tiny(layers.GroupNormalization(1)), "looks at the whole image"),
        (squeezed, "maps of different sizes"),
    ],
)
def test_dense_evaluation_refuses_what_it_would_get_wrong(build, message):
    with pytest.raises(UsageError, match=message):
        answer(build(), protocol="dense")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"head": "averaged"}, "need a model's logits"),
        ({"head": "logits", "wrapper": "subclassed"}, "need the feature maps inside"),
    ],
)
def test_grad_cam_refuses_what_it_would_get_wrong(parts, message):
    graph = label(user_model(0, **PLAIN | parts).model, "m", preprocessing="unit").graph
    with pytest.raises(UsageError, match=message):
        GradCam(graph)


def test_an_adapted_normalization_layer_survives_bfloat16_and_copying():
    from keras_deepconv.passes.copying import standalone_model

    normalization = layers.Normalization()
    normalization.adapt(UNIT)
    model = tiny(normalization)
    expected = model.predict(UNIT)
    narrow = answer(model, precision="bfloat16", runtime="tensorflow")
    np.testing.assert_allclose(narrow, expected, atol=0.03)
    copy = standalone_model(label(model, "m", preprocessing="unit").graph, "copy")
    np.testing.assert_allclose(copy(CROP), expected, atol=1e-5)


def test_models_that_cannot_classify_photos_are_refused():
    inputs = keras.Input((SIDE, SIDE, 3))
    for model, message in (
        (keras.Model(inputs, [tiny()(inputs), tiny()(inputs)]), "2 outputs"),
        (Subclassed(tiny()), "what size of image"),
        (keras.Sequential([keras.Input((20, 30, 3)), layers.Flatten()]), "square"),
        (tiny(head=[layers.Dense(3), layers.Lambda(lambda x: x * np.nan)]), "NaN"),
    ):
        with pytest.raises(UsageError, match=message):
            answer(model)
