import csv

import keras
import numpy as np
import pytest
from PIL import Image

from keras_deepconv import FeatureExtractor, extract_features, passes
from keras_deepconv.applications import preprocess_input
from keras_deepconv.errors import DeepconvWarning, UsageError
from keras_deepconv.features import store
from tests.support.samples import blobs, small_model

PHOTO = blobs(73, 110)
CROP = preprocess_input(PHOTO[None, 4:68, 23:87])


@pytest.fixture(scope="module")
def model():
    return small_model()


def inner(model, name):
    return keras.Model(model.input, model.get_layer(name).output)


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_named_layers_are_pooled_and_joined_or_kept_as_maps(model):
    maps, hidden = (inner(model, name)(CROP).numpy() for name in ("conv2", "hidden"))
    np.testing.assert_allclose(FeatureExtractor(model).extract(PHOTO), hidden, atol=1e-4)
    pooled = FeatureExtractor(model, layers=["conv2", "hidden"], pooling="max").extract(PHOTO)
    np.testing.assert_allclose(pooled, np.hstack([maps.max((1, 2)), hidden]), atol=1e-4)

    whole = FeatureExtractor(
        model, layers=["conv2", "hidden"], pooling="none", before_activation=True
    ).extract(PHOTO)

    for name, after in (("conv2", maps), ("hidden", hidden)):
        assert whole[name].min() < 0
        np.testing.assert_allclose(whole[name].clip(0), after, atol=1e-4)
    with pytest.raises(UsageError, match="no layer 'fc9'.*'hidden'"):
        FeatureExtractor(model, layers=["fc9"])


@pytest.mark.parametrize("combine", ["average", "stack"])
def test_the_descriptor_is_the_papers(combine, model):
    networks, photo = [model, small_model(seed=1)], Image.fromarray(blobs(100, 150))
    parts = []
    for network in networks:
        dense, per_scale = passes.fully_convolutional(network), []
        for short in (64, 128):
            pixels = np.asarray(photo.resize((short * 3 // 2, short), Image.BILINEAR))
            maps = inner(dense, "hidden")(preprocess_input(np.stack([pixels, pixels[:, ::-1]])))
            per_scale.append(np.mean(maps, (0, 1, 2)))
        parts.append(unit(np.hstack(per_scale) if combine == "stack" else np.mean(per_scale, 0)))

    found = FeatureExtractor(networks, scales=(224, 448), combine=combine).extract(photo)

    np.testing.assert_allclose(found[0], unit(np.hstack(parts)), atol=1e-5)


def test_files_resume_after_a_crash_and_refuse_other_settings(
    model, color_photos, tmp_path, monkeypatch
):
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

    assert (counts, result.images, result.skipped) == ([20, 17], 35, 1)
    np.testing.assert_allclose(np.load(tmp_path / "out/features.npy"), expected, atol=1e-4)
    with (tmp_path / "out/files.csv").open() as file:
        rows = list(csv.reader(file))
    assert (len(rows), rows[1], rows[-1]) == (36, ["blue/001.jpg", "blue"], ["red/011.jpg", "red"])
    with pytest.warns(DeepconvWarning, match="blue/000.jpg"):
        assert extract_features(model, color_photos, tmp_path / "out") == result
    with pytest.raises(UsageError, match="other layers"):
        extract_features(model, color_photos, tmp_path / "out", layers=["conv1"])
