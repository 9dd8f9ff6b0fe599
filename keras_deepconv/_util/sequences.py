"""Taking samples of sequences."""

import math
from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def evenly_spaced(items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most `most` of `items`, at equal distances from the first."""
    return items[:: max(math.ceil(len(items) / most), 1)]
