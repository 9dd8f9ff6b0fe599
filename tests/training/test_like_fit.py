"""With the same model, photos in the same order and the same optimiser, we get `fit`'s weights."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, regularizers

from keras_deepconv import strategies, train
from tests.support.learners import RECIPE, ArrayFeed, after_steps, make_learner
from tests.support.own_models import SIDE, color_arrays, flat, small_classifier

pytestmark = pytest.mark.filterwarnings("ignore::keras_deepconv.errors.DeepconvWarning")

BATCH, EPOCHS, RATE = 8, 3, 0.02
PLAIN = {
    "augmentation": "none",
    "schedule": "constant",
    "warmup_epochs": 0,
    "label_smoothing": 0,
    "validation_fraction": 0,
    "test_fraction": 0,
    "preprocessing": "unit",
    "batch_size": BATCH,
    "epochs": EPOCHS,
    "learning_rate": RATE,
}
OPTIMIZERS = {
    "sgd": ({"weight_decay": 0}, lambda: keras.optimizers.SGD(RATE, momentum=0.9)),
    "adamw": ({"weight_decay": 0.1}, lambda: keras.optimizers.AdamW(RATE, weight_decay=0.1)),
}


@keras.saving.register_keras_serializable("tests")
class RunningMean(layers.Layer):
    """Keeps state of its own, and adds a loss."""

    def build(self, shape):
        self.total = self.add_weight((), "zeros", trainable=False)

    def call(self, x, training=False):
        if training:
            self.total.assign(0.5 * self.total + keras.ops.stop_gradient(keras.ops.mean(x)))
        self.add_loss(0.1 * keras.ops.mean(x**2))
        return x


def regularized():
    """Nested, with a frozen part, batch norm, a shared layer, regularizers and a constraint."""
    keras.utils.set_random_seed(0)
    frozen = keras.Sequential([layers.Conv2D(6, 3), layers.BatchNormalization(), layers.ReLU()])
    frozen.trainable = False
    shared = layers.Conv2D(6, 1, activation="tanh", kernel_regularizer=regularizers.L2(0.05))
    inputs = keras.Input((SIDE, SIDE, 3))
    x = shared(shared(frozen(inputs))) * 2.0
    x = RunningMean()(layers.BatchNormalization(momentum=0.5)(x))
    x = layers.Dense(5, "tanh", activity_regularizer=regularizers.L2(0.01))(
        layers.GlobalAveragePooling2D()(x)
    )
    last = layers.Dense(3, "softmax", kernel_constraint=keras.constraints.MaxNorm(0.8))
    return keras.Model(inputs, last(x))


def with_side_output():
    keras.utils.set_random_seed(0)
    inputs = keras.Input((SIDE, SIDE, 3))
    early = layers.Conv2D(4, 3, activation="relu")(inputs)
    late = layers.Conv2D(4, 3, activation="relu")(early)
    side, main = (
        layers.Dense(3, "softmax", name=name)(layers.GlobalAveragePooling2D()(x))
        for name, x in (("side", early), ("final", late))
    )
    return keras.Model(inputs, [side, main])


def fit_in_our_order(model, images, labels, outputs=1):
    for epoch in range(EPOCHS):
        order = np.random.default_rng([0, 0, epoch]).permutation(len(images))
        targets = [labels[order]] * outputs if outputs > 1 else labels[order]
        model.fit(images[order] / 255, targets, BATCH, shuffle=False, verbose=0)


def trained_weights(run):
    return flat(keras.saving.load_model(run / "model.keras"))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_batch_norm_regularizers_and_frozen_layers(optimizer, tmp_path):
    (images, labels), model = color_arrays(32), regularized()
    settings, keras_optimizer = OPTIMIZERS[optimizer]
    before = flat(model)

    train(model, (images, labels), tmp_path, optimizer=optimizer, **PLAIN | settings)

    np.testing.assert_array_equal(flat(model), before)
    assert not model.compiled and not model.layers[1].trainable
    model.compile(keras_optimizer(), "sparse_categorical_crossentropy")
    fit_in_our_order(model, images, labels)
    assert abs(flat(model) - before).max() > 0.1
    np.testing.assert_allclose(trained_weights(tmp_path), flat(model), atol=1e-4)


def test_a_base_that_is_called_with_training_off_keeps_its_statistics_and_still_learns(tmp_path):
    keras.utils.set_random_seed(0)
    base = keras.Sequential([layers.Conv2D(6, 3), layers.BatchNormalization(), layers.Dropout(0.5)])
    inputs, (images, labels) = keras.Input((SIDE, SIDE, 3)), color_arrays(32)
    vector = layers.GlobalAveragePooling2D()(base(inputs, training=False))
    model = keras.Model(inputs, layers.Dense(3, "softmax")(vector))

    train(model, (images, labels), tmp_path, weight_decay=0, **PLAIN)

    model.compile(OPTIMIZERS["sgd"][1](), "sparse_categorical_crossentropy")
    fit_in_our_order(model, images, labels)
    gamma, _, mean, _ = base.layers[1].get_weights()
    assert (gamma != 1).all() and not mean.any()
    np.testing.assert_allclose(trained_weights(tmp_path), flat(model), atol=1e-5)


def test_an_auxiliary_output_has_the_loss_weight_that_it_was_compiled_with(tmp_path):
    (images, labels), model = color_arrays(32), with_side_output()
    losses = ["sparse_categorical_crossentropy"] * 2
    model.compile(OPTIMIZERS["sgd"][1](), losses, loss_weights=[0.4, 1.0])

    result = train(model, (images, labels), tmp_path, weight_decay=0, **PLAIN)

    fit_in_our_order(model, images, labels, outputs=2)
    main_part = keras.Model(model.input, model.outputs[1])
    np.testing.assert_allclose(trained_weights(tmp_path), flat(main_part), atol=1e-5)
    last = result.history[-1]
    assert last["loss"] == pytest.approx(last["main_loss"] + 0.4 * last["side_loss"], rel=1e-5)


def test_a_binary_model_learns_as_with_a_binary_cross_entropy(tmp_path):
    (images, labels), model = color_arrays(32), small_classifier(1, "sigmoid")
    labels = labels % 2

    train(model, (images, labels), tmp_path, weight_decay=0, **PLAIN)

    model.compile(OPTIMIZERS["sgd"][1](), "binary_crossentropy")
    fit_in_our_order(model, images, labels)
    np.testing.assert_allclose(trained_weights(tmp_path), flat(model), atol=1e-5)


ADAMW = RECIPE.replace(optimizer="adamw", schedule="constant", clip_norm=0.5)


def test_adamw_is_kerass_step_for_step():
    learner, batch = make_learner(recipe=ADAMW), ArrayFeed().batch
    model = keras.models.clone_model(learner.model)
    model.set_weights(learner.model.get_weights())
    optimizer = keras.optimizers.AdamW(0.01, weight_decay=0.05, global_clipnorm=0.5)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    inputs, step = learner.objective.inputs(batch, True), tf.function(learner.train_step)
    for _ in range(12):
        step(batch)
        model.train_on_batch(inputs, batch["labels"])
        np.testing.assert_allclose(flat(learner.model), flat(model), atol=5e-6)


@pytest.mark.parametrize(
    "options", [{"accumulation_steps": 2}, {"xla": True}, {"scale_loss": True}, {}]
)
def test_adamw_gives_the_same_weights_on_two_replicas(options):
    mirrored = make_learner(strategies.open_strategy("mirrored"), ADAMW, **options)
    expected = after_steps(make_learner(recipe=ADAMW), 5)
    np.testing.assert_allclose(after_steps(mirrored, 5), expected, rtol=1e-4, atol=1e-4)
    first, second = mirrored.model.weights[0].value.values
    np.testing.assert_array_equal(first, second)
