"""An argument of a wrong type gives our own error, which names it, before anything is written."""

import inspect

import keras
import numpy as np
import pytest

import keras_deepconv
from keras_deepconv import DeepconvError, TrainingSettings
from tests.support.box_sets import write_scenes
from tests.support.own_models import color_arrays, small_classifier
from tests.support.samples import ROOT
from tests.support.tiny_networks import tiny_weights

WRONG = [3.5, object(), {"a": 1}, [[None]], np.zeros((2, 2)), b"bytes", keras.Model]
JOBS = [
    *("train", "finetune", "train_svm", "train_localizer", "train_detector", "evaluate", "check"),
    *("export_model", "explain", "extract_features", "benchmark", "Classifier", "FeatureExtractor"),
    *("Localizer", "Detector"),
]


def good_arguments(name, tmp_path):
    images, labels = color_arrays()
    arguments = {"model": small_classifier(), "preprocessing": "unit", "photos": images[:1]}
    arguments |= {"data": (images, labels), "output_dir": tmp_path / "out"}
    if name in ("train_localizer", "train_detector"):
        write_scenes(tmp_path / "boxes", 8)
        arguments |= {
            "model": "tiny",
            "weights": tiny_weights(tmp_path),
            "data": tmp_path / "boxes",
        }
    elif name in ("Localizer", "Detector"):
        arguments = {"model": ROOT / f"tests/stored/v1/{name.lower()}.keras"}
    return arguments


@pytest.mark.parametrize("name", JOBS)
def test_every_argument_is_checked(name, tmp_path):
    job = getattr(keras_deepconv, name)
    types = {key: one.annotation for key, one in inspect.signature(job).parameters.items()}
    if types.pop("settings", None):
        types |= TrainingSettings.__annotations__
    arguments = {
        key: value for key, value in good_arguments(name, tmp_path).items() if key in types
    }
    types.pop("photos", None)  # They are read one by one, and an error names its photo.
    failures = []
    for argument, annotation in types.items():
        for value in WRONG:
            if value is WRONG[0] and annotation in (float, float | None):
                continue
            try:
                job(**arguments | {argument: value})
                failures.append((argument, value, "accepted"))
            except DeepconvError as error:
                if argument not in str(error):
                    failures.append((argument, value, str(error)))
            except Exception as error:
                failures.append((argument, value, repr(error)))
            assert not (tmp_path / "out").exists(), (argument, value)
    assert not failures, "\n".join(" ".join(str(failure).split()) for failure in failures)


def test_numpys_numbers_are_numbers():
    classifier = keras_deepconv.Classifier(
        small_classifier(), preprocessing="unit", batch_size=np.int64(2), scales=np.array([256])
    )
    assert len(classifier.predict(color_arrays(3)[0])) == 3
