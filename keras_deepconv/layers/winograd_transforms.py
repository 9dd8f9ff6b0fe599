"""Winograd's convolution (Lavin & Gray 2016) from gathers and matrix products.

A 3x3 convolution of a 4x4 tile takes 36 multiplications in place of 144. `xp` is anything with
NumPy's `pad`, `reshape`, `take` and `matmul`, so the same code builds TensorFlow's graph and
OpenVINO's.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

KERNEL_SIZE = 3
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # Where the polynomials are evaluated, besides infinity.


@dataclass(frozen=True)
class Transforms:
    """Both axes' transforms as single matrices, for tiles of `tile` outputs from `span` inputs."""

    tile: int
    span: int
    inputs: np.ndarray
    kernel: np.ndarray
    outputs: np.ndarray


@functools.cache
def transforms(tile: int) -> Transforms:
    """The matrices for a 3x3 convolution that computes `tile` by `tile` outputs at a time."""
    span = tile + KERNEL_SIZE - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: span - 1], terms, True), np.eye(terms)[-1]])

    one_axis = np.linalg.inv(evaluation(span)).T, evaluation(KERNEL_SIZE), evaluation(tile).T
    return Transforms(tile, span, *(np.kron(m, m).astype(np.float32) for m in one_axis))


def transform_kernel(xp: Any, kernel: Any, plan: Transforms) -> Any:
    """From (3, 3, in, out) to (span * span, in, out)."""
    inputs, outputs = kernel.shape[2:]
    flat = xp.matmul(plan.kernel, xp.reshape(kernel, (KERNEL_SIZE**2, inputs * outputs)))
    return xp.reshape(flat, (plan.span**2, inputs, outputs))


def _tile_count(side: Any, tile: int) -> Any:
    """`side / tile`, rounded up. `math.ceil` would not work on a tensor."""
    return (side + tile - 1) // tile


class Tiling:
    """How a batch of maps is cut into tiles. `ints` is NumPy, or `keras.ops` for tensors."""

    def __init__(self, ints: Any, count: Any, height: Any, width: Any, plan: Transforms) -> None:
        self.plan, self._ints, self._size = plan, ints, (count, height, width)
        self._rows, self._columns = (_tile_count(n, plan.tile) for n in (height, width))

    def cut(self, xp: Any, x: Any, channels: int, span: int) -> Any:
        """Each tile's `span` x `span` surroundings: shape (span * span, tiles * channels)."""
        count, height, width = self._size
        tile, margin = self.plan.tile, (span - self.plan.tile) // 2
        tall, wide = self._rows * tile + 2 * margin, self._columns * tile + 2 * margin
        padding = [
            (0, 0),
            (margin, tall - height - margin),
            (margin, wide - width - margin),
            (0, 0),
        ]
        image, row, column = self._grid(count, self._rows, self._columns)
        corners = self._ints.reshape((image * tall + row * tile) * wide + column * tile, (1, -1))
        _, down, across = self._grid(1, span, span)
        indices = self._ints.reshape(down * wide + across, (-1, 1)) + corners
        pixels = xp.reshape(xp.pad(x, padding), (-1, channels))
        return xp.reshape(xp.take(pixels, indices, axis=0), (span * span, -1))

    def join(self, xp: Any, tiles: Any, channels: int) -> Any:
        """From (tile * tile, tiles * channels) back to maps."""
        count, height, width = self._size
        tile = self.plan.tile
        image, y, x = self._grid(count, height, width)
        place = (y % tile) * tile + x % tile
        indices = ((place * count + image) * self._rows + y // tile) * self._columns + x // tile
        return xp.take(xp.reshape(tiles, (-1, channels)), indices, axis=0)

    def _grid(self, *lengths: Any) -> tuple[Any, Any, Any]:
        first, second, third = (self._ints.arange(n, dtype="int32") for n in lengths)
        return first[:, None, None], second[None, :, None], third[None, None, :]


def transform_input(xp: Any, x: Any, channels: int, tiling: Tiling) -> Any:
    """Shape (span * span, tiles, channels)."""
    plan = tiling.plan
    mixed = xp.matmul(plan.inputs, tiling.cut(xp, x, channels, plan.span))
    return xp.reshape(mixed, (plan.span**2, -1, channels))


def multiply(xp: Any, inputs: Any, kernel: Any, filters: int, tiling: Tiling) -> Any:
    """The "same" convolution, without a bias, of a transformed input and a transformed kernel."""
    plan = tiling.plan
    products = xp.reshape(xp.matmul(inputs, kernel), (plan.span**2, -1))
    return tiling.join(xp, xp.matmul(plan.outputs, products), filters)
