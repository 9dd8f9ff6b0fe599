"""Box arithmetic and scores, against torchvision, pycocotools and Pillow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.evaluation import Outcome, average_precisions
from keras_deepconv.detection.inference.findings import Findings
from keras_deepconv.detection.source import Objects
from keras_deepconv.layers import BoxRegression, RegionPooling
from tests.support.samples import blobs, ramp

seeds = st.integers(0, 10**6)


def random_boxes(random, count, side=100.0):
    low = random.uniform(0, side, (count, 2))
    return np.hstack([low, low + random.uniform(1, side / 2, (count, 2))]).astype("float32")


@given(seeds, st.floats(0.05, 0.9))
def test_iou_and_suppression_are_torchvisions(seed, threshold):
    import torch
    from torchvision import ops

    random = np.random.default_rng(seed)
    first, second = random_boxes(random, 60), random_boxes(random, 9)
    scores = random.random(60, "float32")
    expected = ops.box_iou(torch.tensor(first), torch.tensor(second))
    np.testing.assert_allclose(boxes.iou(first, second), expected, atol=1e-6)
    kept = ops.nms(torch.tensor(first), torch.tensor(scores), threshold)
    assert boxes.suppress(first, scores, threshold).tolist() == kept.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_pycocotools(seed):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    random, outcomes, truths, answers = np.random.default_rng(seed), [], [], []
    for photo in range(12):
        # Apart, since the two challenges differ on a box that matches two objects.
        true = random_boxes(random, 4) + 300 * np.arange(4, dtype="float32")[:, None]
        labels = random.integers(3, size=4)
        near = random.integers(4, size=15)
        found = true[near] + np.tile(random.normal(0, 4, (15, 2)), 2)
        classes = np.where(random.random(15) < 0.8, labels[near], random.integers(3, size=15))
        scores = np.sort(random.random(15))[::-1]
        objects = Objects(true, labels, np.zeros(4, bool))
        outcomes.append(Outcome(None, objects, Findings(found, scores, classes)))
        for columns, kept in (
            ((true, labels, [1] * 4), truths),
            ((found, classes, scores), answers),
        ):
            kept += [
                {"image_id": photo, "category_id": int(label), "score": float(score), "iscrowd": 0}
                | {"bbox": [*box[:2], *(box[2:] - box[:2])], "area": 1}
                for box, label, score in zip(*columns, strict=True)
            ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(12)],
        "categories": [{"id": n} for n in range(3)],
        "annotations": [row | {"id": n} for n, row in enumerate(truths, start=1)],
    }
    coco.createIndex()
    theirs = COCOeval(coco, coco.loadRes(answers), "bbox")
    # Sampling recall this finely gives the area that VOC takes.
    theirs.params.iouThrs, theirs.params.recThrs = np.array([0.5]), np.linspace(0, 1, 20001)
    theirs.evaluate()
    theirs.accumulate()
    expected = theirs.eval["precision"][0, :, :, 0, -1].mean(0)
    assert expected.min() > 0.05
    np.testing.assert_allclose(list(average_precisions(outcomes).values()), expected, atol=2e-4)


def test_a_second_box_on_an_object_is_wrong_and_one_on_a_difficult_object_is_ignored():
    truths = np.array([[0, 0, 10, 10], [20, 0, 30, 10]])
    found = np.array([[0, 0, 10, 9], [0, 0, 10, 10], [20, 0, 30, 10], [0, 0, 10, 4]])
    assert boxes.match(found, truths, np.array([False, True])).tolist() == [1, 0, -1, 0]


def test_merging_averages_near_boxes_sums_their_scores_and_leaves_far_ones():
    near = np.array([[10, 10, 50, 50], [12, 10, 52, 50], [17, 13, 57, 53]])
    merged, scores = boxes.merge(
        np.vstack([near, [60, 60, 90, 90]]), np.array([0.2, 0.3, 0.1, 0.5])
    )
    np.testing.assert_allclose(merged, [near.mean(0), [60, 60, 90, 90]])
    np.testing.assert_allclose(scores, [0.6, 0.5])


@given(seeds)
def test_changes_of_frame_undo_each_other(seed):
    random = np.random.default_rng(seed)
    found, window = random_boxes(random, 5), random_boxes(random, 1)
    fractions = boxes.mirrored(boxes.mirrored(boxes.to_window(found, window)))
    back = boxes.from_window(boxes.cornered(boxes.centered(fractions)), window)
    np.testing.assert_allclose(back, found, atol=1e-3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_turn_as_pillow_turns_their_photo(orientation):
    image = Image.new("L", (40, 20))
    image.paste(255, (4, 2, 14, 8))
    image.getexif()[0x0112] = orientation
    turned = ImageOps.exif_transpose(image)
    fractions = boxes.upright(np.array([[4 / 40, 2 / 20, 14 / 40, 8 / 20]]), orientation)
    np.testing.assert_allclose(fractions[0] * (turned.size * 2), turned.getbbox())


def test_a_warped_region_has_16_pixels_of_context_and_the_mean_colour_past_the_edge():
    image = Image.new("RGB", (300, 200), "black")
    image.paste("white", (0, 40, 96, 136))
    window = regions.with_context(np.array([0, 80, 192, 272], "float32"))
    warped = regions.warp(image, (600, 400), window, (224, 224))
    assert (warped[17:207, 17:207] == 255).all() and (warped[:15, 17:] == 0).all()
    assert (warped[:, :15] == regions.FILL).all() and (warped[:, 209:] == 0).all()


def test_region_pooling_is_pillows_resize_of_each_region():
    maps = np.stack([ramp(30, 40), blobs(30, 40)]).astype("float32")
    wanted = np.array([[[64, 48, 400, 300], [100, 100, 130, 140]]] * 2, "float32")
    pooled = RegionPooling(4, 16)([maps, wanted]).numpy().reshape(2, 2, 4, 4, 3)
    for photo, region in np.ndindex(2, 2):
        box = tuple(wanted[photo, region] / 16)
        expected = Image.fromarray(maps[photo, ..., 1]).resize((4, 4), Image.BILINEAR, box)
        np.testing.assert_allclose(pooled[photo, region, ..., 1], expected, atol=0.01)


@pytest.mark.parametrize("per_class", [True, False])
def test_a_regressed_box_is_its_masks_and_is_shared_only_if_asked(per_class):
    maps = np.full((2, 7, 5, 2), -1, "float32")
    maps[0, 1:3, 2:5] = maps[1, 4:5, 0:2] = 1
    layer = BoxRegression(3, per_class)
    layer.build(maps.shape)
    kernel = np.zeros(layer.kernel.shape)
    kernel[0, 4] = 1
    layer.kernel.assign(kernel)
    expected = np.divide([[2, 1, 5, 3], [0, 4, 2, 5]], [5, 7, 5, 7])
    for index in range(3):
        np.testing.assert_allclose(
            boxes.cornered(layer(maps).numpy()[:, index]), expected, atol=1e-5
        )
    layer.kernel.assign(np.random.default_rng(0).normal(0, 0.01, kernel.shape))
    assert np.ptp(layer(maps), axis=1).any() == per_class
