import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import precision_recall_curve

from keras_deepconv import Classifier, FeatureExtractor, evaluate, export_model, train_svm
from keras_deepconv.data.opening import open_source
from keras_deepconv.errors import DataError, UsageError
from keras_deepconv.evaluation.metrics import average_precision
from keras_deepconv.inference.served.session import session
from keras_deepconv.training.svm import Examples, fit_svm
from tests.support.samples import COLORS, SHARED, blobs, needs_shared, small_model

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@given(st.integers(0, 1000), st.integers(2, 50))
def test_average_precision_is_the_area_under_the_envelope(seed, count):
    random = np.random.default_rng(seed)
    scores, targets = random.random(count), np.append(random.integers(-1, 2, count - 1), 1)
    precision, recall, _ = precision_recall_curve(targets[targets >= 0], scores[targets >= 0])
    expected = -np.sum(np.diff(recall) * np.maximum.accumulate(precision)[:-1])
    assert average_precision(scores, targets) == pytest.approx(expected)


@pytest.mark.parametrize("multi_label", [False, True])
def test_probabilities_are_calibrated_on_new_points(multi_label):
    random = np.random.default_rng(0)

    def draw(count):
        targets = (
            random.integers(2, size=(count, 3))
            if multi_label
            else np.eye(3, dtype=int)[random.integers(3, size=count)]
        )
        return Examples(0.3 * (1.5 * targets + random.normal(size=(count, 3))), targets)

    svm, new = fit_svm(draw(600), draw(600), multi_label), draw(20_000)
    odds = np.exp(new.features @ svm.kernel + svm.bias)
    chances = odds / (1 + odds if multi_label else odds.sum(1, keepdims=True))
    for low in (0.0, 0.2, 0.4, 0.6, 0.8):
        inside = (chances >= low) & (chances < low + 0.2)
        assert new.targets[inside].mean() == pytest.approx(chances[inside].mean(), abs=0.05)


@pytest.mark.parametrize("settings", [{"scales": (224, 336), "combine": "stack"}, {"scales": None}])
def test_an_svm_is_an_ordinary_run(settings, color_photos, tmp_path):
    networks, run = [small_model(), small_model(seed=1)], tmp_path / "run"
    result = train_svm(networks, color_photos, run, preprocessing="caffe", **settings)

    assert result.test["mean_class_recall"] == evaluate(run, color_photos).top1 == 1
    assert result.test["protocol"] == ("descriptor" if settings["scales"] else "center")
    assert sorted(zipfile.ZipFile(run / "model.keras").namelist()) == [
        "config.json",
        "metadata.json",
        "model.weights.h5",
    ]
    photos = [path.read_bytes() for path in sorted(color_photos.glob("*/000.jpg"))]
    found = Classifier(run).probabilities(photos)
    kernel, bias = keras.saving.load_model(run / "model.keras").get_layer("svm").get_weights()
    logits = (
        FeatureExtractor(networks, normalize=True, preprocessing="caffe", **settings).extract(
            photos
        )
        @ kernel
        + bias
    )
    np.testing.assert_allclose(found, keras.ops.softmax(logits), atol=1e-4)
    with session(Path(export_model(run, tmp_path / "served").path)) as call:
        answer = call("serving_default", photos)
    assert list(answer["labels"][:, 0]) == [b"blue", b"green", b"red"]
    np.testing.assert_allclose(answer["probabilities"][:, 0], found.max(1), atol=0.01)
    if settings["scales"]:
        with pytest.raises(UsageError, match="always uses the scales it was trained at"):
            Classifier(run, protocol="crops10")


def write_voc(root, count):
    """Each photo has a stripe in the colour of each of its classes."""
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        pixels, objects = blobs(72, 72, number) // 8, ""
        for bit, (name, color) in enumerate(COLORS.items()):
            if number >> bit & 1:
                pixels[24 * bit : 24 * bit + 24] += np.array(color, "uint8")
                objects += f"<object><name> {name}</name><part><name>hand</name></part></object>"
        Image.fromarray(pixels).save(root / f"JPEGImages/{number}.jpg")
        (root / f"Annotations/{number}.xml").write_text(f"<annotation>{objects}</annotation>")
    return root


def test_voc_gives_several_classes_a_photo_and_is_scored_by_map(tmp_path):
    voc, run = write_voc(tmp_path / "voc", 160), tmp_path / "run"
    result = train_svm(
        small_model(), voc, run, scales=None, layers=["conv0", "conv1"], preprocessing="caffe"
    )

    assert result.classes == list(COLORS)
    assert evaluate(run, voc).map == result.test["map"] > 0.95
    (found,) = Classifier(run).probabilities(voc / "JPEGImages/5.jpg")
    assert list(found > 0.5) == [True, False, True]
    assert json.loads((run / "metrics.json").read_text())["finished"]
    (voc / "Annotations/3.xml").write_text("<annotation><object>")
    with pytest.raises(DataError, match=r"3\.xml is not valid XML"):
        evaluate(run, voc)


@needs_shared
def test_a_real_voc_folder_keeps_its_own_splits():
    source = open_source(SHARED / "bccd")
    assert (len(source), source.class_names) == (364, ["Platelets", "RBC", "WBC"])
    listed = (SHARED / "bccd/ImageSets/Main/test.txt").read_text().split()
    assert [Path(example.name).stem for example, _ in source.items("test")] == sorted(listed)
