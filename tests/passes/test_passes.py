"""Every rewrite gives the outputs of the model that it was given."""

import sys
from importlib.util import find_spec

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_deepconv import Classifier, applications, benchmark, passes
from keras_deepconv.applications import assemble, preprocess_input
from keras_deepconv.errors import WeightsError
from keras_deepconv.layers import WinogradConv2D, winograd_transforms
from keras_deepconv.networks.blocks import Top
from keras_deepconv.passes.winograd_rewrite import winograd_for_training
from keras_deepconv.records import TORCHVISION_INPUT, Architecture
from tests.support.samples import CAFFEMODEL, SHARED, blobs, needs_shared, run_python, small_model

PIXELS = np.stack([blobs(67, 67, seed) for seed in range(3)])
needs_openvino = pytest.mark.skipif(not find_spec("openvino"), reason="needs the all extra")
in_both_runtimes = pytest.mark.parametrize(
    "runtime", ["tensorflow", pytest.param("openvino", marks=needs_openvino)]
)


def kinds(model):
    return [type(layer).__name__ for layer in model.layers]


def assert_close(found, expected, tolerance=2e-5):
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


@pytest.fixture(scope="module")
def with_batch_norm():
    """torchvision's GoogLeNet behind an adapter, with batch statistics that matter."""
    keras.utils.set_random_seed(0)
    architecture = Architecture("googlenet", "torchvision", True)
    model = assemble.connect(
        keras.Input((67, 67, 3)),
        architecture,
        Top(9, None),
        TORCHVISION_INPUT,
        initializer="he_normal",
    )
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.ndim == 1:
            weight.assign(weight + random.uniform(-0.2, 0.2, weight.shape).astype("float32"))
    return model


@settings(max_examples=30)
@given(
    st.integers(1, 3),
    st.integers(1, 15),
    st.integers(1, 15),
    st.sampled_from([4, 6]),
)
def test_winograd_is_convolution_at_any_size(count, height, width, tile):
    random, plan = np.random.default_rng(0), winograd_transforms.transforms(tile)
    x, kernel = (
        random.normal(size=(count, height, width, 3)),
        random.normal(size=(3, 3, 3, 2)),
    )
    tiling = winograd_transforms.Tiling(np, count, height, width, plan)
    inputs = winograd_transforms.transform_input(np, x, 3, tiling)
    found = winograd_transforms.multiply(
        np, inputs, winograd_transforms.transform_kernel(np, kernel, plan), 2, tiling
    )
    np.testing.assert_allclose(found, tf.nn.conv2d(x, kernel, 1, "SAME"), atol=1e-4)


@pytest.mark.parametrize(
    ("rewrite", "gone"),
    [
        (passes.fold_batch_norm, "BatchNormalization"),
        (passes.fold_input, "InputAdapter"),
        (passes.merge_pointwise, "Dropout"),
        (passes.optimize, "ReLU"),
    ],
)
def test_each_pass_keeps_the_outputs_and_leaves_its_model_alone(rewrite, gone, with_batch_norm):
    x = preprocess_input(PIXELS)
    expected = with_batch_norm(x)
    rewritten = rewrite(with_batch_norm)
    assert gone in kinds(with_batch_norm) and gone not in kinds(rewritten)
    assert_close(rewritten(x), expected)
    np.testing.assert_array_equal(with_batch_norm(x), expected)


def test_merging_leaves_one_1x1_on_each_modules_input():
    plain = applications.GoogLeNet(False, None)
    assert (
        kinds(passes.merge_pointwise(plain)).count("Conv2D") == kinds(plain).count("Conv2D") - 2 * 9
    )


def test_a_gpu_keeps_its_own_convolutions_and_a_rewritten_model_saves(tmp_path):
    model, x = applications.VGG("A", False, None), preprocess_input(PIXELS)
    assert "WinogradConv2D" not in kinds(passes.optimize(model, "gpu"))
    passes.optimize(model).save(tmp_path / "m.keras")
    reloaded = keras.saving.load_model(tmp_path / "m.keras")
    assert any(isinstance(layer, WinogradConv2D) for layer in reloaded.layers)
    assert_close(reloaded.predict(x, verbose=0), model(x))


