import json
import subprocess

import numpy as np
import pytest

from tests.support.clusters import run_isolated
from tests.support.runs import miniature_command, saved_weights
from tests.support.samples import ROOT, write_color_photos

MIRRORED = ("--strategy=mirrored", "--cpu_replicas=2")
ADAMW = ("--optimizer=adamw", "--learning_rate=0.003")
EACH_OPTIMIZER = pytest.mark.parametrize(
    "choice", [(), pytest.param(ADAMW, marks=pytest.mark.slow)]
)


def training(photos, run, *flags):
    fixed = ("--model=vgg-a", "--recipe=modern", "--image_size=32", "--batch_size=8")
    return miniature_command("train", f"--data={photos}", f"--output_dir={run}", *fixed, *flags)


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


@EACH_OPTIMIZER
def test_two_worker_processes_train_and_evaluate_as_one_device_does(choice, color_photos, tmp_path):
    flags = ("--epochs=2", "--dropout=0", "--nobatch_norm", "--augmentation=googlenet", *choice)
    subprocess.run(training(color_photos, tmp_path / "one", *flags), cwd=ROOT, check=True)

    run_isolated("two_workers", *training(color_photos, tmp_path / "two", *flags))

    np.testing.assert_allclose(
        saved_weights(tmp_path / "two"), saved_weights(tmp_path / "one"), atol=1e-6
    )
    for key in ("loss", "validation_loss", "images", "validation_images"):
        found, expected = (metrics(tmp_path / name)["history"][-1][key] for name in ("two", "one"))
        np.testing.assert_allclose(found, expected, rtol=1e-5)
    flags = (f"--model={tmp_path / 'one'}", f"--data={color_photos}", f"--output_dir={tmp_path}")
    run_isolated("two_workers", *miniature_command("evaluate", *flags))
    scored = json.loads((tmp_path / "evaluation.json").read_text())
    assert scored["per_class"] == metrics(tmp_path / "one")["test"]["per_class"]


@EACH_OPTIMIZER
def test_parameter_server_training_counts_every_step_and_outlives_a_worker(choice, tmp_path):
    photos = write_color_photos(tmp_path / "photos", 80)
    subprocess.run(
        training(photos, tmp_path / "a", "--epochs=12", *choice, *MIRRORED), cwd=ROOT, check=True
    )

    command = training(photos, tmp_path / "b", "--epochs=12", *choice)
    run_isolated("parameter_server", tmp_path / "b/metrics.json", *command)

    mirrored, asynchronous = metrics(tmp_path / "a"), metrics(tmp_path / "b")
    assert asynchronous["test"]["top1"] >= mirrored["test"]["top1"] - 0.03 > 0.9
    # The step that was under way on the killed worker may be applied twice.
    assert 0 <= asynchronous["history"][-1]["step"] - mirrored["history"][-1]["step"] <= 1
