"""Where a run's settings come from, and those that are refused."""

import dataclasses
import inspect
import logging

import numpy as np
import pytest

import keras_deepconv
from keras_deepconv import finetune, train, train_detector, train_localizer
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.proposals import SEARCH_SIZE
from keras_deepconv.errors import DeepconvWarning, UsageError
from keras_deepconv.training import recipes
from keras_deepconv.training.options import RunOptions
from keras_deepconv.training.settings import TrainingSettings
from tests.support.box_sets import write_scenes
from tests.support.runs import saved_weights
from tests.support.samples import write_color_photos

COMMON = ("epochs", "batch_size", "learning_rate", "image_size")


def interrupt():
    raise KeyboardInterrupt


def test_the_typed_settings_are_those_of_the_records():
    records = (RunOptions, DataOptions, keras_deepconv.Recipe, keras_deepconv.Augmentation)
    fields = {field.name for record in records for field in dataclasses.fields(record)}
    assert {*TrainingSettings.__annotations__, *COMMON, "seed"} == fields


@pytest.mark.parametrize(
    ("job", "recipe"),
    [(finetune, "finetune"), (train_localizer, "localizer"), (train_detector, "detector")],
)
def test_the_defaults_that_a_signature_shows_are_those_that_apply(job, recipe):
    shown = {name: one.default for name, one in inspect.signature(job).parameters.items()}
    assert all(shown[name] == getattr(keras_deepconv.find_recipe(recipe), name) for name in COMMON)
    assert shown["seed"] == RunOptions().seed
    assert shown.get("search_size", SEARCH_SIZE) == SEARCH_SIZE


@pytest.mark.parametrize(
    ("job", "settings"),
    [
        (finetune, {"scales": (256, 300)}),
        (finetune, {"crop": "scale", "area": (0.5, 1)}),
        (finetune, {"mode": "head", "epochs": 12}),
        (finetune, {"mode": "head", "learning_rate": 0.1}),
        (finetune, {"mode": "head", "flip": False}),
        (finetune, {"patience": 2}),
        (finetune, {"schedule": "plateau", "decay_epochs": 2}),
        (finetune, {"initializer": "he"}),
        (finetune, {"color_statistics": "data"}),
        (finetune, {"auxiliary_weight": 0.3}),
        (finetune, {"validation_fraction": 0, "stop_after": 2}),
        (train_localizer, {"random_interpolation": True}),
        (train_detector, {"balance_classes": True}),
        (train_detector, {"mode": "warp", "area": (0.5, 1)}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value.__name__,
)
def test_a_setting_with_no_effect_is_refused_by_name(job, settings, photos, weights, tmp_path):
    data = photos
    if job is not finetune:
        data = tmp_path / "voc"
        write_scenes(data, 4)
    with pytest.raises(UsageError, match=f"`{list(settings)[-1]}` has no effect"):
        job("tiny", data, tmp_path / "run", weights, **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("held_out", "setting"),
    [("val", "validation_fraction"), ("val", "test_fraction"), ("test", "test_fraction")],
)
def test_a_share_for_a_split_that_the_data_has_is_refused(held_out, setting, tmp_path):
    write_color_photos(tmp_path / "data/train", 3)
    write_color_photos(tmp_path / "data" / held_out, 3, first=9)
    with pytest.raises(UsageError, match=f"`{setting}` has no effect"):
        train("tiny", tmp_path / "data", tmp_path / "run", **{setting: 0.3})


def test_a_run_resumes_from_its_own_settings_whatever_the_defaults_have_become(
    photos, weights, tmp_path, before_step, monkeypatch, caplog
):
    settings = {"mode": "all", "image_size": 32, "epochs": 3, "seed": 4, "flip": False}
    unbroken = finetune("tiny", photos, tmp_path / "unbroken", weights, **settings)
    before_step(3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        finetune("tiny", photos, tmp_path / "broken", weights, **settings)

    changed = recipes.RECIPES["finetune"].replace(momentum=0.5, augmentation="vgg", monitor="loss")
    monkeypatch.setitem(recipes.RECIPES, "finetune", changed)
    with pytest.raises(UsageError, match="epochs was 3 and is now 2"):
        finetune("tiny", photos, tmp_path / "broken", weights, epochs=2)
    with caplog.at_level(logging.INFO, "keras_deepconv"):
        resumed = finetune("tiny", photos, tmp_path / "broken", weights)

    assert "began with: epochs=3, flip=False, image_size=32, mode='all', seed=4." in caplog.text
    losses = [[row.get("loss") for row in run.history] for run in (resumed, unbroken)]
    assert losses[0] == losses[1]
    np.testing.assert_array_equal(
        saved_weights(tmp_path / "broken"), saved_weights(tmp_path / "unbroken")
    )


def test_a_finished_run_is_not_returned_for_a_command_that_drops_a_flag(photos, weights, tmp_path):
    finetune("tiny", photos, tmp_path, weights, mode="head", image_size=32)
    with pytest.raises(UsageError, match="mode was 'head' and is now 'upper'"):
        finetune("tiny", photos, tmp_path, weights, image_size=32)
    with pytest.warns(DeepconvWarning, match="already finished"):
        finetune("tiny", photos, tmp_path, weights, mode="head", image_size=32)


def test_a_detector_resumes_exactly_and_refuses_changed_boxes(weights, tmp_path, before_step):
    voc = tmp_path / "voc"
    write_scenes(voc, 12, 2)
    regions = voc / ".regions.csv"  # Hidden, so that it is not taken for annotations.
    regions.write_text((voc / "boxes.csv").read_text())
    settings = {"image_size": 64, "epochs": 2, "search_size": 0, "proposals": regions}
    unbroken = train_detector("tiny", voc, tmp_path / "unbroken", weights, **settings)

    before_step(unbroken.history[0]["step"] + 2, interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_detector("tiny", voc, tmp_path / "broken", weights, **settings)
    train_detector("tiny", voc, tmp_path / "broken", weights, **settings)

    np.testing.assert_array_equal(
        saved_weights(tmp_path / "broken"), saved_weights(tmp_path / "unbroken")
    )
    path = voc / "Annotations/000.xml"
    path.write_text(path.read_text().replace("</xmin>", ".5</xmin>"))
    with pytest.raises(UsageError, match="holds another run: boxes was"):
        train_detector("tiny", voc, tmp_path / "broken", weights, **settings)
