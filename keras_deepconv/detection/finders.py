"""`Localizer` and `Detector`, which take photos and return boxes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv.detection.box_outputs import BoxFolder, digest_of_finder
from keras_deepconv.detection.drawing import with_boxes
from keras_deepconv.detection.inference.detection import NMS_IOU, BoxDetector
from keras_deepconv.detection.inference.findings import BoxFinder, Findings
from keras_deepconv.detection.inference.localization import BoxLocator
from keras_deepconv.detection.inference.served import ServedDetector, ServedLocalizer
from keras_deepconv.detection.models import BoxModel, load_box_model
from keras_deepconv.detection.proposals import Proposer
from keras_deepconv.detection.records import Box
from keras_deepconv.errors import ImageError, UsageError
from keras_deepconv.images.reading import Photo, PhotoInput
from keras_deepconv.inference.classifier import Photos, named_photos, or_raise
from keras_deepconv.inference.served.opening import open_served, refuse_fixed_settings
from keras_deepconv.models.arguments import (
    ClassNames,
    ModelArgument,
    ModelChoice,
    Preprocessing,
    choose_models,
)
from keras_deepconv.models.kinds import DETECTOR, LOCALIZER, require_kind
from keras_deepconv.models.loading import task_of

_SMALLEST_PICTURE, _LARGEST_PICTURE = 640, 1600

Found = tuple[str, list[Box] | ImageError]
_Results = Iterable[tuple[tuple[str, PhotoInput], Findings | ImageError]]


class _Finder:
    """What `Localizer` and `Detector` have in common."""

    _finder: BoxFinder
    _settings: dict[str, Any]  # The arguments that change the boxes.

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names of the model's classes."""
        return self._finder.classes.ids

    def predict(self, photos: Photos) -> list[list[Box]]:
        """Finds the boxes in photos.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels, or any number of these. A folder stands for the photos under it.

        Returns:
            A list of boxes for each photo, best first, in pixels of the upright photo.

        Raises:
            ImageError: At the first photo that cannot be read. `stream` goes on instead.

        Example:
            >>> (boxes,) = keras_deepconv.Localizer("runs/localizer").predict("photo.jpg")
        """
        return [or_raise(found) for _, found in self.stream(photos)]

    def stream(self, photos: Photos, output_dir: Location | None = None) -> Iterator[Found]:
        """Finds the boxes in photos one by one, and goes on after a photo that cannot be read.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels, or any number of these. A folder stands for the photos under it.
            output_dir: A folder for `boxes.json` and a picture of each photo's boxes. A later
                call with the same model and settings adds its photos to them.

        Returns:
            An iterator of pairs: a photo's name, and its boxes or its `ImageError`.

        Raises:
            UsageError: If `output_dir` holds the `boxes.json` of another model or other settings.

        Example:
            >>> detector = keras_deepconv.Detector("runs/detector")
            >>> for name, boxes in detector.stream("photos", output_dir="found"):
            ...     print(name, boxes)
        """
        results = self._finder.find(_items_of(photos))
        if output_dir is None:
            return ((name, self._boxes_of(result)) for (name, _), result in results)
        folder = BoxFolder(output_dir, digest_of_finder(self._finder, self._settings))
        return self._saved_in(folder, results)

    def draw(self, photo: PhotoInput, boxes: Sequence[Box]) -> Image.Image:
        """Draws boxes on their photo.

        Args:
            photo: A path, encoded bytes, a file object, a Pillow image or `uint8` RGB pixels.
            boxes: What `predict` returned for this photo.

        Returns:
            The upright photo with the boxes, at a long side of 640 to 1,600 pixels.

        Raises:
            ImageError: If the photo cannot be read.

        Example:
            >>> detector = keras_deepconv.Detector("runs/detector")
            >>> detector.draw("photo.jpg", detector.predict("photo.jpg")[0]).save("boxes.png")
        """
        opened = Photo(photo)
        side = min(max(*opened.size, _SMALLEST_PICTURE), _LARGEST_PICTURE)
        return with_boxes(opened, boxes, self._finder.classes.labels, side)

    def _boxes_of(self, result: Findings | ImageError) -> list[Box] | ImageError:
        if isinstance(result, ImageError):
            return result
        return result.records(self._finder.classes.labels)

    def _saved_in(self, folder: BoxFolder, results: _Results) -> Iterator[Found]:
        with folder.opened():
            for (name, photo), result in results:
                found = self._boxes_of(result)
                if not isinstance(found, ImageError):
                    folder.add(name, photo, found, self.draw(photo, found))
                yield name, found


