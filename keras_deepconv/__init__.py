"""GoogLeNet and VGG A-E for Keras 3: use, train, evaluate and serve them.

Names load on first use, so importing the package does not import TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from keras_deepconv import applications as applications
    from keras_deepconv import layers as layers
    from keras_deepconv import losses as losses
    from keras_deepconv import passes as passes
    from keras_deepconv.catalog import list_models as list_models
    from keras_deepconv.errors import DeepconvError as DeepconvError
    from keras_deepconv.images import read_photo as read_photo
    from keras_deepconv.records import Prediction as Prediction
    from keras_deepconv.tasks.benchmark import benchmark as benchmark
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
    from keras_deepconv.training.recipes import Recipe as Recipe
    from keras_deepconv.training.recipes import find_recipe as find_recipe

_SUBPACKAGES = ("applications", "layers", "losses", "passes")
_HOMES = {
    "FeatureExtractor": "tasks.features",
    "benchmark": "tasks.benchmark",
    "explain": "tasks.explain",
    "extract_features": "tasks.features",
    "train_svm": "tasks.svm",
    "Classifier": "tasks.classifier",
    "DeepconvError": "errors",
    "Prediction": "records",
    "Recipe": "training.recipes",
    "check": "tasks.check",
    "evaluate": "tasks.evaluate",
    "export_model": "tasks.export",
    "find_recipe": "training.recipes",
    "finetune": "tasks.finetune",
    "list_models": "catalog",
    "read_photo": "images",
    "train": "tasks.train",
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
