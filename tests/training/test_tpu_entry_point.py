"""The TPU entry point on logical CPUs. Only a real TPU proves more."""

import json

import numpy as np
import pytest

from keras_deepconv import strategies
from keras_deepconv.cli.main import main as plain_main
from tests.support.learners import after_steps, make_learner
from tests.support.runs import saved_weights, use_miniature
from tests.support.tfds_sets import build_tfds

pytest.importorskip("orbit", reason="needs the tpu extra")

from tpu.orbit_driver import OrbitDriver
from tpu.train import main, with_defaults


def test_orbit_drives_the_same_step():
    learner = make_learner(strategies.open_strategy("mirrored"), xla=True)
    found = after_steps(learner, 3, driver=OrbitDriver)
    np.testing.assert_allclose(found, after_steps(make_learner(), 3), atol=1e-5)


def test_the_entry_point_trains_what_train_does(color_photos, tmp_path, monkeypatch):
    use_miniature(monkeypatch)
    build_tfds(color_photos, tmp_path / "sets")
    flags = ["--model=vgg-a", "--data=tfds:local_photos", f"--data_dir={tmp_path}/sets"]
    flags += ["--strategy=mirrored", "--image_size=32", "--batch_size=8", "--epochs=2"]

    assert main([*flags, f"--output_dir={tmp_path}/a"]) == 0
    assert plain_main(["train", *flags, "--precision=bfloat16", f"--output_dir={tmp_path}/b"]) == 0

    assert (
        json.loads((tmp_path / "a/settings.json").read_text())["settings"]["precision"]
        == "bfloat16"
    )
    np.testing.assert_allclose(
        saved_weights(tmp_path / "a"), saved_weights(tmp_path / "b"), atol=1e-3
    )


def test_googlenets_tpu_batch_is_not_forced_on_other_recipes():
    assert "--batch_size=256" in with_defaults([])
    assert "--learning_rate=0.028" not in with_defaults(["--model", "VGG16"])
