import inspect

import keras
import numpy as np
import pytest

from keras_deepconv import applications, layers
from keras_deepconv.applications import VGG, VGG16, GoogLeNet, preprocess_input
from keras_deepconv.errors import UsageError
from tests.support.random_weights import googlenet_caffemodel
from tests.support.samples import CAFFEMODEL, SHARED, needs_shared, noise, run_python


def trainable_count(model):
    return sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)


@pytest.mark.parametrize(
    ("column", "batch_norm", "expected"),
    [  # The paper's Table 2 before rounding, and torchvision's counts.
        ("A", False, 132_863_336),
        ("A-LRN", False, 132_863_336),
        ("B", False, 133_047_848),
        ("C", False, 133_638_952),
        ("D", False, 138_357_544),
        ("E", False, 143_667_240),
        ("A", True, 132_868_840),
        ("B", True, 133_053_736),
        ("D", True, 138_365_992),
        ("E", True, 143_678_248),
    ],
)
def test_vgg_parameter_counts(column, batch_norm, expected):
    model = VGG(column, weights=None, batch_norm=batch_norm, initializer="zeros")
    assert trainable_count(model) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, 6_998_552),
        ({"include_auxiliary": True}, 13_378_280),
        ({"variant": "torchvision"}, 6_624_904),
    ],
)
def test_googlenet_parameter_counts(arguments, expected):
    assert trainable_count(GoogLeNet(weights=None, **arguments)) == expected


def test_googlenet_stages_have_the_shapes_of_table_1():
    model = GoogLeNet(weights=None)
    expected = {"3a": (28, 256), "3b": (28, 480), "4a": (14, 512), "4d": (14, 528)}
    for stage, (side, width) in (expected | {"4e": (14, 832), "5b": (7, 1024)}).items():
        assert model.get_layer(f"inception_{stage}_output").output.shape == (
            None,
            side,
            side,
            width,
        )
    assert model.get_layer("dropout").rate == 0.4


def test_batch_norm_replaces_lrn_and_keeps_the_5x5_branch():
    model = GoogLeNet(weights=None, batch_norm=True, include_top=False)
    kinds = [type(layer).__name__ for layer in model.layers]
    assert kinds.count("BatchNormalization") == kinds.count("Conv2D") == 57
    assert "LocalResponseNormalization" not in kinds
    assert model.get_layer("inception_3a_5x5").kernel_size == (5, 5)


def test_inception_modules_have_the_widths_and_costs_of_figure_2():
    x = keras.Input((28, 28, 192))
    reduced = keras.Model(x, applications.inception_module(x, 64, 96, 128, 16, 32, 32, name="r"))
    naive = keras.Model(x, applications.naive_inception_module(x, 64, 128, 32, name="n"))
    assert (reduced.output_shape[-1], reduced.count_params()) == (256, 163_696)
    assert naive.output_shape[-1] == 64 + 128 + 32 + 192
    assert naive.count_params() == 192 * (64 + 9 * 128 + 25 * 32) + 64 + 128 + 32


@needs_shared
@pytest.mark.parametrize(
    ("network", "file"), [("googlenet", "googlenet"), ("vgg16", "vgg16_torchvision")]
)
def test_real_weights_reproduce_their_home_library(network, file, crops, request):
    logits = request.getfixturevalue(network)(preprocess_input(crops))
    np.testing.assert_allclose(logits, np.load(SHARED / f"reference/{file}_logits.npy"), atol=2e-3)


SCRIPT = """
import sys, keras, numpy as np
from {module} import VGG16, preprocess_input
keras.utils.set_random_seed(1)
base = VGG16(False, None, None, (40, 72, 3), "avg")
for layer in base.layers[:15]:
    layer.trainable = False
model = keras.Sequential([base, keras.layers.Dense(2, "softmax")])
x = preprocess_input(np.random.default_rng(0).integers(256, size=(4, 40, 72, 3)).astype("float32"))
model.compile("sgd", "sparse_categorical_crossentropy")
model.fit(x, np.array([0, 1, 0, 1]), verbose=0, shuffle=False)
result = [layer.name for layer in base.layers[1:-1]], len(model.trainable_weights), model(x).numpy()
"""


