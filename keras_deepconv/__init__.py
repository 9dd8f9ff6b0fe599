"""GoogLeNet and VGG A-E for Keras 3: use, train, evaluate and serve them.

Each name is imported when it is first used, so importing the package does not import TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from keras_deepconv import applications as applications
    from keras_deepconv import layers as layers
    from keras_deepconv import losses as losses
    from keras_deepconv import passes as passes
    from keras_deepconv.data.check import DataReport as DataReport
    from keras_deepconv.detection.check import BoxDataReport as BoxDataReport
    from keras_deepconv.detection.evaluation import DetectionEvaluation as DetectionEvaluation
    from keras_deepconv.detection.evaluation import LocalizationEvaluation as LocalizationEvaluation
    from keras_deepconv.detection.finders import Detector as Detector
    from keras_deepconv.detection.finders import Localizer as Localizer
    from keras_deepconv.detection.records import Box as Box
    from keras_deepconv.detection.training.train_detector import train_detector as train_detector
    from keras_deepconv.detection.training.train_localizer import train_localizer as train_localizer
    from keras_deepconv.dispatch.check import check as check
    from keras_deepconv.dispatch.evaluate import evaluate as evaluate
    from keras_deepconv.dispatch.export import export_model as export_model
    from keras_deepconv.dispatch.recipes import find_recipe as find_recipe
    from keras_deepconv.errors import DataError as DataError
    from keras_deepconv.errors import DeepconvError as DeepconvError
    from keras_deepconv.errors import DeepconvWarning as DeepconvWarning
    from keras_deepconv.errors import DownloadError as DownloadError
    from keras_deepconv.errors import ExportError as ExportError
    from keras_deepconv.errors import ImageError as ImageError
    from keras_deepconv.errors import ServingError as ServingError
    from keras_deepconv.errors import TrainingError as TrainingError
    from keras_deepconv.errors import UsageError as UsageError
    from keras_deepconv.errors import WeightsError as WeightsError
    from keras_deepconv.evaluation.class_evaluation import Evaluation as Evaluation
    from keras_deepconv.evaluation.class_evaluation import (
        MultiLabelEvaluation as MultiLabelEvaluation,
    )
    from keras_deepconv.evaluation.reports import Report as Report
    from keras_deepconv.export.job import Export as Export
    from keras_deepconv.features.explain import Explanation as Explanation
    from keras_deepconv.features.explain import explain as explain
    from keras_deepconv.features.extract import FeatureFiles as FeatureFiles
    from keras_deepconv.features.extract import extract_features as extract_features
    from keras_deepconv.features.extractor import FeatureExtractor as FeatureExtractor
    from keras_deepconv.images.augmentation import Augmentation as Augmentation
    from keras_deepconv.images.reading import read_photo as read_photo
    from keras_deepconv.inference.benchmark import Timings as Timings
    from keras_deepconv.inference.benchmark import benchmark as benchmark
    from keras_deepconv.inference.classifier import Classifier as Classifier
    from keras_deepconv.passes.features import FeatureSettings as FeatureSettings
    from keras_deepconv.records import MultiLabelPrediction as MultiLabelPrediction
    from keras_deepconv.records import Prediction as Prediction
    from keras_deepconv.training.finetune import finetune as finetune
    from keras_deepconv.training.label_checks.report import LabelReport as LabelReport
    from keras_deepconv.training.options import RunOptions as RunOptions
    from keras_deepconv.training.recipes import Recipe as Recipe
    from keras_deepconv.training.runs import RunResult as RunResult
    from keras_deepconv.training.settings import TrainingSettings as TrainingSettings
    from keras_deepconv.training.train import train as train
    from keras_deepconv.training.train_svm import train_svm as train_svm
    from keras_deepconv.weights.catalog import list_models as list_models
    from keras_deepconv.weights.records import Weights as Weights

_SUBPACKAGES = ("applications", "layers", "losses", "passes")
# The module that defines each name. Type checkers read the imports above instead.
_HOMES = {
    "Augmentation": "images.augmentation",
    "Box": "detection.records",
    "BoxDataReport": "detection.check",
    "Classifier": "inference.classifier",
    "DataError": "errors",
    "DataReport": "data.check",
    "DeepconvError": "errors",
    "DeepconvWarning": "errors",
    "DetectionEvaluation": "detection.evaluation",
    "Detector": "detection.finders",
    "DownloadError": "errors",
    "Evaluation": "evaluation.class_evaluation",
    "Explanation": "features.explain",
    "Export": "export.job",
    "ExportError": "errors",
    "FeatureExtractor": "features.extractor",
    "FeatureFiles": "features.extract",
    "FeatureSettings": "passes.features",
    "ImageError": "errors",
    "LabelReport": "training.label_checks.report",
    "LocalizationEvaluation": "detection.evaluation",
    "Localizer": "detection.finders",
    "MultiLabelEvaluation": "evaluation.class_evaluation",
    "MultiLabelPrediction": "records",
    "Prediction": "records",
    "Recipe": "training.recipes",
    "Report": "evaluation.reports",
    "RunOptions": "training.options",
    "RunResult": "training.runs",
    "ServingError": "errors",
    "Timings": "inference.benchmark",
    "TrainingError": "errors",
    "TrainingSettings": "training.settings",
    "UsageError": "errors",
    "Weights": "weights.records",
    "WeightsError": "errors",
    "benchmark": "inference.benchmark",
    "check": "dispatch.check",
    "evaluate": "dispatch.evaluate",
    "explain": "features.explain",
    "export_model": "dispatch.export",
    "extract_features": "features.extract",
    "find_recipe": "dispatch.recipes",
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