def test_a_stored_winograd_layer_loads_only_if_it_is_3x3():
    stored = {"filters": 2, "kernel_size": 3, "tile": 4, "activation": "relu"}
    assert stored.items() <= WinogradConv2D.from_config(stored).get_config().items()
    with pytest.raises(WeightsError, match="3x3"):
        WinogradConv2D.from_config(stored | {"kernel_size": 5})


def test_winograd_gradients_are_tensorflows_and_train_the_same_weights():
    x = inputs = keras.Input((9, 14, 3))
    for use_bias in (True, False):
        x = keras.layers.Conv2D(5, 3, padding="same", activation="tanh", use_bias=use_bias)(x)
    plain = keras.Model(inputs, x)
    fast, images = (
        winograd_for_training(plain, lambda *_: 4),
        tf.random.stateless_normal((2, 9, 14, 3), (0, 0)),
    )

    def gradients(model):
        with tf.GradientTape() as tape:
            tape.watch(images)
            loss = tf.reduce_sum(model(images) ** 3)
        return tape.gradient(loss, [images, *plain.trainable_weights])

    assert kinds(fast)[1:] == ["TrainableWinograd"] * 2
    for found, expected in zip(gradients(fast), gradients(plain), strict=True):
        assert_close(found, expected)


@in_both_runtimes
def test_both_runtimes_agree_with_keras_on_odd_sizes_and_batch_norm(runtime, with_batch_norm):
    framed = np.pad(PIXELS, [(0, 0), (5, 5), (5, 5), (0, 0)])
    classifier = Classifier(with_batch_norm, runtime=runtime)
    found = np.log(classifier.probabilities(framed))
    assert classifier.runtime == runtime
    assert_close(found, tf.nn.log_softmax(with_batch_norm(preprocess_input(PIXELS))))


@needs_shared
@in_both_runtimes
@pytest.mark.parametrize(
    ("network", "weights", "file"),
    [("googlenet", CAFFEMODEL, "googlenet"), ("vgg16", "torchvision", "vgg16_torchvision")],
)
def test_real_models_stay_within_2e_3_of_the_reference_logits(
    runtime, network, weights, file, crops
):
    framed = np.pad(crops, [(0, 0), (16, 16), (16, 16), (0, 0)])
    expected = tf.nn.log_softmax(np.load(SHARED / f"reference/{file}_logits.npy"))
    found = Classifier(network, weights, runtime=runtime).probabilities(framed)
    np.testing.assert_allclose(np.log(found), expected, atol=2e-3)


@needs_shared
@in_both_runtimes
def test_bfloat16_stays_near_float32(runtime, crops):
    framed = np.pad(crops, [(0, 0), (16, 16), (16, 16), (0, 0)])
    found = Classifier(
        "googlenet", CAFFEMODEL, precision="bfloat16", runtime=runtime
    ).probabilities(framed)
    np.testing.assert_allclose(
        found, tf.nn.softmax(np.load(SHARED / "reference/googlenet_logits.npy")), atol=0.05
    )


def test_an_unknown_layer_falls_to_tensorflow():
    odd = keras.Sequential(
        [keras.Input((64, 64, 3)), keras.layers.Activation("softsign"), small_model()]
    )
    classifier = Classifier(odd, preprocessing="caffe")
    assert classifier.probabilities(PIXELS).shape == (3, 3)
    assert classifier.runtime == "tensorflow"


@needs_openvino
def test_importing_openvino_does_not_load_its_telemetry(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")
    code = "from keras_deepconv.inference.runtimes import openvino_graphs as g\n"
    code += "print(g.import_openvino())"
    assert "openvino" in run_python(code, PYTHONPATH=str(tmp_path))
    assert sys.modules.get("openvino_telemetry") is None


def test_benchmark_reports_what_it_ran():
    found = benchmark(
        small_model(), preprocessing="caffe", seconds=0.01, batch_size=4, runtime="tensorflow"
    )
    assert (found.runtime, found.batch_size) == ("tensorflow", 4)
    assert found.milliseconds_for_one > 0 < found.photos_per_second