def test_a_keras_script_gives_the_same_numbers_with_only_its_import_changed():
    theirs, ours = {}, {}
    exec(SCRIPT.format(module="keras.applications.vgg16"), theirs)
    exec(SCRIPT.format(module="keras_deepconv.applications.vgg16"), ours)
    assert ours["result"][:2] == theirs["result"][:2]
    assert np.ptp(theirs["result"][2][:, 0]) > 0
    np.testing.assert_allclose(ours["result"][2], theirs["result"][2], atol=1e-6)


@pytest.mark.parametrize("name", ["VGG16", "VGG19"])
def test_signature_and_layers_are_those_of_keras(name):
    ours, theirs = getattr(applications, name), getattr(keras.applications, name)
    parameters = inspect.signature(ours).parameters.values()
    positional = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY]
    assert positional == list(inspect.signature(theirs).parameters)
    models = [builder(weights=None, input_shape=(32, 32, 3)) for builder in (ours, theirs)]
    assert models[0].name == models[1].name
    assert [x.name for x in models[0].layers[1:]] == [x.name for x in models[1].layers[1:]]


def test_a_layer_before_input_tensor_is_untouched(tmp_path):
    source = VGG("A", include_top=False, weights=None)
    source.save_weights(tmp_path / "a.weights.h5")
    before = keras.layers.Conv2D(3, 1)
    tensor = before(keras.Input((32, 32, 5)))
    kernel = before.kernel.numpy()

    model = VGG("A", False, tmp_path / "a.weights.h5", tensor)

    np.testing.assert_array_equal(before.kernel, kernel)
    x = noise(32, 32, channels=5)[None].astype("float32")
    np.testing.assert_allclose(model(x), source(before(x)), atol=1e-6)


def test_one_channel_matches_the_grey_picture_repeated(tmp_path_factory):
    settings = {"weights": googlenet_caffemodel(tmp_path_factory), "classifier_activation": None}
    grey = noise(64, 64, channels=1)[None]
    expected = GoogLeNet(input_shape=(64, 64, 3), **settings)(preprocess_input(grey.repeat(3, -1)))
    found = GoogLeNet(input_shape=(64, 64, 1), **settings)(preprocess_input(grey))
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_one_channel_without_weights_has_a_one_channel_kernel():
    model = VGG16(False, None, input_shape=(128, 128, 1))
    assert model.get_layer("block1_conv1").kernel.shape == (3, 3, 1, 64)


@pytest.mark.parametrize(("builder", "shape"), [(VGG16, (3, 4, 512)), (GoogLeNet, (3, 4, 1024))])
def test_free_sides_run_on_odd_sizes(builder, shape):
    model = builder(include_top=False, weights=None, input_shape=(None, None, 3))
    x = preprocess_input(noise(97, 131)[None])
    assert model(x).shape[1:] == shape
    np.testing.assert_allclose(model.predict(x, verbose=0), model(x), atol=1e-4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: VGG16(False, None, input_shape=(31, 64, 3)), "at least 32x32"),
        (lambda: GoogLeNet(True, None, None, (78, 78, 3), include_auxiliary=True), "79x79"),
        (lambda: VGG16(weights=None, input_shape=(None, None, 3)), "include_top=False"),
        (lambda: VGG16(False, None, pooling="average"), "`pooling`.*'average'"),
        (lambda: VGG("F"), "`configuration`"),
        (lambda: VGG("C"), "Published: none; there are some for googlenet"),
        (lambda: VGG16(weights="imagnet"), "'imagenet' and 'torchvision'"),
        (lambda: VGG16(classes=5), "new_head=True"),
        (lambda: VGG16(classifier_activation="sigmoid"), "classifier_activation"),
        (lambda: VGG16(weights="missing.h5"), "missing.h5: no such"),
        (lambda: GoogLeNet(weights="torchvision", variant="paper"), "Published: 'imagenet'"),
    ],
)
def test_wrong_arguments_are_named_before_any_download(build, message):
    with pytest.raises(UsageError, match=message):
        build()


def test_channels_first_is_refused():
    keras.config.set_image_data_format("channels_first")
    try:
        with pytest.raises(UsageError, match="channels-last only"):
            GoogLeNet(weights=None)
    finally:
        keras.config.set_image_data_format("channels_last")


