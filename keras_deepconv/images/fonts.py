"""Finds an installed font that can draw a text, in any script."""

import functools
import unicodedata
from pathlib import Path

from PIL import features

# These fonts claim every character, and draw a placeholder or nothing for each.
_PLACEHOLDER_FONTS = ("lastresort", "adobeblank", "notdef")
_UNUSUAL_STYLES = ("bold", "italic", "oblique", "light", "thin", "black", "condensed", "mono")


@functools.cache
def default_font() -> str:
    """Matplotlib's font, which has Greek and Cyrillic. Pillow's own has only Latin."""
    import matplotlib

    return str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))


def font_with(text: str) -> str | None:
    """The file of a font that draws all of `text` correctly, or None if there is none."""
    if text.isascii():
        return default_font()
    if _needs_shaping(text) and not features.check("raqm"):
        return None
    wanted = set(map(ord, text))
    if wanted <= _characters_of(default_font()):
        return default_font()
    return next((path for path in installed_fonts() if wanted <= _characters_of(path)), None)


@functools.cache
def installed_fonts() -> list[str]:
    """Every font file on this machine, plain sans-serif fonts first."""
    from matplotlib import font_manager

    # Matplotlib's stored font list lacks the fonts that were installed since it was made.
    paths = font_manager.findSystemFonts()
    usable = [path for path in paths if not _name_has(path, *_PLACEHOLDER_FONTS)]
    return sorted(
        usable, key=lambda path: (_name_has(path, *_UNUSUAL_STYLES), _name_has(path, "serif"), path)
    )


def _name_has(path: str, *words: str) -> bool:
    name = Path(path).name.lower()
    return any(word in name for word in words)


@functools.cache
def _characters_of(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # A damaged font, or one in a format that FreeType lacks.
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


def _needs_shaping(text: str) -> bool:
    """Whether letters must be joined or reordered, as in Hindi and Arabic."""
    return any(
        unicodedata.category(character) in ("Mn", "Mc")
        or unicodedata.bidirectional(character) in ("R", "AL")
        for character in text
    )
