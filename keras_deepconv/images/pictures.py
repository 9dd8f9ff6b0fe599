"""The parts that the package's PNG files share: captions in any script, sheets and plots.

Pillow draws every text that comes from a user. Before version 3.11, matplotlib cannot join and
reorder the letters of scripts such as Devanagari.
"""

import functools
import itertools
import math
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import printable, replacing
from keras_deepconv.images import fonts

_CAPTION_CHARACTERS = " .0123456789\N{HORIZONTAL ELLIPSIS}"
_SHEET_WIDTH = 1260
_MARGIN = 6
_TITLE_SIZE = 18
_CAPTION_SIZE = 13


def shortened(text: str, most: int = 26) -> str:
    """`text` without control characters, and without its middle if it is longer than `most`."""
    text = _plain(text)
    if len(text) <= most:
        return text
    head = most // 3
    tail = most - head - 1
    return f"{text[:head]}\N{HORIZONTAL ELLIPSIS}{text[-tail:]}"


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """An installed font that has every character of `text`, or else the default font."""
    return _open_font(fonts.font_with(text) or fonts.default_font(), size)


def drawable(text: str) -> str:
    """`text` if one installed font can draw it with a score beside it, or else a Latin spelling."""
    text = _plain(text)
    return text if fonts.font_with(text + _CAPTION_CHARACTERS) else _in_latin_letters(text)


def text_image(text: str, size: int) -> Image.Image:
    """One line of black text on white. It changes font within the line where it has to."""
    runs = [(run, font_for(run, size)) for run in _runs_of(_plain(text))]
    width = sum(font.getlength(run) for run, font in runs)
    image = Image.new("RGB", (math.ceil(width) + 2, line_height(size)), "white")
    draw = ImageDraw.Draw(image)
    left = 1.0
    for run, font in runs:
        draw.text((left, round(1.1 * size)), run, "black", font, anchor="ls")
        left += font.getlength(run)
    return image


def line_height(size: int) -> int:
    return round(1.5 * size)


def fitted_text_image(text: str, size: int, width: int) -> Image.Image:
    """Like `text_image`, with the text shortened until it is at most `width` pixels wide."""
    most = min(len(_plain(text)), width)
    image = text_image(shortened(text, most), size)
    while image.width > width and most > 3:
        most = max(min(most - 1, most * width // image.width + 1), 3)
        image = text_image(shortened(text, most), size)
    return image


def contact_sheet(
    path: Path,
    images: Sequence[np.ndarray],
    captions: Sequence[Sequence[str]],
    title: str,
    most_columns: int = 6,
) -> None:
    """Saves `uint8` RGB images in rows, each under the lines of its caption."""
    cell_width = _SHEET_WIDTH // most_columns
    side = cell_width - 2 * _MARGIN
    thumbnails = [_with_long_side(image, side) for image in images]
    caption_height = line_height(_CAPTION_SIZE) * max(map(len, captions), default=0)
    cell_height = caption_height + max((one.height for one in thumbnails), default=0) + 2 * _MARGIN

    width = max(cell_width * min(len(images), most_columns), _SHEET_WIDTH // 3)
    title_lines = textwrap.wrap(title, int(width / (0.6 * _TITLE_SIZE)))
    title_height = line_height(_TITLE_SIZE) * len(title_lines) + 2 * _MARGIN
    rows = math.ceil(len(images) / most_columns)
    sheet = Image.new("RGB", (width, title_height + rows * cell_height), "white")
    _paste_lines(sheet, title_lines, _TITLE_SIZE, (0, _MARGIN), width)
    for index, (thumbnail, caption) in enumerate(zip(thumbnails, captions, strict=True)):
        row, column = divmod(index, most_columns)
        left, top = column * cell_width + _MARGIN, title_height + row * cell_height
        _paste_lines(sheet, caption, _CAPTION_SIZE, (left, top), side)
        sheet.paste(thumbnail, (left + (side - thumbnail.width) // 2, top + caption_height))
    save(path, sheet)


def curves(
    path: Path, history: Sequence[Mapping[str, float]], names: Sequence[str], kept: int | None
) -> None:
    """Plots each of `names` and its `validation_` counterpart, and marks the `kept` epoch."""
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure((4 * len(names), 3.4), dpi=110, layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for key, label in ((name, "training"), (f"validation_{name}", "validation")):
            rows = [row for row in history if key in row]
            if rows:
                epochs = [row["epoch"] for row in rows]
                axes.plot(epochs, [row[key] for row in rows], marker=".", label=label)
        if kept is not None:
            axes.axvline(kept, color="grey", linestyle="--", label="kept")
        axes.set(xlabel="epoch", title=name.replace("_", " "))
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
        if len(axes.lines) > 1:
            axes.legend()
    with replacing(path) as draft:
        figure.savefig(draft, format="png")


def save(path: Path, image: Image.Image) -> None:
    with replacing(path) as draft:
        write_png(draft, image)


def write_png(path: Path, image: Image.Image) -> None:
    image.save(path, "PNG", compress_level=1)  # Higher levels are much slower, and gain little.


def _plain(text: str) -> str:
    composed = unicodedata.normalize("NFC", text)
    return printable("".join(" " if unicodedata.category(c) == "Zs" else c for c in composed))


def _in_latin_letters(text: str) -> str:
    """A transliteration. Its tag tells apart the names that sound the same."""
    from anyascii import anyascii

    return f"{anyascii(text)}#{digest_of_values(text)[:4]}"


def _runs_of(text: str) -> list[str]:
    """Splits `text` into pieces that one font each can draw."""
    if fonts.font_with(text):
        return [text]
    default = fonts.default_font()
    groups = itertools.groupby(text, lambda character: fonts.font_with(character) == default)
    runs = ["".join(characters) for _, characters in groups]
    return [run if fonts.font_with(run) else _in_latin_letters(run) for run in runs]


@functools.cache
def _open_font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


def _with_long_side(pixels: np.ndarray, side: int) -> Image.Image:
    image = Image.fromarray(pixels)
    scale = side / max(image.size)
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return image.resize(size, Image.Resampling.BICUBIC)


def _paste_lines(
    sheet: Image.Image, lines: Sequence[str], size: int, corner: tuple[int, int], width: int
) -> None:
    """Centres each line within `width` pixels to the right of `corner`."""
    left, top = corner
    for number, line in enumerate(lines):
        image = fitted_text_image(line, size, width)
        sheet.paste(image, (left + (width - image.width) // 2, top + number * line_height(size)))
