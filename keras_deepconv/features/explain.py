"""Shows what a model looked at."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.errors import ImageError, require_choice, warn
from keras_deepconv.features.grad_cam import GradCam
from keras_deepconv.images import pictures
from keras_deepconv.images.reading import Photo
from keras_deepconv.inference.classifier import Photos, named_photos
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtimes.runtime import PRECISIONS
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.arguments import ModelArgument, choose_one
from keras_deepconv.models.loading import load
from keras_deepconv.passes.precision import in_bfloat16
from keras_deepconv.protocols import CENTER, center_crop
from keras_deepconv.records import Prediction


@dataclass(frozen=True)
class Explanation:
    """Why a model gives one photo a class.

    Attributes:
        heat: Grad-CAM over the centre crop, from 0 to 1, at the resolution of its layer.
        overlay: That crop with the heat drawn on it. With `output_dir` it is None, and `path`
            names the file that holds it.
    """

    file: str
    prediction: Prediction
    heat: np.ndarray = field(repr=False)
    overlay: Image.Image | None = field(repr=False)
    path: str | None


def explain(
    model: ModelArgument,
    photos: Photos,
    weights: Location | None = None,
    *,
    label: str | None = None,
    layer: str | None = None,
    output_dir: Location | None = None,
    precision: str = "float32",
) -> list[Explanation]:
    """Draws Grad-CAM on the centre crop of each photo, and warns of those that it cannot read.

    The arguments that it shares with `Classifier` and its `predict` mean the same.

    Args:
        label: The class to explain. By default, each photo's most likely.
        layer: The layer whose map is weighed. By default, the last convolutions.
        output_dir: Where to write each overlay as a PNG.
    """
    require_choice("precision", precision, PRECISIONS)
    loaded = load(choose_one(model, weights, "explain"))
    graph = loaded.graph if precision == "float32" else in_bfloat16(loaded.graph)
    classes, grad_cam = loaded.classes, GradCam(graph, layer)
    asked = None if label is None else classes.indices_of([label])[0]
    named = list(named_photos(photos))
    scores = Scorer([KerasRuntime(loaded, precision)], CENTER).score(
        (pair, pair[1], pair[0]) for pair in named
    )
    explanations = []
    for (name, source), probabilities in progress_bar(scores, "Explaining", len(named)):
        if isinstance(probabilities, ImageError):
            if len(named) == 1:
                raise probabilities
            warn(f"Skipped {probabilities}.")
            continue
        index = int(probabilities.argmax()) if asked is None else asked
        found = Prediction(
            index, classes.ids[index], classes.labels[index], float(probabilities[index])
        )
        crop = center_crop(Photo(source, name), loaded.side, loaded.scale)
        heat = grad_cam(crop, index)
        overlay = pictures.heat_overlay(crop, heat, f"{found.label} {found.probability:.0%}")
        if output_dir is None:
            explanations.append(Explanation(name, found, heat, overlay, None))
        else:
            path = pictures.path_for(Path(output_dir).expanduser(), name, index)
            pictures.save(path, overlay)
            explanations.append(Explanation(name, found, heat, None, str(path)))
    return explanations
