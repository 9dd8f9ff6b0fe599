"""Arrays, pairs, DataFrames and `tf.data` data sets as `data`."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_deepconv import check, evaluate, extract_features, read_photo, train
from keras_deepconv.data.formats.memory import tf_datasets
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from tests.support.own_models import NAMES, color_arrays, small_classifier
from tests.support.samples import encoded

IMAGES, LABELS = color_arrays(30)
WORDS = [NAMES[label] for label in LABELS]


def contents(data, **options):
    """Each photo's label and split, by its pixels."""
    source = open_source(data, DataOptions(**options))
    examples = scan(source).readable
    assign_splits(examples)
    return {read_photo(photo).tobytes(): (e.label, e.split) for e, photo in source.read(examples)}


def dataset():
    return tf.data.Dataset.from_tensor_slices((IMAGES, WORDS))


@pytest.mark.parametrize(
    "make",
    [
        lambda: (list(IMAGES), np.array(WORDS)),
        lambda: [tf.constant(IMAGES), pd.Series(WORDS)],
        lambda: zip(map(Image.fromarray, IMAGES), WORDS, strict=True),
        lambda: pd.DataFrame({"pixels": list(IMAGES), "species": WORDS}),
        lambda: pd.DataFrame({"image": list(IMAGES)}).join(pd.get_dummies(WORDS)),
        lambda: dataset().shuffle(30).batch(4),
        lambda: dataset().map(lambda image, label: {"image": image, "label": label}),
    ],
)
def test_every_form_gives_the_same_photos_labels_and_splits(make):
    assert contents(make()) == contents((IMAGES, WORDS))


@pytest.mark.parametrize(
    "labels",
    [LABELS, LABELS[:, None], LABELS.astype(float), np.eye(3)[LABELS], tf.constant(LABELS)],
)
def test_numbers_and_one_hot_rows_take_their_class_names(labels):
    assert contents((IMAGES, labels), class_names=NAMES) == contents((IMAGES, WORDS))


@given(st.lists(st.integers(0, 30), min_size=2, max_size=12), st.randoms())
def test_numbered_classes_are_in_numeric_order_and_splits_ignore_the_rows_order(labels, random):
    pairs = list(zip(IMAGES, labels, strict=False))
    assert open_source(pairs).class_names == [str(number) for number in sorted(set(labels))]
    assert contents(random.sample(pairs, len(pairs))) == contents(pairs)


def test_paths_in_memory_are_split_as_their_folder_is(color_photos, monkeypatch):
    monkeypatch.chdir(color_photos)
    paths = sorted(color_photos.glob("*/*.jpg"))
    words, expected = [path.parent.name for path in paths], contents(color_photos)
    frame = pd.DataFrame({"name": [p.name for p in paths], "where": paths, "label": words})
    for data in (
        list(zip(paths, words, strict=True)),
        ([str(path.relative_to(color_photos)) for path in paths], words),
        ([path.read_bytes() for path in paths], words),
        frame.sample(frac=1, random_state=0),
        tf.data.Dataset.from_tensor_slices((list(map(str, paths)), words)),
        keras.utils.image_dataset_from_directory(color_photos, verbose=False),
    ):
        assert contents(data) == expected
    assert open_source([(paths[0], "a"), (paths[1], "b")]).class_names == ["a", "b"]
    assert open_source((paths[:2], ["a", "b"])).class_names == ["a", "b"]


def test_given_splits_are_kept():
    parts = {"train": slice(18), "Valid": slice(18, 24), "test": slice(24, 30)}
    by_key = contents({name: (IMAGES[rows], WORDS[rows]) for name, rows in parts.items()})
    expected = ["train"] * 18 + ["validation"] * 6 + ["test"] * 6
    assert [by_key[image.tobytes()][1] for image in IMAGES] == expected
    assert contents(pd.DataFrame({"x": list(IMAGES), "label": WORDS, "part": expected})) == by_key


