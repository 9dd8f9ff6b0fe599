"""TFDS, on a real data set built here and on mocks. Nothing is downloaded."""

import itertools

import numpy as np
import pytest
import tensorflow_datasets as tfds

from keras_deepconv import check, evaluate, finetune
from keras_deepconv.data.formats import tfds_source
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.data.source import Shard
from keras_deepconv.errors import DataError
from keras_deepconv.images.reading import read_photo
from tests.support.samples import write_color_photos
from tests.support.tfds_sets import build_tfds


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("tfds")
    photos = write_color_photos(root / "photos", 20)
    build_tfds(photos, root / "sets")
    return photos, root / "sets"


def test_photos_arrive_undecoded_with_their_labels(built):
    photos, data_dir = built
    source = open_source("tfds:local_photos", DataOptions(data_dir))
    found = sorted((example.label, content) for example, content in source.items())
    assert found == sorted((path.parent.name, path.read_bytes()) for path in photos.glob("*/*"))


def test_an_epoch_is_shuffled_complete_repeatable_and_sharded(built, monkeypatch):
    monkeypatch.setattr(tfds_source, "_SHUFFLE_BUFFER", 8)
    source = open_source("tfds:local_photos", DataOptions(built[1]))
    contents = {example.name: content for example, content in source.items()}
    chosen = scan(source).readable[1::2]

    def epoch(seed, shard):
        items = list(source.shuffled(chosen, np.random.default_rng(seed), shard))
        assert all(content == contents[example.name] for example, content in items)
        return [example.name for example, _ in items]

    assert epoch(0, Shard()) == epoch(0, Shard()) != epoch(1, Shard())
    halves = epoch(0, Shard(0, 2)) + epoch(0, Shard(1, 2))
    assert sorted(halves) == sorted(example.name for example in chosen)


@pytest.mark.filterwarnings("ignore:Left out")
def test_every_command_reads_tfds(built, random_googlenet, tmp_path):
    data, where = "tfds:local_photos", {"data_dir": built[1]}
    assert check(data, **where).classes == {"blue": 20, "green": 20, "red": 20}
    run = finetune("googlenet", data, tmp_path, random_googlenet, epochs=1, image_size=32, **where)
    scored = evaluate(tmp_path, data, **where)
    assert (scored.images, scored.top1) == (run.photos["test"], run.test["top1"])
    assert scored.top1 > 0.8


@pytest.mark.parametrize(
    ("name", "first_class"),
    [("imagenet2012", "n01440764"), ("tf_flowers", None), ("cifar10", None)],
)
def test_standard_sets_under_mocks(name, first_class, tmp_path):
    with tfds.testing.mock_data(num_examples=6):
        source = open_source(f"tfds:{name}", DataOptions(tmp_path))
        items = list(itertools.islice(source.items(), 6))
    assert len(items) == 6
    assert all(read_photo(content).shape[2] == 3 for _, content in items)
    assert first_class in (None, source.class_names[0])


def test_an_unknown_or_unsuitable_set_is_named(tmp_path):
    with pytest.raises(DataError, match="tfds:no_such_set"):
        open_source("tfds:no_such_set", DataOptions(tmp_path))
    with tfds.testing.mock_data(), pytest.raises(DataError, match="not an image-classification"):
        open_source("tfds:iris", DataOptions(tmp_path))
