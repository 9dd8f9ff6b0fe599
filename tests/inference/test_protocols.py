"""Crop geometry on coordinate ramps, dense evaluation, and ensembles."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_deepconv import Classifier, applications
from keras_deepconv.applications import preprocess_input
from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.images.reading import Photo
from keras_deepconv.inference import scorer
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtimes.tensorflow_functions import on_any_size
from keras_deepconv.models.saved import label
from keras_deepconv.passes import fully_convolutional
from keras_deepconv.passes.heads import logits
from keras_deepconv.protocols import PROTOCOLS, crop_windows, find_protocol, take_crops
from tests.support.samples import blobs, needs_shared, ramp, small_model


def papers_boxes(name, width, height):
    """Left, top, width and height as shares of the photo, from the papers' words."""
    boxes = []
    for scale in {"crops144": (256, 288, 320, 352), "crops150": (256, 384, 512), "crops10": (256,)}[
        name
    ]:
        w, h = (n * scale / min(width, height) for n in (width, height))
        if name == "crops150":
            found = [
                (x, y, 224) for y in np.linspace(0, h - 224, 5) for x in np.linspace(0, w - 224, 5)
            ]
        elif name == "crops10":
            found = [(x * (w - 224), y * (h - 224), 224) for x, y in FIVE]
        else:
            found = []
            for along in (0, 0.5, 1):
                left, top, room = along * (w - scale), along * (h - scale), scale - 224
                found += [(left + x * room, top + y * room, 224) for x, y in FIVE] + [
                    (left, top, scale)
                ]
        boxes += [(x / w, y / h, side / w, side / h) for x, y, side in found]
    return boxes


FIVE = ((0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5))


@pytest.mark.parametrize(("name", "count"), [("crops10", 10), ("crops144", 144), ("crops150", 150)])
@pytest.mark.parametrize("size", [(500, 375), (333, 500), (400, 400), (31, 20), (3000, 300)])
def test_crops_are_exactly_the_papers(name, count, size):
    crops = take_crops(Image.fromarray(ramp(size[1], size[0])), size, PROTOCOLS[name], 224)
    assert len(crops) == PROTOCOLS[name].crop_count == count
    position = (np.arange(224) + 0.5) / 224
    for crop, mirror, box in zip(crops[::2], crops[1::2], papers_boxes(name, *size), strict=True):
        np.testing.assert_array_equal(mirror, crop[:, ::-1])
        for axis, line in enumerate((crop[100, :, 0], crop[:, 100, 1])):
            edge = 0.5 / size[axis]  # Resizing repeats the outermost half pixel.
            expected = (box[axis] + position * box[axis + 2]).clip(edge, 1 - edge)
            np.testing.assert_allclose(line / 255, expected, atol=2 / 255)


@given(
    st.sampled_from(["center", "corners", "squares", "grid"]),
    st.integers(224, 5000),
    st.integers(224, 5000),
)
def test_windows_lie_inside_the_photo(layout, width, height):
    for left, top, w, h in crop_windows(layout, (width, height), 224):
        assert 0 <= left <= width - w and 0 <= top <= height - h and w == h >= 224


def test_a_circle_stays_round():
    y, x = np.mgrid[:300, :600]
    circle = (np.hypot(x - 299.5, y - 149.5) < 100).astype("uint8") * 255
    (crop,) = take_crops(Photo(circle).decode(), (600, 300), PROTOCOLS["center"], 224)
    inside = crop[..., 0] > 127
    assert inside.any(0).sum() == inside.any(1).sum() == pytest.approx(200 * 256 / 300, abs=1)


def test_a_model_trained_at_384_is_tested_around_384():
    assert PROTOCOLS["dense_multiscale"].for_scale(384).scales == (352, 384, 416)
    assert find_protocol("dense", [300]).for_scale(384).scales == (300,)
    with pytest.raises(UsageError, match="scales"):
        find_protocol("dense", [200])


@needs_shared
@pytest.mark.parametrize("network", ["googlenet", "vgg16"])
def test_at_224_the_dense_model_gives_the_originals_logits(network, crops, request):
    model, x = request.getfixturevalue(network), preprocess_input(crops[:2])
    found = fully_convolutional(model)(x)
    assert found["score_map"].shape == (2, 1, 1, 1000)
    np.testing.assert_allclose(found["logits"], model(x), atol=1e-4)


def test_the_score_map_equals_timms_convolutional_head(vgg16):
    timm = pytest.importorskip("timm")
    import torch

    pixels = blobs(256, 352)[None]
    theirs = timm.create_model("vgg16.tv_in1k", pretrained=True).eval()
    x = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    with torch.no_grad():
        hidden = theirs.pre_logits(theirs.features(x.permute(0, 3, 1, 2)))
        expected = theirs.head.fc(hidden.permute(0, 2, 3, 1))
    found = fully_convolutional(vgg16)(preprocess_input(pixels))["score_map"]
    assert found.shape == (1, 2, 5, 1000)
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_the_dense_model_saves_and_reloads(tmp_path):
    dense, x = fully_convolutional(small_model()), preprocess_input(blobs(100, 140)[None])
    dense.save(tmp_path / "d.keras")
    found = keras.saving.load_model(tmp_path / "d.keras")(x)
    np.testing.assert_allclose(found["score_map"], dense(x)["score_map"], atol=1e-6)


