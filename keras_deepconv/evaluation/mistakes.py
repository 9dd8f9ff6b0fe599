"""The picture of a classifier's most confident mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_deepconv.data.source import Example, Source
from keras_deepconv.images import pictures
from keras_deepconv.images.reading import Photo
from keras_deepconv.protocols import Scale, center_crop

MISTAKES_PICTURE = "mistakes.png"
MOST_MISTAKES = 24
_CROP_SIDE = 224


@dataclass(frozen=True)
class Mistake:
    """A photo that the model got wrong, and the lines of text that say how."""

    example: Example
    caption: tuple[str, ...]


def draw_mistakes(folder: Path, mistakes: Sequence[Mistake], source: Source) -> None:
    # One of several labels may be for something at the edge of the photo.
    scale: Scale = "whole" if source.is_multi_label else _CROP_SIDE
    title = "The most confident mistakes" if mistakes else "No mistakes"
    draw_photos(folder / MISTAKES_PICTURE, mistakes, source, title, scale)


def draw_photos(
    path: Path, mistakes: Sequence[Mistake], source: Source, title: str, scale: Scale
) -> None:
    crops = {
        example.name: center_crop(Photo(encoded, example.name), _CROP_SIDE, scale)
        for example, encoded in source.read([mistake.example for mistake in mistakes])
    }
    pictures.contact_sheet(
        path,
        [crops[mistake.example.name] for mistake in mistakes],
        [(mistake.example.name, *mistake.caption) for mistake in mistakes],
        title,
    )
