import csv
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_deepconv import check
from keras_deepconv._util import files
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.errors import DataError, DeepconvWarning
from tests.support.samples import blobs, encoded, write_color_photos

CLEAN = [("blue/000.jpg", "blue"), ("blue/001.jpg", "blue"), ("red/000.jpg", "café")]


def listed(data, **options):
    source = open_source(data, DataOptions(**options))
    return [(example.name, example.label) for example, _ in source.items()]


def test_untidy_class_folders(color_photos):
    (color_photos / "red" / "more").mkdir()
    for name in ("red/more/deep.JPG", "red/no_extension", "loose.jpg"):
        (color_photos / name).write_bytes(encoded(blobs(9, 9), "JPEG"))
    for name in ("red/notes.txt", "red/._000.jpg", "red/Thumbs.db"):
        (color_photos / name).write_text("BMX bikes")
    (color_photos / ".ipynb_checkpoints").mkdir()
    (color_photos / "red" / "loop").symlink_to(color_photos)

    with pytest.warns(DeepconvWarning, match="with no label: 'loose.jpg'"):
        source = open_source(color_photos)

    assert source.class_names == ["blue", "green", "red"]
    assert len(source) == 38
    assert {"red/._000.jpg", "red/notes.txt"} < set(source.ignored)
    assert source.unlabelled == ["loose.jpg"]


def test_split_folders_in_any_spelling(tmp_path):
    write_color_photos(tmp_path / "Training", 2, ("cat", "dog"))
    write_color_photos(tmp_path / "val", 1, ("Cat", "dog"))
    found = [(e.split, e.label) for e, _ in open_source(tmp_path).items()]
    assert sorted(set(found)) == [(s, c) for s in ("train", "validation") for c in ("cat", "dog")]


def test_a_class_called_train_is_a_class(tmp_path):
    source = open_source(write_color_photos(tmp_path, 2, ("car", "train")))
    assert (source.class_names, source.given_splits()) == (["car", "train"], set())


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,label\nblue/000.jpg,blue\nblue/001.jpg,blue\nred/000.jpg,café\n", "utf-8-sig"),
        (
            "Label\tFile Name\r\nblue\tblue\\000.jpg\r\nblue\tBLUE\\001.JPG\r\ncafé\tred\\000\r\n",
            "utf-16",
        ),
        (
            "My photos;;\n\nFILE;LABEL;\n;;\n"
            "red/000.jpg; café ;\n./blue/001.jpg;blue\nblue/000.jpg;blue",
            "cp1252",
        ),
        ('"blue/000.jpg","blue"\rblue/001.jpg,blue\rred/000.jpg,café\rred/000.jpg,café\r', "utf-8"),
        (
            ",file,label\n0,blue/000.jpg,blue\n,file,label\n1,blue/001.jpg,blue\n2,red/000.jpg,café",
            "utf-8",
        ),
    ],
    ids=["bom", "excel-unicode", "title-and-gaps", "no-header", "pandas-index"],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(text, encoding, color_photos):
    (color_photos / "t.csv").write_bytes(text.encode(encoding))
    assert listed(color_photos / "t.csv") == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "header row with the columns file,label"),
        ("file,label\n", "no labelled photos"),
        (
            "file,label\na.jpg,x\na.jpg,y\n" + "".join(f"{n}.jpg,x\n" for n in range(10)),
            "line 3: 'a.jpg' is labelled both 'x' and 'y'",
        ),
        ("file,label\na.jpg,tabby, striped\n", "line 2: 3 cells under 2 columns"),
        ('file,label\na.jpg,"x\nb.jpg,y\n', "quote left open"),
        ("file,label,split\na.jpg,x,holdout\n", "line 2: split 'holdout'"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_an_ambiguous_table_names_the_cause(text, message, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        open_source(tmp_path / "t.csv")


def test_labels_that_differ_in_case_are_one_class_unless_they_are_letters(tmp_path):
    rows = "".join(f"{n}.jpg,{label}\n" for n, label in enumerate(["cat", "cat", "Cat", "a", "A"]))
    (tmp_path / "labels.csv").write_text("file,label\n" + rows)
    with pytest.warns(DeepconvWarning, match="read 'Cat' as 'cat'"):
        assert open_source(tmp_path / "labels.csv").class_names == ["A", "a", "cat"]


@given(st.text("=+-@'\",;ab é", min_size=1).filter(lambda text: text == text.strip()))
def test_any_label_that_we_write_is_inert_and_reads_back(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "round_trip" / "t.csv"
    text = files.csv_text(("file", "label"), [("a.jpg", label)])
    files.write_text(path, text)
    assert list(csv.reader(text.splitlines()))[1][1][0] not in "=+-@"
    assert listed(path, label_separator="none") == [("a.jpg", label)]


def test_check_finds_what_is_hidden_among_good_photos(color_photos, tmp_path):
    whole = (color_photos / "red/000.jpg").read_bytes()
    bad = {
        "empty.jpg": b"",
        "half.jpg": whole[:-200],
        "page.jpg": b"<html>",
        "phone.HEIC": b"x" * 20,
    }
    for name, content in (bad | {"._a.jpg": b"\0\5\26\7"}).items():
        (color_photos / "red" / name).write_bytes(content)
    shutil.copy(color_photos / "red/001.jpg", color_photos / "red/copy.jpg")
    shutil.copy(color_photos / "red/002.jpg", color_photos / "blue/$wrong_{.jpg")

    report = check(color_photos, output_dir=tmp_path / "out")

    assert report.classes == {"blue": 13, "green": 12, "red": 13}
    assert report.imbalance == 13 / 12
    assert [problem["file"] for problem in report.unreadable] == [f"red/{name}" for name in bad]
    assert report.ignored == ["red/._a.jpg"]
    assert ["red/001.jpg", "red/copy.jpg"] in report.duplicates
    assert report.conflicts == [{"blue/$wrong_{.jpg": "blue", "red/002.jpg": "red"}]
    assert np.asarray(Image.open(report.contact_sheet)).std() > 30
