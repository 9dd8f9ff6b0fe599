"""The rule that turns 16- and 32-bit samples into 8-bit ones. Imports no TensorFlow.

Scientific and thermal cameras use a small part of their file's range, so keeping the top 8 bits
would leave a few grey levels. Each photo is therefore treated by the range that it uses:

1. Find its lowest and highest value, ignoring the extreme 0.1% at each end (dead and hot pixels).
2. If they cover at least half of the nominal range, or are equal, scale the nominal range to 8
   bits. The nominal range is 0 to 65535 for integers, and 0 to 1 for floats.
3. Otherwise, stretch them to 0 and 255.

`export/graph/decoders.py` applies the same rule in the served graph.
"""

from typing import Any

import numpy as np

NOMINAL_INTEGER_RANGE = 2**16
SAMPLES_PER_OUTLIER = 1000
# The range is measured on a grid of pixels, which has at least this many on a long side.
GRID_SIDE = 512
_PIXELS_AT_ONCE = 2**20


def to_8_bits(colors: np.ndarray, opacity: np.ndarray | None = None) -> np.ndarray:
    """`colors`, of shape (height, width, channels), as `uint8`.

    Pixels without `opacity` do not count towards the range, and neither do NaN and infinity.
    """
    height, width = colors.shape[:2]
    grid = np.s_[:: max(height // GRID_SIDE, 1), :: max(width // GRID_SIDE, 1)]
    samples = colors[grid] if opacity is None else colors[grid][opacity[grid] > 0]
    low, high = _used_range(samples[np.isfinite(samples)])
    nominal = 1.0 if colors.dtype.kind == "f" else NOMINAL_INTEGER_RANGE
    black, step = black_and_step(low, high, nominal)

    result = np.empty(colors.shape, np.uint8)
    rows = max(_PIXELS_AT_ONCE // width, 1)
    for top in range(0, height, rows):
        levels = (colors[top : top + rows].astype(np.float64) - black) / step
        result[top : top + rows] = np.nan_to_num(levels).clip(0, 255)
    return result


def black_and_step(low: Any, high: Any, nominal: float, xp: Any = np) -> tuple[Any, Any]:
    """The value that becomes 0, and the width of each of the 256 levels above it.

    It also runs on `float64` tensors, given `tf` for `xp`.
    """
    fills_range = (low >= 0) & (high <= nominal) & (high - low >= nominal / 2)
    is_kept = fills_range | (low >= high)
    return xp.where(is_kept, 0 * low, low), xp.where(is_kept, 0 * low + nominal, high - low) / 256


def _used_range(samples: np.ndarray) -> tuple[float, float]:
    if not samples.size:
        return 0.0, 0.0
    outliers = samples.size // SAMPLES_PER_OUTLIER
    ranks = [outliers, samples.size - 1 - outliers]
    low, high = np.partition(samples, ranks)[ranks]
    if low == high:  # On a flat background, the few other pixels are the picture.
        low, high = samples.min(), samples.max()
    return float(low), float(high)
