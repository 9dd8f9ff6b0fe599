"""What `evaluate`, `localize` and `detect` report and write, on the small stored box models."""

import json

import keras
import numpy as np
import pytest

from keras_deepconv import Detector, Localizer, evaluate
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from tests.support.box_sets import scene, voc_xml, write_scenes
from tests.support.samples import ROOT, encoded

STORED = ROOT / "tests/stored/v1"
KINDS = ["localizer", "detector"]


@pytest.fixture(autouse=True)
def _own_proposal_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="module")
def models():
    found = {kind: keras.saving.load_model(STORED / f"{kind}.keras") for kind in KINDS}
    info = found["detector"].layers[-1]
    info.provenance = json.dumps(json.loads(info.provenance) | {"search_size": 64})  # For speed.
    return found


@pytest.fixture(scope="module")
def localizer(models):
    return Localizer(models["localizer"])


def rows_in(folder):
    return json.loads((folder / "boxes.json").read_text())


def write_objects(root, objects_by_photo):
    write_scenes(root, len(objects_by_photo))
    (root / "boxes.csv").unlink()
    for number, objects in enumerate(objects_by_photo):
        (root / f"Annotations/{number:03}.xml").write_text(voc_xml(objects))
    return root


@pytest.mark.parametrize(
    ("kind", "figure", "mean"),
    [("localizer", "mean_iou", "mean_iou"), ("detector", "average_precision", "map")],
)
def test_absent_classes_keep_their_row_and_unknown_objects_are_counted(
    kind, figure, mean, models, tmp_path
):
    blue, green = ("blue", 20, 20, 100, 80), ("green", 1, 1, 30, 30)
    data = write_objects(tmp_path / "data", [[blue, green, green], [blue, green]])
    with pytest.warns(DeepconvWarning, match="no class 'green'; 3 object"):
        report = evaluate(models[kind], data)
    measured, absent = report.per_class
    assert (absent["id"], absent["images"], absent[figure]) == ("red", 0, None)
    assert (measured["images"], measured[figure]) == (2, getattr(report, mean))
    assert (report.unscored_objects, report.held_out) == ({"green": 3}, False)


def test_data_with_none_of_the_models_classes_is_refused(models, tmp_path):
    data = write_objects(tmp_path, [[("green", 1, 1, 30, 30)]])
    with pytest.raises(DataError, match="no class 'green'; it has 'blue', 'red'"):
        evaluate(models["localizer"], data)


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("localizer", {"strategy": "mirrored"}),
        ("localizer", {"batch_size": 4}),
        ("localizer", {"proposals": "regions.csv"}),
        ("detector", {"runtime": "tensorflow"}),
        ("detector", {"protocol": "center"}),
    ],
)
def test_a_setting_with_no_effect_is_refused_by_name(kind, setting, models, tmp_path):
    with pytest.raises(UsageError, match=f"`{next(iter(setting))}`"):
        evaluate(models[kind], tmp_path, **setting)


def test_a_report_is_kept_when_a_box_or_a_setting_changed(models, tmp_path):
    data, out = write_objects(tmp_path / "data", [[("blue", 20, 20, 100, 80)]]), tmp_path / "out"
    evaluate(models["localizer"], data, output_dir=out)
    evaluate(STORED / "localizer.keras", data, output_dir=out)
    with pytest.raises(UsageError, match="another model, data or setting"):
        evaluate(models["localizer"], data, protocol="center", output_dir=out)
    write_objects(data, [[("blue", 21, 20, 100, 80)]])
    with pytest.raises(UsageError, match="another model, data or setting"):
        evaluate(models["localizer"], data, output_dir=out)


def test_later_calls_add_their_photos_to_the_folder(localizer, tmp_path):
    out, path = tmp_path / "out", tmp_path / "a.png"
    scene(0)[0].save(path)
    in_memory = [scene(1)[0], np.asarray(scene(2)[0]), encoded(scene(3)[0])]
    for photo in (path, *in_memory, path, *in_memory):
        list(localizer.stream(photo, out))
    rows = rows_in(out)
    assert [row["file"] for row in rows] == [str(path), "photo 0", "photo 0", "photo 0"]
    assert sorted(row["picture"] for row in rows) == sorted(p.name for p in out.glob("*.png"))

    scene(4, size=(300, 200))[0].save(path)
    ((_, (found,)),) = localizer.stream(path, out)
    changed, *others = rows_in(out)
    assert changed["boxes"][0]["box"] == list(found.box) != rows[0]["boxes"][0]["box"]
    assert others == rows[1:]


def test_a_stream_that_is_stopped_keeps_what_it_found(localizer, tmp_path):
    stream = localizer.stream([scene(0)[0], scene(1)[0]], tmp_path)
    next(stream)
    with pytest.raises(UsageError, match="Another job"):
        list(localizer.stream(scene(2)[0], tmp_path))
    stream.close()
    assert len(rows_in(tmp_path)) == 1


def test_other_results_and_users_files_are_not_replaced(localizer, models, tmp_path):
    photo = scene(0)[0]
    list(localizer.stream(photo, tmp_path / "out"))
    for other in (Localizer(models["localizer"], top_k=2), Detector(models["detector"])):
        with pytest.raises(UsageError, match="boxes.json holds the result of another model"):
            other.stream(photo, tmp_path / "out")
    (tmp_path / "boxes.json").write_text("{}")
    with pytest.raises(UsageError, match="boxes.json already exists"):
        localizer.stream(photo, tmp_path)
    with pytest.raises(UsageError, match="`output_dir` must be a path on this machine"):
        localizer.stream(photo, "gs://bucket/found")