class Localizer(_Finder):
    """Names a photo's main object, and says where it is.

    Args:
        model: A run folder of `train_localizer`, its `model.keras`, or its export folder. A list
            of runs is an ensemble.
        top_k: The number of classes to answer with, each with one box.
        protocol: The views of each photo: "whole", "center", "dense" or "dense_multiscale". By
            default "whole", or "center" for a model that was trained on the VGG paper's crops.
        scales: For a dense protocol, the short sides to use in place of its own.
        precision: "float32" or "bfloat16".
        preprocessing: The input convention, for a model that does not store its own. The models
            of `train_localizer` do.
        class_names: A name for each class, or a text file with one on each line.

    Raises:
        UsageError: If the model is not a localiser, or if a setting would have no effect.

    Example:
        >>> localizer = keras_deepconv.Localizer("runs/localizer")
        >>> ((best,),) = localizer.predict("photo.jpg")
        >>> print(best.label, best.score, best.box)
    """

    @checks_types
    def __init__(
        self,
        model: ModelArgument,
        *,
        top_k: int = 1,
        protocol: str | None = None,
        scales: Sequence[int] | None = None,
        precision: str = "float32",
        preprocessing: Preprocessing = None,
        class_names: ClassNames = None,
    ) -> None:
        choices = choose_models(model, preprocessing=preprocessing, class_names=class_names)
        if served := open_served(choices):
            fixed = {
                "protocol": protocol is not None,
                "scales": scales is not None,
                "precision": precision != "float32",
            }
            refuse_fixed_settings(served, fixed)
            self._finder = ServedLocalizer(served, top_k)
        else:
            models = _load(choices, LOCALIZER)
            self._finder = BoxLocator(models, protocol, scales, precision, top_k)
        self._settings = {"top_k": int(top_k), **view_settings(scales, precision)}


