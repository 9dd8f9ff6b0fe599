"""Users' own Keras models in `train` and `finetune`, and afterwards in every other job."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

from keras_deepconv import (
    Classifier,
    FeatureExtractor,
    applications,
    evaluate,
    explain,
    export_model,
    finetune,
    train,
)
from keras_deepconv.cli.main import main
from keras_deepconv.errors import DeepconvWarning, UsageError
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.conventions import convert
from keras_deepconv.models.saved import read_info
from keras_deepconv.passes.graph import Graph
from keras_deepconv.training.starts.anatomy import anatomy_of
from tests.support.own_models import (
    SIDE,
    as_if_trained,
    color_arrays,
    flat,
    inception_network,
    small_classifier,
)
from tests.support.samples import blobs, encoded

DATA = color_arrays()
QUICK = {"epochs": 2, "batch_size": 8}


def saved(run):
    return keras.saving.load_model(run / "model.keras")


def require_every_job(run, photos, tmp_path):
    """The run is scored, explained and exported, and its SavedModel answers as Keras does."""
    test = json.loads((run / "metrics.json").read_text())["test"]
    assert evaluate(run, photos).top1 == test["top1"]
    (explanation,) = explain(run, photos / "red/000.jpg", output_dir=tmp_path / "why")
    assert Path(explanation.path).is_file()

    model = saved(run)
    side, convention = model.input_shape[1], read_info(model)[1]["preprocessing"]
    margin = side // 14  # The centre protocol does not resize a photo with this margin.
    pixels = np.stack([blobs(side + 2 * margin, side + 2 * margin, seed) for seed in range(3)])
    crops = pixels[:, margin:-margin, margin:-margin]
    expected = model.predict(convert(crops, convention), verbose=0)
    with session(Path(export_model(run, tmp_path / "served").path)) as call:
        served = call("serving_default", [encoded(photo) for photo in pixels])
    chosen = np.take_along_axis(expected, served["classes"], 1)
    np.testing.assert_allclose(served["probabilities"], chosen, atol=1e-3)


@pytest.mark.filterwarnings("ignore::keras_deepconv.errors.DeepconvWarning")
@pytest.mark.parametrize(
    ("name", "top"),
    [
        ("MobileNetV3Small", {}),
        pytest.param("ResNet50", {"include_top": False}, marks=pytest.mark.slow),
    ],
)
def test_a_network_of_keras_applications_goes_through_every_job(name, top, photos, tmp_path):
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(input_shape=(56, 56, 3), weights=None, **top)
    before = flat(model)
    finetune(model, photos, tmp_path / "run", epochs=1, batch_size=8)
    np.testing.assert_array_equal(flat(model), before)
    require_every_job(tmp_path / "run", photos, tmp_path)


def test_a_network_of_inception_modules_learns_and_goes_through_every_job(photos, tmp_path):
    keras.utils.set_random_seed(0)
    result = train(inception_network(side=28), photos, tmp_path / "run", epochs=8, batch_size=4)
    assert result.test["top1"] == 1
    require_every_job(tmp_path / "run", photos, tmp_path)


def test_our_googlenet_with_its_auxiliary_heads_and_a_head_of_the_users(photos, tmp_path):
    base = applications.GoogLeNet(
        False, None, None, (80, 80, 3), "avg", classes=7, include_auxiliary=True
    )
    mine = layers.Dense(7, "softmax", name="main")(layers.Dense(16, "relu")(base.output["main"]))
    model = applications.AuxiliaryModel(base.input, base.output | {"main": mine})

    last = finetune(model, photos, tmp_path, epochs=1, batch_size=8).history[-1]

    auxiliary = last["aux1_loss"] + last["aux2_loss"]
    assert last["loss"] == pytest.approx(last["main_loss"] + 0.3 * auxiliary, rel=1e-4)
    assert saved(tmp_path).output_shape == (None, 3)


@pytest.mark.parametrize(
    ("build", "last_lower", "taps"),
    [
        (
            lambda: applications.GoogLeNet(False, None, None, (224, 224, 3)),
            "inception_3b_output",
            [f"inception_{stage}_output" for stage in ("4a", "4b", "4c", "4d", "4e", "5a", "5b")],
        ),
        (
            lambda: applications.VGG16(False, None, None, (224, 224, 3)),
            "block4_conv3",
            ["block5_conv1", "block5_conv2", "block5_pool"],
        ),
        (
            lambda: keras.applications.ResNet50(False, None, None, (224, 224, 3)),
            "conv3_block4_out",
            [f"conv{name}_out" for name in ("4_block2", "4_block4", "4_block6")]
            + ["conv5_block2_out", "conv5_block3_out"],
        ),
    ],
)
def test_the_upper_layers_and_taps_follow_from_the_graph(build, last_lower, taps):
    with keras.StatelessScope():  # Only the names and shapes matter.
        graph = Graph.of(build())
    anatomy = anatomy_of(graph)
    assert [s.layer.name for s in graph.steps if s.output in anatomy.lower][-1] == last_lower
    assert [graph.maker(tensor).layer.name for tensor in anatomy.taps] == taps


@pytest.mark.parametrize(
    ("mode", "moved"), [("head", set()), ("upper", {"b", "c"}), ("all", {"a", "b", "c"})]
)
def test_each_mode_trains_its_own_layers_and_leaves_batch_norm(mode, moved, photos, tmp_path):
    model = as_if_trained(inception_network(classes=10))
    settings = {} if mode == "head" else {"validation_fraction": 0, **QUICK}
    finetune(model, photos, tmp_path, mode=mode, preprocessing="tf", **settings)

    tuned = saved(tmp_path)
    names = [x.name for x in model.layers if x.weights and x.name[:2] in ("a1", "b1", "c1")]
    changed = [n for n in names if (flat(model.get_layer(n)) != flat(tuned.get_layer(n))).any()]
    assert {name[0] for name in changed} == moved
    assert not any(name.endswith("_bn") for name in changed)
    with pytest.raises(UsageError, match="pooled from maps of different sizes"):
        Classifier(tmp_path, protocol="dense").predict(blobs(50, 70))


def test_a_backbone_gets_a_top_and_gives_its_output_as_features(tmp_path):
    backbone = keras.Sequential(
        [keras.Input((None, None, 3)), layers.Conv2D(8, 3, activation="relu")]
    )
    result = train(backbone, DATA, tmp_path, image_size=SIDE, epochs=10, batch_size=8)
    assert result.test["top1"] == 1 and saved(tmp_path).input_shape == (None, SIDE, SIDE, 3)

    pixels = blobs(256, 256)
    vectors = FeatureExtractor(backbone, preprocessing="unit").extract([pixels])
    expected = np.mean(backbone(pixels[None, 16:-16, 16:-16] / 255), (1, 2))
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_a_file_trains_from_the_command_line_and_its_run_starts_another(photos, tmp_path):
    small_classifier(front=[layers.RandomFlip(), layers.Rescaling(1 / 255)]).save(
        tmp_path / "m.keras"
    )
    flags = [f"--data={photos}", "--optimizer=adamw", "--epochs=2"]
    assert main(["train", f"--model={tmp_path}/m.keras", f"--output_dir={tmp_path}/a", *flags]) == 0
    assert main(["finetune", f"--model={tmp_path}/a", f"--output_dir={tmp_path}/b", *flags]) == 0

    assert read_info(saved(tmp_path / "b"))[1]["preprocessing"] == "rgb"
    assert any(isinstance(layer, layers.RandomFlip) for layer in saved(tmp_path / "b").layers)
    assert Classifier(tmp_path / "b").predict(photos / "red/000.jpg")[0][0].label == "red"


@pytest.mark.parametrize("mode", ["caffe", "tf"])
def test_a_preprocessing_lambda_becomes_layers_that_load_safely(mode, tmp_path):
    def preprocess(x):
        return keras.applications.imagenet_utils.preprocess_input(x, mode=mode)

    model = as_if_trained(small_classifier(front=[layers.Lambda(preprocess)]))
    train(model, DATA, tmp_path, preprocessing="rgb", learning_rate=0, **QUICK)
    pixels = DATA[0][:4].astype("float32")
    np.testing.assert_allclose(saved(tmp_path)(pixels), model(pixels), atol=1e-5)


def test_a_grey_model_and_a_preprocessing_function_are_built_in(tmp_path):
    model = keras.Sequential([keras.Input((SIDE, SIDE, 1)), layers.Flatten(), layers.Dense(3)])
    settings = {"preprocessing": lambda x: x / 64 - 2, "learning_rate": 0, **QUICK}
    train(model, DATA, tmp_path, **settings)
    expected = Classifier(model, preprocessing=settings["preprocessing"]).probabilities(DATA[0])
    np.testing.assert_allclose(Classifier(tmp_path).probabilities(DATA[0]), expected, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_model_that_is_built_anew_resumes_bit_for_bit(optimizer, tmp_path, before_step):
    def interrupt():
        raise KeyboardInterrupt

    def run(name, seed):
        model = small_classifier(seed=seed, front=[layers.RandomRotation(0.1), layers.Dropout(0.1)])
        train(model, DATA, tmp_path / name, optimizer=optimizer, epochs=3, batch_size=8)
        return flat(saved(tmp_path / name))

    unbroken = run("whole", seed=0)
    before_step(8, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run("broken", seed=0)
    np.testing.assert_array_equal(run("broken", seed=1), unbroken)


def test_another_model_is_another_run(tmp_path):
    def run(model):
        return train(model, DATA, tmp_path, preprocessing="unit", **QUICK)

    run(as_if_trained(small_classifier()))
    with pytest.warns(DeepconvWarning, match="already finished"):
        run(as_if_trained(small_classifier()))
    for other in (small_classifier(seed=1), small_classifier(kernel_regularizer="l2")):
        with pytest.raises(UsageError, match="other weights or another model"):
            run(as_if_trained(other))


def test_mixed_precision_on_two_replicas_saves_float32(tmp_path):
    settings = {"strategy": "mirrored", "precision": "bfloat16", "optimizer": "adamw"}
    model = small_classifier(front=[layers.Rescaling(1 / 64, -2)])
    result = train(model, DATA, tmp_path, epochs=8, batch_size=8, learning_rate=0.02, **settings)
    assert result.test["top1"] == 1
    assert {layer.compute_dtype for layer in saved(tmp_path).layers} == {"float32"}


class Unregistered(layers.Layer):
    def call(self, x):
        return x


class Subclassed(keras.Model):
    def call(self, x):
        return x


@pytest.mark.parametrize(
    ("build", "settings", "message"),
    [
        (lambda: small_classifier(5), {}, "has 5 output.*the data has 3.*`finetune`"),
        (lambda: as_if_trained(small_classifier()), {}, "Pass `preprocessing`"),
        (lambda: small_classifier(front=[Unregistered()]), {}, "register_keras_serializable"),
        (lambda: small_classifier(front=[layers.Lambda(lambda x: x**2)]), {}, "is a Lambda"),
        (small_classifier, {"preprocessing": np.sqrt}, "Make it a layer"),
        (small_classifier, {"dropout": 0.1}, "`dropout` has no effect"),
        (small_classifier, {"initializer": "he"}, "`initializer` has no effect"),
        (small_classifier, {"auxiliary_weight": 0.3}, "`auxiliary_weight` has no effect"),
        (small_classifier, {"init_from": "run"}, "`init_from` has no effect"),
        (
            lambda: keras.Sequential([keras.Input((8, 8, 3)), layers.Flatten(), layers.Dense(3)]),
            {"image_size": 16},
            "`image_size`",
        ),
        (Subclassed, {}, "Functional or Sequential"),
        (lambda: keras.Sequential([layers.Flatten(), layers.Dense(3)]), {}, "must be a built"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_anything_is_written(
    build, settings, message, tmp_path
):
    with pytest.raises(UsageError, match=message):
        train(build(), DATA, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
