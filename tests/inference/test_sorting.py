"""`predict --output_dir` and `Classifier.sort`."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_deepconv import Classifier, check
from keras_deepconv.cli.main import main
from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.inference.sorting import RECORD, UNSURE, folder_names
from tests.support.own_models import small_classifier
from tests.support.samples import ROOT

RUN = ROOT / "tests/stored/v1/run"


@pytest.fixture
def photos(tmp_path):
    """Three classes of four photos, which have the same names in every class."""
    return shutil.copytree(ROOT / "tests/stored/v1/photos", tmp_path / "photos")


def contents(folder):
    return sorted((path.parent.name, path.read_bytes()) for path in folder.glob("*/*"))


@pytest.mark.parametrize("link", [False, True])
def test_each_photo_lands_in_its_class_once_and_the_originals_stay(link, photos, tmp_path):
    before, out = contents(photos), tmp_path / "sorted"
    flags = [f"--model={RUN}", f"--output_dir={out}", "--min_probability=0", f"--link={link}"]
    for _ in range(2):
        assert main(["predict", str(photos), *flags]) == 0
        assert contents(out) == contents(photos) == before
    assert {path.is_symlink() for path in out.glob("*/*")} == {link}
    assert check(out).classes == check(photos).classes


def test_unsure_photos_are_kept_apart_and_namesakes_are_all_kept(photos, tmp_path):
    classifier, out = Classifier(RUN), tmp_path / "sorted"
    best = sorted(answer[0].probability for answer in classifier.predict(photos))
    (photos / "bad.png").write_bytes(b"junk")

    results = classifier.sort(photos, out, min_probability=best[7])

    assert len(list((out / UNSURE).iterdir())) == 7 and len(contents(out)) == 12
    assert [name for name, r in results if isinstance(r, ImageError)] == [str(photos / "bad.png")]


def test_a_multi_label_model_sorts_a_photo_into_each_present_class(photos, tmp_path):
    model = small_classifier(activation="sigmoid")
    kernel, _ = model.layers[-1].get_weights()
    model.layers[-1].set_weights([0 * kernel, kernel[0] * 0 + (3, -3, 3)])
    classifier = Classifier(model, preprocessing="unit", class_names=["a", "b", "../c"])
    classifier.sort(photos / "red/0.png", tmp_path / "sorted")
    assert [folder for folder, _ in contents(tmp_path / "sorted")] == ["a", "c"]


def test_a_folder_that_holds_anything_else_is_refused(photos, tmp_path):
    classifier = Classifier(RUN)
    classifier.sort(photos, tmp_path / "sorted")
    with pytest.raises(UsageError, match="another model, data or setting"):
        classifier.sort(photos, tmp_path / "sorted", min_probability=0.1)
    with pytest.raises(UsageError, match="overlaps"):
        classifier.sort(photos, photos / "sorted")
    with pytest.raises(UsageError, match="not empty"):
        classifier.sort(photos / "red", photos / "blue")
    assert main(["predict", str(photos), f"--model={RUN}", "--link"]) == 2


@given(st.lists(st.text("aA./_ ", max_size=3) | st.sampled_from([RECORD, UNSURE]), max_size=8))
def test_class_folders_all_differ_and_stay_inside(labels):
    names = folder_names(labels)
    assert len({name.casefold() for name in (*names, RECORD, UNSURE)}) == len(labels) + 2
    assert all(name and "/" not in name and name[0] != "." for name in names)
