import csv

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics as reference

from keras_deepconv import Classifier, evaluate
from keras_deepconv.models.saved import with_info
from tests.support.samples import blobs, encoded, small_model

NAMES = ["d", "c", "b", "a"]
COUNT = 40


def tagger(thresholds=None):
    provenance = {"multi_label": True, "thresholds": thresholds or {}}
    return with_info(small_model(4, activation=None), NAMES, provenance, multi_label=True)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagged")
    for number in range(COUNT):
        (folder / f"{number:02}.png").write_bytes(encoded(blobs(70, 90, number)))
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def scores(paths):
    return Classifier(tagger()).probabilities(paths)


@pytest.fixture(scope="module")
def thresholds(scores):
    return np.median(scores, axis=0)


@pytest.fixture(scope="module")
def model(thresholds):
    return tagger(dict(zip(NAMES, thresholds.tolist(), strict=True)))


@pytest.fixture(scope="module")
def targets():
    chosen = np.random.default_rng(0).random((COUNT, 4)) < 0.3
    chosen[np.arange(COUNT), np.arange(COUNT) % 4] = True
    return chosen


def write_table(path, paths, targets):
    """One row for each label of each photo."""
    rows = [f"{paths[row]},{NAMES[column]}\n" for row, column in np.argwhere(targets)]
    path.write_text("file,label\n" + "".join(rows))
    return path


def assert_f1(report, targets, predicted):
    for kind, found in (("micro", report.micro_f1), ("macro", report.macro_f1)):
        assert found == pytest.approx(reference.f1_score(targets, predicted, average=kind))


def test_the_report_agrees_with_scikit_learn(model, paths, scores, thresholds, targets, tmp_path):
    table = write_table(tmp_path / "tags.csv", paths, targets)
    report = evaluate(model, table, output_dir=tmp_path / "out")

    predicted = scores >= thresholds
    assert report.map == pytest.approx(reference.average_precision_score(targets, scores))
    assert report.map < report.voc_map < 1
    assert_f1(report, targets, predicted)
    keys = ("precision", "recall", "f1", "images", "threshold")
    np.testing.assert_allclose(
        [[row[key] for row in report.per_class] for key in keys],
        [*reference.precision_recall_fscore_support(targets, predicted), thresholds],
    )
    assert {"map", "micro_f1", "macro_f1"} <= set(report.headline())

    with (tmp_path / "out/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    expected = {
        "label": targets,
        "predicted": predicted,
        "missed": targets & ~predicted,
        "extra": predicted & ~targets,
    }
    for column, masks in expected.items():
        cells = [" + ".join(sorted(np.array(NAMES)[mask])) for mask in masks]
        assert [row[column] for row in rows] == cells
    np.testing.assert_allclose([[float(row[n]) for n in NAMES] for row in rows], scores, atol=1e-5)
    assert Image.open(tmp_path / "out/mistakes.png").height > 4 * 200


def test_a_class_that_the_data_never_names_is_not_measured(
    model, paths, scores, thresholds, tmp_path
):
    """The data is single-label too, and the model's extra answers count against it."""
    targets = np.eye(3, dtype=bool)[np.arange(COUNT) % 3]
    report = evaluate(model, write_table(tmp_path / "one.csv", paths, targets))

    assert_f1(report, targets, (scores >= thresholds)[:, :3])
    assert report.map == pytest.approx(reference.average_precision_score(targets, scores[:, :3]))
    assert report.precision_at_1 == reference.accuracy_score(targets.argmax(1), scores.argmax(1))
    unmeasured = report.per_class[3]
    assert (unmeasured["images"], unmeasured["f1"], unmeasured["precision"]) == (0, None, None)


def test_a_single_label_model_answers_with_its_best_class(paths, targets, tmp_path):
    model = with_info(small_model(4, activation=None), NAMES, {})
    scores = Classifier(model).probabilities(paths)
    report = evaluate(model, write_table(tmp_path / "tags.csv", paths, targets))

    assert_f1(report, targets, np.eye(4, dtype=bool)[scores.argmax(1)])
    assert report.map == pytest.approx(reference.average_precision_score(targets, scores))
    assert [row["threshold"] for row in report.per_class] == [None] * 4
