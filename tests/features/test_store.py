"""The features folder: it resumes, and it is never stale."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from keras_deepconv import FeatureExtractor, extract_features
from keras_deepconv._util.locking import locked
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from keras_deepconv.features import store
from keras_deepconv.models.saved import read_model, with_info
from tests.support.samples import COLORS, ROOT, blobs, small_model

STORED = ROOT / "tests/stored/v1"


def model_with_seed(seed):
    return with_info(small_model(activation=None, seed=seed), list(COLORS), {})


@pytest.fixture(scope="module")
def model():
    return model_with_seed(0)


@pytest.fixture
def table(tmp_path):
    """Bitmaps, whose files all have the same size."""
    for number in range(3):
        Image.fromarray(blobs(40, 40, number)).save(tmp_path / f"{number}.bmp")
    (tmp_path / "labels.csv").write_text("file,label\n0.bmp,cat\n1.bmp,dog\n2.bmp,dog\n")
    return tmp_path / "labels.csv"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_files_resume_after_a_crash(model, color_photos, tmp_path, monkeypatch):
    (color_photos / "blue/000.jpg").write_bytes(b"")
    expected = FeatureExtractor(model).extract(sorted(color_photos.glob("*/*"))[1:])
    stream, counts = FeatureExtractor.stream, []

    def dies_at_20(self, photos):
        counts.append(0)
        for item in stream(self, photos):
            counts[-1] += 1
            if counts == [20]:
                raise KeyboardInterrupt
            yield item

    monkeypatch.setattr(FeatureExtractor, "stream", dies_at_20)
    monkeypatch.setattr(store, "_SECONDS_BETWEEN_RECORDS", 0)
    with pytest.raises(KeyboardInterrupt):
        extract_features(model, color_photos, tmp_path / "out")
    assert not (tmp_path / "out/features.npy").exists()
    with (tmp_path / "out/features.npy.partial").open("ab") as file:
        file.write(b"half a row")

    with pytest.warns(DeepconvWarning, match="blue/000.jpg"):
        result = extract_features(model, color_photos, tmp_path / "out")
        assert extract_features(model, color_photos, tmp_path / "out") == result

    assert (counts, result.images, result.skipped) == ([20, 17], 35, 1)
    np.testing.assert_allclose(np.load(tmp_path / "out/features.npy"), expected, atol=1e-4)
    with (tmp_path / "out/files.csv").open() as file:
        rows = list(csv.reader(file))
    assert (len(rows), rows[1], rows[-1]) == (36, ["blue/001.jpg", "blue"], ["red/011.jpg", "red"])


def test_the_job_is_known_by_content_and_not_by_path(model, table, tmp_path):
    out, path = tmp_path / "out", tmp_path / "model.keras"
    model.save(path)
    first = extract_features(path, table, out)
    before = contents(out)
    assert extract_features(shutil.copy(path, tmp_path / "copy.keras"), table, out) == first

    def refused(reason, given=model, **settings):
        with pytest.raises(UsageError, match=f"holds features of {reason}"):
            extract_features(given, table, out, **settings)

    refused("other layers", layers=["conv1"])
    model_with_seed(1).save(path)
    refused("another model", path)
    rows = table.read_text()
    table.write_text(rows.replace("2.bmp,dog", "2.bmp,cat"))
    refused("other labels")
    table.write_text(rows)
    shutil.copy(tmp_path / "0.bmp", tmp_path / "1.bmp")
    refused("other photos")
    assert contents(out) == before


def test_a_lost_array_is_not_reported_as_written(model, table, tmp_path):
    extract_features(model, table, tmp_path / "out")
    (tmp_path / "out/features.npy").unlink()
    with pytest.raises(UsageError, match="features.npy is missing"):
        extract_features(model, table, tmp_path / "out")


def test_a_folder_in_use_a_users_folder_and_a_bucket_are_refused(
    model, table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with locked(tmp_path / "busy"), pytest.raises(UsageError, match="Another job"):
        extract_features(model, table, "~/busy")
    with pytest.raises(UsageError, match="is not empty and holds no features"):
        extract_features(model, table, tmp_path)
    with pytest.raises(UsageError, match="`output_dir` must be a path on this machine"):
        extract_features(model, table, "gs://bucket/features")


def test_a_folder_with_no_rows_takes_the_mended_photos(model, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").touch()
    with pytest.raises(DataError, match="no readable photo"):
        extract_features(model, tmp_path / "photos", tmp_path / "out")
    Image.fromarray(blobs(40, 40)).save(tmp_path / "photos/a.png")
    assert extract_features(model, tmp_path / "photos", tmp_path / "out").images == 1
    assert np.load(tmp_path / "out/features.npy").shape == (1, 16)


def test_layers_whose_file_names_would_be_equal_get_a_file_each(table, tmp_path):
    model = small_model()
    model.get_layer("conv1").name, model.get_layer("conv2").name = "conv.a", "conv_a"
    settings = {"layers": ["conv.a", "conv_a"], "pooling": "none", "preprocessing": "caffe"}
    result = extract_features(model, table, tmp_path / "out", **settings)
    assert [np.load(path).shape for path in result.arrays] == [(3, 32, 32, 8), (3, 16, 16, 8)]


@pytest.fixture(scope="module")
def stored_model():
    return read_model(STORED / "run/model.keras")


def copy_of_format_1(folder, rows):
    """The stored folder, or with fewer `rows` that folder as a crash would have left it."""
    shutil.copytree(STORED / "features", folder)
    state = json.loads((folder / "features.json").read_text())
    if rows < state["rows"]:
        lines = (folder / "files.csv").read_bytes().splitlines(keepends=True)
        state |= {"finished": False, "rows": rows, "list_bytes": len(b"".join(lines[: rows + 1]))}
        (folder / "features.json").write_text(json.dumps(state))
        array = np.load(folder / "features.npy")
        array[rows:] = np.nan
        np.save(folder / "features.npy", array)
        for name in ("features.npy", "files.csv"):
            (folder / name).rename(folder / f"{name}.partial")
    return folder


@pytest.mark.parametrize("rows", [12, 5])
def test_a_folder_of_format_1_is_verified_once_and_opens_whole(
    rows, stored_model, tmp_path, monkeypatch
):
    folder = copy_of_format_1(tmp_path / "features", rows)
    result = extract_features(STORED / "run", STORED / "photos", folder)

    found, stored = (np.load(one / "features.npy") for one in (folder, STORED / "features"))
    np.testing.assert_array_equal(found[:rows], stored[:rows])
    np.testing.assert_allclose(found, stored, atol=1e-3 * stored.max())
    assert (folder / "files.csv").read_bytes() == (STORED / "features/files.csv").read_bytes()
    monkeypatch.setattr(FeatureExtractor, "stream", lambda *_: pytest.fail("It ran again."))
    assert extract_features(stored_model, STORED / "photos", folder) == result


def test_format_1_gets_the_labels_of_a_table_that_it_ignored(model, table, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    (data / "images").mkdir(parents=True)
    for path in tmp_path.glob("*.bmp"):
        path.rename(data / "images" / path.name)
    table.rename(data / "labels.csv")
    extract_features(model, data, out)
    labelled = (out / "files.csv").read_bytes()
    by_folder = labelled.replace(b"cat", b"images").replace(b"dog", b"images")
    assert by_folder != labelled
    (out / "files.csv").write_bytes(by_folder)
    state = json.loads((out / "features.json").read_text())
    del state["digests"]
    state |= {"format_version": 1, "list_bytes": len(by_folder)}
    (out / "features.json").write_text(json.dumps(state))

    for _ in range(2):
        extract_features(model, data, out)
        assert (out / "files.csv").read_bytes() == labelled


@pytest.mark.parametrize("change", ["model", "photo", "label", "added", "removed"])
def test_a_stale_folder_of_format_1_is_refused(change, stored_model, tmp_path):
    folder = copy_of_format_1(tmp_path / "features", 12)
    photos = shutil.copytree(STORED / "photos", tmp_path / "photos")
    model = stored_model
    if change == "model":
        model = read_model(STORED / "run/model.keras")
        model.weights[0].assign(model.weights[0] * 1.1)
    elif change == "photo":
        shutil.copy(photos / "red/0.png", photos / "red/2.png")
    elif change == "label":
        (photos / "red").rename(photos / "rose")
    elif change == "added":
        shutil.copy(photos / "red/0.png", photos / "red/9.png")
    else:
        (photos / "red/3.png").unlink()
    with pytest.raises(UsageError, match="holds features of"):
        extract_features(model, photos, folder)
    assert contents(folder) == contents(STORED / "features")
