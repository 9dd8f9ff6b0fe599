"""Each command's flags, and the function that it calls."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras_deepconv
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.cli import results
from keras_deepconv.cli.flags import RECIPE_FLAGS, RUN_FLAGS
from keras_deepconv.cli.output import Result
from keras_deepconv.errors import UsageError
from keras_deepconv.images.listing import expand_folders


@dataclass(frozen=True)
class Command:
    """`operands` names the arguments that are not flags; in brackets, they are optional.

    `texts` describe the flags that mean something of their own here.
    """

    summary: str
    run: Callable[..., Result]
    flags: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    operands: str = ""
    takes_ensembles: bool = False
    has_rows: bool = True
    texts: Mapping[str, str] = dataclasses.field(default_factory=dict)


def _calls(function: str, present: Callable[[Any], Result]) -> Callable[..., Result]:
    return lambda *args, **kwargs: present(getattr(keras_deepconv, function)(*args, **kwargs))


def _predict(paths: list[str], top_k: int = 5, **settings: Any) -> Result:

    photos = expand_folders(paths)
    answers = keras_deepconv.Classifier(**settings).stream(photos, top_k)
    return results.predictions(list(progress_bar(answers, "Predicting", len(photos))))


def _explain(paths: list[str], data: str | None = None, **settings: Any) -> Result:

    photos = expand_folders([*paths, *([data] if data else [])])
    if not photos:
        raise UsageError("explain needs photos: give PATH... or --data.")
    found = keras_deepconv.explain(photos=photos, **settings)
    lost = [f"{len(photos) - len(found)} photo(s) could not be read."] * (len(found) < len(photos))
    return dataclasses.replace(results.explanations(found), problems=lost)


def _finds(kind: str) -> Callable[..., Result]:
    def run(paths: list[str], output_dir: str | None = None, **settings: Any) -> Result:
        photos = expand_folders(paths)
        answers = getattr(keras_deepconv, kind)(**settings).stream(photos, output_dir)
        return results.boxes(list(progress_bar(answers, "Finding", len(photos))), output_dir)

    return run


def _recipes(names: list[str], **changes: Any) -> Result:
    from keras_deepconv.training.recipes import RECIPES, find_recipe

    return results.recipes([find_recipe(name).replace(**changes) for name in names or RECIPES])


_MODEL = ("model", "weights", "preprocessing")
_NAMED_MODEL = (*_MODEL, "class_names")
_DATA_OPTIONS = ("data_dir", "file_column", "label_column", "label_separator")
_VIEWS = ("protocol", "scales", "precision")
_RECIPE = ("batch_size", *RECIPE_FLAGS, "scales")
_BOX_RECIPE = tuple(f for f in _RECIPE if f not in ("auxiliary_weight", "random_interpolation"))
_FROM_SCRATCH = ("initializer", "batch_norm")
_RUN = ("precision", *RUN_FLAGS, *_DATA_OPTIONS)
_DESCRIPTOR = ("layers", "before_activation", "scales", "combine")
_DATA_TO_FOLDER = ("data", "output_dir")
_BOX_DATA = {"data": "A Pascal VOC folder, a CSV of file,xmin,ymin,xmax,ymax,label, or tfds:NAME."}
_BOX_OUTPUT = {"output_dir": "Where to write boxes.json and a picture of each photo."}

COMMANDS = {
    "predict": Command(
        "Name what is in photos.",
        _predict,
        (*_NAMED_MODEL, "top_k", *_VIEWS, "batch_size", "runtime"),
        operands="PATH...",
        takes_ensembles=True,
    ),
    "check": Command(
        "Count a data set's classes, and find unreadable files and duplicates.",
        _calls("check", results.data_report),
        (*_DATA_TO_FOLDER, "augmentation", *_DATA_OPTIONS),
        required=("data",),
    ),
    "finetune": Command(
        "Teach a pretrained network your own classes.",
        _calls("finetune", results.run),
        (*_MODEL, *_DATA_TO_FOLDER, "mode", "head_reads", "recipe", *_RECIPE, *_RUN),
        required=_DATA_TO_FOLDER,
    ),
    "train": Command(
        "Train a network from scratch.",
        _calls("train", results.run),
        ("model", *_DATA_TO_FOLDER, "recipe", "init_from", *_FROM_SCRATCH, *_RECIPE, *_RUN),
        required=_DATA_TO_FOLDER,
    ),
    "evaluate": Command(
        "Measure accuracy on labelled photos.",
        _calls("evaluate", results.evaluation),
        (
            *_NAMED_MODEL,
            *_DATA_TO_FOLDER,
            *_VIEWS,
            "batch_size",
            "runtime",
            "split",
            "proposals",
            "strategy",
            "cpu_replicas",
            *_DATA_OPTIONS,
        ),
        required=("data",),
        takes_ensembles=True,
    ),
    "export": Command(
        "Write a model for TF Serving, LiteRT or ONNX.",
        _calls("export_model", results.export),
        (
            *_NAMED_MODEL,
            "output_dir",
            "target",
            *_VIEWS,
            "top_k",
            "name",
            "data",
            *_DATA_OPTIONS,
            "device",
            "min_agreement",
        ),
        required=("output_dir",),
        takes_ensembles=True,
        has_rows=False,
    ),
    "features": Command(
        "Write feature vectors or maps for photos.",
        _calls("extract_features", results.feature_files),
        (
            *_MODEL,
            *_DATA_TO_FOLDER,
            *_DESCRIPTOR,
            "pooling",
            "normalize",
            "precision",
            "batch_size",
            *_DATA_OPTIONS,
        ),
        required=_DATA_TO_FOLDER,
        takes_ensembles=True,
    ),
    "svm": Command(
        "Train a linear SVM on the VGG paper's descriptors.",
        _calls("train_svm", results.run),
        (
            *_MODEL,
            *_DATA_TO_FOLDER,
            *_DESCRIPTOR,
            "precision",
            "validation_fraction",
            "test_fraction",
            *_DATA_OPTIONS,
        ),
        required=_DATA_TO_FOLDER,
        takes_ensembles=True,
    ),
    "explain": Command(
        "Draw where a model sees a class (Grad-CAM).",
        _explain,
        (*_NAMED_MODEL, *_DATA_TO_FOLDER, "label", "layer", "precision"),
        required=("output_dir",),
        operands="[PATH...]",
    ),
    "train-localizer": Command(
        "Teach a pretrained network to name and box a photo's object.",
        _calls("train_localizer", results.run),
        (*_MODEL, *_DATA_TO_FOLDER, "classes", "mode", "regression", "recipe", *_BOX_RECIPE, *_RUN),
        required=_DATA_TO_FOLDER,
        texts=_BOX_DATA,
    ),
    "localize": Command(
        "Name and box each photo's object.",
        _finds("Localizer"),
        ("model", "preprocessing", "class_names", "output_dir", "top_k", *_VIEWS),
        required=("model",),
        operands="PATH...",
        takes_ensembles=True,
        texts=_BOX_OUTPUT
        | {
            "model": "A run of train-localizer.",
            "top_k": "Classes to give for each photo, each with its box (default 1).",
            "protocol": "whole, center, dense or dense_multiscale (default: as trained).",
        },
    ),
    "train-detector": Command(
        "Teach a pretrained network to find every object (R-CNN).",
        _calls("train_detector", results.run),
        (
            *(*_MODEL, *_DATA_TO_FOLDER, "classes", "mode", "scoring", "box_regression"),
            *("proposals", "search_size", "recipe", *_BOX_RECIPE, *_RUN),
        ),
        required=_DATA_TO_FOLDER,
        texts=_BOX_DATA
        | {
            "mode": "fast (default) runs the convolutions once a photo; warp, once a region.",
            "image_size": "The long side of each photo (640); with warp, a region's side (224).",
        },
    ),
    "detect": Command(
        "Find every object in photos.",
        _finds("Detector"),
        (
            "model",
            "preprocessing",
            "class_names",
            "output_dir",
            "min_score",
            "nms_iou",
            "proposals",
            "search_size",
            "precision",
        ),
        required=("model",),
        operands="PATH...",
        takes_ensembles=True,
        texts=_BOX_OUTPUT | {"model": "A run of train-detector."},
    ),
    "benchmark": Command(
        "Time a model on this machine.",
        _calls("benchmark", results.timings),
        (*_NAMED_MODEL, *_VIEWS, "batch_size", "runtime"),
        takes_ensembles=True,
        has_rows=False,
    ),
    "models": Command(
        "List the networks and their weights.", _calls("list_models", results.models)
    ),
    "recipes": Command(
        "Print training recipes. With a name and --format=json, this saves one for --recipe.",
        _recipes,
        (*_FROM_SCRATCH, *_RECIPE),
        operands="[NAME...]",
    ),
}
