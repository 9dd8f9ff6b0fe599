"""Cells that say yes or no, as those of one-hot columns do."""

import functools
import unicodedata
from collections.abc import Sequence

_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "x"), 1.0),
    **dict.fromkeys(("", "false", "no", "n"), 0.0),
}


def is_yes(cell: str) -> bool:
    return _number(cell) == 1


def is_flag(cell: str) -> bool:
    return _number(cell) in (0, 1)


def are_flags(cells: Sequence[str]) -> bool:
    """Whether a whole column says yes or no. CelebA writes -1 for no."""
    numbers = set(map(_number, set(cells)))
    return numbers <= {0, 1} or numbers <= {-1, 1}


def are_mostly_flags(cells: Sequence[str]) -> bool:
    """Whether a column was meant to say yes or no, even if a few of its cells do not."""
    filled = [cell for cell in cells if cell]
    return sum(map(is_flag, filled)) >= len(filled) / 2


@functools.lru_cache(maxsize=1024)
def _number(cell: str) -> float | None:
    plain = unicodedata.normalize("NFKC", cell).casefold()
    if plain in _WORDS:
        return _WORDS[plain]
    try:
        return float(plain.replace(",", "."))
    except ValueError:
        return None