class Detector(_Finder):
    """Finds every object of its classes.

    Args:
        model: A run folder of `train_detector`, its `model.keras`, or its export folder. A list
            of runs is an ensemble.
        min_score: The lowest probability of a box that is returned.
        nms_iou: If two boxes of one class overlap by more than this, the weaker one is dropped.
        proposals: A CSV of `file,xmin,ymin,xmax,ymax` with regions to look at, in addition to
            those that selective search finds.
        search_size: The long side at which selective search runs, or 0 for no search. By default,
            the size that the model was trained with.
        precision: "float32" or "bfloat16".
        preprocessing: The input convention, for a model that does not store its own. The models
            of `train_detector` do.
        class_names: A name for each class, or a text file with one on each line.

    Raises:
        UsageError: If the model is not a detector, or if a setting is out of range.

    Example:
        >>> detector = keras_deepconv.Detector("runs/detector", min_score=0.5)
        >>> for box in detector.predict("photo.jpg")[0]:
        ...     print(box.label, box.score, box.box)
    """

    _finder: BoxDetector | ServedDetector

    @checks_types
    def __init__(
        self,
        model: ModelArgument,
        *,
        min_score: float = 0.3,
        nms_iou: float = NMS_IOU,
        proposals: Location | None = None,
        search_size: int | None = None,
        precision: str = "float32",
        preprocessing: Preprocessing = None,
        class_names: ClassNames = None,
    ) -> None:
        choices = choose_models(model, preprocessing=preprocessing, class_names=class_names)
        if served := open_served(choices):
            require_kind(served.name, served.task, DETECTOR)
            fixed = {"nms_iou": nms_iou != NMS_IOU, "precision": precision != "float32"}
            refuse_fixed_settings(served, fixed)
        models = [] if served else _load(choices, DETECTOR)
        if search_size is None:
            search_size = (served or models[0]).provenance["search_size"]
        proposer = Proposer(search_size, proposals)
        if served:
            self._finder = ServedDetector(served, proposer, min_score)
        else:
            self._finder = BoxDetector(models, proposer, precision, min_score, nms_iou)
        self._settings = {
            "min_score": float(min_score),
            "nms_iou": float(nms_iou),
            "search_size": int(search_size),
            "precision": precision,
        }

    def predict(
        self, photos: Photos, proposals: Sequence[ArrayLike] | None = None
    ) -> list[list[Box]]:
        """Finds the objects in photos.

        Args:
            photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
                pixels, or any number of these. A folder stands for the photos under it.
            proposals: For each photo, the only regions to look at, as rows of
                `xmin, ymin, xmax, ymax`. By default, selective search proposes them.

        Returns:
            A list of boxes for each photo, best first, in pixels of the upright photo.

        Raises:
            ImageError: At the first photo that cannot be read. `stream` goes on instead.
            UsageError: If `proposals` does not have one array for each photo.

        Example:
            >>> (boxes,) = keras_deepconv.Detector("runs/detector").predict("photo.jpg")
        """
        if proposals is None:
            return super().predict(photos)
        items = list(_items_of(photos))
        if len(items) != len(proposals):
            raise UsageError(
                f"`proposals` needs one array for each of {len(items)} photo(s); "
                f"received {len(proposals)}."
            )
        results = self._finder.find(items, list(proposals))
        return [or_raise(self._boxes_of(result)) for _, result in results]

    def propose(self, photo: PhotoInput) -> np.ndarray:
        """Finds the regions that `predict` would look at. An exported detector takes them as input.

        Args:
            photo: A path, encoded bytes, a file object, a Pillow image or `uint8` RGB pixels.

        Returns:
            Rows of `xmin, ymin, xmax, ymax`, in pixels of the upright photo.

        Raises:
            ImageError: If the photo cannot be read.

        Example:
            >>> regions = keras_deepconv.Detector("runs/detector").propose("photo.jpg")
        """
        ((name, source),) = named_photos([photo])
        return self._finder.proposer(source, name)


def open_finder(
    choices: Sequence[ModelChoice],
    protocol: str | None,
    scales: Sequence[int] | None,
    precision: str,
    proposals: Location | None = None,
) -> BoxFinder:
    """Opens a localiser or a detector for evaluation, so that it keeps every box that counts."""
    name = choices[0].name
    if task_of(choices[0]) == LOCALIZER:
        if proposals is not None:
            raise UsageError(f"{name} is a localizer, which takes no `proposals`.")
        return BoxLocator(_load(choices, LOCALIZER), protocol, scales, precision)
    if protocol is not None or scales is not None:
        raise UsageError(f"{name} is a detector, which takes no `protocol` or `scales`.")
    models = _load(choices, DETECTOR)
    proposer = Proposer(models[0].provenance["search_size"], proposals, cached=True)
    return BoxDetector(models, proposer, precision)


def view_settings(scales: Sequence[int] | None, precision: str) -> dict[str, Any]:
    """These two settings as JSON values, for `digest_of_finder`."""
    return {"scales": None if scales is None else list(map(int, scales)), "precision": precision}


def _load(choices: Sequence[ModelChoice], task: str) -> list[BoxModel]:
    return [load_box_model(choice, task) for choice in choices]


def _items_of(photos: Photos) -> Iterator[tuple[tuple[str, PhotoInput], PhotoInput, str]]:
    return (((name, photo), photo, name) for name, photo in named_photos(photos))
