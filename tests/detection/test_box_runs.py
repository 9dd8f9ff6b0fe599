"""Localisers and detectors from training to serving, on photos of coloured rectangles."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from keras_deepconv import (
    Classifier,
    Detector,
    Localizer,
    evaluate,
    export_model,
    train_detector,
    train_localizer,
)
from keras_deepconv.cli.main import main
from keras_deepconv.detection import boxes
from keras_deepconv.detection.training.mining import MinedSvm
from keras_deepconv.errors import DeepconvWarning, ImageError, UsageError
from keras_deepconv.inference.served.session import session
from tests.support.box_sets import scene, voc_xml, write_scenes
from tests.support.rest_stub import serving
from tests.support.samples import CAFFEMODEL, ROOT, encoded, needs_shared, with_orientation
from tests.support.tiny_networks import tiny_weights

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

FAST = {"search_size": 96, "image_size": 128, "epochs": 3}
WARP = {"search_size": 96, "image_size": 32, "epochs": 2, "mode": "warp"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("boxes")
    write_scenes(root / "one", 120)
    write_scenes(root / "two", 40, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_HOME", str(root / "home"))
        yield root


@pytest.fixture(scope="module")
def weights(root):
    return tiny_weights(root)


@pytest.fixture(scope="module")
def localizer(root, weights):
    options = {"image_size": 96, "epochs": 15, "batch_size": 8}
    return train_localizer("tiny", root / "one", root / "localizer", weights, **options)


@pytest.fixture(scope="module")
def detectors(root, weights):
    fast = FAST | {"scoring": "softmax"}
    warp = WARP | {"scoring": "svm", "box_regression": False}
    return {
        "fast": train_detector("tiny", root / "two", root / "fast", weights, **fast),
        "warp": train_detector("tiny", root / "two/boxes.csv", root / "warp", weights, **warp),
    }


def overlap(found, truth):
    return float(boxes.paired_iou(np.array(found.box), np.array(truth[1:])))


def test_a_localiser_learns_and_evaluate_repeats_its_test(localizer, root):
    assert localizer.classes == ["blue", "red"] and localizer.test["top1_error"] < 0.25
    again = evaluate(localizer.output_dir, root / "one/boxes.csv", output_dir=root / "report")
    assert (again.error, again.images) == (localizer.test["error"], localizer.photos["test"])
    assert again.held_out
    assert again.left_out == 120 - again.images and (root / "report/examples.png").exists()


def test_localisation_error_is_ilsvrcs(localizer, tmp_path):
    """Answers for three photos are made true, half true, and true but for their class."""
    names = list(write_scenes(tmp_path, 3, first=500))
    answers = Localizer(localizer.output_dir, top_k=2).predict([tmp_path / n for n in names])
    (a, _), (b, b_second), (_, c_second) = answers
    for number, objects in enumerate(
        [
            [(a.label, 0, 0, 3, 3), (a.label, *a.box)],
            [(b.label, *b.box), (b_second.label, 0, 0, 3, 3)],
            [(c_second.label, *c_second.box)],
        ]
    ):
        (tmp_path / f"Annotations/{500 + number}.xml").write_text(voc_xml(objects))
    report = evaluate(localizer.output_dir, tmp_path)
    assert (report.error, report.top1_error) == pytest.approx((0.5 / 3, 1 / 3))


@pytest.mark.parametrize("protocol", ["whole", "center", "dense", "dense_multiscale"])
def test_every_protocol_answers_in_pixels_of_the_upright_photo(protocol, localizer):
    scenes = [scene(seed, size=(300, 260)) for seed in range(600, 608)]
    scales = [224, 256] if protocol == "dense_multiscale" else None
    ensemble = [localizer.output_dir, localizer.output_dir]
    finder = Localizer(
        ensemble if scales else localizer.output_dir, protocol=protocol, scales=scales
    )
    answers = finder.predict([with_orientation(np.asarray(image), 6) for image, _ in scenes])
    pairs = [(found, truth) for (found,), (_, (truth,)) in zip(answers, scenes, strict=True)]
    assert all(found.label == truth[0] for found, truth in pairs)
    assert np.mean([overlap(*pair) for pair in pairs]) > 0.5


def test_a_dense_window_that_is_the_whole_photo_gives_the_whole_photos_box(localizer):
    half = np.asarray(scene(1, size=(48, 96))[0])
    photo = np.hstack([half, half[:, ::-1]])  # Its own mirror.
    ((whole,),) = Localizer(localizer.output_dir).predict(photo)
    ((dense,),) = Localizer(localizer.output_dir, protocol="dense", scales=[224]).predict(photo)
    assert dense.score == pytest.approx(whole.score, abs=1e-3)
    np.testing.assert_allclose(dense.box[1::2], whole.box[1::2], atol=0.05)


@pytest.mark.parametrize("mode", ["fast", "warp"])
def test_a_detector_learns_and_evaluate_repeats_its_test(mode, detectors, root, tmp_path):
    result = detectors[mode]
    assert result.test["map"] > 0.8 and result.test["proposal_recall"] == 1
    moved = shutil.copy(Path(result.output_dir, "model.keras"), tmp_path / "moved.keras")
    again = evaluate(moved, root / "two")
    assert (again.map, again.images) == (pytest.approx(result.test["map"]), result.photos["test"])


def test_an_ensemble_averages_each_region_and_regression_can_be_off(detectors):
    image, (truth, _) = scene(700, 2)
    region = [np.add(truth[1:], (2, 1, 0, 3))]
    fast, warp = (result.output_dir for result in detectors.values())
    found = [
        Detector(model, min_score=0).predict(image, [region])[0]
        for model in (fast, warp, [fast, warp])
    ]
    one, other, both = (next(box for box in some if box.label == truth[0]) for some in found)
    np.testing.assert_allclose(other.box, region[0], atol=0.01)
    assert one.box != other.box and both.score == pytest.approx((one.score + other.score) / 2)
    np.testing.assert_allclose(both.box, np.add(one.box, other.box) / 2, atol=0.02)
    assert Detector(fast).predict([image], [[]]) == [[]]


def test_the_commands_write_json_and_pictures_and_name_bad_files(
    localizer, detectors, tmp_path, capsys
):
    image, objects = scene(701, 2, size=(256, 192))
    image.save(tmp_path / "a.png")
    (tmp_path / "b.jpg").touch()
    for command, run in (("localize", localizer), ("detect", detectors["fast"])):
        out = tmp_path / f".{command}"
        flags = [f"--model={run.output_dir}", f"--output_dir={out}", "--format=json"]
        assert main([command, str(tmp_path), *flags]) == 1
        printed = capsys.readouterr()
        (row,), (written,) = json.loads(printed.out), json.loads((out / "boxes.json").read_text())
        assert "b.jpg: the file is empty" in printed.err and row["boxes"] == written["boxes"]
        assert list(row["boxes"][0]) == ["label", "score", "box"]
        left, top, _, bottom = np.multiply(row["boxes"][0]["box"], 640 / 256)
        edge = Image.open(out / written["picture"]).getpixel((left + 1, (top + bottom) / 2))
        assert edge in ((0, 229, 255), (255, 234, 0))
    best = np.array([box["box"] for box in row["boxes"][:2]])
    assert boxes.iou(best, np.array([one[1:] for one in objects])).max(0).min() > 0.5


def test_each_kind_of_model_is_refused_by_the_others_jobs(localizer, detectors, tmp_path):
    with pytest.raises(
        UsageError, match="is a detector, and this needs a classifier; use `detect`"
    ):
        Classifier(detectors["fast"].output_dir)
    with pytest.raises(UsageError, match="is a localizer, and this needs a detector"):
        Detector(localizer.output_dir)
    with pytest.raises(UsageError, match="`train-localizer` makes one"):
        Localizer("googlenet")
    with pytest.raises(UsageError, match="exports only as a SavedModel"):
        export_model(localizer.output_dir, tmp_path, target="onnx")


@pytest.mark.parametrize("protocol", ["whole", "center"])
def test_a_served_localiser_answers_as_localize_does(protocol, localizer, tmp_path):
    photos = [with_orientation(np.asarray(scene(2, size=(900, 500))[0]), 8), encoded(scene(3)[0])]
    expected = Localizer(localizer.output_dir, top_k=2, protocol=protocol).predict(photos)
    with session(
        Path(export_model(localizer.output_dir, tmp_path, protocol=protocol).path)
    ) as call:
        served = call("serving_default", [*photos, b"junk"])
    for row, (found, side) in enumerate(zip(expected, (900, 128), strict=True)):
        assert [label.decode() for label in served["labels"][row]] == [b.label for b in found]
        np.testing.assert_allclose(served["boxes"][row], [b.box for b in found], atol=side / 200)
    assert served["error"][2] and (served["classes"][2] == -1).all()


@pytest.mark.parametrize("modes", [["fast"], ["warp", "fast"]])
def test_a_served_detector_answers_as_detect_does(modes, detectors, tmp_path):
    models = [detectors[mode].output_dir for mode in modes]
    detector = Detector(models, min_score=0.2)
    photos = [with_orientation(np.asarray(scene(4, 2, (400, 300))[0]), 6), encoded(scene(5, 2)[0])]
    proposals = np.zeros((4, 150, 4), "float32")
    for row, photo in enumerate(photos):
        found = detector.propose(photo)
        proposals[row, : len(found)] = found
    exported = export_model(models, tmp_path)
    with session(Path(exported.path)) as call:
        inputs = {"image_bytes": [*photos, b"junk", photos[0]], "proposals": proposals}
        served = call("serving_default", inputs)
        none = call("serving_default", {"image_bytes": photos, "proposals": np.zeros((2, 0, 4))})
    for row, found in enumerate(detector.predict(photos)):
        assert len(found) >= 2 and served["scores"][row, len(found)] < 0.21
        order = np.argsort(served["boxes"][row, : len(found), 0])
        found.sort(key=lambda box: box.box[0])
        np.testing.assert_allclose(
            served["scores"][row, order], [b.score for b in found], atol=0.02
        )
        np.testing.assert_allclose(served["boxes"][row, order], [b.box for b in found], atol=1)
    assert (served["classes"][2:] == -1).all() and (none["classes"] == -1).all()
    assert [bool(error) for error in served["error"]] == [False, False, True, False]
    assert '"proposals"' in exported.curl
    card = (Path(exported.path) / "assets.extra/model_card.md").read_text()
    assert ("Mean average precision" in card) == (len(modes) == 1)


@pytest.mark.parametrize("network", ["tiny", pytest.param("vgg16", marks=pytest.mark.slow)])
def test_a_shared_box_is_learnt_on_vggs_crops_on_two_replicas(network, weights, tmp_path):
    start = weights if network == "tiny" else "torchvision"
    options = {"mode": "head", "regression": "shared", "augmentation": "vgg", "epochs": 1}
    write_scenes(tmp_path / "few", 8)
    result = train_localizer(
        network, tmp_path / "few", tmp_path / "run", start, strategy="mirrored", **options
    )
    assert result.test["protocol"] == "center"
    image, _ = scene(9)
    ((first, second),) = Localizer(result.output_dir, top_k=2).predict(image)
    assert first.box == second.box
    square = image.crop((0, 0, 96, 96))
    (center,), (dense,) = (
        Localizer(result.output_dir, protocol=name).predict(square)[0]
        for name in ("center", "dense")
    )
    assert center.label == dense.label and boxes.areas(np.array(dense.box)) > 0


@needs_shared
@pytest.mark.slow
def test_pretrained_googlenet_learns_to_localise_and_to_detect(root, tmp_path):
    options = {"image_size": 96, "epochs": 15, "batch_size": 8}
    localizer = train_localizer("googlenet", root / "one", tmp_path / "a", CAFFEMODEL, **options)
    assert localizer.test["top1_error"] < 0.25
    for name, options in (("fast", FAST), ("warp", WARP)):
        detector = train_detector("googlenet", root / "two", tmp_path / name, CAFFEMODEL, **options)
        assert detector.test["map"] > 0.8


@pytest.mark.slow
def test_vgg_detects_through_its_dense_layers(root, tmp_path):
    write_scenes(tmp_path / "few", 14, 2)
    options = FAST | {"weights": "torchvision", "epochs": 1, "scoring": "svm"}
    result = train_detector("vgg16", tmp_path / "few", tmp_path / "run", **options)
    assert result.test["map"] > 0.4


def test_stored_models_give_the_boxes_that_they_gave():
    stored = ROOT / "tests/stored/v1"
    image, expected = scene(0, 2)[0], json.loads((stored / "boxes.json").read_text())
    regions = [[[5, 5, 60, 80], [70, 20, 120, 70]]]
    found = {
        "localizer": Localizer(stored / "localizer.keras", top_k=2).predict(image)[0],
        "detector": Detector(stored / "detector.keras", min_score=0).predict(image, regions)[0],
    }
    for name, some in found.items():
        np.testing.assert_allclose([(b.score, *b.box) for b in some], expected[name], atol=0.02)


def test_a_class_with_only_difficult_objects_is_left_out(weights, tmp_path):
    for number, objects in enumerate(write_scenes(tmp_path / "few", 6, 2).values()):
        text = voc_xml([*objects, ("green", 1, 1, 9, 9, "difficult")])
        (tmp_path / f"few/Annotations/{number:03}.xml").write_text(text)
    with pytest.warns(DeepconvWarning, match="'green'"):
        result = train_detector(
            "tiny", tmp_path / "few", tmp_path / "run", weights, **FAST | {"epochs": 1}
        )
    assert result.classes == ["blue", "red"] and result.test["proposal_recall"] == 1


def test_mining_ends_near_the_svm_of_all_negatives_while_holding_few():
    from sklearn.svm import LinearSVC

    random = np.random.default_rng(0)
    positives, negatives = random.normal(0.7, 1, (300, 30)), random.normal(-0.3, 1, (20000, 30))
    svm = MinedSvm(positives, room=2000)
    for some in np.split(negatives, 100):
        svm.see(some)
    svm.refit()
    scale = 20 / np.linalg.norm(positives, axis=1).mean()
    whole = LinearSVC(C=1e-3, loss="hinge", class_weight={1: 2}, intercept_scaling=10).fit(
        np.vstack([positives, negatives]) * scale, [1] * 300 + [0] * 20000
    )
    assert np.corrcoef(svm.line[:-1], whole.coef_[0])[0, 1] > 0.9
    assert svm.line[-1] == pytest.approx(whole.intercept_[0], abs=0.2)


def test_localize_and_evaluate_take_a_localisers_export(localizer, root, tmp_path):
    export_model(localizer.output_dir, tmp_path)
    photo = encoded(scene(3)[0])
    ((found,),), ((expected,),) = (
        Localizer(m).predict(photo) for m in (tmp_path, localizer.output_dir)
    )
    assert found.label == expected.label and found.box == pytest.approx(expected.box, abs=1)
    assert evaluate(tmp_path, root / "one").mean_iou == pytest.approx(
        localizer.test["mean_iou"], abs=0.01
    )
    with pytest.raises(UsageError, match="is a localizer.*use `localize`"):
        Classifier(tmp_path)


def test_detect_and_evaluate_take_a_detectors_export_or_its_address(detectors, root, tmp_path):
    run, photo = detectors["fast"], encoded(scene(5, 2)[0])
    exported = Path(export_model(run.output_dir, tmp_path / "served").path)
    (expected,) = Detector(run.output_dir, min_score=0.2).predict(photo)
    with serving(exported) as server:
        for name, model in (("folder", exported), ("address", server.url)):
            detector = Detector(model, min_score=0.2)
            (_, found), (_, bad) = detector.stream([photo, b"junk"], tmp_path / name)
            assert [box.label for box in found] == [box.label for box in expected] != []
            np.testing.assert_allclose([b.box for b in found], [b.box for b in expected], atol=1)
            assert isinstance(bad, ImageError) and detector.predict(photo, [[]]) == [[]]
    assert evaluate(exported, root / "two").map == pytest.approx(run.test["map"], abs=0.02)
    with pytest.raises(UsageError, match="`nms_iou` has no effect"):
        Detector(exported, nms_iou=0.5)
