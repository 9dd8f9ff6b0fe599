import csv

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics as reference

from keras_deepconv import Classifier, evaluate
from keras_deepconv.dispatch import evaluate as dispatch
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from keras_deepconv.evaluation import class_evaluation
from keras_deepconv.evaluation.single_label import ClassScore
from keras_deepconv.inference.runtimes.opening import open_runtime
from keras_deepconv.labels import imagenet_classes
from keras_deepconv.models.arguments import choose_models
from keras_deepconv.models.saved import with_info
from tests.support.samples import (
    CAFFEMODEL,
    SHARED,
    blobs,
    encoded,
    needs_shared,
    small_model,
    write_color_photos,
)

NAMES = ["g", "f", "=e", "d", "c", "b", "a"]  # Not in the folders' order.


@pytest.fixture(scope="module")
def model():
    return with_info(small_model(7, activation=None), NAMES, {})


@pytest.fixture
def photos(tmp_path):
    for number in range(33):
        path = tmp_path / "photos" / NAMES[number % 6] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(blobs(70, 90, number)))
    return tmp_path / "photos"


def test_the_report_agrees_with_scikit_learn(model, photos, tmp_path):
    paths = sorted(photos.glob("*/*"))
    scores = Classifier(model).probabilities(paths)
    truths = [NAMES.index(path.parent.name) for path in paths]
    (photos / "g" / "empty.jpg").touch()

    with pytest.warns(DeepconvWarning, match="g/empty.jpg: the file is empty"):
        found = evaluate(model, photos, output_dir=tmp_path / "out")

    assert (found.protocol, found.images, found.skipped, found.crops_per_image) == (
        "center",
        33,
        1,
        1,
    )
    assert found.top1 == reference.accuracy_score(truths, scores.argmax(1))
    assert (
        0 < found.top5 == reference.top_k_accuracy_score(truths, scores, k=5, labels=range(7)) < 1
    )
    recalls = reference.recall_score(truths, scores.argmax(1), labels=range(6), average=None)
    assert [score.recall for score in found.per_class] == [*recalls, None]
    assert found.per_class[6] == ClassScore("a", "a", images=0, recall=None, precision=None)
    assert (found.held_out, found.models) == (False, ["small"])
    assert found.mean_class_recall == pytest.approx(recalls.mean())
    with (tmp_path / "out/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["predicted"].lstrip("'") for row in rows] == [NAMES[i] for i in scores.argmax(1)]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    for name in ("confusion_matrix.png", "mistakes.png"):
        assert np.asarray(Image.open(tmp_path / "out" / name)).std() > 10


@pytest.mark.parametrize("protocol", ["center", "crops10"])
def test_scores_are_the_same_at_any_batch_size_and_on_two_replicas(
    protocol, model, photos, tmp_path
):
    model.save(tmp_path / "m.keras")
    results = []
    for batch_size, strategy in (
        (7, "auto"),
        (32, "auto"),
        (32, "mirrored"),
    ):
        found = evaluate(
            tmp_path / "m.keras",
            photos,
            protocol=protocol,
            batch_size=batch_size,
            strategy=strategy,
            output_dir=tmp_path,
        )
        with (tmp_path / "predictions.csv").open() as file:
            results.append(
                [
                    found.images,
                    found.top1,
                    found.top5,
                    *(float(row["probability"]) for row in csv.DictReader(file)),
                ]
            )
    assert results[0][0] == 33
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=1e-6)


def test_an_unknown_class_is_named(model, tmp_path):
    with pytest.raises(DataError, match="no class 'zebra'"):
        evaluate(model, write_color_photos(tmp_path, 1, ("a", "zebra")))


def test_the_held_out_folder_is_the_default(model, tmp_path):
    write_color_photos(tmp_path / "train", 3, ("a", "b"))
    write_color_photos(tmp_path / "val", 2, ("a", "b"))
    assert [evaluate(model, tmp_path, split=split).images for split in (None, "all")] == [4, 10]


def test_a_model_of_many_classes_lists_those_of_the_data(tmp_path):
    model = with_info(small_model(1000, activation=None), imagenet_classes().ids, {})
    write_color_photos(tmp_path / "train", 1, ("tench", "goldfish", "daisy"))
    write_color_photos(tmp_path / "test", 2, ("tench", "daisy"))
    report = evaluate(model, tmp_path)
    rows = [(row.label, row.images) for row in report.per_class]
    assert rows == [("tench", 2), ("goldfish", 0), ("daisy", 2)]
    assert report.classes_not_listed == 997


def test_the_order_of_unnamed_outputs_is_never_guessed(tmp_path):
    """Keras's loaders give the folder "10" the third output, and not the eleventh."""
    names = sorted(map(str, range(11)))
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").write_bytes(encoded(blobs(64, 64, int(name))))
    model = small_model(11)
    with pytest.raises(DataError, match="does not name its 11 outputs.*`class_names`"):
        evaluate(model, tmp_path, preprocessing="caffe")
    report = evaluate(model, tmp_path, preprocessing="caffe", class_names=names)
    assert [row.id for row in report.per_class] == names


def test_outputs_and_folders_with_the_same_few_numbers_need_no_names(tmp_path):
    photos = write_color_photos(tmp_path, 1, ("0", "1", "2"))
    assert evaluate(small_model(3), photos, preprocessing="caffe").images == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"proposals": "regions.csv"},
        {"batch_size": 8, "protocol": "dense"},
        {"strategy": "mirrored", "protocol": "dense_multiscale"},
    ],
)
def test_a_setting_with_no_effect_is_refused_by_name(settings, model, photos):
    with pytest.raises(UsageError, match=f"`{next(iter(settings))}` has no effect"):
        evaluate(model, photos, **settings)


@needs_shared
def test_googlenet_matches_opencv_on_full_size_photos(monkeypatch):
    monkeypatch.setattr(class_evaluation, "_IMAGENET_VALIDATION", (200, 200))
    found = evaluate("googlenet", SHARED / "imagenet_fullsize", CAFFEMODEL)
    assert (found.top1, found.top5) == pytest.approx((0.785, 0.95), abs=0.015)
    assert found.published == []  # A file is not known to be the published weights.


def test_published_figures_appear_on_the_whole_validation_set(tmp_path, monkeypatch):
    """A tiny model stands in for the published weights."""
    model = with_info(small_model(1000, activation=None), imagenet_classes().ids, {})
    (choice,) = choose_models(model)
    monkeypatch.setattr(dispatch, "open_runtime", lambda *_, **__: open_runtime(choice))
    photos = write_color_photos(tmp_path, 1, ("tench", "n01443537"))
    assert evaluate("vgg16", photos, "torchvision").published == []
    monkeypatch.setattr(class_evaluation, "_IMAGENET_VALIDATION", (2, 2))
    (published,) = evaluate("vgg16", photos, "torchvision").published
    assert (published["top1"], published["reported_by"]) == (pytest.approx(0.71592), "torchvision")
