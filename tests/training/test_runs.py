"""`train` and `finetune`: the run folder, resuming, and refusals."""

import csv
import json
import shutil
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv import Classifier, applications, evaluate, finetune, train
from keras_deepconv.errors import DataError, DeepconvWarning, TrainingError, UsageError
from tests.support.runs import miniature_command, saved_weights, use_miniature
from tests.support.samples import ROOT, noise, write_color_photos

SMALL = {"image_size": 32, "batch_size": 8, "epochs": 4, "recipe": "modern", "learning_rate": 0.1}


@pytest.fixture
def miniature(monkeypatch):
    use_miniature(monkeypatch)


def test_a_run_folder_is_complete_and_its_accuracy_is_on_unseen_photos(
    miniature, color_photos, tmp_path
):
    run = tmp_path / "run"
    (color_photos / "red" / "half.jpg").write_bytes(
        (color_photos / "red/000.jpg").read_bytes()[:-200]
    )
    with pytest.warns(DeepconvWarning, match="red/half.jpg: cut off"):
        result = train("vgg-a", color_photos, run, color_statistics="data", **SMALL)

    assert (result.skipped, result.test["top1"], len(result.history)) == (1, 1.0, 4)
    assert result.history[-1]["validation_images"] == result.photos["validation"]
    for name in ("settings.json", "metrics.json"):
        assert json.loads((run / name).read_text())["format_version"] == 1
    assert (run / "curves.png").stat().st_size and list(run.glob("logs/events*"))
    with (run / "split.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["file", "split"] and len({name for name, _ in rows}) == 36
    assert Classifier(run).predict(color_photos / "red/000.jpg")[0][0].label == "red"

    shutil.copytree(color_photos, tmp_path / "moved")
    with pytest.warns(DeepconvWarning) as caught:
        again = evaluate(run / "model.keras", tmp_path / "moved")
    assert any("trained the model or chose it" in str(warning.message) for warning in caught)
    assert (again.images, again.left_out) == (result.photos["test"], 36 - result.photos["test"])


def test_a_finished_run_is_never_overwritten_and_changes_are_refused_by_name(
    miniature, color_photos, tmp_path
):
    run = tmp_path / "run"
    first = train("vgg-a", color_photos, run, **SMALL)
    stamps = {path: path.stat().st_mtime_ns for path in run.rglob("*")}

    with pytest.warns(DeepconvWarning, match="already finished"):
        assert train("vgg-a", color_photos, run, **SMALL).history == first.history
    with pytest.raises(UsageError, match="epochs was 4 and is now 3"):
        train("vgg-a", color_photos, run, **SMALL | {"epochs": 3})
    (color_photos / "red/000.jpg").unlink()
    with pytest.raises(UsageError, match=r"photos differ in 'red/000\.jpg'"):
        train("vgg-a", color_photos, run, **SMALL)
    (color_photos / "red").rename(color_photos / "pink")
    with pytest.raises(UsageError, match="classes differ in 'pink', 'red'"):
        train("vgg-a", color_photos, run, **SMALL)
    with pytest.raises(UsageError, match="not empty and holds no run"):
        train("vgg-a", color_photos, color_photos, **SMALL)

    assert stamps == {path: path.stat().st_mtime_ns for path in run.rglob("*")}


@pytest.mark.parametrize(
    ("devices", "stops"),
    [
        ((), [(9, "step", 10), (15, "step", 2), (9, "save", 1), (2, "step", 3)]),
        (("--strategy=mirrored", "--cpu_replicas=2"), [(9, "step", 10)]),
    ],
    ids=["one_device", "mirrored"],
)
def test_an_interrupted_run_ends_bit_for_bit_like_an_unbroken_one(devices, stops, photos, tmp_path):
    flags = [f"--{name}={value}" for name, value in SMALL.items()]
    flags += ["--model=vgg-a", f"--data={photos}", "--average_decay=0.9", "--schedule=plateau"]
    flags += ["--patience=1", "--augmentation=googlenet", *devices]

    def attempt(name, stop=None):
        command = miniature_command(
            "train", *flags, f"--output_dir={tmp_path / name}", signal_at=stop
        )
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)

    def history(name):
        rows = json.loads((tmp_path / name / "metrics.json").read_text())["history"]
        return [row | {"images_per_second": 0} for row in rows]

    assert attempt("unbroken").returncode == 0
    per_epoch = history("unbroken")[0]["step"]
    outcomes = [attempt("broken", stop) for stop in (*stops, None)]

    assert [done.returncode for done in outcomes] == [
        {9: -9, 15: 143, 2: 130}[s[0]] for s in stops
    ] + [0]
    assert f"Resuming at step {9 // per_epoch * per_epoch}." in outcomes[1].stderr
    if len(stops) > 1:  # SIGTERM saved within an epoch, and the kill while saving lost nothing.
        assert all(
            f"Resuming at step {9 // per_epoch * per_epoch + 2}." in done.stderr
            for done in outcomes[2:4]
        )
    assert not any("PyFunc" in done.stderr for done in outcomes)
    assert history("broken") == history("unbroken")
    np.testing.assert_array_equal(
        saved_weights(tmp_path / "broken"), saved_weights(tmp_path / "unbroken")
    )


