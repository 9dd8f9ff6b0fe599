import keras
import numpy as np
import pytest
from PIL import Image

from keras_deepconv import FeatureExtractor, passes
from keras_deepconv.applications import preprocess_input
from keras_deepconv.errors import UsageError
from tests.support.samples import blobs, small_model

PHOTO = blobs(73, 110)
CROP = preprocess_input(PHOTO[None, 4:68, 23:87])


@pytest.fixture(scope="module")
def model():
    return small_model()


def extractor_of(model, **settings):
    return FeatureExtractor(model, preprocessing="caffe", **settings)


def inner(model, name):
    return keras.Model(model.input, model.get_layer(name).output)


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_named_layers_are_pooled_and_joined_or_kept_as_maps(model):
    maps, hidden = (inner(model, name)(CROP).numpy() for name in ("conv2", "hidden"))
    np.testing.assert_allclose(extractor_of(model).extract(PHOTO), hidden, atol=1e-4)
    pooled = extractor_of(model, layers=["conv2", "hidden"], pooling="max").extract(PHOTO)
    np.testing.assert_allclose(pooled, np.hstack([maps.max((1, 2)), hidden]), atol=1e-4)

    whole = extractor_of(
        model, layers=["conv2", "hidden"], pooling="none", before_activation=True
    ).extract(PHOTO)

    for name, after in (("conv2", maps), ("hidden", hidden)):
        assert whole[name].min() < 0
        np.testing.assert_allclose(whole[name].clip(0), after, atol=1e-4)
    with pytest.raises(UsageError, match="no layer 'fc9'.*'hidden'"):
        extractor_of(model, layers=["fc9"])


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

    found = extractor_of(networks, scales=(224, 448), combine=combine).extract(photo)

    np.testing.assert_allclose(found[0], unit(np.hstack(parts)), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"combine": "stack"},
        {"pooling": "max"},
        {"pooling": "max", "layers": ["hidden"]},
        {"batch_size": 4, "scales": [224]},
    ],
)
def test_a_setting_with_no_effect_is_refused_by_name(settings, model):
    with pytest.raises(UsageError, match=f"`{next(iter(settings))}` has no effect"):
        extractor_of(model, **settings)


def test_the_digest_changes_with_whatever_changes_the_features(model):
    with_tanh = small_model()
    with_tanh.get_layer("conv1").activation = keras.activations.tanh
    conventions = ["rgb", "unit", "tf", "torch", lambda x: x / 100, lambda x: x / 200]
    extractors = [
        *(extractor_of(one) for one in (model, small_model(seed=1), with_tanh)),
        *(FeatureExtractor(model, preprocessing=convention) for convention in conventions),
        extractor_of(model, layers=["conv2"]),
        extractor_of(model, layers=["conv2"], pooling="max"),
        extractor_of(model, precision="bfloat16"),
    ]
    digests = [extractor.digest() for extractor in extractors]
    assert len(set(digests)) == len(digests)
    assert extractor_of(small_model(), batch_size=2).digest() == digests[0]
