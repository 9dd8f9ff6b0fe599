"""Single annotation files: unusual but valid ones, faulty ones, and hostile ones."""

import json
import re

import pytest

from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.errors import DataError, DeepconvWarning
from tests.support.box_exports import coco, coco_json, cvat_xml, write_files, yolo_rows
from tests.support.box_sets import read_boxes, voc_xml
from tests.support.samples import blobs, encoded

A = [("cat", 8, 6, 32, 24)]
YAML = "train: .\nnames: [cat, dog]\n"


def coco_with(**changes):
    content = coco({"a.jpg": A})
    content["annotations"][0] |= changes
    return json.dumps(content)


def cvat_with(shape):
    return cvat_xml({"a.jpg": []}).replace("</image>", f"{shape}</image>")


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco_json({"a.jpg": A}).encode("utf-8-sig")},
        {"a.json": coco_json({"a.jpg": A}).encode("utf-16")},
        {"a.json": coco_with(image_id="9", category_id=5.0, bbox=["8", "6", "24", "18"])},
        {"a.json": coco_with(bbox=[], segmentation=[[8, 6, 20, 10, 9, 9], [32, 24, 30, 20, 9, 9]])},
        {"a.json": coco_with(bbox=[0.125, 0.125, 0.375, 0.375], iscrowd=None)},
        {"a.xml": ('<?xml version="1.0" encoding="UTF-16"?>' + voc_xml(A)).encode("utf-16")},
        {"a.xml": voc_xml(A).replace("<annotation>", '\n<annotation xmlns="x"><!-- a -->')},
        {"a.xml": "<!DOCTYPE annotation>" + voc_xml(A).replace("bndbox", "BndBox")},
        {"a.txt": "0 0.125 0.125 0.5 0.25 0.25 0.5\n", "data.yaml": YAML},
        {"a.txt": "0.0\t0.3125 0.3125 0.375 3.75e-1 0.98\r\n\r\n", "data.yaml": YAML},
        {
            "a.txt": yolo_rows(A).strip() + " 0.9 0.9 2 0.1 0.1 1",
            "data.yaml": YAML + "kpt_shape: [2, 3]",
        },
        {"a.txt": yolo_rows(A), "data.yaml": "both: &both .\ntrain: *both\nnames: {0: cat}"},
        {"a.csv": "a.jpg,8,6,32,24,cat\n"},
        {"c.xml": cvat_with('<polygon label="cat" points="8,6;32,10;20,24"/>')},
        {"c.xml": cvat_with('<ellipse label="cat" cx="20" cy="15" rx="12" ry="9"/>')},
        {"c.xml": cvat_with('<box label="cat" xtl="11" ytl="3" xbr="29" ybr="27" rotation="90"/>')},
    ],
)
def test_an_unusual_file_gives_the_same_box(files, tmp_path):
    assert read_boxes(write_files(tmp_path, files | {"a.jpg": None})) == {"a.jpg": A}


