"""A run never loses its model, and never publishes one that is not what was asked for."""

import json
import shutil

import pytest
import tensorflow as tf

from keras_deepconv import Classifier, finetune, train, train_detector, train_svm
from keras_deepconv.errors import DeepconvWarning, TrainingError, UsageError
from keras_deepconv.training import classifiers, runs
from tests.support.box_sets import voc_xml, write_scenes
from tests.support.samples import write_color_photos
from tests.support.tiny_networks import tiny_weights

QUICK = {"image_size": 32, "batch_size": 8, "epochs": 2}
HEAD = {"image_size": 32, "mode": "head"}


def test_a_second_job_cannot_enter_a_folder_that_is_in_use(photos, weights, tmp_path, before_step):
    def second_job():
        with pytest.raises(UsageError, match="Another job is writing to"):
            finetune("tiny", photos, tmp_path, weights, **QUICK)
        attempts.append("refused")

    attempts = []
    before_step(2, second_job)
    assert finetune("tiny", photos, tmp_path, weights, **QUICK).test["top1"] == 1
    assert attempts == ["refused"]


def test_a_job_that_started_at_the_same_moment_does_not_replace_the_faster_one(
    photos, weights, tmp_path, monkeypatch
):
    other_photos, scan = write_color_photos(tmp_path / "other", 6, ("x", "y")), runs.scan

    def scan_while_another_job_finishes(*arguments):
        monkeypatch.setattr(runs, "scan", scan)
        finetune("tiny", other_photos, tmp_path / "run", weights, **HEAD)
        return scan(*arguments)

    monkeypatch.setattr(runs, "scan", scan_while_another_job_finishes)
    with pytest.raises(UsageError, match="Another job wrote to"):
        finetune("tiny", photos, tmp_path / "run", weights, **HEAD)
    assert Classifier(tmp_path / "run").class_names == ("x", "y")


@pytest.mark.parametrize(("job", "settings"), [(finetune, HEAD), (train_svm, {"scales": None})])
def test_starting_weights_are_known_by_content_and_not_by_path(job, settings, photos, tmp_path):
    first_path = tiny_weights(tmp_path)
    first = job("tiny", photos, tmp_path / "run", first_path, **settings)
    moved = first_path.rename(tmp_path / "moved.weights.h5")
    with pytest.warns(DeepconvWarning, match="already finished"):
        assert job("tiny", photos, tmp_path / "run", moved, **settings).history == first.history
    tiny_weights(tmp_path, seed=1).rename(first_path)
    with pytest.raises(UsageError, match="it started from other weights"):
        job("tiny", photos, tmp_path / "run", first_path, **settings)


def test_a_run_inside_its_data_folder_is_not_read_back_as_a_class(color_photos, weights):
    finetune("tiny", color_photos, color_photos / "run", weights, **HEAD)
    assert list((color_photos / "run").glob("*.png"))
    second = finetune("tiny", color_photos, color_photos / "run2", weights, **HEAD)
    assert second.classes == ["blue", "green", "red"]


def test_the_model_is_saved_when_its_test_fails(photos, weights, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(classifiers, "score_classes", lambda *_, **__: 1 / 0)
        finetune("tiny", photos, tmp_path, weights, **HEAD)
    assert Classifier(tmp_path).predict(photos / "red/000.jpg")[0][0].label == "red"
    assert finetune("tiny", photos, tmp_path, weights, **HEAD).test["top1"] == 1


def test_a_detector_whose_test_photos_have_no_boxes_is_saved(weights, tmp_path):
    voc = tmp_path / "voc"
    write_scenes(voc, 10)
    (voc / "ImageSets/Main").mkdir(parents=True)
    (voc / "ImageSets/Main/train.txt").write_text("\n".join(f"{n:03}" for n in range(8)))
    (voc / "ImageSets/Main/test.txt").write_text("008\n009")
    for name in ("008", "009"):
        (voc / f"Annotations/{name}.xml").write_text(voc_xml([]))
    settings = {"image_size": 64, "epochs": 1, "search_size": 0, "scoring": "softmax"}
    with pytest.warns(DeepconvWarning, match="No test photo has a label"):
        result = train_detector(
            "tiny", voc, tmp_path / "run", weights, proposals=voc / "boxes.csv", **settings
        )
    assert result.test is None and (tmp_path / "run/model.keras").is_file()


def test_a_class_that_vanishes_before_the_head_is_fitted_stops_the_run(
    color_photos, weights, tmp_path, monkeypatch
):
    def hide_a_class(*_):
        (color_photos / "red").rename(tmp_path / "hidden")

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="class 'red'"):
        patch.setattr(runs, "log_summary", hide_a_class)
        finetune("tiny", color_photos, tmp_path / "run", weights, **HEAD)
    assert not (tmp_path / "run/model.keras").exists()

    (tmp_path / "hidden").rename(color_photos / "red")
    assert finetune("tiny", color_photos, tmp_path / "run", weights, **HEAD).test["top1"] == 1


@pytest.mark.parametrize("strategy", ["one_device", "mirrored"])
def test_a_class_that_vanishes_between_steps_stops_the_run(
    strategy, color_photos, tmp_path, before_step
):
    before_step(2, lambda: shutil.rmtree(color_photos / "red"))
    settings = QUICK | {"epochs": 20, "cache_gb": 0, "strategy": strategy}
    with pytest.raises(TrainingError, match="photos of class 'red' can no longer be read"):
        train("tiny", color_photos, tmp_path / "run", **settings)
    assert not (tmp_path / "run/model.keras").exists()


def test_a_full_disk_is_named_and_leaves_only_the_last_good_checkpoint(
    photos, tmp_path, before_step, monkeypatch
):
    def fail_half_way(manager, number):
        (tmp_path / f"checkpoints/ckpt-{number}_temp").mkdir()
        (tmp_path / f"checkpoints/ckpt-{number}_temp/part-00000.tempstate1").touch()
        raise tf.errors.ResourceExhaustedError(None, None, "part-00000; No space left on device")

    with monkeypatch.context() as patch, pytest.raises(TrainingError) as caught:
        before_step(1, lambda: patch.setattr(tf.train.CheckpointManager, "save", fail_half_way))
        train("tiny", photos, tmp_path, **QUICK)

    assert "the disk is full" in str(caught.value) and "batch" not in str(caught.value)
    left = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert left == ["checkpoint", "ckpt-0.data-00000-of-00001", "ckpt-0.index"]
    assert len(train("tiny", photos, tmp_path, **QUICK).history) == 2
    assert json.loads((tmp_path / "metrics.json").read_text())["finished"]
