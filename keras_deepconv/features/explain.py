"""Shows which parts of a photo a model looked at."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import Location
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.errors import ImageError, require_choice, warn
from keras_deepconv.features.grad_cam import GradCam
from keras_deepconv.features.overlay import heat_overlay
from keras_deepconv.images import pictures
from keras_deepconv.images.picture_names import digest_of_photo, picture_name
from keras_deepconv.images.reading import Photo, PhotoInput
from keras_deepconv.inference.classifier import Photos, named_photos
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtimes.runtime import PRECISIONS
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.arguments import ClassNames, ModelArgument, Preprocessing, choose_one
from keras_deepconv.models.loading import load
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.precision import in_bfloat16
from keras_deepconv.protocols import CENTER, center_crop
from keras_deepconv.records import MultiLabelPrediction, Prediction


@dataclass(frozen=True)
class Explanation:
    """Why a model gives one photo a class.

    Attributes:
        file: The photo's name.
        prediction: The class that is explained. A multi-label model gives a `MultiLabelPrediction`.
        heat: Grad-CAM over the centre crop, from 0 to 1, at the resolution of its layer.
        overlay: The crop beside a copy with the heat on it. With `output_dir`, it is None.
        path: With `output_dir`, the file that holds the overlay.

    Example:
        >>> (explanation,) = keras_deepconv.explain("googlenet", "photo.jpg")
        >>> explanation.overlay.show()
    """

    file: str
    prediction: Prediction
    heat: np.ndarray = field(repr=False)
    overlay: Image.Image | None = field(repr=False)
    path: str | None


@checks_types
def explain(
    model: ModelArgument,
    photos: Photos,
    weights: Location | None = None,
    *,
    label: str | None = None,
    layer: str | None = None,
    output_dir: Location | None = None,
    precision: str = "float32",
    preprocessing: Preprocessing = None,
    class_names: ClassNames = None,
) -> list[Explanation]:
    """Draws Grad-CAM on the centre crop of each photo.

    Args:
        model: A network name such as "googlenet", a run folder, a `.keras` file or a Keras model.
        photos: A path, a folder, encoded bytes, a file object, a Pillow image or `uint8` RGB
            pixels, or any number of these. A folder stands for the photos under it.
        weights: For a network name, "imagenet" (the default), "torchvision" or a file.
        label: The class to explain. By default, each photo's most likely class.
        layer: The layer whose feature map is used. By default, the last convolutions.
        output_dir: A folder for the overlays, as PNG files. Each other photo, model or setting
            gets a file of its own, so earlier overlays stay.
        precision: "float32" or "bfloat16".
        preprocessing: What your own Keras model expects: "rgb" (0-255), "unit" (0-1), "caffe",
            "tf", "torch", or a function of RGB pixels.
        class_names: A name for each of the model's outputs, or a text file with one on each line.

    Returns:
        An `Explanation` for each photo that can be read. A warning names each of the others.

    Raises:
        ImageError: If there is only one photo, and it cannot be read.
        UsageError: If the model has no class `label`, or `layer` makes no feature map.

    Example:
        >>> keras_deepconv.explain("runs/flowers", "photos", label="roses", output_dir="why")
    """
    require_choice("precision", precision, PRECISIONS)
    choice = choose_one(
        model, weights, "explain", preprocessing=preprocessing, class_names=class_names
    )
    explainer = _Explainer(load(choice), label, layer, precision)
    named = list(named_photos(photos))
    if output_dir is None:
        return [explanation for explanation, _ in explainer.explain_each(named)]

    job = explainer.digest()
    explanations = []
    with OutputFolder(output_dir, job).claimed() as output:
        for explanation, photo in explainer.explain_each(named):
            name = picture_name(explanation.file, digest_of_photo(photo, explanation.file), job)
            assert explanation.overlay is not None
            with output.writing(name) as draft:
                pictures.write_png(draft, explanation.overlay)
            path = str(output.path / name)
            explanations.append(dataclasses.replace(explanation, overlay=None, path=path))
    return explanations


class _Explainer:
    def __init__(
        self, model: LabelledModel, label: str | None, layer: str | None, precision: str
    ) -> None:
        graph = model.graph if precision == "float32" else in_bfloat16(model.graph)
        self._model = model
        self._grad_cam = GradCam(graph, layer)
        self._scorer = Scorer([KerasRuntime(model, precision)], CENTER)
        self._asked_index = None if label is None else model.classes.indices_of([label])[0]
        self._settings = (self._asked_index, layer, precision, model.scale, model.classes.labels)

    def digest(self) -> str:
        return digest_of_values(self._scorer.runtimes[0].digest(), self._settings)

    def explain_each(
        self, named: list[tuple[str, PhotoInput]]
    ) -> Iterator[tuple[Explanation, PhotoInput]]:
        items = (((name, photo), photo, name) for name, photo in named)
        results = self._scorer.score(items)
        for (name, photo), result in progress_bar(results, "Explaining", len(named)):
            if not isinstance(result, ImageError):
                yield self._explain(name, photo, result), photo
            elif len(named) == 1:
                raise result
            else:
                warn(f"Skipped {result}.")

    def _explain(self, name: str, photo: PhotoInput, probabilities: np.ndarray) -> Explanation:
        prediction = self._prediction(probabilities)
        crop = center_crop(Photo(photo, name), self._model.side, self._model.scale)
        heat = self._grad_cam(crop, prediction.index)
        overlay = heat_overlay(crop, heat, f"{prediction.label} {prediction.probability:.0%}")
        return Explanation(name, prediction, heat, overlay, None)

    def _prediction(self, probabilities: np.ndarray) -> Prediction:
        classes = self._model.classes
        index = int(probabilities.argmax()) if self._asked_index is None else self._asked_index
        fields = (index, classes.ids[index], classes.labels[index], float(probabilities[index]))
        thresholds = self._scorer.thresholds
        if thresholds is None:
            return Prediction(*fields)
        return MultiLabelPrediction(*fields, bool(probabilities[index] >= thresholds[index]))
