"""Boxes as arrays of (xmin, ymin, xmax, ymax), measured along the edges of pixels.

The functions that take `xp` also run on tensors, given `keras.ops` for it.
"""

from typing import Any

import numpy as np

from keras_deepconv.images.resizing import Size

MATCHING_IOU = 0.5  # Both challenges' threshold for a box that is right.

# OverFeat gives neither its match score's scale nor its threshold. Two equal boxes that are
# shifted by a third of their side reach this one.
_MERGE_BELOW = 0.75


def whole(size: Size) -> np.ndarray:
    return np.array([0, 0, *size], np.float32)


def in_order(boxes: np.ndarray) -> np.ndarray:
    """Boxes given by any two opposite corners, with the smaller coordinates first."""
    first, second = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


def areas(boxes: Any, xp: Any = np) -> Any:
    sides = xp.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def intersection(first: Any, second: Any, xp: Any = np) -> Any:
    """The part of `first` that lies in `second`; where there is none, a box with no area."""
    low, high = second[..., :2], second[..., 2:]
    corners = [xp.minimum(xp.maximum(c, low), high) for c in (first[..., :2], first[..., 2:])]
    return xp.concatenate(corners, -1)


def paired_iou(first: Any, second: Any, xp: Any = np) -> Any:
    shared = areas(intersection(first, second, xp), xp)
    return shared / xp.maximum(areas(first, xp) + areas(second, xp) - shared, 1e-12)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of every pair: shape (len(first), len(second))."""
    return paired_iou(first[:, None], second[None])


def centered(boxes: Any, xp: Any = np) -> Any:
    """As (centre x, centre y, width, height)."""
    low, high = boxes[..., :2], boxes[..., 2:]
    return xp.concatenate([(low + high) / 2, high - low], -1)


def cornered(boxes: Any, xp: Any = np) -> Any:
    """Undoes `centered`. A negative side counts as none."""
    centre, half = boxes[..., :2], xp.maximum(boxes[..., 2:], 0) / 2
    return xp.concatenate([centre - half, centre + half], -1)


def _frame(window: Any, xp: Any) -> tuple[Any, Any]:
    low, sides = window[..., :2], window[..., 2:] - window[..., :2]
    return xp.concatenate([low, low], -1), xp.concatenate([sides, sides], -1)


def to_window(boxes: Any, window: Any, xp: Any = np) -> Any:
    """`boxes` as fractions of `window`, which is a box too."""
    origin, sides = _frame(window, xp)
    return (boxes - origin) / sides


def from_window(fractions: Any, window: Any, xp: Any = np) -> Any:
    origin, sides = _frame(window, xp)
    return fractions * sides + origin


def mirrored(fractions: np.ndarray) -> np.ndarray:
    return np.where([True, False, True, False], 1 - fractions[..., [2, 1, 0, 3]], fractions)


def upright(fractions: np.ndarray, orientation: int) -> np.ndarray:
    """Boxes on a photo as it is stored, after the turn that its EXIF orientation asks for."""
    swap = [1, 0, 3, 2]
    if orientation > 4:
        fractions = fractions[..., swap]
    if orientation in (2, 3, 6, 7):
        fractions = mirrored(fractions)
    if orientation in (3, 4, 7, 8):
        fractions = mirrored(fractions[..., swap])[..., swap]
    return fractions


def suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> np.ndarray:
    """Greedy non-maximum suppression: the indices that survive, best first."""
    waiting, kept = np.argsort(-scores, kind="stable"), []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        waiting = waiting[paired_iou(boxes[waiting], boxes[best]) <= threshold]
    return np.array(kept, int)


def match(found: np.ndarray, truths: np.ndarray, difficult: np.ndarray) -> np.ndarray:
    """VOC's verdict on each of `found`, which come best first: 1 right, 0 wrong, -1 ignored."""
    verdicts, is_taken = np.zeros(len(found), np.int8), np.zeros(len(truths), bool)
    for index, overlaps in enumerate(iou(found, truths) if len(truths) else ()):
        if overlaps[best := overlaps.argmax()] >= MATCHING_IOU:
            verdicts[index] = -1 if difficult[best] else not is_taken[best]
            is_taken[best] = True
    return verdicts


def merge(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """OverFeat's greedy merging. A merged box is its members' mean, and has their summed score."""
    boxes, scores, members = boxes.astype(float), scores.astype(float), np.ones(len(boxes))
    costs = _match_scores(boxes[:, None], boxes[None])
    np.fill_diagonal(costs, np.inf)
    while True:
        kept, gone = np.unravel_index(costs.argmin(), costs.shape)
        if costs[kept, gone] >= _MERGE_BELOW:
            return boxes[members > 0], scores[members > 0]
        boxes[kept] = np.average(boxes[[kept, gone]], 0, members[[kept, gone]])
        scores[kept] += scores[gone]
        members[kept], members[gone] = members[kept] + members[gone], 0
        costs[kept] = costs[:, kept] = np.where(members, _match_scores(boxes, boxes[kept]), np.inf)
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf


def _match_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The centres' distance in diagonals, plus the share of the union that is not shared."""
    a, b = centered(first), centered(second)
    diagonal = np.linalg.norm(a[..., 2:] + b[..., 2:], axis=-1) / 2
    distance = np.linalg.norm(a[..., :2] - b[..., :2], axis=-1) / diagonal.clip(1e-12)
    return distance + 1 - paired_iou(first, second)
