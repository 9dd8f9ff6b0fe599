"""Photos that trained or chose a model are left out, wherever the model has gone."""

import logging
import shutil

import pytest

from keras_deepconv import evaluate, export_model
from keras_deepconv._util.digests import digest_of_file
from keras_deepconv.errors import DataError, DeepconvWarning, UsageError
from keras_deepconv.models.saved import with_info
from keras_deepconv.models.seen_photos import SeenPhotos
from tests.support.samples import COLORS, ROOT, small_model, write_color_photos

STORED = ROOT / "tests/stored/v1"


def model_that_saw(paths, seed=0):
    seen = SeenPhotos.of_digests(map(digest_of_file, paths))
    return with_info(small_model(activation=None, seed=seed), list(COLORS), seen.as_provenance())


@pytest.mark.parametrize("form", ["object", "keras", "onnx", "litert"])
def test_every_form_of_a_model_knows_its_photos(form, color_photos, tmp_path):
    model = model_that_saw(color_photos.glob("*/00*.jpg"))
    (color_photos / "red/000.jpg").rename(color_photos / "red/renamed.jpg")
    if form == "keras":
        model.save(tmp_path / "moved.keras")
        model = tmp_path / "moved.keras"
    elif form != "object":
        model = export_model(model, tmp_path / "exported", target=form).path
        with pytest.raises(UsageError, match="`strategy` has no effect on an exported file"):
            evaluate(model, color_photos, strategy="mirrored")
    with pytest.warns(DeepconvWarning, match="Left out 30 photos"):
        report = evaluate(model, color_photos)
    assert (report.images, report.left_out, report.headline()["held_out"]) == (6, 30, True)


@pytest.mark.filterwarnings("ignore:Left out")
def test_an_ensemble_says_what_it_is_and_leaves_out_every_members_photos(
    color_model, color_photos, caplog
):
    red, blue = (model_that_saw(color_photos.glob(f"{name}/*")) for name in ("red", "blue"))
    with caplog.at_level(logging.INFO, "keras_deepconv"):
        both = evaluate([red, blue], color_photos)
    assert "an ensemble of 2 models" in caplog.text
    assert (both.images, both.models, both.held_out) == (12, ["small", "small"], True)
    with_unknown = evaluate([red, color_model], color_photos)
    assert (with_unknown.images, with_unknown.held_out) == (24, False)


def test_a_stored_run_knows_its_photos_from_its_folder(tmp_path):
    photos = shutil.copytree(STORED / "photos", tmp_path / "photos")
    write_color_photos(photos, 2)
    rows = (STORED / "run/split.csv").read_text().splitlines()[1:]
    seen = sum(not row.endswith(",test") for row in rows)
    with pytest.warns(DeepconvWarning, match="Left out"):
        report = evaluate(STORED / "run", photos)
    assert (report.left_out, report.images, report.held_out) == (seen, 18 - seen, True)


def test_data_that_is_all_seen_is_refused(color_photos):
    with pytest.raises(DataError, match="Every photo .* trained the model or chose it"):
        evaluate(model_that_saw(color_photos.glob("*/*")), color_photos)
