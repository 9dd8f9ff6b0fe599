"""What each version of each format wrote must keep opening. Never rewrite the samples."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv import Classifier, extract_features, find_recipe, finetune, train
from keras_deepconv.errors import DeepconvWarning, UsageError
from tests.support.runs import use_miniature
from tests.support.samples import ROOT

COLORS = ["blue", "green", "red"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the samples, as the working folder."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/v1", tmp_path / "v1"))
    return tmp_path / "v1"


@pytest.mark.parametrize("model", ["run", "vgg11-bn.tflite", "vgg11-bn.onnx"])
def test_models_still_answer(model, stored):
    if model != "run":
        pytest.importorskip("ai_edge_litert")
    answers = Classifier(stored / model).predict([f"photos/{name}/0.png" for name in COLORS], 1)
    assert [best.label for (best,) in answers] == COLORS


def test_a_finished_run_is_recognised_from_its_recipe_file(stored, monkeypatch):
    use_miniature(monkeypatch)
    metrics = json.loads((stored / "run/metrics.json").read_text())
    with pytest.warns(DeepconvWarning, match="already finished"):
        result = train("vgg-a", "photos", "run", recipe=find_recipe("recipe.json"))
    assert (result.history, result.test) == (metrics["history"], metrics["test"])


@pytest.mark.parametrize("folder", ["unfinished_train", "unfinished_finetune"])
def test_an_unfinished_run_takes_the_steps_that_its_own_release_would_have(
    folder, stored, monkeypatch
):
    """Both were stopped after step 5 of 12, and their settings are not passed again."""
    use_miniature(monkeypatch)
    assert tf.train.latest_checkpoint(f"{folder}/checkpoints").endswith("ckpt-5")
    if folder == "unfinished_train":
        result = train("vgg-a", "photos", folder)
    else:
        result = finetune("run", "photos", folder)

    assert result.history[-1]["step"] == 12 and (stored / folder / "model.keras").is_file()
    unbroken = json.loads((stored / "unbroken_histories.json").read_text())[folder]
    for row, expected in zip(result.history, unbroken, strict=True):
        assert {key: row[key] for key in expected} == pytest.approx(expected, rel=1e-3)


def test_features_are_still_known_to_be_finished(stored):
    result = extract_features("run", "photos", "features")
    assert np.load("features/features.npy").shape == (result.images, 16) == (12, 16)


def test_features_of_version_2_are_recognised_by_their_digests(stored):
    folder = shutil.copytree(ROOT / "tests/stored/v2/features", stored / "features2")
    before = (folder / "features.npy").stat().st_mtime_ns
    assert extract_features("run", "photos", folder).images == 12
    assert (folder / "features.npy").stat().st_mtime_ns == before
    expected = np.load("features/features.npy")
    np.testing.assert_allclose(np.load(folder / "features.npy"), expected, atol=1e-3)


def test_a_newer_run_is_refused(stored):
    (stored / "run/settings.json").write_text('{"format_version": 2}')
    with pytest.raises(UsageError, match="format version 2.*upgrade"):
        Classifier(stored / "run")
