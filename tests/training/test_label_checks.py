"""`check` with a model: wrong labels and near-duplicates."""

import json

import numpy as np
import pytest
from PIL import Image

from keras_deepconv import check
from keras_deepconv.cli.main import main
from keras_deepconv.data.source import Example
from keras_deepconv.errors import UsageError
from keras_deepconv.training.label_checks.near_duplicates import across_splits
from keras_deepconv.training.label_checks.suspects import rank_suspects
from tests.support.box_sets import write_scenes
from tests.support.samples import blobs


def test_the_command_ranks_a_misfiled_photo_first_and_draws_it(
    color_photos, weights, tmp_path, capsys
):
    (color_photos / "red/003.jpg").rename(color_photos / "blue/stray.jpg")
    flags = ["check", f"--data={color_photos}", "--model=tiny", f"--weights={weights}"]

    assert main([*flags, f"--output_dir={tmp_path}/out", "--format=json"]) == 0

    first, *others = json.loads(capsys.readouterr().out)["suspects"]
    assert (first["file"], first["label"], first["likely"]) == ("blue/stray.jpg", "blue", "red")
    assert len(others) == 35 and all(one["likely"] == one["label"] for one in others)
    assert (tmp_path / "out/suspects.png").is_file()
    assert main(flags) == 0
    assert "blue/stray.jpg is labelled blue, and is likely red" in capsys.readouterr().out


def test_copies_do_not_vouch_for_their_wrong_label():
    random = np.random.default_rng(0)
    truth = np.arange(60) % 2
    features = random.normal(size=(60, 200)) + 0.5 * truth[:, None]
    examples = [Example(str(n), "ab"[label], digest=str(n)) for n, label in enumerate(truth)]
    copies = [Example(f"copy {n}", "b", digest="copy") for n in range(5)]
    features = np.vstack([features, *[random.normal(size=200)] * 5])

    first = rank_suspects(features, examples + copies)[:5]

    assert [(one["file"][:4], one["likely"]) for one in first] == [("copy", "a")] * 5


def test_a_resized_copy_in_another_split_is_listed(weights):
    photos = [blobs(96, 96, seed) for seed in range(12)]
    smaller = Image.fromarray(photos[3]).resize((80, 80), Image.Resampling.BICUBIC)
    data = {"train": (photos, ["a", "b"] * 6), "test": ([smaller, blobs(96, 96, 50)], ["b", "a"])}
    first = check(data, model="tiny", weights=weights).near_duplicates[0]
    assert (first["file"], first["split"], first["twin"]) == ("photo 12", "test", "photo 3")


def test_twins_within_one_split_are_not_listed():
    features = np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 4, 1]], "float32")
    splits = ["train", "train", "test", "test", "validation"]
    found = across_splits(features, [Example(str(n), "a", s) for n, s in enumerate(splits)])
    assert [(one["file"], one["twin"]) for one in found] == [("2", "4"), ("3", "4")]
    assert found[0]["similarity"] == pytest.approx(4 / np.sqrt(17))


def test_a_model_that_would_have_no_effect_is_refused(weights, photos, tmp_path):
    write_scenes(tmp_path, 4)
    tags = ([blobs(32, 32, seed) for seed in range(4)], [["a", "b"], ["a"], ["b"], ["a"]])
    for data, message in ((tmp_path, "has boxes"), (tags, "one label for each photo")):
        with pytest.raises(UsageError, match=message):
            check(data, model="tiny", weights=weights)
    with pytest.raises(UsageError, match="no effect without `model`"):
        check(photos, weights=weights)