def test_several_labels_and_missing_ones():
    tags = [["a", "b"], ["b"], [], None]
    frame = pd.DataFrame({"image": list(IMAGES[:4]), "tags": tags})
    for data in ((IMAGES[:4], tags), frame):
        with pytest.warns(DeepconvWarning, match="Left out 1 photo.*'photo 3'"):
            source = open_source(data)
        assert source.is_multi_label
        assert [list(source.labels_of(e)) for e, _ in source.items()] == tags[:3]
    assert open_source(frame.assign(tags=["a;b", "b", "a", "a"])).is_multi_label
    assert open_source((IMAGES[:2], [[1, 1, 0], [0, 0, 1]])).class_names == ["0", "1", "2"]


def test_grey_and_encoded_photos_are_read_and_a_bad_one_is_named():
    grey = IMAGES[0, ..., 0]
    photos = [grey, grey[..., None] // 2, encoded(IMAGES[2]), b"junk"]
    report = check((photos, ["a", "a", "b", "b"]))
    assert report.images == 3 and [bad["file"] for bad in report.unreadable] == ["photo 3"]
    assert np.dstack([grey] * 3).tobytes() in contents((photos, ["a", "a", "b", "b"]))


def test_a_run_on_arrays_is_known_by_their_content_and_is_scored_on_new_ones(tmp_path):
    def run(images):
        settings = {"epochs": 10, "batch_size": 4, "class_names": ["c", "b", "a"]}
        return train(small_classifier(), (images, LABELS), tmp_path / "run", **settings)

    result = run(IMAGES)
    assert result.classes == ["c", "b", "a"]
    with pytest.raises(UsageError, match="the photos differ"):
        run(IMAGES[:, ::-1])
    report = evaluate(tmp_path / "run", (IMAGES, LABELS), output_dir=tmp_path / "report")
    assert (report.images, report.left_out) == (result.photos["test"], 30 - result.photos["test"])
    assert evaluate(tmp_path / "run", color_arrays(9, first=100)).top1 == 1
    assert extract_features(tmp_path / "run", (IMAGES, LABELS), tmp_path / "features").images == 30


def augmented():
    flip = keras.layers.RandomFlip(dtype="uint8")
    return dataset().map(lambda image, label: (flip(image), label))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (IMAGES / 255, LABELS), "photo 0 is float64.*uint8"),
        (lambda: (IMAGES, LABELS[:-1]), "30 photo.* and 29 label"),
        (lambda: (IMAGES, LABELS / 2), "label 1 is 0.5"),
        (lambda: (IMAGES, np.full((30, 3), 1 / 3)), "label_smoothing"),
        (lambda: (IMAGES.transpose(0, 3, 1, 2), LABELS), "height, width, 3"),
        (lambda: IMAGES, "`\\(images, labels\\)`"),
        (lambda: ((IMAGES, LABELS), (IMAGES, LABELS)), '"train"'),
        (lambda: {"x": IMAGES, "y": LABELS}, "the keys 'x', 'y'"),
        (lambda: [("a.jpg", "cat"), ("a.jpg", "dog"), ("b.jpg", "dog")], "different labels"),
        (lambda: pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "Pass `file_column`"),
        (
            lambda: pd.DataFrame({"f": ["1.jpg"] * 2, "a": ["p"] * 2, "b": ["q"] * 2}),
            "label_column",
        ),
        (lambda: dataset().map(lambda x, y: (tf.cast(x, tf.float32), y)), "float32 images"),
        (lambda: dataset().map(lambda x, y: x), "must yield `\\(image, label\\)`"),
        (lambda: dataset().repeat(), "drop its `repeat`"),
        (augmented, "other photos each time"),
    ],
)
def test_what_is_unclear_is_refused_with_a_remedy(make, message):
    with pytest.raises(UsageError, match=message):
        open_source(make())


def test_a_data_set_of_unknown_length_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(tf_datasets, "MOST_BYTES", 100_000)
    with pytest.raises(DataError, match="past the limit"):
        open_source(dataset().repeat().filter(lambda *_: True))


def test_class_names_must_have_numbers_to_name(color_photos):
    for data in (color_photos, (IMAGES, WORDS)):
        with pytest.raises(UsageError, match="`class_names` has no effect"):
            open_source(data, DataOptions(class_names=NAMES))
    with pytest.raises(DataError, match="from 0 to 2, and there are 2 classes"):
        open_source((IMAGES, LABELS), DataOptions(class_names=["a", "b"]))
