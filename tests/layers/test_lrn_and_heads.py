import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv.applications import (
    VGG,
    AuxiliaryModel,
    GoogLeNet,
    auxiliary_losses,
    preprocess_input,
)
from keras_deepconv.errors import DeepconvWarning
from keras_deepconv.layers import CeilMaxPooling2D, LocalResponseNormalization
from keras_deepconv.weights.formats import read_checkpoint
from tests.support.random_weights import googlenet_caffemodel
from tests.support.samples import noise

PIXELS = preprocess_input(np.stack([noise(80, 80, seed) for seed in range(4)]))


def lrn_by_formula(x, bias, alpha, beta):
    sums = [(x[..., max(c - 2, 0) : c + 3] ** 2).sum(-1) for c in range(x.shape[-1])]
    return x / (bias + alpha * np.stack(sums, -1)) ** beta


@pytest.mark.parametrize(
    ("policy", "xla", "tolerance"),
    [("float32", False, 1e-5), ("float32", True, 1e-5), ("mixed_float16", False, 2e-3)],
)
@pytest.mark.parametrize("beta", [0.75, 0.5])
def test_lrn_matches_its_formula_on_large_activations(policy, xla, tolerance, beta):
    x = np.random.default_rng(0).uniform(0, 3000, (2, 3, 4, 16))
    layer = LocalResponseNormalization(bias=2.0, alpha=1e-4, beta=beta, dtype=policy)
    found = tf.function(layer, jit_compile=xla)(tf.constant(x, tf.float32))
    np.testing.assert_allclose(found, lrn_by_formula(x, 2.0, 1e-4, beta), rtol=tolerance)


def test_each_network_has_its_published_lrn_constants():
    ours = GoogLeNet(False, None).get_layer("conv2_norm2")
    # Caffe's 1e-4 is divided by its window of 5; AlexNet's is not.
    assert (ours.depth_radius, ours.bias, ours.alpha, ours.beta) == (2, 1, 1e-4 / 5, 0.75)
    ours = VGG("A-LRN", False, None).layers[2]
    assert (ours.depth_radius, ours.bias, ours.alpha, ours.beta) == (2, 2, 1e-4, 0.75)


@pytest.mark.parametrize("size", [(6, 8), (7, 9), (6, 9), (3, 4)])
def test_ceil_pooling_equals_pytorchs(size):
    torch = pytest.importorskip("torch")
    x = np.random.default_rng(0).normal(size=(1, *size, 2)).astype("float32") - 3
    pooled = torch.nn.functional.max_pool2d(
        torch.tensor(x).permute(0, 3, 1, 2), 3, 2, ceil_mode=True
    )
    np.testing.assert_array_equal(CeilMaxPooling2D()(x), pooled.permute(0, 2, 3, 1))


def three_heads(weights=None, **arguments):
    return GoogLeNet(
        True, weights, None, (80, 80, 3), classes=5, include_auxiliary=True, **arguments
    )


def test_inception_4d_feeds_the_second_head_and_not_the_first():
    model = three_heads()
    before = model(PIXELS)
    kernel = model.get_layer("inception_4d_1x1").kernel
    kernel.assign(kernel + 0.1)
    after = model(PIXELS)
    assert {name: tuple(head.shape) for name, head in after.items()} == dict.fromkeys(
        ("main", "aux1", "aux2"), (4, 5)
    )
    np.testing.assert_array_equal(after["aux1"], before["aux1"])
    assert np.abs(after["aux2"] - before["aux2"]).max() > 1e-4


def test_a_new_head_trains_on_plain_pairs_and_untrained_heads_are_announced(tmp_path_factory):
    path = googlenet_caffemodel(tmp_path_factory)
    with pytest.warns(DeepconvWarning, match="aux1 and aux2 are untrained"):
        model = three_heads(path, new_head=True)
    name = "inception_5b_1x1"
    np.testing.assert_array_equal(
        model.get_layer(name).kernel, read_checkpoint(path).layers[name][0]
    )
    model.compile(keras.optimizers.SGD(1e-5), **auxiliary_losses())
    labels = np.arange(4)
    before = model.evaluate(PIXELS, labels, verbose=0, return_dict=True)["loss"]
    model.fit(tf.data.Dataset.from_tensors((PIXELS, labels)), epochs=4, verbose=0)
    assert model.evaluate(PIXELS, labels, verbose=0, return_dict=True)["loss"] < before


def test_each_logged_score_belongs_to_its_head():
    model = three_heads()
    features = keras.Model(model.input, model.get_layer("avg_pool").output)(PIXELS).numpy()
    labels = np.array([0, 0, 1, 1])
    fitted = np.linalg.lstsq(features.astype(float), 3 * np.eye(5)[labels], rcond=None)[0]
    model.get_layer("predictions").set_weights([fitted, np.zeros(5)])
    for head, answer in (("aux1", 0), ("aux2", 4)):
        model.get_layer(f"{head}_predictions").set_weights([np.zeros((1024, 5)), np.eye(5)[answer]])
    model.compile("sgd", **auxiliary_losses())

    logs = model.evaluate(PIXELS, labels, verbose=0, return_dict=True)

    assert [logs[f"{head}_accuracy"] for head in ("main", "aux1", "aux2")] == [1, 0.5, 0]
    main, aux1, aux2 = np.log(np.exp(3) + 4) - 3, np.log(np.e + 4) - 0.5, np.log(np.e + 4)
    assert logs["loss"] == pytest.approx(main + 0.3 * (aux1 + aux2), abs=1e-3)


def test_a_users_own_head_and_metrics_combine_with_the_auxiliary_heads(tmp_path):
    base = GoogLeNet(False, None, None, (80, 80, 3), "avg", classes=5, include_auxiliary=True)
    main = keras.layers.Dense(5, "softmax", name="main")(base.output["main"])
    model, labels = AuxiliaryModel(base.input, base.output | {"main": main}), np.arange(4)
    top2 = keras.metrics.SparseTopKCategoricalAccuracy(2, name="top2")
    model.compile("sgd", metrics=["accuracy", top2], **auxiliary_losses())

    logs = model.evaluate(PIXELS, labels, verbose=0, return_dict=True)

    answers = {head: np.asarray(rows) for head, rows in model(PIXELS).items()}
    losses = {head: -np.log(rows[range(4), labels]).mean() for head, rows in answers.items()}
    assert logs["loss"] == pytest.approx(
        losses["main"] + 0.3 * (losses["aux1"] + losses["aux2"]), 1e-4
    )
    for head, rows in answers.items():
        assert logs[f"{head}_top2"] == (np.argsort(-rows)[:, :2] == labels[:, None]).any(1).mean()
        assert logs[f"{head}_accuracy"] == (rows.argmax(1) == labels).mean()
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.evaluate(PIXELS, labels, verbose=0, return_dict=True) == pytest.approx(logs)