def test_saved_models_reload_in_safe_mode_in_a_new_process(tmp_path):
    shape = (80, 80, 3)
    front = [keras.Input((96, 96, 3)), layers.RandomResizedCrop(80), layers.RandomFlip()]
    stack = keras.Sequential(
        [
            *front,
            layers.PhotometricDistortion(),
            layers.PCAColorShift(),
            layers.PreprocessInput(),
            VGG("A-LRN", False, None, pooling="avg"),
            keras.layers.Dense(2, "softmax"),
        ]
    )
    stack.compile("sgd", "sparse_categorical_crossentropy")
    pixels = np.stack([noise(96, 96, seed) for seed in range(2)]).astype("float32")
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "stack.keras")
    stack.fit(pixels, np.array([0, 1]), callbacks=[saver], verbose=0)
    heads = GoogLeNet(True, None, None, shape, classes=4, include_auxiliary=True)
    heads.save(tmp_path / "heads.keras")
    np.save(tmp_path / "x.npy", pixels)

    run_python(
        "import sys, keras, numpy as np, keras_deepconv.applications\n"
        "d = sys.argv[1]; x = np.load(d + '/x.npy')\n"
        "stack, heads = (keras.saving.load_model(f'{d}/{n}.keras') for n in ('stack', 'heads'))\n"
        "np.savez(d + '/y.npz', stack=stack(x), **heads(x[:, :80, :80]))",
        tmp_path,
    )

    found = np.load(tmp_path / "y.npz")
    for name, expected in ({"stack": stack(pixels)} | heads(pixels[:, :80, :80])).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-6)


ON_ANOTHER_BACKEND = """
import sys, keras, numpy as np
from keras_deepconv import applications as a, layers
caffe, folder = sys.argv[1:]
pixels = np.load(folder + "/pixels.npy")
x, logits = a.preprocess_input(pixels), dict(input_shape=(33, 45, 3), classifier_activation=None)
found = dict(
    googlenet=a.GoogLeNet(weights=caffe, **logits)(x),
    lrn=a.VGG("A-LRN", weights=folder + "/lrn.weights.h5", **logits)(x),
)
crops = layers.RandomCrop(32, True), layers.RandomResizedCrop(32), layers.RandomScaleCrop(32)
for layer in (*crops, layers.RandomFlip(), layers.PCAColorShift(), layers.PhotometricDistortion()):
    assert np.isfinite(keras.ops.convert_to_numpy(layer(pixels, training=True))).all()
np.savez(folder + "/y.npz", **{k: keras.ops.convert_to_numpy(v) for k, v in found.items()})
"""


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_other_backends_give_tensorflows_logits(backend, tmp_path, tmp_path_factory):
    pytest.importorskip(backend)
    logits = {"input_shape": (33, 45, 3), "classifier_activation": None}
    caffe = googlenet_caffemodel(tmp_path_factory)
    models = {
        "googlenet": GoogLeNet(weights=caffe, **logits),
        "lrn": VGG("A-LRN", True, None, **logits),
    }
    models["lrn"].save_weights(tmp_path / "lrn.weights.h5")
    pixels = np.stack([noise(33, 45, seed) for seed in range(2)])
    np.save(tmp_path / "pixels.npy", pixels)

    run_python(ON_ANOTHER_BACKEND, caffe, tmp_path, KERAS_BACKEND=backend)

    found = np.load(tmp_path / "y.npz")
    for name, model in models.items():
        np.testing.assert_allclose(found[name], model(preprocess_input(pixels)), atol=1e-4)


REAL_WEIGHTS_ON_ANOTHER_BACKEND = """
import sys, keras, numpy as np
from keras_deepconv import applications as a
reference, caffe = sys.argv[1:]
x = a.preprocess_input(np.load(reference + "/crops.npy")[:2])
for name, model in dict(
    googlenet=a.GoogLeNet(weights=caffe, classifier_activation=None),
    vgg16_torchvision=a.VGG16(weights="torchvision", classifier_activation=None),
).items():
    expected = np.load(f"{reference}/{name}_logits.npy")[:2]
    np.testing.assert_allclose(keras.ops.convert_to_numpy(model(x)), expected, atol=2e-3)
"""


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_other_backends_reproduce_the_home_libraries_of_real_weights(backend):
    pytest.importorskip(backend)
    arguments = (SHARED / "reference", CAFFEMODEL)
    run_python(REAL_WEIGHTS_ON_ANOTHER_BACKEND, *arguments, KERAS_BACKEND=backend)
