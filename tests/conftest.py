import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import hypothesis
import numpy as np
import pytest

from keras_deepconv import applications, strategies
from tests.support import samples

strategies.split_cpu(2)  # Only possible before TensorFlow first runs an op.
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def _free_models():
    yield
    gc.collect()  # Keras models form cycles, and a VGG holds half a gigabyte.
    gc.freeze()  # TensorFlow keeps millions of objects, which would slow every later collection.


@pytest.fixture(scope="session")
def googlenet():
    """The real GoogLeNet, returning logits. Tests must leave it unchanged."""
    return applications.GoogLeNet(weights=samples.CAFFEMODEL, classifier_activation=None)


@pytest.fixture(scope="session")
def vgg16():
    return applications.VGG16(weights="torchvision", classifier_activation=None)


@pytest.fixture(scope="session")
def crops():
    return np.load(samples.SHARED / "reference" / "crops.npy")


@pytest.fixture
def color_photos(tmp_path):
    return samples.write_color_photos(tmp_path / "photos")


@pytest.fixture(scope="session")
def random_googlenet(tmp_path_factory):
    """A weights file for tests that fine-tune and need no real weights."""
    import keras

    keras.utils.set_random_seed(0)
    path = tmp_path_factory.mktemp("weights") / "googlenet.weights.h5"
    applications.GoogLeNet(weights=None).save_weights(path)
    return path
