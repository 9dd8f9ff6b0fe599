"""Class folders as downloads arrange them. A path is followed by its `=LABEL` and `@SPLIT`."""

import re

import pytest

from keras_deepconv.errors import DataError
from tests.data.drawn_sets import read, write

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

LAYOUTS = {
    "named splits": "training_set/a/1=a@train training_set/b/1=b@train test_set/a/1=a@test "
    "single_prediction/1",
    "doubled folders": "seg_train/seg_train/a/1=a@train seg_train/seg_train/b/1=b@train "
    "seg_test/seg_test/a/1=a@test seg_test/seg_test/b/1=b@test seg_pred/seg_pred/1",
    "capitals and years": "train2017/a/1=a@train train2017/b/1=b@train Valid/A/1=a@validation",
    "wrappers": "archive/data/train/a/1=a@train archive/data/train/b/1=b@train "
    "archive/data/test/b/1=b@test",
    "wrapped classes": "flower_photos/a/1=a flower_photos/b/1=b",
    "wrapper named like a split": "training_data/train/a/1=a@train training_data/train/b/1=b@train "
    "training_data/test/a/1=a@test",
    "flat test folder": "train/a/1=a@train train/b/1=b@train test/1 test/2",
    "placeholder class": "train/a/1=a@train train/b/1=b@train test/unknown/1 valid/valid/1",
    "images inside splits": "train/images/a/1=a@train train/images/b/1=b@train "
    "val/images/a/1=a@validation",
    "a train is a vehicle": "car/1=car plane/1=plane train/1=train bullet_train/1=bullet_train",
    "a train inside the splits": "train/car/1=car@train train/train/1=train@train "
    "test/train/1=train@test",
    "classes with split words": "test_tube/1=test_tube toy_train/1=toy_train cup/1=cup",
    "two kinds of train": "freight_train/x/1=freight_train bullet_train/x/1=bullet_train",
    "valid and invalid": "valid/1=valid invalid/1=invalid",
    "test beside the classes": "a/1=a b/1=b test/1 unlabeled/1",
    "labelled test beside the classes": "a/1=a@train b/1=b@train test/a/1=a@test test/b/1=b@test",
    "splits inside the classes": "a/train/1=a@train a/test/1=a@test b/train/1=b@train",
    "a second copy": "a/1=a b/1=b flowers/a/1 flowers/b/1",
    "a second copy of the splits": "train/a/1=a@train train/b/1=b@train test/a/1=a@test "
    "xray/train/a/1 xray/test/a/1",
    "deep classes": "a/day/1=a a/night/1=a b/day/1=b",
    "numbered classes": "class_1/1=class_1 class_2/1=class_2",
    "images in a class name": "cat_images/1=cat_images dog_images/1=dog_images",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, tmp_path):
    entries = [re.split("[=@]", entry) for entry in LAYOUTS[layout].split()]
    write(tmp_path, [f"{name}.png" for name, *_ in entries])
    labelled = sorted(" ".join([f"{name}.png", *rest]) for name, *rest in entries if rest)
    assert read(tmp_path) == (
        labelled,
        sorted(f"{name}.png" for name, *rest in entries if not rest),
    )


@pytest.mark.parametrize(
    "photos",
    [
        "train/1 test/1",
        "train/1",
        "images/1",
        "images/1 masks/1",
        "cats/1 dogs/1 images/1",
        "train/images/1 valid/images/1",
        "images/train/1 images/val/1",
        "train_images/1 test_images/1",
        "cat_train/1 cat_test/1",
        "train/1 valid/1 test/1 extra/1",
        "ham_images_part_1/1 ham_images_part_2/1",
        "train/steam/1 train/diesel/1 car/1",
    ],
)
def test_no_split_or_container_becomes_a_class_by_accident(photos, tmp_path):
    write(tmp_path, [f"{name}.png" for name in photos.split()])
    with pytest.raises(DataError, match="class"):
        read(tmp_path)


@pytest.mark.parametrize("photos", ["train/1 test/1", "cats/1 images/1", "train/steam/1 car/1"])
def test_the_user_can_say_that_the_folders_are_classes(photos, tmp_path):
    names = sorted(f"{name}.png" for name in photos.split())
    found, _ = read(write(tmp_path, names), label_column="folder")
    assert found == [f"{name} {name.split('/')[0]}" for name in names]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"annotations.json": '{"annotations": [{"image_id": 1, "bbox": [1, 1, 5, 5]}]}'}, "COCO"),
        ({"labels/day/1.txt": "0 0.5 0.5 0.2 0.2"}, "YOLO"),
    ],
)
def test_the_folders_of_a_detection_set_are_not_classes(files, message, tmp_path):
    write(tmp_path, "images/day/1.png images/night/2.png", **files)
    with pytest.raises(DataError, match=f"{message}.*train-detector"):
        read(tmp_path)


