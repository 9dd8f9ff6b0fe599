"""Folders as labelling tools and download sites arrange them."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv.data.formats.voc import is_voc, read_voc
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.detection.formats.opening import holds_boxes, open_boxes
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from tests.support.box_exports import (
    SIZE,
    box_csv,
    coco,
    coco_json,
    cvat_xml,
    labelme_json,
    photo_bytes,
    write_files,
    yolo_rows,
)
from tests.support.box_sets import read_boxes, voc_xml
from tests.support.samples import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error::keras_deepconv.errors.DeepconvWarning")

A, B = [("cat", 8, 6, 32, 24)], [("cat", 2, 4, 10, 12), ("dog", 16, 12, 48, 36)]
NAMES_YAML = "names: [cat, dog]\n"

# Each layout has two photos. The first shows A, and the second shows B and is held out.
WITH_SPLITS = {
    "VOC with CVAT's validation.txt": {
        **{"JPEGImages/a.jpg": None, "JPEGImages/b.jpg": None},
        **{"Annotations/a.xml": voc_xml(A), "Annotations/b.xml": voc_xml(B)},
        **{"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/validation.txt": "b\n"},
    },
    "VOCdevkit, with masks and a list for each class": {
        **{"VOC2007/JPEGImages/a.jpg": None, "VOC2007/JPEGImages/b.jpg": None},
        **{"VOC2007/Annotations/a.xml": voc_xml(A), "VOC2007/Annotations/b.xml": voc_xml(B)},
        "VOC2007/SegmentationClass/a.png": None,
        "VOC2007/ImageSets/Main/trainval.txt": "a\nb\n",
        "VOC2007/ImageSets/Main/val.txt": "b\n",
        "VOC2007/ImageSets/Main/cat_test.txt": "a  1\nb -1\n",
    },
    "VOC with lists of paths beside the folders": {
        **{"images/a.jpg": None, "images/b.JPG": None},
        **{"annots/a.xml": voc_xml(A), "annots/b.XML": voc_xml(B)},
        "train_list.txt": "./images/a.jpg ./annots/a.xml\r\n",
        "Valid.txt": "\ufeffimages\\b.JPG\r\n",
    },
    "Roboflow's VOC": {
        **{"train/1.jpg": None, "train/1.xml": voc_xml(A)},
        **{"valid/1.jpg": None, "valid/1.xml": voc_xml(B)},
    },
    "VOC with a folder for each split and kind": {
        **{"train_images/1.jpg": None, "train_annotations/1.xml": voc_xml(A)},
        **{"val_images/1.jpg": None, "val_annotations/1.xml": voc_xml(B)},
    },
    "the COCO set": {
        **{"train2017/1.jpg": None, "val2017/1.jpg": None},
        "annotations/instances_train2017.json": coco_json({"1.jpg": A}),
        "annotations/instances_val2017.json": coco_json({"1.jpg": B}),
        "annotations/person_keypoints_val2017.json": coco_json({"1.jpg": A}),
        "annotations/captions_val2017.json": '{"images": [], "annotations": []}',
    },
    "Roboflow's COCO, with its dummy category": {
        **{"train/1.jpg": None, "valid/1.jpg": None},
        "train/_annotations.coco.json": coco_json({"1.jpg": A}, ["pets", "cat", "dog"]),
        "valid/_annotations.coco.json": coco_json({"1.jpg": B}, ["pets", "dog", "cat"]),
    },
    "COCO files for the whole and for each split": {
        **{"images/a.jpg": None, "images/b.jpg": None},
        "all.json": coco_json({"a.jpg": A, "b.jpg": B}),
        **{"train.json": coco_json({"a.jpg": A}), "val.json": coco_json({"b.jpg": B})},
    },
    "one COCO file over split folders": {
        **{"images/train/a.jpg": None, "images/val/b.jpg": None},
        "labels.json": coco_json({"a.jpg": A, "b.jpg": B}),
    },
    "Ultralytics": {
        **{"images/train/1.jpg": None, "labels/train/1.txt": yolo_rows(A)},
        **{"images/val/1.jpg": None, "labels/val/1.txt": yolo_rows(B)},
        "pets.yaml": "path: ../datasets/pets\ntrain: images/train\nval: images/val\ntest:\n"
        "names:\n  1: dog\n  0: cat\n",
    },
    "Roboflow's YOLO": {
        **{"train/images/1.jpg": None, "train/labels/1.txt": yolo_rows(A)},
        **{"valid/images/1.jpg": None, "valid/labels/1.txt": yolo_rows(B)},
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\n" + NAMES_YAML,
    },
    "YOLO with another machine's paths, and a misspelt one": {
        **{"train/images/1.jpg": None, "train/labels/1.txt": yolo_rows(A)},
        **{"valid/images/1.jpg": None, "valid/labels/1.txt": yolo_rows(B)},
        "data.yaml": "train: C:\\Users\\me\\train\\images\nval: /content/val/images\n" + NAMES_YAML,
    },
    "YOLO with lists": {
        **{"images/a.jpg": None, "labels/a.txt": yolo_rows(A), "first.txt": "./images/a.jpg\n"},
        **{"images/b.jpg": None, "labels/b.txt": yolo_rows(B), "second.txt": "data/images/b.jpg"},
        "data.yaml": "train: [first.txt]\nval: second.txt\n" + NAMES_YAML,
    },
    "CVAT's Darknet": {
        **{"obj_train_data/1.jpg": None, "obj_train_data/1.txt": yolo_rows(A)},
        **{"obj_valid_data/1.jpg": None, "obj_valid_data/1.txt": yolo_rows(B)},
        **{"train.txt": "data/obj_train_data/1.jpg", "valid.txt": "data/obj_valid_data/1.jpg"},
        "obj.names": "cat\ndog\n",
        "obj.data": "classes = 2\ntrain = data/train.txt\nvalid = data/valid.txt\n"
        "names = data/obj.names\nbackup = backup/\n",
    },
    "labelImg's YOLO, numbered anew in each folder": {
        **{"train/1.jpg": None, "train/1.txt": yolo_rows(A), "train/classes.txt": "cat\ndog\n"},
        **{"val/1.jpg": None, "val/1.txt": yolo_rows(B, ["dog", "cat"])},
        "val/classes.txt": "dog\ncat\n",
    },
    "Roboflow's CSV": {
        **{"train/1.jpg": None, "train/_annotations.csv": box_csv({"1.jpg": A})},
        **{"valid/1.jpg": None, "valid/_annotations.csv": box_csv({"1.jpg": B})},
    },
    "tables beside the split folders": {
        **{"images/train/1.jpg": None, "images/train_labels.csv": box_csv({"1.jpg": A})},
        **{"images/val/1.jpg": None, "images/val_labels.csv": box_csv({"1.jpg": B})},
    },
    "a table whose file and split columns have unusual headings": {
        **{"a.jpg": None, "b.jpg": None},
        "boxes.csv": "Bild,class,xmin,ymin,xmax,ymax,Teil\na.jpg,cat,8,6,32,24,Training\n"
        "b.jpg,cat,2,4,10,12,valid\nb.jpg,dog,16,12,48,36,valid\n",
    },
    "a CVAT project": {
        **{"images/Train/a.jpg": None, "images/Validation/b.jpg": None},
        "annotations.xml": cvat_xml({"a.jpg": A, "b.jpg": B})
        .replace('"a.jpg"', '"a.jpg" subset="Train"')
        .replace('"b.jpg"', '"b.jpg" subset="Validation"'),
    },
}
WITHOUT_SPLITS = {
    "labelImg": {"a.jpg": None, "a.xml": voc_xml(A), "b.jpg": None, "b.xml": voc_xml(B)},
    "VOC in folders that are no splits": {
        **{"bullet_train/1.jpg": None, "bullet_train/1.xml": voc_xml(A)},
        **{"test_tube/1.jpg": None, "test_tube/1.xml": voc_xml(B)},
    },
    "VOC files that are not named after their photos": {
        "images/a.jpg": None,
        "images/b.jpg": None,
        "xml/1.xml": voc_xml(A).replace("<object>", "<filename>a.jpg</filename><object>", 1),
        "xml/2.xml": voc_xml(B).replace("<object>", "<filename>b.jpg</filename><object>", 1),
    },
    "CVAT's COCO": {
        **{"images/default/a.jpg": None, "images/default/b.jpg": None},
        "annotations/instances_default.json": coco_json({"a.jpg": A, "b.jpg": B}),
    },
    "Label Studio's COCO": {
        **{"images/a.jpg": None, "images/b.jpg": None},
        "result.json": coco_json({"images\\a.jpg": A, "../../media/upload/3/b.jpg": B}),
    },
    "Label Studio's YOLO": {
        **{"images/a.jpg": None, "labels/a.txt": yolo_rows(A)},
        **{"images/b.jpg": None, "labels/b.txt": yolo_rows(B)},
        **{"classes.txt": "cat\ndog", "notes.json": '{"categories": [], "info": {}}'},
    },
    "YOLO that validates on its training photos": {
        **{"images/train/a.jpg": None, "labels/train/a.txt": yolo_rows(A)},
        **{"images/train/b.jpg": None, "labels/train/b.txt": yolo_rows(B)},
        "data.yaml": "train: images/train\nval: images/train\n" + NAMES_YAML,
    },
    "LabelMe": {
        **{"a.jpg": None, "a.json": labelme_json(A), "b.jpg": None, "b.json": labelme_json(B)},
    },
}


def objects_and_splits(data):
    splits = {example.name: example.split for example, _ in open_boxes(data).items()}
    return [(objects, splits[name]) for name, objects in read_boxes(data).items()]


@pytest.mark.parametrize("layout", WITH_SPLITS)
def test_a_layout_with_splits(layout, tmp_path):
    write_files(tmp_path, WITH_SPLITS[layout])
    assert objects_and_splits(tmp_path) == [(A, "train"), (B, "validation")]
    source = open_boxes(tmp_path)
    assert source.class_names == ["cat", "dog"]
    assert source.split_origin and not source.unlabelled and not scan(source).unreadable
    assert holds_boxes(tmp_path)


@pytest.mark.parametrize("layout", WITHOUT_SPLITS)
def test_a_layout_without_splits(layout, tmp_path):
    write_files(tmp_path, WITHOUT_SPLITS[layout])
    assert objects_and_splits(tmp_path) == [(A, None), (B, None)]
    assert not scan(open_boxes(tmp_path)).unreadable
    assert holds_boxes(tmp_path)


@pytest.mark.parametrize(
    ("layout", "inside", "expected"),
    [
        ("VOC with CVAT's validation.txt", "Annotations", [A, B]),
        ("VOC with lists of paths beside the folders", "annots", [A, B]),
        ("Roboflow's VOC", "train/1.xml", [A, B]),
        ("Roboflow's VOC", "valid", [B]),
        ("the COCO set", "annotations", [A, B]),
        ("Roboflow's COCO, with its dummy category", "valid/_annotations.coco.json", [B]),
        ("the COCO set", "annotations/instances_val2017.json", [B]),
        ("CVAT's COCO", "annotations/instances_default.json", [A, B]),
        ("Ultralytics", "pets.yaml", [A, B]),
        ("Roboflow's YOLO", "valid", [B]),
        ("CVAT's Darknet", "obj.data", [A, B]),
        ("Label Studio's YOLO", "classes.txt", [A, B]),
        ("Label Studio's YOLO", "labels", [A, B]),
        ("tables beside the split folders", "images/val_labels.csv", [B]),
        ("a CVAT project", "annotations.xml", [A, B]),
    ],
)
def test_the_annotations_themselves_can_be_passed(layout, inside, expected, tmp_path, monkeypatch):
    write_files(tmp_path, (WITH_SPLITS | WITHOUT_SPLITS)[layout])
    monkeypatch.setenv("HOME", str(tmp_path))
    assert list(read_boxes(f"~/{inside}").values()) == expected
    assert not scan(open_boxes(tmp_path / inside)).unreadable
    assert holds_boxes(tmp_path / inside)


@st.composite
def data_sets(draw):
    size = draw(st.tuples(st.integers(20, 90), st.integers(20, 90)))
    names = draw(st.permutations(["no", "010", "猫", "a b"]))
    xs, ys = (st.lists(st.integers(0, 4 * n), min_size=2, max_size=2, unique=True) for n in size)

    def objects(least):
        rows = draw(st.lists(st.tuples(st.sampled_from(names), xs, ys), min_size=least, max_size=4))
        return [(label, x[0] / 4, y[0] / 4, x[1] / 4, y[1] / 4) for label, x, y in rows]

    # One box is large, so that no format takes the numbers for fractions of the photo.
    photos = {"0.jpg": [(names[0], 3, 4, 15, 16), *objects(0)]}
    return size, names, photos | {f"{n}.jpg": objects(0) for n in range(1, draw(st.integers(1, 4)))}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(data_sets())
def test_the_same_boxes_load_equal_in_every_format(tmp_path_factory, data_set):
    size, names, photos = data_set
    stems = {name[:-4]: objects for name, objects in photos.items()}
    exports = {
        "voc": {f"{stem}.xml": voc_xml(objects, size) for stem, objects in stems.items()},
        "coco": {"coco.json": coco_json(photos, names, size)},
        "yolo": {f"{stem}.txt": yolo_rows(objects, names, size) for stem, objects in stems.items()}
        | {"data.yaml": f"train: .\nnames: [{', '.join(names)}]"},
        "csv": {"boxes.csv": box_csv(photos)},
        "cvat": {"annotations.xml": cvat_xml(photos, size)},
        "labelme": {f"{stem}.json": labelme_json(objects, size) for stem, objects in stems.items()},
    }
    expected = {
        name: sorted((n, min(a, c), min(b, d), max(a, c), max(b, d)) for n, a, b, c, d in objects)
        for name, objects in photos.items()
    }
    for kind, files in exports.items():
        root = tmp_path_factory.mktemp(kind)
        write_files(root, files | dict.fromkeys(photos, photo_bytes(0, size)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Put the swapped corners")
            assert read_boxes(root) == expected, kind


def test_coco_is_read_as_pycocotools_reads_it(tmp_path):
    from pycocotools.coco import COCO

    random = np.random.default_rng(0)
    photos = {
        f"{n}.jpg": [
            (
                str(random.choice(["cat", "dog"])),
                *random.uniform(0, 20, 2),
                *random.uniform(21, 48, 2),
            )
            for _ in range(random.integers(4))
        ]
        for n in range(12)
    }
    content = coco(photos)
    random.shuffle(content["annotations"])
    for one in content["annotations"][::3]:
        one |= {"iscrowd": 1, "segmentation": {"counts": [3, 4], "size": list(SIZE)}}
    write_files(tmp_path, {"a.json": json.dumps(content)} | dict.fromkeys(photos))
    source, peer = open_boxes(tmp_path).keep(None, True), COCO(tmp_path / "a.json")
    ours = {example.name: source.objects_of(example) for example, _ in source.items()}
    assert len(ours) == len(peer.imgs)
    for key, image in peer.imgs.items():
        theirs, objects = peer.loadAnns(peer.getAnnIds(key)), ours[image["file_name"]]
        assert objects.labels.tolist() == [peer.cats[one["category_id"]]["name"] for one in theirs]
        assert objects.difficult.tolist() == [one["iscrowd"] == 1 for one in theirs]
        sides = np.hstack([objects.boxes[:, :2], objects.boxes[:, 2:] - objects.boxes[:, :2]])
        np.testing.assert_allclose(sides.ravel(), np.ravel([o["bbox"] for o in theirs]), atol=1e-4)


@needs_shared
def test_kangaroo_loads_as_it_was_published():
    found = read_boxes(SHARED / "kangaroo")
    marked = sum(p.read_text().count("<object>") for p in (SHARED / "kangaroo/annots").iterdir())
    assert (len(found), sum(map(len, found.values()))) == (164, marked)
    assert found["images/00001.jpg"][0] == ("kangaroo", 134, 105, 341, 253)


@pytest.mark.parametrize(
    "files",
    [
        {"Annotations/a.xml": voc_xml(A)},
        {"result.json": coco_json({"images/a.jpg": A})},
        {"boxes.csv": box_csv({"images/a.jpg": A})},
        {"labels/a.txt": yolo_rows(A), "classes.txt": "cat"},
    ],
)
def test_photos_without_an_annotation_are_counted_and_not_taken_for_background(files, tmp_path):
    write_files(tmp_path, files | {"images/a.jpg": None, "images/b.jpg": None})
    with pytest.warns(DeepconvWarning, match="Left out 1 photo.* no annotation: 'images/b.jpg'"):
        source = open_boxes(tmp_path).keep(None, True)
    assert (len(source), source.unlabelled) == (1, ["images/b.jpg"])


def test_under_a_data_yaml_a_photo_without_labels_is_background_unless_its_folder_has_none(
    tmp_path,
):
    more = {"train/images/2.jpg": None, "test/images/3.jpg": None}
    write_files(tmp_path, WITH_SPLITS["Roboflow's YOLO"] | more)
    with pytest.warns(DeepconvWarning) as caught:
        found = read_boxes(tmp_path)
    assert found == {"train/images/1.jpg": A, "train/images/2.jpg": [], "valid/images/1.jpg": B}
    empty, left_out = (str(warning.message) for warning in caught)
    assert "1 photo(s) have no label file" in empty and "'test/images/3.jpg'" in left_out


def test_photos_that_the_lists_omit_are_counted_and_train_if_no_list_is_for_training(tmp_path):
    more = {"JPEGImages/c.jpg": None, "Annotations/c.xml": voc_xml(A)}
    write_files(tmp_path, WITH_SPLITS["VOC with CVAT's validation.txt"] | more)
    with pytest.warns(DeepconvWarning, match="1 annotated photo.* none of the lists.*c.xml"):
        assert len(open_boxes(tmp_path)) == 2
    (tmp_path / "ImageSets/Main/train.txt").unlink()
    assert objects_and_splits(tmp_path) == [(A, None), (B, "validation"), (A, None)]


def test_a_photo_in_two_splits_is_held_out(tmp_path):
    files = {
        "train.json": coco_json({"a.jpg": A, "b.jpg": B}),
        "test.json": coco_json({"b.jpg": B}),
    }
    write_files(tmp_path, files | {"a.jpg": None, "b.jpg": None})
    with pytest.warns(DeepconvWarning, match="Held out 1 photo"):
        assert objects_and_splits(tmp_path) == [(A, "train"), (B, "test")]


@pytest.mark.parametrize(
    "files",
    [
        {"val/1.xml": voc_xml(A), "val/2.xml": voc_xml(B)}
        | {"train/1.xml": voc_xml(A), "train/2.xml": voc_xml(A)},
        {"annotations/val.json": coco_json({"1.jpg": A, "2.jpg": B})}
        | {"annotations/train.json": coco_json({"1.jpg": A, "2.jpg": A})},
    ],
)
def test_a_missing_photo_is_reported_and_not_replaced_by_its_namesake(files, tmp_path):
    write_files(tmp_path, files | dict.fromkeys(["train/1.jpg", "train/2.jpg", "val/1.jpg"]))
    assert read_boxes(tmp_path)["train/2.jpg"] == A
    assert len(scan(open_boxes(tmp_path)).unreadable) == 1


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": "hello"}, "no boxes in a known format: it has 1 photo.* 'notes.txt'. Pass"),
        (
            {"xml/a.xml": voc_xml(A), "coco.json": coco_json({"a.jpg": A})},
            "in 2 formats. Pass .*xml for Pascal VOC XML files, or .*coco.json for COCO JSON",
        ),
        ({"old/a.xml": voc_xml(A), "new/a.xml": voc_xml(B)}, "Both new/a.xml and old/a.xml"),
        (
            {"v1.json": coco_json({"a.jpg": A}), "v2.json": coco_json({"a.jpg": B})},
            "Both .*v1.json and .*v2.json describe a.jpg. Pass the file to use",
        ),
        (
            {"a.txt": yolo_rows(A), "one.yaml": NAMES_YAML, "two.yaml": NAMES_YAML},
            "holds the YOLO files 'one.yaml', 'two.yaml'. Pass the one",
        ),
        ({"a.xml": voc_xml(A), "a.png": None}, "a.xml could mean any of 'a.jpg', 'a.png'"),
        ({"coco.json": coco_json({"z.jpg": A})}, "None of the photos that .*coco.json names"),
    ],
)
def test_an_unclear_folder_is_refused_with_what_to_pass(files, message, tmp_path):
    with pytest.raises(DataError, match=message):
        open_boxes(write_files(tmp_path, files | {"a.jpg": None}))


def test_our_own_results_are_never_read_as_annotations(tmp_path):
    write_files(tmp_path, WITHOUT_SPLITS["labelImg"])
    write_files(tmp_path, {"old/predictions.csv": "file,xmin,ymin,xmax,ymax,label,score\n"})
    with OutputFolder(tmp_path, "job").claimed() as folder:
        folder.write_text("boxes.json", coco_json({"a.jpg": B}))
        folder.write_text("predictions.csv", box_csv({"a.jpg": B}))
        with folder.writing("drawn.png") as draft:
            draft.write_bytes(photo_bytes())
    assert list(read_boxes(tmp_path).values()) == [A, B]


def test_column_options_choose_columns_and_are_refused_where_they_have_no_effect(tmp_path):
    table = "file,thumb,kind,label,xmin,ymin,xmax,ymax\nz.jpg,a.jpg,cat,x,8,6,32,24\n"
    write_files(tmp_path, {"t/a.jpg": None, "t/a.csv": table, "v/a.jpg": None})
    write_files(tmp_path, {"v/a.xml": voc_xml(A)})
    assert read_boxes(tmp_path / "t", file_column="thumb", label_column="Kind") == {"a.jpg": A}
    with pytest.raises(DataError, match="`label_column` is 'sort', but .* has the columns"):
        read_boxes(tmp_path / "t/a.csv", label_column="sort")
    with pytest.raises(UsageError, match="`file_column` applies only to a table"):
        read_boxes(tmp_path / "v", file_column="file")
    with pytest.raises(UsageError, match="`label_separator` has no effect"):
        open_boxes(tmp_path / "t", DataOptions(label_separator=";"))


def test_voc_in_any_layout_gives_classes_unless_the_folders_are_classes(tmp_path):
    flat = write_files(tmp_path / "flat", WITH_SPLITS["Roboflow's VOC"])
    (flat / "valid/1.xml").write_text(voc_xml([B[0], (*B[0], "difficult"), (*B[1], "difficult")]))
    source = read_voc(flat)
    assert is_voc(flat)
    assert [(source.labels_of(e), e.split) for e, _ in source.items()] == [
        ({"cat": True}, "train"),
        ({"cat": True, "dog": False}, "validation"),
    ]
    photos = dict.fromkeys(["cats/1.jpg", "cats/2.jpg", "dogs/1.jpg"])
    folders = write_files(tmp_path / "folders", photos | {"cats/1.xml": voc_xml(A)})
    assert not is_voc(folders) and not holds_boxes(folders)
