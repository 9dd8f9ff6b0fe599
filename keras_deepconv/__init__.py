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
    from keras_deepconv.catalog import list_models as list_models
    from keras_deepconv.errors import DeepconvError as DeepconvError
    from keras_deepconv.images import read_photo as read_photo
    from keras_deepconv.records import Box as Box
    from keras_deepconv.records import Prediction as Prediction
    from keras_deepconv.tasks.benchmark import benchmark as benchmark
    from keras_deepconv.tasks.box_finders import Detector as Detector
    from keras_deepconv.tasks.box_finders import Localizer as Localizer
    from keras_deepconv.tasks.check import check as check
    from keras_deepconv.tasks.classifier import Classifier as Classifier
    from keras_deepconv.tasks.evaluate import evaluate as evaluate
    from keras_deepconv.tasks.explain import explain as explain
    from keras_deepconv.tasks.export import export_model as export_model
    from keras_deepconv.tasks.features import FeatureExtractor as FeatureExtractor
    from keras_deepconv.tasks.features import extract_features as extract_features
    from keras_deepconv.tasks.finetune import finetune as finetune
    from keras_deepconv.tasks.svm import train_svm as train_svm
    from keras_deepconv.tasks.train import train as train
    from keras_deepconv.tasks.train_detector import train_detector as train_detector
    from keras_deepconv.tasks.train_localizer import train_localizer as train_localizer
    from keras_deepconv.training.recipes import Recipe as Recipe
    from keras_deepconv.training.recipes import find_recipe as find_recipe

_SUBPACKAGES = ("applications", "layers", "losses", "passes")
_HOMES = {
    "Box": "records",
    "Classifier": "tasks.classifier",
    "DeepconvError": "errors",
    "Detector": "tasks.box_finders",
    "FeatureExtractor": "tasks.features",
    "Localizer": "tasks.box_finders",
    "Prediction": "records",
    "Recipe": "training.recipes",
    "benchmark": "tasks.benchmark",
    "check": "tasks.check",
    "evaluate": "tasks.evaluate",
    "explain": "tasks.explain",
    "export_model": "tasks.export",
    "extract_features": "tasks.features",
    "find_recipe": "training.recipes",
    "finetune": "tasks.finetune",
    "list_models": "catalog",
    "read_photo": "images",
    "train": "tasks.train",
    "train_detector": "tasks.train_detector",
    "train_localizer": "tasks.train_localizer",
    "train_svm": "tasks.svm",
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
