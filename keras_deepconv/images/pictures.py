"""The PNG files that commands leave for people to look at."""

import contextlib
import functools
import hashlib
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from keras_deepconv._util.files import printable, replacing

_MOST_CLASSES = 30
_OVERLAY_SIDE = 448


@contextlib.contextmanager
def figure_file(path: Path, width: float, height: float) -> Iterator[Any]:
    import matplotlib.figure  # Slow to import.

    # A "$" in a class name is text, not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = matplotlib.figure.Figure((width, height), dpi=110, layout="constrained")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft, format="png")


def shortened(text: str, most: int = 26) -> str:
    text = printable(text)
    return text if len(text) <= most else "\N{HORIZONTAL ELLIPSIS}" + text[1 - most :]


def contact_sheet(
    path: Path,
    images: Sequence[np.ndarray],
    captions: Sequence[Sequence[str]],
    title: str,
    most_columns: int = 6,
) -> None:
    """`uint8` pictures in rows, each under its lines of caption."""
    columns, inches = min(len(images), most_columns) or 1, 11.4 / most_columns
    rows = -(-len(images) // columns) or 1
    tallest = min(max((len(image) / image.shape[1] for image in images), default=1), 1)
    lines = max(map(len, captions), default=1)
    with figure_file(
        path, max(inches * columns, 4), (inches * tallest + 0.16 * lines) * rows + 0.4
    ) as figure:
        figure.suptitle(textwrap.fill(title, 22 * max(columns, 2)))
        for index, (image, caption) in enumerate(zip(images, captions, strict=True), start=1):
            axes = figure.add_subplot(rows, columns, index)
            axes.imshow(image)
            axes.set_title("\n".join(map(shortened, caption)), fontsize=8)
            axes.set_axis_off()


def confusion_matrix(
    path: Path, truths: np.ndarray, answers: np.ndarray, labels: Sequence[str]
) -> None:
    """Counts by true and predicted class; of many classes, those most often confused."""
    wrong = truths != answers
    mistakes = np.bincount(np.concatenate([truths[wrong], answers[wrong]]), minlength=len(labels))
    present = np.union1d(truths, answers)
    shown = np.sort(present[np.argsort(-mistakes[present], kind="stable")[:_MOST_CLASSES]])
    counts = np.array([np.bincount(answers[truths == i], minlength=len(labels)) for i in shown])
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1))[:, shown]
    counts = counts[:, shown]
    size = 4 + 0.25 * len(shown)
    with figure_file(path, size, size) as figure:
        axes = figure.add_subplot()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        names = [shortened(labels[i]) for i in shown]
        axes.set_xticks(range(len(shown)), names, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(shown)), names)
        axes.set(xlabel="Predicted", ylabel="True")
        if len(present) > len(shown):
            axes.set_title(f"The {len(shown)} most confused of {len(present)} classes")
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=color)


def curves(path: Path, history: Sequence[Mapping[str, float]], names: Sequence[str]) -> None:
    """A panel for each of `names` by epoch, with its `validation_` counterpart if there is one."""
    with figure_file(path, 4 * len(names), 3.4) as figure:
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            for key, label in ((name, "training"), (f"validation_{name}", "validation")):
                if points := [(row["epoch"], row[key]) for row in history if key in row]:
                    axes.plot(*zip(*points, strict=True), marker=".", label=label)
            axes.set(xlabel="epoch", title=name.replace("_", " "))
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.grid(alpha=0.3)
            if len(axes.lines) > 1:
                axes.legend()


def heat_overlay(crop: np.ndarray, heat: np.ndarray, caption: str) -> Image.Image:
    """`crop`, enlarged, dimmed where `heat` is 0 and glowing where it is 1, over a caption."""
    from matplotlib import colormaps

    size = (_OVERLAY_SIDE, _OVERLAY_SIDE)
    photo = np.asarray(Image.fromarray(crop).resize(size, Image.Resampling.BICUBIC))
    smooth = np.asarray(Image.fromarray(heat).resize(size, Image.Resampling.BICUBIC)).clip(0, 1)
    blended = 0.55 * photo + 0.45 * 255 * colormaps["inferno"](smooth)[..., :3]
    overlay = Image.new("RGB", (_OVERLAY_SIDE, _OVERLAY_SIDE + 30), "white")
    overlay.paste(Image.fromarray(blended.astype(np.uint8)))
    ImageDraw.Draw(overlay).text(
        (6, _OVERLAY_SIDE + 5), shortened(caption, 44), "black", font_of_size(17)
    )
    return overlay


@functools.cache
def font_of_size(size: int) -> Any:
    """Matplotlib's, since Pillow's own lacks Greek and Cyrillic."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def path_for(folder: Path, name: str, subject: Any) -> Path:
    """Photos in different folders may share a name, and no picture may overwrite a photo."""
    tag = hashlib.sha256(f"{name!a} {subject}".encode()).hexdigest()[:6]
    return folder / f"{Path(name).stem[:100]}.{tag}.png"


def save(path: Path, image: Image.Image) -> None:
    with replacing(path) as draft:
        image.save(draft, "PNG", compress_level=1)
