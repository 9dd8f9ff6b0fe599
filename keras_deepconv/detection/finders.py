"""Photos in, boxes out."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from keras_deepconv._util import files
from keras_deepconv._util.files import Location
from keras_deepconv.detection.drawing import with_boxes
from keras_deepconv.detection.inference.detection import NMS_IOU, BoxDetector
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.inference.localization import BoxLocator
from keras_deepconv.detection.models import BoxModel, load_box_model
from keras_deepconv.detection.proposals import Proposer
from keras_deepconv.detection.records import Box
from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.images import pictures
from keras_deepconv.images.reading import Photo, PhotoInput
from keras_deepconv.inference.classifier import Photos, named_photos, or_raise
from keras_deepconv.models.arguments import ModelArgument, ModelChoice, choose_models
from keras_deepconv.models.kinds import DETECTOR, LOCALIZER
from keras_deepconv.models.loading import task_of

_PICTURE_SIDES = (640, 1600)

Found = tuple[str, list[Box] | ImageError]


class _Boxes:
    _finder: BoxFinder

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._finder.classes.ids

    def predict(self, photos: Photos) -> list[list[Box]]:
        """Each photo's boxes, best first. `photos` are as in `Classifier.predict`."""
        return [or_raise(found) for _, found in self.stream(photos)]

    def stream(self, photos: Photos, output_dir: Location | None = None) -> Iterator[Found]:
        """Yields each photo's name with its boxes, or with the reason it has none.

        Args:
            output_dir: Where to write a picture of each photo's boxes, and at the end `boxes.json`.
        """
        items = (((name, photo), photo, name) for name, photo in named_photos(photos))
        return self._named(self._finder.find(items), output_dir)

    def draw(self, photo: PhotoInput, boxes: Sequence[Box]) -> Image.Image:
        """The upright photo with `boxes` on it, at a long side from 640 to 1,600 pixels."""
        opened, (least, most) = Photo(photo), _PICTURE_SIDES
        side = min(max(*opened.size, least), most)
        return with_boxes(opened, boxes, self._finder.classes.labels, side)

    def _named(self, results: Any, output_dir: Location | None = None) -> Iterator[Found]:
        folder, rows = None if output_dir is None else Path(output_dir).expanduser(), []
        for (name, photo), result in results:
            if not isinstance(result, ImageError):
                result = result.records(self._finder.classes.labels)
                if folder is not None:
                    path = pictures.path_for(folder, name, type(self).__name__)
                    pictures.save(path, self.draw(photo, result))
                    found = [dataclasses.asdict(box) for box in result]
                    rows.append({"file": name, "boxes": found, "picture": path.name})
            yield name, result
        if folder is not None:
            files.write_text(folder / "boxes.json", files.json_text(rows))


class Localizer(_Boxes):
    """Names a photo's main object, and says where it is.

    `scales` and `precision` are as in `Classifier`.

    Args:
        model: A run of `train_localizer`, or its `model.keras`. A list of them is an ensemble.
        top_k: The classes to answer with, each with one box.
        protocol: "whole", "center", "dense" or "dense_multiscale". By default, "whole", or "center"
            for a model that was trained on the VGG paper's crops.
    """

    def __init__(
        self,
        model: ModelArgument,
        *,
        top_k: int = 1,
        protocol: str | None = None,
        scales: Sequence[int] | None = None,
        precision: str = "float32",
    ) -> None:
        models = _load(choose_models(model), LOCALIZER)
        self._finder = BoxLocator(models, protocol, scales, precision, top_k)


class Detector(_Boxes):
    """Finds every object of its classes.

    Args:
        model: A run of `train_detector`, or its `model.keras`. A list of them is an ensemble.
        min_score: The least probability of a box that is returned.
        nms_iou: Of two boxes of one class that overlap by more, the weaker is dropped.
        proposals: A CSV of `file,xmin,ymin,xmax,ymax` with regions to add to the search's.
        search_size: The long side at which selective search runs, or 0 for no search. By default,
            that of the model's training.
        precision: As in `Classifier`.
    """

    _finder: BoxDetector

    def __init__(
        self,
        model: ModelArgument,
        *,
        min_score: float = 0.3,
        nms_iou: float = NMS_IOU,
        proposals: Location | None = None,
        search_size: int | None = None,
        precision: str = "float32",
    ) -> None:
        models = _load(choose_models(model), DETECTOR)
        size = models[0].provenance["search_size"] if search_size is None else search_size
        self._finder = BoxDetector(models, Proposer(size, proposals), precision, min_score, nms_iou)

    def predict(self, photos: Photos, proposals: Sequence[Any] | None = None) -> list[list[Box]]:
        """Each photo's boxes, best first.

        Args:
            photos: As in `Classifier.predict`.
            proposals: For each photo, the only regions to look at: an array of shape (regions, 4).
        """
        if proposals is None:
            return super().predict(photos)
        items = [((name, photo), photo, name) for name, photo in named_photos(photos)]
        if len(items) != len(proposals):
            raise UsageError(
                f"`proposals` needs one array for each of {len(items)} photo(s); "
                f"received {len(proposals)}."
            )
        results = self._finder.find(items, list(proposals))
        return [or_raise(found) for _, found in self._named(results)]

    def propose(self, photo: PhotoInput) -> Any:
        """The regions that `predict` would look at, which an exported detector takes as input."""
        ((name, source),) = named_photos([photo])
        return self._finder.proposer(source, name)


def open_finder(
    choices: Sequence[ModelChoice],
    protocol: str | None,
    scales: Sequence[int] | None,
    precision: str,
    proposals: Location | None = None,
) -> BoxFinder:
    """Either kind, set to keep all that its score counts."""
    task = task_of(choices[0])
    if (proposals is not None) if task == LOCALIZER else (protocol or scales):
        named = "`proposals`" if task == LOCALIZER else "`protocol` or `scales`"
        raise UsageError(f"{choices[0].name} is a {task}, which takes no {named}.")
    models = _load(choices, task)
    if task == LOCALIZER:
        return BoxLocator(models, protocol, scales, precision)
    proposer = Proposer(models[0].provenance["search_size"], proposals, cached=True)
    return BoxDetector(models, proposer, precision)


def _load(choices: Sequence[ModelChoice], task: str) -> list[BoxModel]:
    return [load_box_model(choice, task) for choice in choices]
