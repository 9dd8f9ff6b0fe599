"""The picture of a confusion matrix."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from keras_deepconv.images import pictures

_MOST_CLASSES = 30
_TEXT_SIZE = 14
_LONGEST_NAME = 260  # Pixels.
_GAP = 6


def confusion_picture(
    truths: np.ndarray, answers: np.ndarray, labels: Sequence[str]
) -> Image.Image:
    """Counts photos by true and predicted class. Of many classes, it shows the most confused."""
    present = np.union1d(truths, answers)
    shown = _most_confused(truths, answers, present, len(labels))
    counts = np.array([np.bincount(answers[truths == i], minlength=len(labels)) for i in shown])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    grid = _grid(counts[:, shown], shares[:, shown])
    cell = grid.width // len(shown)

    heading = "Rows: true class. Columns: predicted class."
    if len(present) > len(shown):
        heading += f" The {len(shown)} most confused of {len(present)} classes."
    title = pictures.text_image(heading, _TEXT_SIZE)
    names = [pictures.fitted_text_image(labels[i], _TEXT_SIZE, _LONGEST_NAME) for i in shown]
    left = max(name.width for name in names) + 2 * _GAP
    top = title.height + 2 * _GAP
    width = left + max(grid.width, title.width) + _GAP
    picture = Image.new("RGB", (width, top + grid.height + left), "white")
    picture.paste(title, (left, _GAP))
    picture.paste(grid, (left, top))
    for index, name in enumerate(names):
        offset = index * cell + (cell - name.height) // 2
        picture.paste(name, (left - _GAP - name.width, top + offset))
        picture.paste(name.rotate(90, expand=True), (left + offset, top + grid.height + _GAP))
    return picture


def _most_confused(
    truths: np.ndarray, answers: np.ndarray, present: np.ndarray, class_count: int
) -> np.ndarray:
    is_wrong = truths != answers
    involved = np.concatenate([truths[is_wrong], answers[is_wrong]])
    mistakes = np.bincount(involved, minlength=class_count)
    return np.sort(present[np.argsort(-mistakes[present], kind="stable")[:_MOST_CLASSES]])


def _grid(counts: np.ndarray, shares: np.ndarray) -> Image.Image:
    """Square cells that hold the counts, shaded by their share of the row."""
    from matplotlib import colormaps

    font = pictures.font_for("0", _TEXT_SIZE)
    cell = max(360 // len(counts), int(font.getlength(str(counts.max()))) + _GAP, 30)
    colors = colormaps["Blues"](shares, bytes=True)[..., :3]
    grid = Image.fromarray(colors.repeat(cell, axis=0).repeat(cell, axis=1))
    draw = ImageDraw.Draw(grid)
    for row, column in np.argwhere(counts):
        color = "white" if shares[row, column] > 0.6 else "black"
        center = ((column + 0.5) * cell, (row + 0.5) * cell)
        draw.text(center, str(counts[row, column]), color, font, anchor="mm")
    return grid
