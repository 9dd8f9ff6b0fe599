import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv.applications import decode_predictions, preprocess_input
from keras_deepconv.errors import DataError, UsageError
from keras_deepconv.labels import Classes, imagenet_classes
from tests.support.samples import noise


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_numbers_are_those_of_keras_and_the_argument_is_left_alone(dtype, data_format, as_tensor):
    pixels = noise(5, 7)[None].astype(dtype)
    pixels = pixels.transpose(0, 3, 1, 2) if data_format == "channels_first" else pixels
    before = pixels.copy()
    expected = keras.applications.vgg16.preprocess_input(pixels.copy(), data_format)

    found = np.asarray(preprocess_input(tf.constant(pixels) if as_tensor else pixels, data_format))

    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(pixels, before)


def test_decode_predictions_spells_names_as_keras_does():
    scores = np.zeros((1, 1000), "float32")
    scores[0, [386, 2, 999]] = 0.5, 0.25, 0.125
    assert decode_predictions(scores, top=3) == [
        [
            ("n02504458", "African_elephant", 0.5),
            ("n01484850", "great_white_shark", 0.25),
            ("n15075141", "toilet_tissue", 0.125),
        ]
    ]
    with pytest.raises(UsageError, match=r"\(1, 5\)"):
        decode_predictions(np.zeros((1, 5)))


def test_the_class_list_is_in_timms_order():
    timm_data = pytest.importorskip("timm.data")
    assert list(imagenet_classes().ids) == timm_data.ImageNetInfo().label_names()


def test_labels_match_by_id_name_or_synonym_and_never_by_position():
    names = ["n01443537", "Great_White_Shark", "tench", "tinca tinca"]
    assert imagenet_classes().indices_of(names) == [1, 2, 0, 0]
    assert Classes.named(["a", "A", "Rose"]).indices_of(["A", "a", "rose"]) == [1, 0, 2]
    with pytest.raises(DataError, match="no class '7', 'unicorn'"):
        imagenet_classes().indices_of(["7", "tench", "unicorn"])
    with pytest.raises(DataError, match="'crane' could be any of 'n02012849', 'n03126707'"):
        imagenet_classes().indices_of(["crane"])
