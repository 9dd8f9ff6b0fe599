"""The distribution of crops, on the host and the device together, and the public layers."""

import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from scipy import stats

from keras_deepconv import layers, strategies
from keras_deepconv.data.feeding.augmenter import Augmenter
from keras_deepconv.data.feeding.class_feeds import CenterCrops, TrainingFeed
from keras_deepconv.data.feeding.color_statistics import color_statistics
from keras_deepconv.data.feeding.feeds import LabelledPhotos, OrderedFeed
from keras_deepconv.data.feeding.lost_photos import LostPhotos
from keras_deepconv.data.feeding.windows import canvas_side, window_along
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.scan import scan
from keras_deepconv.data.source import Shard
from keras_deepconv.errors import DeepconvWarning
from keras_deepconv.images.augmentation import AUGMENTATIONS, Augmentation
from keras_deepconv.images.crop_sizes import SIZE_DRAWS, greatest_zoom, random_size
from keras_deepconv.images.fast_resize import FILTERS, fast_window
from keras_deepconv.images.resizing import resized_window, with_short_side
from keras_deepconv.layers.resampling import resampling_matrix
from tests.support.samples import blobs, encoded, noise, ramp, with_orientation


def labelled(folder):
    source = open_source(folder)
    indices = {name: index for index, name in enumerate(source.class_names)}
    return LabelledPhotos(source, scan(source).readable, indices)


def copies_of(content, folder, count=64):
    (folder / "a").mkdir()
    for number in range(count):
        (folder / "a" / f"{number}.png").write_bytes(content)
    return labelled(folder)


def augmented(photos, augmentation, side, batches, **options):
    feed = TrainingFeed(photos, augmentation, side, len(photos.examples), **options)
    device = tf.function(Augmenter(augmentation, side), jit_compile=True)
    return np.concatenate([device(batch) for batch in itertools.islice(feed.batches(), batches)])


def boxes_of(crops):
    """Left, top, width and height, as shares of the photo, of crops of a ramp. Mirrors are < 0."""
    side = crops.shape[1]
    position = (np.arange(side) + 0.5) / side
    width, left = np.polyfit(position, crops[..., 0].mean(1).T / 255, 1)
    height, top = np.polyfit(position, crops[..., 1].mean(2).T / 255, 1)
    return np.minimum(left, left + width), top, width, height


@given(st.integers(0, 200), st.integers(32, 300))
def test_host_windows_cover_every_offset_equally(slack, side):
    chances = np.zeros(slack + 1)
    for offset in range(slack + 1):
        start, length = window_along(side + slack, side, (offset + 0.5) / (slack + 1))
        assert side <= length <= canvas_side(side)
        chances[start : start + length - side + 1] += 1 / (length - side + 1)
    np.testing.assert_allclose(chances, 1)


def test_vgg_crops_are_uniform_and_reach_both_edges(tmp_path):
    y, x = np.mgrid[:64, :90]
    photos = copies_of(encoded(np.dstack([x, y, 0 * x]).astype("uint8")), tmp_path)
    crops = augmented(photos, Augmentation(), 56, 40)  # S = 256 is 64 for a crop of 56.
    left, top = crops[:, 0, :, 0].min(1).astype(int), crops[:, 0, 0, 1].astype(int)
    for offsets, count in ((left, 90 - 56 + 1), (top, 64 - 56 + 1)):
        assert set(offsets) == set(range(count))
        assert stats.chisquare(np.bincount(offsets)).pvalue > 0.001
    assert np.mean(crops[:, 0, 0, 0] > crops[:, 0, 1, 0]) == pytest.approx(0.5, abs=0.04)


def test_scale_jitter_is_uniform_from_256_to_512_and_keeps_the_shape(tmp_path):
    photos = copies_of(encoded(ramp(300, 450)), tmp_path)
    crops = augmented(photos, Augmentation(scales=(256, 512)), 56, 12)
    _, _, width, height = boxes_of(crops)
    assert stats.kstest(224 / height, stats.uniform(256, 256).cdf).pvalue > 0.001
    np.testing.assert_allclose(abs(width) * 450 / (height * 300), 1, atol=0.03)


