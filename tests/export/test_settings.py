"""What `export_model` refuses before it does any work, and what a model card may claim."""

import json
import shlex
from pathlib import Path

import pytest

from keras_deepconv import export_model
from keras_deepconv.errors import DeepconvWarning, UsageError
from keras_deepconv.export import model_card, saved_model, serving_files
from keras_deepconv.export.job import Settings
from keras_deepconv.export.publishing import ServedModel, ServingFolder
from keras_deepconv.labels import Classes
from keras_deepconv.models.seen_photos import SeenPhotos
from tests.support.samples import ROOT

TESTED = {"protocol": "center", "images": 40, "top1": 0.875, "top1_interval": [0.74, 0.95]}


class Model:
    side, scale = 224, 256

    def __init__(self, names="ab", **provenance):
        self.classes, self.provenance = Classes.named(names), provenance


def card_of(*models, protocol="center", **settings):
    return model_card.describe(models, protocol, Settings(Path(), "saved_model", **settings))


def markdown_of(card, folder):
    model_card.write(folder, "name", card, [])
    return (folder / "model_card.md").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "onnx", "top_k": 3}, "`top_k` has no effect"),
        ({"target": "litert", "device": "cpu"}, "`device` has no effect"),
        ({"target": "onnx", "protocol": "crops10"}, "`protocol` has no effect"),
        ({"target": "onnx", "scales": [256]}, "`scales` has no effect"),
        ({"min_agreement": 0.9}, "`min_agreement` has no effect"),
        ({"data_dir": "sets"}, "`data_dir` has no effect"),
        ({"label_column": "kind"}, "`label_column` has no effect"),
        ({"target": "litert", "precision": "int8"}, "needs `data`"),
        ({"target": "litert", "precision": "int8", "min_agreement": 90}, "from 0 to 1"),
        ({"target": "onnx", "precision": "int8"}, "`precision` must be"),
        ({"name": ""}, "`name` must be"),
        ({"output_dir": "gs://bucket/model"}, "on this machine"),
        ({"output_dir": __file__}, "is a file"),
        ({"model": ROOT / "tests/stored/v1/vgg11-bn.onnx"}, "is an export already"),
        ({"model": ["vgg11", "vgg13"], "target": "onnx"}, "holds one model"),
    ],
)
def test_a_wrong_or_idle_setting_is_refused_by_name(settings, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        export_model(**{"model": "googlenet", "output_dir": tmp_path / "out"} | settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "settings", [{"precision": "bfloat16"}, {"protocol": "crops10"}, {"scales": [384]}]
)
def test_a_runs_accuracy_is_not_that_of_an_export_with_other_settings(settings, tmp_path):
    assert card_of(Model(test=TESTED))["accuracy"] == TESTED
    card = card_of(Model(test=TESTED), **settings)
    assert (card["accuracy"], card["original_accuracy"]) == (None, TESTED)
    assert "Not measured for this export" in markdown_of(card, tmp_path)


@pytest.mark.parametrize("known", [{"held_out": True}, {"held_out": False}, {}])
def test_a_card_says_held_out_only_if_that_is_known(known, tmp_path):
    text = markdown_of(card_of(Model(test=TESTED | known)), tmp_path)
    assert "Top-1 87.5%" in text
    assert ("held-out" in text) == (known == {"held_out": True})


def test_an_ensembles_card_keeps_each_models_photos_and_neither_accuracy(tmp_path):
    seen = [SeenPhotos.of_digests([digit * 64]) for digit in "ab"]
    card = card_of(*(Model(test=TESTED, **one.as_provenance()) for one in seen))
    text = markdown_of(card, tmp_path)
    stored = json.loads((tmp_path / "model_card.json").read_text())
    assert [SeenPhotos.stored_in(model) for model in stored["models"]] == seen
    assert stored["models"][0]["seen_photos"] not in text and "87.5" not in text


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Publishes a card and a configuration, without the time that a graph takes."""
    monkeypatch.setattr(saved_model, "write", lambda *arguments: None)

    def publish(model, name=None):
        card = card_of(model)
        folder = ServingFolder(Settings(tmp_path / "base", "saved_model", name=name), card)
        return folder.publish(ServedModel({}, [], {}, [], lambda draft: None), card)

    return publish


def test_the_commands_always_agree_with_the_configuration(publish, tmp_path):
    config = tmp_path / "base" / serving_files.MODEL_CONFIG
    publish(Model(), "first")
    with pytest.raises(UsageError, match="serves this folder as 'first', not as 'second'"):
        publish(Model(), "second")

    config.write_text(config.read_text().replace("/models/first", "/srv/edited"))
    export = publish(Model())
    words = shlex.split(export.docker)
    assert (export.name, Path(export.path).name) == ("first", "2")
    assert "target=/srv/edited," in words[words.index("--mount") + 1]
    assert words[-1] == "--model_config_file=/srv/edited/models.config"
    assert export.curl.endswith("/models/first:predict")

    config.write_text("not a configuration")
    with pytest.raises(UsageError, match="Cannot read .*models.config"):
        publish(Model())


@pytest.mark.parametrize("other", [Model("xy"), Model(task="detector"), Model(multi_label=True)])
def test_another_model_takes_over_a_served_folder_only_on_purpose(other, publish):
    publish(Model())
    with pytest.raises(UsageError, match="A running server would switch.*`name=base`"):
        publish(other)
    assert Path(publish(other, "base").path).name == "2"


def test_a_new_version_with_one_more_class_is_published_with_a_warning(publish):
    publish(Model("ac"))
    with pytest.warns(DeepconvWarning, match="classes differ"):
        assert Path(publish(Model("abc")).path).name == "2"
