"""Photos with several labels, from a table to a served model."""

from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import jaccard_score, log_loss

from keras_deepconv import Classifier, evaluate, export_model, finetune, train
from keras_deepconv.errors import UsageError
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.saved import read_info
from keras_deepconv.training.linear_head import Labelled, fit_linear_head
from keras_deepconv.training.objectives import MultiLabelClassification
from tests.support.samples import COLORS, blobs

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Each photo has a stripe in the colour of each of its classes. A centre crop sees only one."""
    root, rows = tmp_path_factory.mktemp("stripes"), ["file,tags"]
    for number in range(140):
        pixels, bits = blobs(24, 96, number) // 8, number % 7 + 1
        names = [name for bit, name in enumerate(COLORS) if bits >> bit & 1]
        for bit, name in enumerate(COLORS):
            if name in names:
                pixels[:, 32 * bit : 32 * bit + 32] += np.array(COLORS[name], "uint8")
        Image.fromarray(pixels).save(root / f"{number}.png")
        rows.append(f"{number}.png,{';'.join(names)}")
    (root / "tags.csv").write_text("\n".join(rows))
    return root / "tags.csv"


def test_the_loss_and_accuracy_are_scikit_learns():
    random = np.random.default_rng(0)
    logits, labels = random.normal(size=(30, 4)).astype("float32"), random.integers(2, size=(30, 4))
    unsure = np.hstack([labels, np.full((30, 1), -1)])
    objective = MultiLabelClassification(None, np.full(5, 0.5))

    scores = objective.scores(np.hstack([logits, logits[:, :1]]), {"label_sets": unsure}, False)

    chances = 1 / (1 + np.exp(-logits))
    assert np.mean(scores["loss"]) == pytest.approx(4 * log_loss(labels.ravel(), chances.ravel()))
    expected = jaccard_score(labels, logits > 0, average="samples", zero_division=1)
    assert np.mean(scores["accuracy"]) == pytest.approx(expected)
    assert objective.chance_loss == pytest.approx(5 * np.log(2))


def test_the_head_is_one_logistic_regression_for_each_class():
    random = np.random.default_rng(0)
    features = random.normal(size=(40, 1024))
    features = (features - features.mean(0)) / np.sqrt(features.var(0).mean())
    labels = np.stack([features[:, 0] > 0, np.ones(40), np.zeros(40)], 1).astype(int)
    none = Labelled(features[:0], labels[:0])

    head = fit_linear_head(Labelled(features, labels), none, classes=3, balance=False)

    logits = features @ head.kernel + head.bias
    expected = LogisticRegression(C=0.03).fit(features, labels[:, 0]).decision_function(features)
    np.testing.assert_allclose(logits[:, 0], expected, atol=0.02)
    assert (logits[:, 1] > 0).all() and (logits[:, 2] < 0).all()


@pytest.mark.parametrize("job", ["head", "upper", "train"])
def test_every_job_learns_several_labels_and_chooses_thresholds(job, table, weights, tmp_path):
    if job == "train":
        result = train("tiny", table, tmp_path, image_size=32, batch_size=8, epochs=10)
    else:
        epochs = {"epochs": 2} if job == "upper" else {}
        result = finetune("tiny", table, tmp_path, weights, mode=job, image_size=32, **epochs)

    assert result.classes == list(COLORS) and result.test["map"] > 0.95
    assert result.test["micro_f1"] > 0.9 and result.test["protocol"] == "whole"
    _, provenance = read_info(keras.saving.load_model(tmp_path / "model.keras"))
    assert list(provenance["thresholds"]) == result.classes
    assert set(provenance["thresholds"].values()) != {0.5}
    assert evaluate(tmp_path, table).macro_f1 == pytest.approx(result.test["macro_f1"])


def test_the_served_model_names_the_labels_that_predict_does(table, weights, tmp_path):
    finetune("tiny", table, tmp_path / "run", weights, mode="head", image_size=32)
    photos = [(table.parent / f"{number}.png").read_bytes() for number in (0, 4, 6)]

    predicted = Classifier(tmp_path / "run").predict(photos)
    with session(Path(export_model(tmp_path / "run", tmp_path / "served").path)) as call:
        served = call("serving_default", photos)

    expected = [{"blue"}, {"blue", "red"}, {"blue", "green", "red"}]
    assert [{one.label for one in row if one.present} for row in predicted] == expected
    rows = zip(served["labels"], served["present"], strict=True)
    assert [{label.decode() for label in labels[present]} for labels, present in rows] == expected


def test_class_weights_are_refused(table, tmp_path):
    with pytest.raises(UsageError, match="`balance_classes` has no effect"):
        train("tiny", table, tmp_path / "run", balance_classes=True)


@pytest.mark.parametrize("target", ["onnx", "litert"])
def test_an_exported_file_sees_the_whole_photo_too(target, table, weights, tmp_path):
    finetune("tiny", table, tmp_path / "run", weights, mode="head", image_size=32)
    photos = [table.parent / f"{number}.png" for number in range(7)]

    exported = export_model(tmp_path / "run", tmp_path / "out", target=target).path

    expected = Classifier(tmp_path / "run").probabilities(photos)
    np.testing.assert_allclose(Classifier(exported).probabilities(photos), expected, atol=1e-4)


def test_a_crop_that_was_asked_for_is_kept(table, weights, tmp_path):
    result = finetune("tiny", table, tmp_path, weights, mode="head", image_size=32, crop="area")
    assert result.test["protocol"] == "center" and result.test["map"] < 0.9
