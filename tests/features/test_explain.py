import json

import keras
import numpy as np
from PIL import Image

from keras_deepconv import explain, finetune
from keras_deepconv.applications import preprocess_input
from keras_deepconv.cli.main import main
from tests.support.samples import CAFFEMODEL, needs_shared, shape_photo, small_model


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


@needs_shared
def test_under_average_pooling_grad_cam_is_the_class_activation_map(googlenet, crops):
    (found,) = explain(googlenet, np.pad(crops[0], [(16, 16), (16, 16), (0, 0)]), label="daisy")
    trunk = keras.Model(googlenet.input, googlenet.get_layer("inception_5b_output").output)
    weights = googlenet.get_layer("predictions").kernel.numpy()[:, 985]
    expected = (trunk(preprocess_input(crops[:1]))[0].numpy() @ weights).clip(0)
    np.testing.assert_allclose(found.heat, expected / expected.max(), atol=1e-4)
    photo = np.pad(crops[0], [(16, 16), (16, 16), (0, 0)])
    (narrow,) = explain(googlenet, photo, label="daisy", precision="bfloat16")
    assert 0 < np.abs(narrow.heat - found.heat).max() < 0.05


def test_the_command_writes_one_overlay_for_each_readable_photo(color_photos, tmp_path, capsys):
    small_model().save(tmp_path / "m.keras")
    (color_photos / "red/empty.jpg").touch()
    flags = [f"--model={tmp_path}/m.keras", f"--output_dir={tmp_path}/out", "--layer=conv2"]

    assert main(["explain", f"--data={color_photos}", *flags, "--format=json"]) == 1

    printed = capsys.readouterr()
    assert "empty.jpg" in printed.err
    assert len(json.loads(printed.out)) == len(list(tmp_path.glob("out/*.png"))) == 36
    assert Image.open(json.loads(printed.out)[0]["overlay"]).width == 448
