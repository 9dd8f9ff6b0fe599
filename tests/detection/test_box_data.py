"""Reading boxes, and what training makes of them."""

import io

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.detection import boxes, proposals, regions
from keras_deepconv.detection.formats.annotations import read_number
from keras_deepconv.detection.formats.opening import holds_boxes, open_boxes
from keras_deepconv.detection.training import box_feeds
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from keras_deepconv.images.augmentation import AUGMENTATIONS, Augmentation
from tests.support.box_sets import read_boxes, scene, voc_xml, write_scenes
from tests.support.samples import COLORS, SHARED, needs_shared, with_orientation


def test_voc_csv_and_tfds_give_the_same_boxes(tmp_path):
    expected = {name: sorted(found) for name, found in write_scenes(tmp_path, 5, 2).items()}
    assert read_boxes(tmp_path) == read_boxes(tmp_path / "boxes.csv") == expected

    def row(name):
        objects = [
            {"label": label, "bbox": tfds.features.BBox(y / 96, x / 128, b / 96, r / 128)}
            | {"is_difficult": False}
            for label, x, y, r, b in expected[name]
        ]
        return name, {"image": tmp_path / name, "objects": objects}

    label = tfds.features.ClassLabel(names=["red", "blue"])
    objects = {"label": label, "bbox": tfds.features.BBoxFeature(), "is_difficult": np.bool_}
    tfds.dataset_builders.store_as_tfds_dataset(
        name="local_voc",
        version="1.0.0",
        features=tfds.features.FeaturesDict(
            {"image": tfds.features.Image(), "objects": tfds.features.Sequence(objects)}
        ),
        split_datasets={
            "train": list(map(row, expected)),
            "test": [(0, {"image": tmp_path / "JPEGImages/000.jpg", "objects": []})],
        },
        data_dir=str(tmp_path / "tfds"),
        download_config=tfds.download.DownloadConfig(try_download_gcs=False),
    )
    stored = read_boxes("tfds:local_voc", data_dir=tmp_path / "tfds")
    assert holds_boxes("tfds:local_voc", DataOptions(tmp_path / "tfds"))
    assert sorted(stored.values()) == sorted(expected.values())


@pytest.mark.parametrize(
    "table",
    [
        "Boxes\n\nFilename;Width;Height;Class;XMin;YMin;XMax;YMax\n000.JPG;128;96;red;8,0;6;64;48",
        "JPEGImages/000.jpg,8,6,64,48,red",
        "image,x1,y1,x2,y2,width,height,label\n000,8,6,64,48,56,42,red",
        "file,label,xmin,ymin,xmax,ymax\n000.jpg,red,0.0625,0.0625,0.5,0.5",
    ],
)
def test_tables_as_tools_write_them(table, tmp_path):
    write_scenes(tmp_path, 1)
    path = tmp_path / ("a.csv" if table.startswith("JPEG") else "JPEGImages/a.csv")
    path.write_text(table)
    assert list(read_boxes(path).values()) == [[("red", 8, 6, 64, 48)]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("file,label,x,y,width,height\na.jpg,red,1,2,3,4", "columns file,xmin,ymin,xmax,ymax"),
        ("@a.jpg,red,1,2,,4", "line 2: xmax must be a number"),
        ('@a.jpg,red,1,2,"1,200",4', "line 2: the comma in xmax '1,200' is ambiguous"),
        ("@a.jpg,,1,2,3,4", "line 2: the box has no label"),
        ("@a.jpg,red,1,2,nan,4", "xmax must be a number"),
    ],
)
def test_a_table_that_is_unclear_is_refused_by_line(rows, message, tmp_path):
    (tmp_path / "a.csv").write_text(rows.replace("@", "file,label,xmin,ymin,xmax,ymax\n"))
    with pytest.raises(DataError, match=message):
        open_boxes(tmp_path / "a.csv")


@given(st.integers(-9999, 9999), st.integers(0, 99), st.sampled_from(".,"))
def test_numbers_read_alike_with_either_decimal_mark(whole, hundredths, mark):
    assert read_number(f" {whole}{mark}{hundredths:02} ", "x", "") == float(
        f"{whole}.{hundredths:02}"
    )