def test_yolo_classes_without_names_are_called_by_their_numbers(tmp_path):
    write_files(tmp_path, {"images/a.jpg": None, "labels/a.txt": "3 0.5 0.5 0.5 0.5"})
    assert read_boxes(tmp_path) == {"images/a.jpg": [("3", 16, 12, 48, 36)]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", coco_json({"a.jpg": A})[:-9], "a.json is not valid JSON"),
        ("a.json", "[]", "a.json is not COCO JSON"),
        ("a.json", '{"info": ' + "[" * 10**5, "a.json is not valid JSON"),
        ("a.json", coco_with(bbox=[1, 2, "wide", 4]), r"at `\$.annotations\[0\].bbox\[2\]`"),
        ("a.json", coco_with(bbox=[1, 2, 3]), "must be x, y, width and height"),
        ("a.json", coco_with(bbox=[1, 2, 1e300, 4]), "a.jpg has a box that is not in pixels"),
        ("a.json", coco_with(category_id=6), "category_id 6, for which `categories` gives no name"),
        ("a.json", coco_json({"a.jpg": A}).replace('"id": 7', '"id": 5'), "both 'cat' and 'dog'"),
        ("a.xml", voc_xml(A)[:-5], "a.xml is not valid XML"),
        ("a.xml", "<project/>", "neither a Pascal VOC nor a CVAT annotation"),
        ("a.xml", voc_xml(A).replace("<xmax>32</xmax>", ""), "object 1: xmax must be a number"),
        ("c.xml", "<annotations><track/></annotations>", "holds video tracks"),
        ("data.yaml", "train: .\nnames: [cat", "data.yaml, line 2, is not valid YAML"),
        ("data.yaml", "train: .\nnames: {0: cat, 0: dog}", "'0' repeats"),
        ("data.yaml", "train: .\nnc: 3\nnames: [cat, dog]", "`nc` is 3, and `names` has 2"),
        ("data.yaml", "train: .\nnames: {1: cat}", "a.txt, line 1 has the class 0, which is not"),
        ("a.txt", yolo_rows(A) + "0 20 15 24 18", "line 2: YOLO values are fractions"),
        ("a.txt", yolo_rows(A) + "0 0.5 0.5 0.5", "line 2 has 3 value"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_with_the_place(name, content, message, tmp_path):
    write_files(tmp_path, {"a.jpg": None, "a.txt": yolo_rows(A)} | {name: content})
    with pytest.raises(DataError, match=message):
        open_boxes(tmp_path / name)


def test_what_cannot_become_a_box_is_counted(tmp_path):
    content = coco({"a.jpg": A, "gone.jpg": A})
    del content["images"][1]
    lines = cvat_xml({"a.jpg": A}).replace("</image>", '<tag label="x"/><polyline/></image>')
    write_files(tmp_path, {"a.jpg": None, "a.json": json.dumps(content), "c.xml": lines})
    with pytest.warns(DeepconvWarning, match="Left out 1 box.* image_id is not in `images`: '12'"):
        assert read_boxes(tmp_path / "a.json") == {"a.jpg": A}
    with pytest.warns(DeepconvWarning, match="1 of <tag>, 1 of <polyline>"):
        assert read_boxes(tmp_path / "c.xml") == {"a.jpg": A}


@pytest.mark.parametrize("kind", ["voc", "cvat"])
@pytest.mark.parametrize("entity", ["plain", "file", "bomb"])
def test_xml_entities_are_never_expanded(kind, entity, tmp_path):
    write_files(tmp_path, {"a.jpg": None, "private.txt": "leaked"})
    levels = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(9))
    declarations = {
        "plain": '<!ENTITY e0 "leaked">',
        "file": f'<!ENTITY e0 SYSTEM "{(tmp_path / "private.txt").as_uri()}">',
        "bomb": f'{levels}<!ENTITY e9 "leaked">',
    }[entity]
    objects = [("&e0;", 8, 6, 32, 24)]
    body = voc_xml(objects) if kind == "voc" else cvat_xml({"a.jpg": objects})
    (tmp_path / "a.xml").write_text(f"<!DOCTYPE annotation [{declarations}]>{body}")
    with pytest.raises(DataError, match="a.xml (uses XML entities|is not valid XML)") as caught:
        open_boxes(tmp_path)
    assert "leaked" not in str(caught.value)


def test_yaml_runs_no_code_and_copies_no_alias(tmp_path):
    marker = tmp_path / "ran"
    code = f"download: !!python/object/apply:os.mkdir ['{marker}']\n"
    # Copied out, the last list would have 10**30 items, and the last merge as many keys.
    lists = "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n},' * 10}]\n" for n in range(30))
    merges = "".join(f"m{n + 1}: &m{n + 1} {{<<: [{f'*m{n},' * 10}]}}\n" for n in range(30))
    hostile = f"{code}l0: &l0 [x]\n{lists}m0: &m0 {{k: v}}\n{merges}"
    write_files(tmp_path, {"a.jpg": None, "a.txt": yolo_rows(A), "data.yaml": YAML + hostile})
    assert read_boxes(tmp_path) == {"a.jpg": A}
    for setting in ("train: .\nnames: *l30", "train: *l30", "train: .\nnames: *m30", "path: *l30"):
        (tmp_path / "data.yaml").write_text(hostile + setting)
        with pytest.raises(DataError, match="must be"):
            open_boxes(tmp_path / "data.yaml")
    assert not marker.exists()


def test_each_path_that_is_offered_for_a_converted_set_can_be_read(tmp_path):
    folder = tmp_path / "annotated"
    folder.mkdir()
    (folder / "p.png").write_bytes(encoded(blobs(60, 80)))
    shape = {"label": "pen", "points": [[10, 10], [30, 40]], "shape_type": "rectangle"}
    (folder / "p.json").write_text(json.dumps({"shapes": [shape], "imagePath": "p.png"}))
    converted = {
        "images": [{"id": 1, "file_name": "p.png"}],
        "categories": [{"id": 1, "name": "pen"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 30], "iscrowd": 0.0}
        ],
    }
    (folder / "annotations.json").write_text(json.dumps(converted))

    with pytest.raises(DataError, match="2 formats") as caught:
        open_boxes(tmp_path)

    offered = re.findall(r"(?:Pass|or) (\S+) for", str(caught.value))
    assert offered == [str(folder / "annotations.json"), str(folder / "p.json")]
    for path in offered:
        source = open_boxes(path).keep(None, background=True)
        ((example, _),) = source.items()
        assert source.objects_of(example).boxes.tolist() == [[10, 10, 30, 40]]
