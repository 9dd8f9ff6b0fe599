"""What `check` and the start of training say about downloads, and what they leave out."""

import logging
import shutil

import numpy as np
import pytest
from PIL import Image

from keras_deepconv import check
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.scan import scan
from keras_deepconv.data.splits import assign_splits
from keras_deepconv.data.summary import log_summary
from keras_deepconv.data.unlabelled import open_photos
from keras_deepconv.errors import UsageError
from keras_deepconv.images.listing import expand_folders
from tests.data.drawn_sets import read, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

KINDS = ("daisy", "roses", "sunflowers")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """18 photos of each of three kinds, split 10/4/4, in several layouts."""
    root = tmp_path_factory.mktemp("downloads")
    tables = {
        "competition/labels.csv": ["id,breed"],
        "tables/tags.csv": ["image_name,tags"],
        "tables/utf8.csv": ["file,label"],
        "tables/split_column.csv": ["file,label,subset name"],
    }
    for k, kind in enumerate(KINDS):
        for number, split in enumerate(["train"] * 10 + ["valid"] * 4 + ["test"] * 4):
            stem, is_test = f"p{k}{number:02}", split == "test"
            folders = [
                "competition/test" if is_test else "competition/train",
                f"named_splits/test_set/{kind}" if is_test else f"named_splits/training_set/{kind}",
                f"one_hot/{split}",
                "tables",
            ]
            write(root, [f"{folder}/{stem}.jpg" for folder in folders])
            one_hot = tables.setdefault(
                f"one_hot/{split}/_classes.csv", [",".join(("filename", *KINDS))]
            )
            one_hot.append(f"{stem}.jpg," + ",".join(str(int(x == kind)) for x in KINDS))
            tables["tables/tags.csv"].append(f"{stem},{kind}" + (";outdoor" if number % 2 else ""))
            tables["tables/split_column.csv"].append(f"{stem}.jpg,{kind},{split}")
            if not is_test:
                tables["competition/labels.csv"].append(f"{stem},{kind}")
            if k < 2:
                tables["tables/utf8.csv"].append(f"{stem}.jpg,{'猫狗'[k]}")
    return write(root, **{name: "\n".join(rows) for name, rows in tables.items()})


def checked(data, output_dir=None):
    return check(data, output_dir=output_dir, augmentation=output_dir and "light")


def test_a_competition(downloads):
    report = checked(downloads / "competition")
    assert report.classes == dict.fromkeys(KINDS, 14)
    assert (len(report.unlabelled), report.ignored, report.problems) == (12, [], [])


@pytest.mark.parametrize("data", ["one_hot", "tables/split_column.csv"])
def test_three_given_splits(data, downloads):
    report = checked(downloads / data)
    assert report.splits == {kind: {"train": 10, "validation": 4, "test": 4} for kind in KINDS}
    assert not report.multi_label


def test_named_splits(downloads):
    report = checked(downloads / "named_splits")
    assert {kind: sizes["test"] for kind, sizes in report.splits.items()} == dict.fromkeys(KINDS, 4)
    assert report.split_origin.startswith("train and test from the folders' names; validation")


def test_short_chinese_labels(downloads):
    assert checked(downloads / "tables/utf8.csv").classes == {"猫": 18, "狗": 18}


def test_tags_with_a_contact_sheet(downloads, tmp_path):
    report = checked(downloads / "tables/tags.csv", tmp_path)
    assert (report.multi_label, report.images) == (True, 54)
    assert report.classes == dict.fromkeys(KINDS, 18) | {"outdoor": 27}
    assert np.asarray(Image.open(report.contact_sheet)).std() > 30
    assert checked(downloads / "tables/tags.csv", tmp_path) == report
    with pytest.raises(UsageError, match="contact_sheet.png holds the result of another"):
        checked(downloads / "competition", tmp_path)


def test_the_summary_says_what_was_read(downloads, caplog):
    source = open_source(downloads / "competition")
    examples = scan(source).readable
    assign_splits(examples)
    with caplog.at_level(logging.INFO, "keras_deepconv"):
        log_summary(source, examples, source.class_names)
    trained = sum(example.split == "train" for example in examples)
    for fact in ("under 'breed'", "'daisy', 'roses'", f"{trained} train", "hash", "Left out 12"):
        assert fact in caplog.text


@pytest.mark.parametrize(
    ("photos", "problem"),
    [
        ("a/1.png a/2.png", "needs two classes"),
        (
            "train/a/1.png train/b/1.png test/c/1.png test/a/1.png",
            "no training photos of class 'c'",
        ),
    ],
)
def test_data_that_cannot_be_trained_on(photos, problem, tmp_path):
    (found,) = checked(write(tmp_path, photos)).problems
    assert problem in found


def test_results_inside_the_data_folder_are_not_data(tmp_path):
    clean = read(write(tmp_path, "a/1.png b/1.png"))
    run = {f"run/{name}": "file,label\n../a/1.png,x\n" for name in ("photos.csv", "split.csv")}
    write(tmp_path, "run/curves.png", **run, **{"run/settings.json": "{}"})
    for folder in (tmp_path / "heat", tmp_path / "a", tmp_path):
        with OutputFolder(folder, "job").claimed() as output:
            output.write_text("table.csv", "file,label\na/1.png,x\nb/1.png,x\n")
            with output.writing("map.png") as draft:
                shutil.copy(tmp_path / "a/1.png", draft)
    assert read(tmp_path) == clean
    assert {"run/curves.png", "heat/map.png", "a/map.png"} < set(open_source(tmp_path).ignored)
    assert expand_folders([tmp_path]) == [str(tmp_path / "a/1.png"), str(tmp_path / "b/1.png")]


def test_home_is_expanded_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, "p/a/1.png p/b/1.png", **{"t/t.csv": "file,label\n~/p/a/1.png,x\n"})
    first = str(tmp_path / "p/a/1.png")
    assert expand_folders(["~/p/a", "~/p/a/1.png"]) == [first, first]
    assert read("~/t/t.csv")[0] == [f"{first} x"]
    assert checked("~/p").images == len(open_photos("~/p")) == 2


def test_jobs_that_need_no_labels_get_every_photo_and_the_right_labels(downloads, tmp_path):
    def labels(data):
        return [(example.name, example.label) for example, _ in open_photos(data).items()]

    competition = dict(labels(downloads / "competition"))
    assert len(competition) == 54
    assert (competition["train/p100.jpg"], competition["test/p117.jpg"]) == ("roses", "")
    plain = write(tmp_path / "plain", "b/1.png a/2.png loose.png")
    assert labels(plain) == [("a/2.png", "a"), ("b/1.png", "b"), ("loose.png", "")]
    flat = write(tmp_path / "flat", "train/1.png test/1.png")
    assert labels(flat) == [("test/1.png", ""), ("train/1.png", "")]