def test_bad_boxes_are_named_and_counted_and_classes_can_be_chosen(tmp_path):
    write_scenes(tmp_path, 2, names=("blue",))
    objects = [("red", 5, 5, 5, 9), ("red", 200, 0, 220, 9), ("red", 100, 50, 140, 97)]
    (tmp_path / "Annotations/000.xml").write_text(voc_xml([*objects, ("red", 1, 1, 129, 97)]))
    with pytest.warns(DeepconvWarning) as caught:
        found = read_boxes(tmp_path, ["RED"], background=False)
    assert found == {"JPEGImages/000.jpg": [("red", 1, 1, 128, 96), ("red", 100, 50, 128, 96)]}
    assert [str(warning.message) for warning in caught] == [
        "Left out 1 empty box(es): 'JPEGImages/000.jpg: red 5,5,5,9'.",
        "Left out 1 box(es) outside their photo: 'JPEGImages/000.jpg: red 200,0,220,9'.",
        "Cut 1 box(es) at the edge of their photo: 'JPEGImages/000.jpg: red 100,50,140,97'.",
        f"Left out 1 photo(s) of {tmp_path} with nothing to localise.",
    ]
    with pytest.raises(DataError, match="has no class 'cat'; it has 'blue', 'red'"):
        read_boxes(tmp_path, ["cat"])


def test_swapped_corners_are_put_in_order(tmp_path):
    write_scenes(tmp_path, 1)
    rows = ["64,48,8,6", "8,48,64,6", "64,6,8,48", "8,6,64,48"]
    (tmp_path / "a.csv").write_text("".join(f"JPEGImages/000.jpg,{row},red\n" for row in rows))
    with pytest.warns(DeepconvWarning, match="swapped corners of 3 box"):
        assert read_boxes(tmp_path / "a.csv") == {"JPEGImages/000.jpg": [("red", 8, 6, 64, 48)] * 4}


@pytest.mark.parametrize(
    ("objects", "stays"),
    [
        ([("red", 200, 0, 220, 9)], False),
        ([("red", 5, 5, 5, 5)], False),
        ([("red", 1, 1, 9, 9), ("red", 20, 5, 20, 40)], False),
        ([("red", 1, 1, 9, 9), ("red", 0, 0, 0, 0)], False),
        ([("red", 1, 1, 9, 9), ("red", 50, 50, 50, 50)], True),  # A stray click.
        ([("red", 100, 50, 140, 90)], True),  # Cut, and not rejected.
        ([("blue", 200, 0, 220, 9)], True),  # Blue objects are background anyway.
    ],
)
@pytest.mark.filterwarnings("ignore::keras_deepconv.errors.DeepconvWarning")
def test_a_photo_with_a_rejected_box_is_not_used_as_background(objects, stays, tmp_path):
    write_scenes(tmp_path, 2, names=("red",))
    (tmp_path / "Annotations/000.xml").write_text(voc_xml(objects))
    source = open_boxes(tmp_path).keep(["red"], background=True)
    assert len(source) == len(list(source.items())) == (2 if stays else 1)
    assert source.incomplete == ([] if stays else ["JPEGImages/000.jpg"])


def test_the_fingerprint_is_the_one_that_runs_of_release_0_2_0_stored(tmp_path):
    write_scenes(tmp_path, 3, 2)
    resized = voc_xml([("red", 20.5, 41, 101, 80), ("blue", 3, 3, 70, 50, "difficult")], (200, 150))
    (tmp_path / "Annotations/001.xml").write_text(resized)
    with pytest.warns(DeepconvWarning, match="Scaled"):
        assert open_boxes(tmp_path).keep(None, True).fingerprint() == "5dc83c56fe46"
    assert open_boxes(tmp_path / "boxes.csv").keep(["red"], False).fingerprint() == "6bf2b34c64ff"


@needs_shared
def test_bccds_two_empty_boxes_are_found():
    with pytest.warns(DeepconvWarning, match="Left out 2 empty box"):
        found = read_boxes(SHARED / "bccd")
    assert (len(found), sum(map(len, found.values()))) == (364, 4886)


@pytest.mark.parametrize("marked_upright", [True, False])
def test_boxes_follow_exif_rotation_whichever_way_the_tool_showed_it(marked_upright, tmp_path):
    write_scenes(tmp_path, 0)
    image, objects = scene(0, names=("red",))
    for orientation in range(1, 9):
        content = with_orientation(np.asarray(image), orientation)
        (tmp_path / f"JPEGImages/{orientation}.jpg").write_bytes(content)
        stored = Image.open(io.BytesIO(content))
        as_stored = [("red", *stored.getchannel("R").point(lambda v: v > 175).getbbox())]
        text = voc_xml(objects, image.size) if marked_upright else voc_xml(as_stored, stored.size)
        (tmp_path / f"Annotations/{orientation}.xml").write_text(text)
    assert list(read_boxes(tmp_path).values()) == [objects] * 8


def test_boxes_follow_a_photo_that_was_resized_and_another_shape_is_refused(tmp_path):
    write_scenes(tmp_path, 1)
    path = tmp_path / "Annotations/000.xml"
    path.write_text(voc_xml([("red", 20, 40, 100, 80)], (256, 192)))
    with pytest.warns(DeepconvWarning, match="Scaled the boxes of 1"):
        assert read_boxes(tmp_path) == {"JPEGImages/000.jpg": [("red", 10, 20, 50, 40)]}
    path.write_text(voc_xml([("red", 20, 40, 100, 80)], (256, 256)))
    with pytest.raises(DataError, match="000.jpg is 128x96, and its boxes were marked on"):
        read_boxes(tmp_path)