def test_tiny_imagenet(tmp_path):
    files = {
        "val/val_annotations.txt": "val_0.JPEG\tn02\t0\t3\t4\t6\nval_1.JPEG\tn01\t5\t5\t7\t9\n",
        "train/n01/n01_boxes.txt": "n01_0.JPEG\t0\t10\t63\t58\n",
        "wnids.txt": "n01\nn02\n",
    }
    photos = "train/n01/images/n01_0.JPEG train/n02/images/n02_0.JPEG test/images/test_0.JPEG "
    write(tmp_path, photos + "val/images/val_0.JPEG val/images/val_1.JPEG", **files)
    assert read(tmp_path) == (
        [
            "train/n01/images/n01_0.JPEG n01 train",
            "train/n02/images/n02_0.JPEG n02 train",
            "val/images/val_0.JPEG n02 validation",
            "val/images/val_1.JPEG n01 validation",
        ],
        ["test/images/test_0.JPEG"],
    )


def test_lists_split_class_folders_as_in_food_101(tmp_path):
    files = {"meta/train.txt": "pie/10\nsoup/12\n", "meta/test.txt": "pie/11\n"}
    files["meta/labels.txt"] = "Pie\nSoup\n"
    write(tmp_path, "images/pie/10.jpg images/pie/11.jpg images/soup/12.jpg", **files)
    assert read(tmp_path)[0] == [
        "images/pie/10.jpg pie train",
        "images/pie/11.jpg pie test",
        "images/soup/12.jpg soup train",
    ]


@pytest.mark.parametrize(
    "table",
    [
        "file,label\ncat/1.png,0\ncat/2.png,0\ndog/1.png,1\ndog/gone.png,1\n",
        "file,width,license\ncat/1.png,12,CC0\ncat/2.png,12,CC0\n",
        "id,label\n1,cat\n2,dog\n",
        "epoch,loss\n1,0.5\n2,0.4\n",
    ],
    ids=["an index", "details", "class numbers", "a log"],
)
def test_a_table_that_adds_nothing_leaves_class_folders_as_they_are(table, tmp_path):
    write(tmp_path, "cat/1.png cat/2.png dog/1.png", **{"table.csv": table})
    assert read(tmp_path)[0] == ["cat/1.png cat", "cat/2.png cat", "dog/1.png dog"]


def test_when_folders_and_a_table_disagree_the_user_chooses(tmp_path):
    table = "file,label\nday1/1.png,cat\nday1/2.png,dog\nday2/1.png,cat\n"
    write(tmp_path, "day1/1.png day1/2.png day2/1.png", **{"labels.csv": table})
    with pytest.raises(DataError, match="`label_column` as 'folder'.*labels.csv as `data`"):
        read(tmp_path)
    assert read(tmp_path, label_column="folder")[0][1] == "day1/2.png day1"
    assert read(tmp_path / "labels.csv")[0][1] == "day1/2.png dog"


@pytest.mark.parametrize("option", ["file_column", "label_column", "label_separator", "data_dir"])
@pytest.mark.parametrize("is_tfds", [False, True])
def test_an_option_with_no_effect_is_refused(option, is_tfds, tmp_path):
    data = write(tmp_path, "a/1.png b/1.png")
    if is_tfds and option != "data_dir":
        data = "tfds:local_photos"
    with pytest.raises(DataError, match=f"`{option}` (has no effect|applies only)"):
        read(data, **{option: "x"})


def test_folds_are_not_merged_into_one_split(tmp_path):
    files = {"train1.txt": "a/1\nb/1\n", "test1.txt": "a/2\n"}
    files |= {"train2.txt": "a/2\nb/1\n", "test2.txt": "a/1\n"}
    write(tmp_path, "a/1.png a/2.png b/1.png", **files)
    assert read(tmp_path)[0] == ["a/1.png a", "a/2.png a", "b/1.png b"]


def test_class_folders_with_a_table_for_each_split_as_in_gtsrb(tmp_path):
    files = {
        "Train.csv": "Width,ClassId,Path\n30,0,Train/0/a.png\n31,1,Train/1/a.png\n",
        "Test.csv": "Width,ClassId,Path\n30,1,Test/a.png\n31,0,Test/b.png\n",
    }
    write(tmp_path, "Train/0/a.png Train/1/a.png Test/a.png Test/b.png Meta/0.png", **files)
    assert read(tmp_path) == (
        [
            "Test/a.png 1 test",
            "Test/b.png 0 test",
            "Train/0/a.png 0 train",
            "Train/1/a.png 1 train",
        ],
        ["Meta/0.png"],
    )


def test_folders_are_not_classes_while_a_label_table_is_unclear(tmp_path):
    table = "images/1.png  1.0  mono\nimages/2.png  0.0  poly\n"
    write(tmp_path, "doc/1.png src/images/1.png src/images/2.png", **{"src/labels.csv": table})
    with pytest.raises(DataError, match="under '2', '3'. Pass `label_column`"):
        read(tmp_path)
    assert read(tmp_path, label_column="3")[0] == ["src/images/1.png mono", "src/images/2.png poly"]
