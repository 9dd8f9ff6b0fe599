"""`check` on data with boxes."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from keras_deepconv import check
from keras_deepconv.detection.check import BoxDataReport
from keras_deepconv.errors import DeepconvWarning, UsageError
from tests.support.box_exports import coco_json, write_files
from tests.support.box_sets import voc_xml

CAT, DOG = ("cat", 8, 6, 32, 24), ("dog", 16, 12, 48, 36)


def test_the_report_counts_boxes_and_everything_that_is_left_out(tmp_path):
    photos = {f"{n}.jpg": [CAT, CAT, DOG] for n in range(5)}
    photos |= {"empty.jpg": [], "bad.jpg": [CAT, ("dog", 70, 0, 90, 9)], "gone.jpg": [CAT]}
    present = dict.fromkeys(f"images/{name}" for name in [*photos, "new.jpg"] if name != "gone.jpg")
    write_files(tmp_path, present | {"annotations/instances_default.json": coco_json(photos)})
    with pytest.warns(DeepconvWarning):
        report = check(tmp_path)
    assert isinstance(report, BoxDataReport)
    assert (report.layout, report.images, report.problems) == ("COCO JSON", 6, [])
    assert (report.boxes, report.classes) == ({"cat": 10, "dog": 5}, {"cat": 5, "dog": 5})
    assert report.bad_boxes == [
        {"file": "images/bad.jpg", "label": "dog", "box": [70, 0, 90, 9], "problem": "outside"}
    ]
    assert (report.without_objects, report.incomplete) == (1, ["images/bad.jpg"])
    assert (report.unlabelled, len(report.unreadable)) == (["images/new.jpg"], 1)


def test_a_class_without_training_photos_is_a_problem_and_a_single_class_is_none(tmp_path):
    files = {"train/a.jpg": None, "train/a.xml": voc_xml([CAT]), "test/b.jpg": None}
    write_files(tmp_path, files | {"test/b.xml": voc_xml([CAT])})
    assert check(tmp_path).problems == []
    (tmp_path / "test/b.xml").write_text(voc_xml([DOG]))
    (problem,) = check(tmp_path).problems
    assert "no training photos of class 'dog'" in problem


def test_the_sheet_shows_the_true_box_and_is_never_read_back_or_lost(tmp_path):
    write_files(tmp_path, {"a.jpg": None, "a.xml": voc_xml([("cat", 16, 24, 48, 40)])})
    report = check(tmp_path, output_dir=tmp_path)
    sheet = np.asarray(Image.open(report.contact_sheet).convert("RGB")).astype(int)
    is_photo = sheet.sum(-1) < 10  # The photo is black.
    rows, columns = (np.flatnonzero(is_photo.sum(axis) > 100) for axis in (1, 0))
    photo = sheet[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    left, _, right, bottom = Image.fromarray(photo[..., 2] > 128).getbbox()
    scale = 64 / photo.shape[1]
    np.testing.assert_allclose(np.multiply([left, right, bottom], scale), [16, 48, 40], atol=1)

    again = check(tmp_path, output_dir=tmp_path)
    assert (again.images, again.unlabelled) == (1, [])
    (tmp_path / "a.xml").write_text(voc_xml([DOG]))
    with pytest.raises(UsageError, match="would be lost"):
        check(tmp_path, output_dir=tmp_path)


def test_an_augmentation_without_effect_is_refused(tmp_path):
    write_files(tmp_path, {"a.jpg": None, "a.xml": voc_xml([CAT])})
    with pytest.raises(UsageError, match="pass `output_dir` too"):
        check(tmp_path, augmentation="vgg")
    with pytest.raises(UsageError, match="`augmentation` has no effect"):
        check(tmp_path, augmentation="vgg", output_dir=tmp_path / "out")


def test_each_kind_of_data_gets_its_report_without_tensorflow(tmp_path):
    classes = {"cats/a.jpg": None, "dogs/b.jpg": None, "info.json": "{}", "cats/a.txt": "A cat."}
    write_files(tmp_path / "classes", classes)
    write_files(tmp_path / "boxes", {"a.jpg": None, "a.xml": voc_xml([CAT])})
    program = (
        "import sys, keras_deepconv\n"
        "for data in sys.argv[1:]: print(type(keras_deepconv.check(data)).__name__)\n"
        "print('tensorflow' in sys.modules)"
    )
    command = [sys.executable, "-c", program, tmp_path / "classes", tmp_path / "boxes"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["DataReport", "BoxDataReport", "False"]
