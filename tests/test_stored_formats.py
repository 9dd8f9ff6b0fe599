"""What version 1 of each format wrote must keep opening. Never rewrite the samples."""

import json
import shutil

import numpy as np
import pytest

from keras_deepconv import Classifier, extract_features, find_recipe, train
from keras_deepconv.errors import UsageError
from keras_deepconv.models.run_folder import RunFolder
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


def test_a_run_still_resumes_from_its_recipe_and_checkpoint(stored, monkeypatch):
    use_miniature(monkeypatch)
    metrics = json.loads((stored / "run/metrics.json").read_text())
    RunFolder(stored / "run").write_json("metrics.json", metrics | {"finished": False})
    (stored / "run/model.keras").unlink()

    result = train("vgg-a", "photos", "run", recipe=find_recipe("recipe.json"))

    assert (result.history, result.test["top1"]) == (metrics["history"], 1)


def test_features_are_still_known_to_be_finished(stored):
    result = extract_features("run", "photos", "features")
    assert np.load("features/features.npy").shape == (result.images, 16) == (12, 16)


def test_a_newer_run_is_refused(stored):
    (stored / "run/settings.json").write_text('{"format_version": 2}')
    with pytest.raises(UsageError, match="format version 2.*upgrade"):
        Classifier(stored / "run")
