"""What a run reports means what it says."""

import json
import shutil

import pytest

from keras_deepconv import evaluate, finetune, train, train_svm
from keras_deepconv.errors import DataError, DeepconvWarning
from tests.support.samples import write_color_photos

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

HEAD = {"image_size": 32, "mode": "head"}


@pytest.fixture(scope="module")
def parent(photos, weights, tmp_path_factory):
    return finetune("tiny", photos, tmp_path_factory.mktemp("parent"), weights, **HEAD)


@pytest.mark.parametrize("job", ["finetune", "train", "svm"])
def test_a_run_remembers_the_photos_of_the_run_that_it_started_from(job, parent, photos, tmp_path):
    start = shutil.copy(f"{parent.output_dir}/model.keras", tmp_path / "copied.keras")
    new_photos, run = write_color_photos(tmp_path / "new", 8, first=100), tmp_path / "run"
    if job == "finetune":
        finetune(start, new_photos, run, mode="head")
    elif job == "train":
        settings = {"image_size": 32, "epochs": 1, "batch_norm": False, "learning_rate": 1e-4}
        train("tiny", new_photos, run, init_from=start, **settings)
    else:
        train_svm(start, new_photos, run, scales=None)

    report = evaluate(run, photos)

    assert (report.images, report.left_out) == (parent.photos["test"], 48 - parent.photos["test"])


def test_a_runs_own_test_leaves_out_what_trained_its_start(parent, photos, tmp_path):
    result = finetune(parent.output_dir, photos, tmp_path, mode="head", test_fraction=0.5)
    assert result.test["images"] == parent.photos["test"] < result.photos["test"]
    assert result.test["left_out"] == result.photos["test"] - parent.photos["test"]


def test_no_accuracy_is_reported_when_the_start_has_seen_every_test_photo(
    photos, weights, tmp_path
):
    with pytest.warns(DeepconvWarning, match="no test photos"):
        finetune("tiny", photos, tmp_path / "a", weights, test_fraction=0, **HEAD)
    with pytest.warns(DeepconvWarning, match="Every test photo trained or chose"):
        assert finetune(tmp_path / "a", photos, tmp_path / "b", mode="head").test is None
    with pytest.raises(DataError, match="Every photo"):
        evaluate(tmp_path / "b", photos)


def test_retraining_on_other_classes_names_those_that_are_dropped(parent, tmp_path):
    data = write_color_photos(tmp_path / "data", 6, ("blue", "teal"), first=100)
    with pytest.warns(DeepconvWarning, match="no longer 'green', 'red'"):
        finetune(parent.output_dir, data, tmp_path / "run", mode="head")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["dropped_classes"] == ["green", "red"]


def test_a_short_run_at_chance_does_not_stop_early_and_says_that_it_learned_nothing(
    photos, tmp_path
):
    # With this recipe, all 33 training photos make one step, and four plateaus take 5 epochs.
    stuck = {"learning_rate": 0, "initializer": "paper", "patience": 1, "epochs": 12}
    with pytest.warns(DeepconvWarning, match="ended no better than guessing: after 12 steps"):
        result = train("tiny", photos, tmp_path, recipe="vgg", image_size=32, **stuck)
    assert len(result.history) == 12
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert "no better than guessing" in metrics["stopped_because"]
