"""Each command's flags, and the function that it calls."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras_deepconv
from keras_deepconv.cli import results
from keras_deepconv.cli.flags import RECIPE_FLAGS, RUN_FLAGS
from keras_deepconv.cli.output import Result
from keras_deepconv.errors import UsageError


@dataclass(frozen=True)
class Command:
    """`operands` names the arguments that are not flags; in brackets, they are optional."""

    summary: str
    run: Callable[..., Result]
    flags: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    operands: str = ""
    takes_ensembles: bool = False
    has_rows: bool = True


def _calls(function: str, present: Callable[[Any], Result]) -> Callable[..., Result]:
    return lambda *args, **kwargs: present(getattr(keras_deepconv, function)(*args, **kwargs))


def _predict(paths: list[str], top_k: int = 5, **settings: Any) -> Result:
    from keras_deepconv.listing import expand_folders
    from keras_deepconv.progress import progress_bar

    photos = expand_folders(paths)
    answers = keras_deepconv.Classifier(**settings).stream(photos, top_k)
    return results.predictions(list(progress_bar(answers, "Predicting", len(photos))))


def _explain(paths: list[str], data: str | None = None, **settings: Any) -> Result:
    from keras_deepconv.listing import expand_folders

    photos = expand_folders([*paths, *([data] if data else [])])
    if not photos:
        raise UsageError("explain needs photos: give PATH... or --data.")
    found = keras_deepconv.explain(photos=photos, **settings)
    lost = [f"{len(photos) - len(found)} photo(s) could not be read."] * (len(found) < len(photos))
    return dataclasses.replace(results.explanations(found), problems=lost)


def _recipes(names: list[str], **changes: Any) -> Result:
    from keras_deepconv.training.recipes import RECIPES, find_recipe

    return results.recipes([find_recipe(name).replace(**changes) for name in names or RECIPES])


_MODEL = ("model", "weights")
_VIEWS = ("protocol", "scales", "precision")
_RECIPE = ("batch_size", *RECIPE_FLAGS, "scales")
_FROM_SCRATCH = ("initializer", "batch_norm")
_RUN = ("precision", *RUN_FLAGS, "data_dir")
_DESCRIPTOR = ("layers", "before_activation", "scales", "combine")
_DATA_TO_FOLDER = ("data", "output_dir")

COMMANDS = {
    "predict": Command(
        "Name what is in photos.",
        _predict,
        (*_MODEL, "top_k", *_VIEWS, "batch_size", "runtime"),
        operands="PATH...",
        takes_ensembles=True,
    ),
    "check": Command(
        "Count a data set's classes, and find unreadable files and duplicates.",
        _calls("check", results.data_report),
        (*_DATA_TO_FOLDER, "augmentation", "data_dir"),
        required=("data",),
    ),
    "finetune": Command(
        "Teach a pretrained network your own classes.",
        _calls("finetune", results.run),
        (*_MODEL, *_DATA_TO_FOLDER, "mode", "recipe", *_RECIPE, *_RUN),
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
            *_MODEL,
            *_DATA_TO_FOLDER,
            *_VIEWS,
            "batch_size",
            "runtime",
            "split",
            "strategy",
            "cpu_replicas",
            "data_dir",
        ),
        required=("data",),
        takes_ensembles=True,
    ),
    "export": Command(
        "Write a model for TF Serving, LiteRT or ONNX.",
        _calls("export_model", results.export),
        (
            *_MODEL,
            "output_dir",
            "target",
            *_VIEWS,
            "top_k",
            "name",
            "data",
            "data_dir",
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
            "data_dir",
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
            "data_dir",
        ),
        required=_DATA_TO_FOLDER,
        takes_ensembles=True,
    ),
    "explain": Command(
        "Draw where a model sees a class (Grad-CAM).",
        _explain,
        (*_MODEL, *_DATA_TO_FOLDER, "label", "layer"),
        required=("output_dir",),
        operands="[PATH...]",
    ),
    "benchmark": Command(
        "Time a model on this machine.",
        _calls("benchmark", results.timings),
        (*_MODEL, *_VIEWS, "batch_size", "runtime"),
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
