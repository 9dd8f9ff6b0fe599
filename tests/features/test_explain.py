import io
import json

import keras
import numpy as np
import pytest
from PIL import Image

from keras_deepconv import Classifier, explain, finetune
from keras_deepconv.applications import preprocess_input
from keras_deepconv.cli.main import main
from keras_deepconv.errors import UsageError
from keras_deepconv.features.overlay import heat_overlay
from keras_deepconv.models.saved import with_info
from tests.support.samples import CAFFEMODEL, blobs, encoded, needs_shared, shape_photo, small_model


@needs_shared
def test_the_heat_lies_on_the_shape_after_fine_tuning_and_reloading(tmp_path):
    random = np.random.default_rng(0)
    for kind in ("circle", "square"):
        (tmp_path / "photos" / kind).mkdir(parents=True)
        for number in range(16):
            photo = shape_photo(kind, random.integers(64, 192, 2), seed=number)
            photo.save(tmp_path / f"photos/{kind}/{number}.png")
    finetune("googlenet", tmp_path / "photos", tmp_path / "run", CAFFEMODEL, mode="head")
    cases = [("circle", (70, 180)), ("square", (185, 75))]

    found = explain(tmp_path / "run", [shape_photo(*case, seed=99) for case in cases])

    for explanation, (kind, center) in zip(found, cases, strict=True):
        row, column = np.unravel_index(explanation.heat.argmax(), (7, 7))
        assert explanation.prediction.label == kind
        assert np.abs(16 + 32 * (np.array([column, row]) + 0.5) - center).max() <= 36 + 16


@pytest.mark.parametrize("multi_label", [False, True])
def test_under_average_pooling_grad_cam_is_the_class_activation_map(multi_label):
    small = small_model()
    trunk = keras.Model(small.input, small.get_layer("conv3").output)
    top = keras.layers.Dense(3, kernel_initializer=keras.initializers.RandomNormal(0, 0.01, 0))
    whole = keras.Model(small.input, top(keras.layers.GlobalAveragePooling2D()(trunk.output)))
    provenance = {"multi_label": True, "thresholds": {"b": 0.0}} if multi_label else {}
    model = with_info(whole, ["a", "b", "c"], provenance, multi_label)
    photo = blobs(73, 73)

    (found,) = explain(model, photo, label="b")

    maps = trunk(preprocess_input(photo[None, 4:68, 4:68]))[0].numpy()
    expected = (maps @ top.kernel.numpy()[:, 1]).clip(0)
    np.testing.assert_allclose(found.heat, expected / expected.max(), atol=1e-4)
    (predictions,) = Classifier(model).predict(photo)
    assert found.prediction == next(one for one in predictions if one.label == "b")
    (narrow,) = explain(model, photo, label="b", precision="bfloat16")
    assert 0 < np.abs(narrow.heat - found.heat).max() < 0.05


def test_overlays_of_other_photos_models_and_settings_stay(tmp_path, monkeypatch):
    model, other = (with_info(small_model(activation=None, seed=n), "abc", {}) for n in (0, 1))
    calls = [
        (model, blobs(64, 64), {}),
        (model, blobs(64, 64, 1), {}),
        (model, io.BytesIO(encoded(blobs(64, 64, 2))), {}),
        (other, blobs(64, 64), {}),
        (model, blobs(64, 64), {"layer": "conv1"}),
        (model, blobs(64, 64), {}),
    ]
    paths = [explain(m, photo, output_dir=tmp_path, **more)[0].path for m, photo, more in calls]
    assert paths[-1] == paths[0]
    assert sorted(set(paths)) == sorted(map(str, tmp_path.glob("*.png")))
    assert len(set(paths)) == 5

    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="`output_dir` must be a path on this machine"):
        explain(model, blobs(64, 64), output_dir="gs://bucket/why")


def test_the_command_writes_one_overlay_for_each_readable_photo(color_photos, tmp_path, capsys):
    small_model().save(tmp_path / "m.keras")
    (color_photos / "red/empty.jpg").touch()
    flags = [f"--model={tmp_path}/m.keras", f"--output_dir={tmp_path}/out", "--layer=conv2"]
    flags.append("--preprocessing=caffe")

    assert main(["explain", f"--data={color_photos}", *flags, "--format=json"]) == 1

    printed = capsys.readouterr()
    assert "empty.jpg" in printed.err
    assert len(json.loads(printed.out)) == len(list(tmp_path.glob("out/*.png"))) == 36
    assert Image.open(json.loads(printed.out)[0]["overlay"]).width == 2 * 448


def test_the_picture_has_the_original_and_heat_that_its_colours_cannot_imitate():
    yellow, heat = np.full((32, 32, 3), (250, 220, 20), "uint8"), np.zeros((4, 4), "float32")
    heat[:, 2:] = 1
    original, cold, hot = np.asarray(heat_overlay(yellow, heat, "x"), int)[200, [200, 460, 880]]
    assert original.tolist() == [250, 220, 20]
    assert np.ptp(cold) < 5 and hot.sum() - cold.sum() > 300
