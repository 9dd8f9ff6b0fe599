"""The recipe in docs/contributing.md, which `tests/support/tiny_networks.py` follows."""

import keras
import numpy as np
import pytest

from keras_deepconv import Classifier, applications, export_model, finetune, list_models, train
from keras_deepconv.networks import registry
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, Top
from tests.support.tiny_networks import tiny_weights


def test_one_file_and_one_registration_reach_every_job(color_photos, tmp_path):
    assert {"tiny", "tiny-bn"} <= set(list_models())
    settings = {"image_size": 32, "batch_size": 4, "epochs": 20}

    trained = train("tiny", color_photos, tmp_path / "trained", **settings)
    tuned = finetune("tiny", color_photos, tmp_path / "tuned", tiny_weights(tmp_path), **settings)

    assert trained.test["top1"] == tuned.test["top1"] == 1
    # The family's own recipe was used, and that one has batch norm.
    assert keras.saving.load_model(tmp_path / "trained/model.keras").name == "tiny_bn"
    exported = export_model(trained.output_dir, tmp_path / "served")
    assert exported.path.endswith("1")
    photo = color_photos / "red/000.jpg"
    assert Classifier(tuned.output_dir).predict(photo)[0][0].label == "red"


@pytest.mark.parametrize("name", ["googlenet", "googlenet-torchvision", "vgg-a-lrn", "tiny"])
def test_a_family_names_layers_that_its_network_has(name):
    architecture = registry.NETWORKS[name]
    family = registry.family_of(architecture)
    top = Top(3, auxiliary=bool(family.auxiliary_layers), reads_stages=True)
    with keras.StatelessScope():  # Only the names and shapes matter.
        model = applications.assemble.connect(keras.Input((96, 96, 3)), architecture, top, None)
    names = [layer.name for layer in model.layers]

    auxiliary = [name for name in family.auxiliary_layers if not name.endswith("_bn")]
    exact = [family.first_convolution, family.top_start, *family.hidden_layers, CLASSIFIER_NAME]
    assert {*exact, *family.tap_names, *auxiliary} <= set(names)
    assert all(any(name.startswith(start) for name in names) for start in family.upper_layers)
    (last_pool,) = (layer for layer in model.layers if layer.name.startswith(family.last_pool))
    np.testing.assert_array_equal([last_pool.input.shape[1], last_pool.output.shape[1]], [6, 3])