def test_init_seed_decides_the_start_and_seed_the_rest(miniature, photos, tmp_path):
    def weights(name, **settings):
        train(
            "vgg-a",
            photos,
            tmp_path / name,
            **SMALL | {"epochs": 1, "batch_norm": False} | settings,
        )
        return saved_weights(tmp_path / name)

    start = weights("a", learning_rate=0)
    np.testing.assert_array_equal(weights("b", learning_rate=0, seed=1), start)
    assert not np.allclose(weights("c", learning_rate=0, init_seed=1), start)
    assert not np.allclose(weights("d"), weights("e", seed=1))


@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_class_with_no_readable_photo_is_left_out(miniature, color_photos, tmp_path):
    (color_photos / "a:broken").mkdir()
    (color_photos / "a:broken/0.jpg").touch()
    with pytest.warns(DeepconvWarning, match="'a:broken' has no readable photo"):
        result = train("vgg-a", color_photos, tmp_path / "run", **SMALL)
    assert (result.classes, result.test["top1"]) == (["blue", "green", "red"], 1)

    copy = shutil.copy(tmp_path / "run/model.keras", tmp_path / "copy.keras")
    assert Classifier("vgg11", copy).class_names == ("blue", "green", "red")
    with pytest.raises(UsageError, match="a whole vgg11-bn, not weights for googlenet"):
        Classifier("googlenet", tmp_path / "run")


def test_a_run_folder_can_be_in_a_bucket(miniature, photos):
    train("vgg-a", photos, "ram://bucket/run", **SMALL)
    assert {"model.keras", "metrics.json", "checkpoints"} < {
        name.strip("/") for name in tf.io.gfile.listdir("ram://bucket/run")
    }
    assert Classifier("ram://bucket/run").class_names == ("blue", "green", "red")


def test_a_rate_of_10_stops_with_advice_and_keeps_a_good_checkpoint(photos, tmp_path):
    settings = {"learning_rate": 10, "image_size": 80, "batch_size": 8, "epochs": 20}
    with pytest.raises(TrainingError, match="learning_rate well below 10"):
        train("googlenet", photos, tmp_path, **settings)
    reader = tf.train.load_checkpoint(str(tmp_path / "checkpoints"))
    names = [name for name in reader.get_variable_to_shape_map() if name.startswith("learner")]
    assert len(names) > 100 and all(np.isfinite(reader.get_tensor(name)).all() for name in names)
    assert not (tmp_path / "model.keras").exists()


def test_a_deeper_vgg_starts_from_the_layers_of_a_that_the_paper_names(photos, tmp_path):
    still = {"image_size": 32, "epochs": 1, "learning_rate": 0}
    train("vgg-a", photos, tmp_path / "a", init_seed=5, **still)
    train("vgg-b", photos, tmp_path / "b", init_from=tmp_path / "a", **still)
    a, b = (keras.saving.load_model(tmp_path / name / "model.keras") for name in "ab")
    shared = [
        x.name
        for x in a.layers
        if x.weights and np.array_equal(x.kernel, b.get_layer(x.name).kernel)
    ]
    assert shared == [
        "block1_conv1",
        "block2_conv1",
        "block3_conv1",
        "block3_conv2",
        "fc1",
        "fc2",
        "predictions",
    ]


