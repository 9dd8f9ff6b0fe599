"""Labels in tables, as competitions, labelling tools and people write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_deepconv._util.files import csv_text
from keras_deepconv.data.opening import open_source
from keras_deepconv.errors import DataError
from tests.data.drawn_sets import read, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

FOUR = "a.png b.png c.png d.png"
PETS = ["a.png cat", "b.png dog", "c.png cat", "d.png dog"]


def table(root, text, photos=FOUR):
    return write(root, photos, **{"t.csv": text}) / "t.csv"


def cells(root, labels, heading="label"):
    rows = [(f"{number}.png", label) for number, label in enumerate(labels)]
    return table(root, csv_text(("file", heading), rows), photos="")


@pytest.mark.parametrize("give_table", [False, True])
def test_a_competition_that_reuses_its_ids_for_the_test_photos(give_table, tmp_path):
    files = {
        "trainLabels.csv": "id,label\n1,cat\n2,dog\n3,cat\n",
        "sampleSubmission.csv": "id,label\n1,cat\n2,cat\n3,cat\n4,cat\n",
    }
    tests = [f"test/{number}.png" for number in (1, 2, 3, 4)]
    write(tmp_path, ["train/1.png", "train/2.png", "train/3.png", *tests], **files)
    found = read(tmp_path / "trainLabels.csv" if give_table else tmp_path)
    assert found == (["train/1.png cat", "train/2.png dog", "train/3.png cat"], tests)


def test_a_missing_photo_is_not_replaced_by_a_test_photo_of_its_name(tmp_path):
    rows = "".join(f"{number},{number % 2}\n" for number in range(20))
    photos = [f"{folder}/{number}.png" for folder in ("train", "test") for number in range(20)]
    photos.remove("train/7.png")
    found, _ = read(write(tmp_path, photos, **{"labels.csv": "id,label\n" + rows}))
    assert [entry for entry in found if not entry.startswith("train/")] == ["7 1"]


def test_the_other_columns_of_a_competitions_test_table_are_not_labels(tmp_path):
    files = {
        "train.csv": "image_name,sex,target\na,f,0\nb,m,1\n",
        "test.csv": "image_name,sex\nc,f\nd,f\n",
    }
    write(tmp_path, "jpeg/train/a.png jpeg/train/b.png jpeg/test/c.png jpeg/test/d.png", **files)
    assert read(tmp_path) == (
        ["jpeg/train/a.png 0", "jpeg/train/b.png 1"],
        ["jpeg/test/c.png", "jpeg/test/d.png"],
    )


SPLIT_PHOTOS = "train/a.png train/b.png test/a.png"
SPLIT_TABLES = {
    "pair": {"train.csv": "id,label\na,cat\nb,dog\n", "test.csv": "id,label\na,dog\n"},
    "roboflow": {
        "train/_classes.csv": "filename, cat, dog\na.png, 1, 0\nb.png, 0, 1\n",
        "test/_classes.csv": "filename, Unlabeled, dog\na.png, 0, 1\n",
    },
    "hugging face": {
        "train/metadata.csv": "file_name,label\na.png,cat\nb.png,dog\n",
        "test/metadata.jsonl": '{"file_name": "a.png", "label": "dog"}\n',
    },
    "caffe lists": {"train.txt": "a.png cat\nb.png dog\n", "test.txt": "a.png dog\n"},
    "paths": {"all.csv": "file,label\ntrain/a.png,cat\ntrain/b.png,dog\ntest/a.png,dog\n"},
    "column": {"all.csv": "id,kind,Usage\na,cat,Training\nb,dog,Training\na,dog,PublicTest\n"},
    "flag": {"all.csv": "id,label,is_test\na,cat,False\nb,dog,False\na,dog,True\n"},
    "own folder": {
        "csv/train.csv": "id,label\na,cat\nb,dog\n",
        "csv/test.csv": "id,label\na,dog\n",
    },
}


@pytest.mark.parametrize("layout", SPLIT_TABLES)
def test_given_splits_are_kept(layout, tmp_path):
    assert read(write(tmp_path, SPLIT_PHOTOS, **SPLIT_TABLES[layout])) == (
        ["test/a.png dog test", "train/a.png cat train", "train/b.png dog train"],
        [],
    )


@pytest.mark.parametrize(
    "text",
    [
        "Tier;Aufnahme\ncat;a\ndog;b\ncat;c\ndog;d\n",
        "Image,Id\na.png,cat\nb.png,dog\nc.png,cat\nd.png,dog\n",
        "id,photo,ClassId,age\n7,a,cat,1\n8,b,dog,2\n9,c,cat,3\n10,d,dog,4\n",
        "cat,a.png\ndog,b.png\ncat,c.png\ndog,d.png\n",
        "a,cat\nb,dog\nc,cat\nd,dog\n",
        "image,cat,dog\na,1.0,0.0\nb,0.0,1.0\nc,1.0,0.0\nd,0.0,1.0\n",
        ",image,cat,dog\n0,a,x,\n1,b,,x\n2,c,x,\n3,d,,x\n",
        "image,cat,dog,Remarks\na,1E+00,0,ok\nb,0,TRUE,\nc,1,0,\nd,0,1,blurred\n",
        "image,cat,dog\na,1,-1\nb,-1,1\nc,1,-1\nd,-1,1\n",
        "file,label,status\na,cat,valid\nb,dog,valid\nc,cat,valid\nd,dog,valid\n",
        "file,label,seen from\na,cat,train\nb,dog,car\nc,cat,bus\nd,dog,train\n",
        "file,label\nC:\\me\\a.png,cat\nC:\\me\\b.png,dog\n/drive/c.png,cat\n/drive/d.png,dog\n",
    ],
)
def test_columns_are_found_by_what_they_hold(text, tmp_path):
    assert read(table(tmp_path, text)) == (PETS, [])


def test_row_numbers_and_labels_that_happen_to_name_photos(tmp_path):
    path = table(tmp_path, ",nr,y\n0,2,0\n1,0,1\n2,3,1\n3,1,0\n", "0.png 1.png 2.png 3.png")
    assert read(path)[0] == ["0.png 1", "1.png 0", "2.png 0", "3.png 1"]


def test_photos_in_several_folders_beside_masks_or_under_their_labels(tmp_path):
    text = "file,label\na,cat\nb,dog\n"
    parts = table(tmp_path / "1", text, "part_1/a.png part_2/b.png masks/a.png masks/b.png")
    assert read(parts)[0] == ["part_1/a.png cat", "part_2/b.png dog"]
    by_label = table(tmp_path / "2", "file,label\na.png,cat\na.png,dog\n", "cat/a.png dog/a.png")
    assert read(by_label)[0] == ["cat/a.png cat", "dog/a.png dog"]
    with pytest.raises(DataError, match="could be any of 'left/a.png', 'right/a.png'"):
        read(table(tmp_path / "3", text, "left/a.png left/b.png right/a.png right/b.png"))


def test_a_table_in_a_folder_beside_its_photos(tmp_path):
    write(tmp_path, "images/a.png images/b.png", **{"meta/t.csv": "id,label\na,cat\nb,dog\n"})
    assert read(tmp_path / "meta/t.csv")[0] == ["../images/a.png cat", "../images/b.png dog"]


def test_options_settle_what_the_table_leaves_open(tmp_path):
    rows = "a.png,d.png,cat,red\nb.png,c.png,dog,red\nc.png,b.png,cat,tan\nd.png,a.png,dog,tan\n"
    path = table(tmp_path, "left,right,kind,coat\n" + rows)
    with pytest.raises(DataError, match="'left', 'right'. Pass `file_column`"):
        read(path)
    with pytest.raises(DataError, match="'kind', 'coat'. Pass `label_column`"):
        read(path, file_column="left")
    with pytest.raises(DataError, match="`label_column` is 'age', but .* 'left', 'right'"):
        read(path, file_column="left", label_column="age")
    assert read(tmp_path, file_column="Left", label_column="kind")[0] == PETS
    assert read(path, file_column="left", label_column="kind,coat")[0][0] == "a.png cat + red"


def test_two_tables_of_the_same_photos_are_named(tmp_path):
    text = "file,label\na.png,cat\nb.png,dog\n"
    with pytest.raises(DataError, match="'new.csv', 'old.csv'. Pass one of them"):
        read(write(tmp_path, FOUR, **{"old.csv": text, "new.csv": text}))


def test_photos_with_no_row_or_no_label_are_counted(tmp_path):
    path = table(tmp_path, "file,cat,dog\na.png,1,0\nb.png,0,1\nc.png,0,0\n")
    assert read(path) == (PETS[:2], ["c.png", "d.png"])
    with pytest.raises(DataError, match="`label_separator` has no effect"):
        read(path, label_separator=";")


def test_a_stray_value_among_one_hot_columns_is_named(tmp_path):
    with pytest.raises(DataError, match="line 3: '2' under 'fox'"):
        read(table(tmp_path, "file,cat,dog,fox\na.png,1,0,0\nb.png,0,0,2\n"))


@given(st.lists(st.sets(st.sampled_from(["ant", "bee", "red fox"]), min_size=1), max_size=4))
def test_every_way_of_writing_several_labels_reads_alike(tmp_path_factory, extra):
    sets = [{"ant"}, {"bee"}, {"red fox"}, {"ant", "bee"}, {"bee", "red fox"}, *extra]
    photos = {f"{number}.png": sorted(labels) for number, labels in enumerate(sets)}
    classes = ["ant", "bee", "red fox"]
    texts = [
        csv_text(("file", "label"), [(name, x) for name in photos for x in photos[name]]),
        csv_text(
            ("file", *classes), [(n, *(int(c in photos[n]) for c in classes)) for n in photos]
        ),
        *(
            csv_text(("file", "tags"), [(name, join(labels)) for name, labels in photos.items()])
            for join in (";".join, "|".join, ", ".join, str)
        ),
    ]
    for text in texts:
        source = open_source(table(tmp_path_factory.getbasetemp() / "several", text, photos=""))
        assert (source.is_multi_label, source.class_names) == (True, classes)
        assert {e.name: list(source.labels_of(e)) for e, _ in source.items()} == photos
        assert [e.label for e, _ in source.items()] == [" + ".join(x) for x in photos.values()]


def test_a_row_of_zeros_is_a_negative_among_several_labels(tmp_path):
    path = table(tmp_path, "file,cat,dog\na.png,1,1\nb.png,0,1\nc.png,0,0\nd.png,,\n")
    assert read(path) == (["a.png cat + dog", "b.png dog", "c.png"], ["d.png"])


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["tabby, striped", "siamese"], ","),
        (["scab", "rust", "scab rust"], " "),
        (["daisy", "rose", "daisy outdoor", "rose outdoor"], " "),
        (["clear road", "hazy road", "clear water", "hazy water"], " "),
        (["a;b", "c"], ";"),
    ],
)
def test_an_ambiguous_cell_gets_a_question(labels, separator, tmp_path):
    path = cells(tmp_path, labels)
    with pytest.raises(DataError, match=f"Pass `label_separator` as '{separator}'"):
        read(path)
    assert read(path, label_separator="none")[0] == [f"{n}.png {x}" for n, x in enumerate(labels)]
    assert any(" + " in entry for entry in read(path, label_separator=separator)[0])


@pytest.mark.parametrize(
    "labels",
    [
        ["golden retriever", "labrador retriever", "fox", "red fox", "hot dog", "dog"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus", "cock"],
        ["猫", "狗"],
    ],
)
def test_ordinary_class_names_get_no_question(labels, tmp_path):
    source = open_source(cells(tmp_path, labels))
    assert (source.class_names, source.is_multi_label) == (sorted(labels), False)


@pytest.mark.parametrize("placeholder", ["", "cat"])
def test_a_test_table_without_answers_is_not_scored(placeholder, tmp_path):
    tests = [f"test/{number}.png" for number in range(10)]
    files = {
        "train.csv": "file,label\na.png,cat\nb.png,dog\n",
        "test.csv": csv_text(("file", "label"), [(name, placeholder) for name in tests]),
    }
    write(tmp_path, ["a.png", "b.png", *tests], **files)
    assert read(tmp_path) == (PETS[:2], tests)


def test_a_coco_file_is_not_read_as_a_table(tmp_path):
    write(tmp_path, "a.png", **{"coco.json": '{"images": [{\n"file_name": "a.png"\n}]}'})
    with pytest.raises(DataError, match="coco.json is not a table"):
        read(tmp_path / "coco.json")


def test_labels_that_name_sample_photos_are_not_the_file_column(tmp_path):
    path = table(tmp_path, "file,label\na.jpg,cat\nb.jpg,dog\n", "cat.png dog.png")
    assert read(path)[0] == ["a.jpg cat", "b.jpg dog"]
