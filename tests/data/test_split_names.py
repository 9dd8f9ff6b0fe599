import pytest

from keras_deepconv.data.split_names import is_only_a_split_name, split_named

NAMES = {
    "train": "train Training training_set TrainSet trainset seg_train train2017 trainval train-jpg "
    "instances_train2017 TRAIN_DATA train_val",
    "validation": "val Valid validation val2017 dev valid_images instances_val2017",
    "test": "test Testing test_set seg_test test1 test-dev2017 PublicTest evaluation",
    None: "cats contest trainers valley interval seg_pred train_test_split instances_default 2017",
}


@pytest.mark.parametrize(
    ("name", "split"), [(name, split) for split, names in NAMES.items() for name in names.split()]
)
def test_usual_spellings(name, split):
    assert split_named(name) == split


def test_a_name_with_other_words_could_be_a_class():
    assert all(map(is_only_a_split_name, ["Valid", "training_set", "train2017"]))
    assert not any(map(is_only_a_split_name, ["bullet_train", "test tube", "images"]))
