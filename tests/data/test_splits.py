import hashlib
import itertools
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_deepconv.data.source import SPLITS, Example, MultiLabelExample, joined_labels
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.errors import DeepconvWarning


def examples(label, numbers, split=None):
    return [
        Example(
            f"{split}/{label}/{n}", label, split, hashlib.sha256(f"{label}{n}".encode()).hexdigest()
        )
        for n in numbers
    ]


def sides(photos, **fractions):
    assign_splits(photos, **fractions)
    return {photo.name: photo.split for photo in photos}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 99))
def test_splits_are_complete_and_ignore_order_and_reach_every_class(sizes, seed):
    def photos():
        return [e for i, size in enumerate(sizes) for e in examples(f"{seed}-{i}", range(size))]

    shuffled = photos()
    random.Random(seed).shuffle(shuffled)
    assert sides(shuffled) == sides(photos())
    for index, size in enumerate(sizes):
        present = {e.split for e in shuffled if e.label == f"{seed}-{index}"}
        assert present == set(SPLITS[:size])


@given(st.integers(0, 10**6))
def test_adding_ten_photos_to_a_hundred_moves_none(seed):
    def photos(count):
        return examples(f"a{seed}", range(count)) + examples(f"b{seed}", range(count))

    assert sides(photos(50)).items() < sides(photos(55)).items()


def test_each_class_is_split_in_the_stated_shares():
    photos = examples("rare", range(2000)) + examples("common", range(20000))
    assign_splits(photos, validation_fraction=0.2, test_fraction=0.1)
    counts = Counter((photo.label, photo.split) for photo in photos)
    for label, total in (("rare", 2000), ("common", 20000)):
        shares = [counts[label, split] / total for split in SPLITS]
        assert shares == pytest.approx([0.7, 0.2, 0.1], abs=0.025)


def test_identical_photos_stay_together_whatever_their_labels():
    originals, copies = examples("a", range(30)), examples("a", range(30))
    for copy in copies:
        copy.label, copy.name = "b", f"copy of {copy.name}"
    assign_splits(originals + copies)
    assert [e.split for e in originals] == [e.split for e in copies]


def test_a_copy_across_given_folders_is_flagged_and_held_out():
    training, held = examples("a", range(20), "train"), examples("a", range(19, 30), "val")
    for example in held:
        example.split = "validation"
    with pytest.warns(DeepconvWarning, match="train/a/19"):
        assign_splits(training + held)
    assert [e.split for e in training] == ["train"] * 19 + [held[0].split]
    assert {e.split for e in held} == {"validation", "test"}


def test_a_given_test_folder_stays_whole():
    training, test = examples("a", range(40), "train"), examples("a", range(40, 50), "test")
    assign_splits(training + test)
    assert {e.split for e in training} == {"train", "validation"}
    assert {e.split for e in test} == {"test"}


def tagged(label_sets, seed=0):
    return [
        MultiLabelExample(
            str(n),
            joined_labels(labels),
            digest=hashlib.sha256(f"{seed} {n}".encode()).hexdigest(),
            labels=tuple(labels),
        )
        for n, labels in enumerate(label_sets)
    ]


@given(st.lists(st.sets(st.sampled_from("abcdefg")), min_size=1, max_size=30), st.integers(0, 99))
def test_every_one_of_several_labels_is_trained_on_in_any_order(label_sets, seed):
    photos = tagged(label_sets, seed)
    assert sides(photos) == sides(tagged(label_sets, seed)[::-1])
    trained = {label for photo in photos if photo.split == "train" for label in photo.labels}
    assert trained == set().union(*label_sets)


def test_unique_combinations_of_labels_are_split_in_the_stated_shares():
    photos = tagged(list(itertools.combinations("abcdefghijklmnop", 4)))
    counts = Counter(sides(photos).values())
    shares = [counts[split] / len(photos) for split in SPLITS]
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.03)