@pytest.mark.parametrize(
    ("mode", "moved"),
    [("head", []), ("upper", ["inception_5b_1x1"]), ("all", ["conv2_3x3", "inception_5b_1x1"])],
)
def test_each_mode_trains_its_own_layers(mode, moved, random_googlenet, photos, tmp_path):
    settings = {"image_size": 32, "validation_fraction": 0}
    if mode != "head":
        settings |= {"epochs": 2, "learning_rate": 1e-4}
    result = finetune("googlenet", photos, tmp_path, random_googlenet, mode=mode, **settings)
    before = applications.GoogLeNet(weights=random_googlenet)
    after = keras.saving.load_model(tmp_path / "model.keras")
    names = ("conv2_3x3", "inception_5b_1x1")
    assert [
        n
        for n in names
        if not np.array_equal(before.get_layer(n).kernel, after.get_layer(n).kernel)
    ] == moved
    assert result.test["top1"] == 1
    assert all(layer.trainable for layer in after.layers)


def test_fine_tuning_on_two_replicas_in_bfloat16_saves_float32(random_googlenet, photos, tmp_path):
    settings = {"image_size": 80, "epochs": 1, "learning_rate": 1e-4, "auxiliary_weight": 0.3}
    with pytest.warns(DeepconvWarning, match="aux1 and aux2 are untrained"):
        result = finetune(
            "googlenet",
            photos,
            tmp_path,
            random_googlenet,
            strategy="mirrored",
            precision="bfloat16",
            **settings,
        )
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert result.test["top1"] == 1 and result.history[-1]["aux2_loss"] > 0
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}
    assert not any(layer.name.startswith("aux") for layer in model.layers)


def test_fine_tuning_keeps_the_head_if_training_only_harms_it(random_googlenet, photos, tmp_path):
    settings = {
        "image_size": 32,
        "epochs": 9,
        "weight_decay": 0.9,
        "learning_rate": 0.01,
        "stop_after": 2,
    }
    result = finetune("googlenet", photos, tmp_path / "a", random_googlenet, **settings)
    finetune("googlenet", photos, tmp_path / "b", random_googlenet, mode="head", image_size=32)
    assert (result.best_epoch, len(result.history)) == (0, 1 + 9 // 2 + 2)
    np.testing.assert_allclose(
        saved_weights(tmp_path / "a"), saved_weights(tmp_path / "b"), rtol=1e-4
    )

    two = write_color_photos(tmp_path / "two", 8, ("x", "y"), first=100)
    assert finetune(tmp_path / "a", two, tmp_path / "c", mode="head").test["top1"] == 1


@pytest.mark.filterwarnings("ignore::keras_deepconv.errors.DeepconvWarning")
def test_a_head_on_every_stage_opens_in_the_builder_and_starts_other_runs(
    random_googlenet, photos, tmp_path
):
    finetune("googlenet", photos, tmp_path / "a", random_googlenet, mode="head", image_size=64)
    path = tmp_path / "a/model.keras"
    stored = keras.saving.load_model(path)
    rebuilt = applications.GoogLeNet(weights=path, classes=3, input_shape=(64, 64, 3))
    x = applications.preprocess_input(noise(64, 64)[None])
    assert stored.get_layer("predictions").kernel.shape == (3 * 512 + 528 + 2 * 832 + 1024, 3)
    np.testing.assert_allclose(rebuilt(x), stored(x), atol=1e-6)
    assert applications.GoogLeNet(False, path, pooling="avg").output_shape == (None, 1024)
    assert evaluate(tmp_path / "a", photos, protocol="dense").top1 == 1

    still = {"epochs": 1, "image_size": 32, "learning_rate": 0, "auxiliary_weight": 0}
    train("googlenet", photos, tmp_path / "b", init_from=tmp_path / "a", **still)
    started = keras.saving.load_model(tmp_path / "b/model.keras")
    assert started.get_layer("predictions").kernel.shape == (1024, 3)
    np.testing.assert_array_equal(
        *(model.get_layer("inception_5b_1x1").kernel for model in (started, stored))
    )


def test_data_that_cannot_train_is_refused_before_the_folder_is_made(tmp_path):
    with pytest.raises(DataError, match="two classes"):
        train("vgg-a", write_color_photos(tmp_path / "one", 3, ("a",)), tmp_path / "run")
    write_color_photos(tmp_path / "split/train", 3, ("a", "b"))
    write_color_photos(tmp_path / "split/val", 3, ("a", "c"), first=9)
    with pytest.raises(DataError, match="no training photos of class 'c'"):
        train("vgg-a", tmp_path / "split", tmp_path / "run")
    with pytest.raises(UsageError, match="`batch_size` 256 must be a multiple of 3"):
        train("vgg-a", tmp_path / "split/train", tmp_path / "run", accumulation_steps=3)
    assert not (tmp_path / "run").exists()