@pytest.mark.parametrize(
    ("network", "size"), [("small", (777, 1001)), ("small", (70, 3000)), ("googlenet", (97, 2777))]
)
def test_tiled_score_maps_equal_untiled_ones(network, size):
    model = (
        small_model()
        if network == "small"
        else applications.GoogLeNet(True, None, None, (64, 64, 3), classes=3)
    )
    graph, images = (
        logits(label(model, network, preprocessing="caffe").graph),
        blobs(*size)[None] ^ 85,
    )
    whole = on_any_size(graph)(images)
    np.testing.assert_allclose(
        on_any_size(graph, 12_000_000)(images), whole, atol=1e-5 * abs(whole).max()
    )


def test_the_whole_view_is_pillows_stretched_photo():
    image = Image.fromarray(blobs(100, 350))
    (view,) = take_crops(image, image.size, PROTOCOLS["whole"], 64)
    np.testing.assert_array_equal(view, image.resize((64, 64), Image.BILINEAR))


def by_hand(model, photo, name):
    protocol, image, parts = PROTOCOLS[name], Image.fromarray(photo), []
    if protocol.crops:
        crops = np.stack(take_crops(image, image.size, protocol, 64))
        parts.append(np.mean(model(preprocess_input(crops)), 0))
    if protocol.dense:
        views, dense = [], fully_convolutional(model)
        for scale, step in itertools.product(protocol.scales, (1, -1)):
            short = round(scale * 64 / 224)
            resized = np.asarray(image.resize((short * 3 // 2, short), Image.BILINEAR))[:, ::step]
            views.append(tf.nn.softmax(dense(preprocess_input(resized[None]))["logits"])[0])
        parts.append(np.mean(views, 0))
    return np.mean(parts, 0)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_each_protocol_averages_its_views_at_any_batch_size(name):
    model, photos = small_model(), [blobs(100, 150, seed) for seed in range(3)]
    expected = [by_hand(model, photo, name) for photo in photos]
    for batch_size in (7, 32) if PROTOCOLS[name].crops else (None,):
        found = Classifier(
            model, preprocessing="caffe", protocol=name, batch_size=batch_size
        ).probabilities(photos)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_ensemble_matches_classes_by_name_and_decodes_once(tmp_path, monkeypatch):
    from keras_deepconv.models.saved import with_info

    first = with_info(small_model(activation=None), ["a", "b", "c"], {})
    second = with_info(small_model(side=96, seed=1, activation=None), ["c", "a", "b"], {})
    photo, options = blobs(100, 150), {"protocol": "dense_and_crops"}
    alone = [
        Classifier(model, preprocessing="caffe", **options).probabilities(photo)[0]
        for model in (first, second)
    ]
    decodes, decode = [], Photo.decode
    monkeypatch.setattr(Photo, "decode", lambda *args: decodes.append(1) or decode(*args))

    together = Classifier([first, second], **options).probabilities(photo)[0]

    np.testing.assert_allclose(together, (alone[0] + alone[1][[1, 2, 0]]) / 2, atol=1e-6)
    assert len(decodes) == 1
    with pytest.raises(UsageError, match="same classes.*'d'"):
        Classifier([first, with_info(small_model(activation=None), ["a", "b", "d"], {})])


def test_crops_fill_batches_across_photos_within_the_budget(monkeypatch):
    wide = [keras.layers.Conv2D(64, 1), keras.layers.GlobalMaxPooling2D(), keras.layers.Dense(1000)]
    model = keras.Sequential([keras.Input((224, 224, 3)), *wide])  # As wide as VGG's first map.
    runtime, sizes = KerasRuntime(label(model, "wide", preprocessing="rgb")), []
    monkeypatch.setattr(
        runtime, "run_crops", lambda x: sizes.append(len(x)) or np.zeros((len(x), 1000))
    )
    photos = [(None, blobs(60, 60), "")] * 11
    list(scorer.Scorer([runtime], PROTOCOLS["crops10"], batch_size=1000).score(photos))
    assert sum(sizes) == 110 and len(set(sizes[:-1])) == 1
    assert 10 < sizes[0] < 2**31 / (2 * 224 * 224 * 64 * 4)


def test_a_sliver_is_refused_for_dense_evaluation_and_fine_for_crops():
    sliver = np.zeros((1, 60_000, 3), "uint8")
    assert Classifier(small_model(), preprocessing="caffe", protocol="crops144").probabilities(
        sliver
    ).sum() == pytest.approx(1)
    with pytest.raises(ImageError, match="too long for dense"):
        Classifier(small_model(), preprocessing="caffe", protocol="dense").predict(sliver)
