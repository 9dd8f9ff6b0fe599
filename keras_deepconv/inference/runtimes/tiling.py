"""Runs a fully convolutional network over an image of any size within a fixed memory budget."""

import math
from collections.abc import Callable, Iterator

import numpy as np


def run_in_tiles(
    network: Callable[[np.ndarray], np.ndarray],
    images: np.ndarray,
    most_pixels: int,
    stride: int,
    reach: int,
) -> np.ndarray:
    """`network(images)`, from tiles of about `most_pixels` that overlap enough to be exact.

    Args:
        stride: The pixels between neighbouring outputs.
        reach: The most pixels that one output depends on, along one axis.
    """
    count, height, width, _ = images.shape
    if count * height * width <= most_pixels:
        return network(images)
    if count > 1:
        singles = [run_in_tiles(network, one[None], most_pixels, stride, reach) for one in images]
        return np.concatenate(singles)
    tile_height = min(height, max(math.isqrt(most_pixels), most_pixels // width))
    rows = []
    for down, kept_rows in _spans(height, tile_height, stride, reach):
        across = _spans(width, most_pixels // tile_height, stride, reach)
        pieces = [network(images[:, down, span])[:, kept_rows, kept] for span, kept in across]
        rows.append(np.concatenate(pieces, axis=2))
    return np.concatenate(rows, axis=1)


def _spans(length: int, most: int, stride: int, reach: int) -> Iterator[tuple[slice, slice]]:
    """Each tile's pixels, and which of its outputs are free of edge effects."""
    # The pixels that an output depends on begin at most half its reach before its position.
    before, after = math.ceil(reach / (2 * stride)), math.ceil(reach / stride)
    outputs = max(most // stride - before - after, 1)
    first = 0
    while True:
        start = max(first - before, 0)
        stop = (first + outputs + after) * stride
        if stop >= length or length <= most:
            yield slice(start * stride, length), slice(first - start, None)
            return
        yield slice(start * stride, stop), slice(first - start, first - start + outputs)
        first += outputs