@pytest.mark.parametrize("where", ["feed", "layer"])
@pytest.mark.parametrize("size", [(240, 320), (330, 150)])
def test_googlenet_crops_have_torchvisions_distribution(where, size, tmp_path):
    torch = pytest.importorskip("torch")
    from torchvision.transforms import RandomResizedCrop

    torch.manual_seed(0)
    blank = torch.zeros(1, 10 * size[0], 10 * size[1])
    theirs = [RandomResizedCrop.get_params(blank, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(3000)]
    top, left, height, width = (np.array(theirs) / (10 * np.array([*size, *size]))).T
    if where == "feed":
        crops = augmented(copies_of(encoded(ramp(*size)), tmp_path), Augmentation("area"), 56, 16)
    else:
        layer = layers.RandomResizedCrop(56, seed=0)
        crops = np.concatenate(
            [layer(np.stack([ramp(*size)] * 64), training=True) for _ in range(16)]
        )
    ours = boxes_of(crops)
    pairs = [(ours[0], left), (ours[1], top), (abs(ours[2]) * ours[3], width * height)]
    for found, expected in [*pairs, (abs(ours[2]) / ours[3], width / height)]:
        quantiles = np.linspace(0.05, 0.95, 10)
        spread = np.ptp(expected)
        np.testing.assert_allclose(
            np.quantile(found, quantiles), np.quantile(expected, quantiles), atol=0.05 * spread
        )


@given(
    st.integers(1, 300),
    st.integers(1, 300),
    st.integers(16, 90),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from(["bilinear", "bicubic"]),
)
def test_fast_windows_are_pillows(width, height, short, place, interpolation):
    image = Image.fromarray(blobs(height, width) // 2 + 64)
    size = with_short_side(image.size, short)
    window = (*(int(place * (length - 16)) for length in size), 16, 16)
    expected = resized_window(image, size, window, FILTERS[interpolation]).astype(int)
    np.testing.assert_allclose(fast_window(image, size, window, interpolation), expected, atol=2)


def test_all_four_interpolations_are_drawn(tmp_path):
    photos = copies_of(encoded(noise(160, 160)), tmp_path)
    fixed = Augmentation("area", area=(1, 1), aspect=(1, 1), random_interpolation=True, flip=False)
    found = augmented(photos, fixed, 56, 4, cache_bytes=0)
    for method in (Image.BILINEAR, Image.BOX, Image.NEAREST, Image.BICUBIC):
        expected = np.asarray(Image.fromarray(noise(160, 160)).resize((56, 56), method))
        assert (abs(found - expected) <= 2).all(axis=(1, 2, 3)).mean() == pytest.approx(
            0.25, abs=0.08
        )


@pytest.mark.parametrize(
    ("index", "method"), list(enumerate([Image.BILINEAR, Image.BOX, Image.NEAREST, Image.BICUBIC]))
)
@pytest.mark.parametrize("resized", [41, 131])
def test_device_filters_are_pillows(index, method, resized):
    row = noise(1, 64)[..., 0].astype("float32")
    step = tf.constant([[64 / resized]])
    matrix = resampling_matrix(64, step * np.arange(3.5, 19), step, tf.constant([index]))
    expected = np.asarray(Image.fromarray(row).resize((resized, 1), method))[0, 3:19]
    np.testing.assert_allclose(matrix[0].numpy() @ row[0], expected, atol=0.02)


@pytest.mark.parametrize("name", ["googlenet", "vgg", "vgg-jitter"])
def test_cached_crops_keep_the_detail_of_uncached_ones(name, tmp_path):
    detailed = np.asarray(Image.fromarray(noise(75, 100)).resize((1280, 960), Image.BICUBIC))
    photos = copies_of(encoded(detailed, compress_level=0), tmp_path, 16)
    recipe = Augmentation(
        **vars(AUGMENTATIONS[name]) | {"color": "none", "random_interpolation": False}
    )
    cached, plain = (augmented(photos, recipe, 56, 3, cache_bytes=n) for n in (1e9, 0))
    assert np.abs(cached - plain).mean() < 3
    sharpness = [np.abs(np.diff(crops, axis=2)).mean((1, 2, 3)) for crops in (cached, plain)]
    assert (sharpness[0] / sharpness[1]).min() > 0.88


def test_the_cache_serves_what_fits_and_a_lost_file_is_skipped(color_photos):
    photos = labelled(color_photos)
    photos = dataclasses.replace(photos, lost=LostPhotos(photos.source, photos.examples))
    feed = TrainingFeed(photos, Augmentation("area"), 56, 36, cache_bytes=10 * 8704)
    next(feed.batches())
    for example in photos.examples[:11]:
        (color_photos / example.name).unlink()
    with pytest.warns(DeepconvWarning, match="readable when the run began: blue/010.jpg"):
        assert (next(feed.batches(1))["labels"] >= 0).sum() == 35


@given(st.integers(0, SIZE_DRAWS * 50), st.integers(20, 5000), st.integers(20, 5000))
def test_no_crop_magnifies_more_than_the_cache_allows_for(seed, width, height):
    draws = np.random.default_rng(seed).random((200, SIZE_DRAWS))
    for recipe in AUGMENTATIONS.values():
        widths, heights = random_size(recipe, np, width, height, 224, draws)
        zoom = greatest_zoom(recipe, width, height, 224)
        assert widths.max() <= zoom * width + 1 and heights.max() <= zoom * height + 1
        assert min(widths.min(), heights.min()) >= 224


def test_training_sees_every_orientation_upright(tmp_path):
    (tmp_path / "a").mkdir()
    for orientation in range(1, 9):
        (tmp_path / f"a/{orientation}.jpg").write_bytes(
            with_orientation(ramp(80, 120), orientation)
        )
    _, _, width, height = boxes_of(augmented(labelled(tmp_path), Augmentation(flip=False), 56, 1))
    np.testing.assert_allclose(width, 56 / 96, atol=0.02)
    np.testing.assert_allclose(height, 56 / 64, atol=0.02)


def test_a_feed_starts_anywhere_and_shards_deal_out_the_same_batches(color_photos):
    feed = TrainingFeed(labelled(color_photos), AUGMENTATIONS["googlenet"], 32, 8, seed=3)
    unbroken = list(itertools.islice(feed.batches(), 7))
    assert not np.array_equal(unbroken[0]["labels"], unbroken[4]["labels"])  # Epochs 1 and 2.
    for key, expected in unbroken[6].items():
        np.testing.assert_array_equal(next(feed.batches(6))[key], expected)
        for index in range(2):
            found = next(feed.batches(6, Shard(index, 2)))[key]
            np.testing.assert_array_equal(found, expected[index::2])


@pytest.mark.parametrize(("batch_size", "workers"), [(7, 1), (32, 2), (64, 4), (1, 1)])
def test_validation_gives_each_centre_crop_once(batch_size, workers, color_photos):
    photos = labelled(color_photos)
    feed = OrderedFeed(photos, CenterCrops(photos, 32), batch_size)
    shards = [list(feed.batches(Shard(index, workers))) for index in range(workers)]
    assert len({len(batches) for batches in shards}) == 1
    found = np.concatenate([b["images"][b["labels"] >= 0] for shard in shards for b in shard])
    assert len(found) == 36
    image = Image.open(color_photos / photos.examples[-1].name).resize((44, 37), Image.BILINEAR)
    np.testing.assert_allclose(found[-1], np.asarray(image)[2:34, 6:38].astype(int), atol=1)


def test_random_crops_vary_by_image_step_and_replica_under_xla():
    y, x = np.mgrid[:224, :300]
    images = tf.constant(np.stack([np.dstack([x, y, x]).astype("float32")] * 64))
    strategy = strategies.open_strategy("mirrored")
    with strategy.scope():
        layer = layers.RandomCrop(224, flip=True, seed=0)
    # XLA cannot read the seed of a second logical CPU, so only the drawing stays outside it.
    layer.transform = tf.function(layer.transform, jit_compile=True)
    step = tf.function(
        lambda: strategy.run(lambda: layer(images, training=True)[:, 0, :2, 0]).values
    )
    corners = np.array([step() for _ in range(6)])  # Step, replica, image, first two columns.
    flipped = corners[..., 0] > corners[..., 1]
    left = corners[..., 0] - 223 * flipped
    assert (left.min(), left.max()) == (0, 300 - 224)
    assert len(np.unique(left.reshape(12, 64), axis=0)) == 12
    assert len(set(left[0, 0])) > 30 and 0.4 < flipped.mean() < 0.6
    np.testing.assert_array_equal(layer(images[:1]), images[:1, :, 38:262])


@pytest.mark.parametrize(
    "layer",
    [
        layers.RandomFlip(seed=0),
        layers.RandomScaleCrop(32, seed=0),
        layers.RandomResizedCrop(32, seed=0),
        layers.PCAColorShift(seed=0),
        layers.PhotometricDistortion(seed=0),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_each_layer_compiles_varies_by_image_and_rests_in_inference(layer):
    images = tf.constant(np.stack([blobs(37, 50)] * 16))
    varied = tf.function(lambda x: layer(x, training=True), jit_compile=True)(images).numpy()
    assert len(np.unique(varied, axis=0)) >= (2 if isinstance(layer, layers.RandomFlip) else 15)
    assert len(np.unique(layer(images), axis=0)) == 1
    assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()


def test_the_colour_shift_has_alexnets_covariance():
    shifts = layers.PCAColorShift(seed=0)(np.zeros((20000, 1, 1, 3)), training=True).numpy()[
        :, 0, 0
    ]
    values, vectors = np.linalg.eigh(np.cov(shifts.T))
    np.testing.assert_allclose(
        np.sqrt(values), 25.5 * np.array([0.0045, 0.0188, 0.2175]), rtol=0.03
    )
    assert abs(vectors[:, 2] @ [0.5675, 0.5808, 0.5836]) > 0.999


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_photometric_distortion_is_pillows_in_any_order(order):
    pixels, draws = blobs(20, 20) // 3 + 60, np.array([[0.8, 0.1, 0.95]], "float32")
    image = Image.fromarray(pixels)
    for index in order:
        enhancer = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)[index]
        image = enhancer(image).enhance(0.5 + draws[0, index])
    found = layers.PhotometricDistortion().transform(pixels[None], draws)[0]
    np.testing.assert_allclose(found, np.asarray(image), atol=4)


def test_colour_statistics_are_those_of_the_pixels(tmp_path):
    pixels = blobs(32, 32)
    found = color_statistics(copies_of(encoded(pixels), tmp_path, 2))
    components = np.array(found.components)
    np.testing.assert_allclose(found.mean, pixels.mean((0, 1)))
    np.testing.assert_allclose(
        components.T @ components, np.cov(pixels.reshape(-1, 3).T), rtol=0.01
    )