def painted(pixels, label):
    """The box of the pixels that have an object's colour, as fractions."""
    is_object = np.abs(pixels.astype(int) - COLORS[label]).sum(-1) < 90
    return np.divide(Image.fromarray(is_object).getbbox(), pixels.shape[1::-1] * 2)


def rows_of(kind, root, augmentation, side, **options):
    source = open_boxes(root).keep(None, True)
    examples = scan(source).readable
    if kind is not box_feeds.LocalizationRows:
        options["proposals"] = {e.digest: np.array([[0, 0, 30, 30]], "float32") for e in examples}
    rows = kind(source, ["blue", "red"], augmentation, side, 2**20, **options)
    draws = np.random.default_rng(0).random((8, 2))
    return [rows.row(*item, d) for item in source.read(examples) for d in (None, *draws)]


@pytest.mark.parametrize(
    "augmentation", [Augmentation("area", area=(0.3, 1)), AUGMENTATIONS["vgg"]]
)
def test_a_localisers_target_follows_each_crop_and_flip(augmentation, tmp_path):
    write_scenes(tmp_path, 6)
    rows = rows_of(box_feeds.LocalizationRows, tmp_path, augmentation, 64)
    for row in rows:
        shown = painted(row["images"], ["blue", "red"][row["labels"]])
        np.testing.assert_allclose(row["targets"].clip(0, 1), [shown] * 16, atol=0.03)
    assert len({row["targets"].tobytes() for row in rows}) == len(rows)


def test_a_detectors_targets_follow_each_crop_flip_and_warp(tmp_path):
    write_scenes(tmp_path, 4, names=("red",))
    augmentation = Augmentation("area", area=(0.7, 1))
    for row in rows_of(box_feeds.PooledRows, tmp_path, augmentation, 96, canvas=(96, 72)):
        is_positive = row["classes"] == 1
        placed = boxes.from_window(row["targets"], row["regions"])[is_positive] / ((96, 72) * 2)
        assert len(placed) and (row["classes"][~is_positive] == box_feeds.BACKGROUND).all()
        np.testing.assert_allclose(placed.clip(0, 1) - painted(row["images"], "red"), 0, atol=0.03)
    region = np.array([regions.MARGIN] * 2 + [1 - regions.MARGIN] * 2)
    for row in rows_of(box_feeds.WarpedRows, tmp_path, augmentation, 48):
        assert ((boxes.paired_iou(row["targets"], region) >= 0.5) == (row["classes"] == 1)).all()
        for picture, target in zip(
            row["images"], row["targets"][row["classes"] == 1], strict=False
        ):
            np.testing.assert_allclose(target.clip(0, 1), painted(picture, "red"), atol=0.05)


def test_selective_search_finds_the_objects_repeats_and_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
    ((name, objects),) = write_scenes(tmp_path, 1, 3, size=(640, 300)).items()
    path, proposer = str(tmp_path / name), proposals.Proposer(cached=True)
    found = proposals.Proposer()(path, name)
    assert boxes.iou(np.array([one[1:] for one in objects]), found).max(1).min() > 0.8
    assert not (tmp_path / "home").exists()
    np.testing.assert_array_equal(proposer(path, name), found)
    (cached,) = (tmp_path / "home").rglob("*.npy")
    cached.write_bytes(cached.read_bytes()[:150])
    np.testing.assert_array_equal(proposer(path, name), found)

    monkeypatch.setattr(proposals, "selective_search", None)
    (tmp_path / "more.csv").write_text(
        f"file,xmin,ymin,xmax,ymax\n{name},-5,2,30,40\n{name},9,9,9,9"
    )
    with_more = proposals.Proposer(table=tmp_path / "more.csv", cached=True)(path, name)
    np.testing.assert_array_equal(with_more, np.vstack([[0, 2, 30, 40], found]))
    (tmp_path / "more.csv").write_text("file,xmin,ymin,xmax,ymax\nelsewhere.jpg,0,0,9,9")
    with pytest.warns(DeepconvWarning, match="not there: 'elsewhere.jpg'"):
        proposals.Proposer(table=tmp_path / "more.csv")
    bare = name.split("/")[1]
    (tmp_path / "more.csv").write_text(f"file,xmin,ymin,xmax,ymax\n{bare},30,40,5,2")
    only_listed = proposals.Proposer(0, tmp_path / "more.csv")
    np.testing.assert_array_equal(only_listed(path, name), [[5, 2, 30, 40]])
    with pytest.raises(UsageError, match="must come from `proposals`"):
        proposals.Proposer(0).require_ready()
