"""GoogLeNet and VGG A-E for Keras 3: use, train, evaluate and serve them.

Names load on first use, so importing the package does not import TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from keras_deepconv import applications as applications
    from keras_deepconv import layers as layers
    from keras_deepconv import losses as losses
    from keras_deepconv import passes as passes
    from keras_deepconv.detection.finders import Detector as Detector
    from keras_deepconv.detection.finders import Localizer as Localizer
    from keras_deepconv.detection.records import Box as Box
    from keras_deepconv.detection.training.train_detector import train_detector as train_detector
    from keras_deepconv.detection.training.train_localizer import train_localizer as train_localizer
    from keras_deepconv.dispatch.check import check as check
    from keras_deepconv.dispatch.evaluate import evaluate as evaluate
    from keras_deepconv.dispatch.export import export_model as export_model
    from keras_deepconv.errors import DeepconvError as DeepconvError
    from keras_deepconv.features.explain import explain as explain
    from keras_deepconv.features.extract import extract_features as extract_features
    from keras_deepconv.features.extractor import FeatureExtractor as FeatureExtractor
    from keras_deepconv.images.reading import read_photo as read_photo
    from keras_deepconv.inference.benchmark import benchmark as benchmark
    from keras_deepconv.inference.classifier import Classifier as Classifier
    from keras_deepconv.records import Prediction as Prediction
    from keras_deepconv.training.finetune import finetune as finetune
    from keras_deepconv.training.recipes import Recipe as Recipe
    from keras_deepconv.training.recipes import find_recipe as find_recipe
    from keras_deepconv.training.train import train as train
    from keras_deepconv.training.train_svm import train_svm as train_svm
    from keras_deepconv.weights.catalog import list_models as list_models

_SUBPACKAGES = ("applications", "layers", "losses", "passes")
_HOMES = {
    "Box": "detection.records",
    "Classifier": "inference.classifier",
    "DeepconvError": "errors",
    "Detector": "detection.finders",
    "FeatureExtractor": "features.extractor",
    "Localizer": "detection.finders",
    "Prediction": "records",
    "Recipe": "training.recipes",
    "benchmark": "inference.benchmark",
    "check": "dispatch.check",
    "evaluate": "dispatch.evaluate",
    "explain": "features.explain",
    "export_model": "dispatch.export",
    "extract_features": "features.extract",
    "find_recipe": "training.recipes",
    "finetune": "training.finetune",
    "list_models": "weights.catalog",
    "read_photo": "images.reading",
    "train": "training.train",
    "train_detector": "detection.training.train_detector",
    "train_localizer": "detection.training.train_localizer",
    "train_svm": "training.train_svm",
}
__all__ = [*_SUBPACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
