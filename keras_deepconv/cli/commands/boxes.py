"""The commands that train and run localisers and detectors."""

from collections.abc import Callable
from typing import Any

import keras_deepconv
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.cli.commands.command import PHOTOS, Command, calls
from keras_deepconv.cli.commands.training import DATA_FOR_TRAINING, MODEL_TO_TUNE
from keras_deepconv.cli.flags import common, training
from keras_deepconv.cli.flags.flag import NAME, NAMES, NUMBER, SWITCH, WHOLE_NUMBER, Flag
from keras_deepconv.cli.output import Result
from keras_deepconv.cli.results.photos import boxes_result
from keras_deepconv.cli.results.scores import run_result
from keras_deepconv.images.listing import expand_folders

_CLASSES = Flag("classes", NAMES, "The classes to learn, such as cat,dog.", "all of them")
_SEARCH_SIZE = Flag(
    "search_size",
    WHOLE_NUMBER,
    "The length in pixels to resize a photo's long side to for selective search. 0 turns the "
    "search off, so that only --proposals gives regions.",
)
_PICTURES = common.OUTPUT_DIR.but(
    help="A folder for boxes.json, and for a copy of each photo with its boxes drawn on it."
)
_NOT_FOR_BOXES = (*training.FROM_SCRATCH_ONLY, "auxiliary_weight", "random_interpolation")


def _finds_with(finder: str) -> Callable[..., Result]:
    """A command's `run` that gives its photos to the public class named `finder`."""

    def run(paths: list[str], output_dir: str | None = None, **settings: Any) -> Result:
        photos = expand_folders(paths)
        answers = getattr(keras_deepconv, finder)(**settings).stream(photos, output_dir)
        return boxes_result(list(progress_bar(answers, "Finding boxes", len(photos))), output_dir)

    return run


def _trained_by(command: str) -> Flag:
    return common.MODEL.but(
        help=f"A run folder of {command}, its model.keras, or its export.", default=None
    )


TRAIN_LOCALIZER = Command(
    "Train a network to classify a photo's main object and to draw its box.",
    "train-localizer --data=voc --output_dir=runs/localizer",
    calls("train_localizer", run_result),
    required=(common.BOX_DATA, training.RUN_FOLDER),
    optional={
        "Model": MODEL_TO_TUNE,
        "Data": (_CLASSES, *DATA_FOR_TRAINING),
        "Method": (
            Flag(
                "mode",
                NAME,
                "What to train: head trains the dense layers; upper trains the upper convolutions "
                "too; all trains every layer.",
                "upper",
            ),
            Flag(
                "regression",
                NAME,
                "per_class predicts a box for each class; shared predicts one box for all classes.",
                "per_class",
            ),
            training.RECIPE.but(default="localizer"),
        ),
        **training.recipe_groups(
            {"localizer": ""},
            without=_NOT_FOR_BOXES,
            texts={
                "monitor": "The validation score that chooses the best epoch: accuracy, loss, or "
                "iou, the mean overlap of predicted and true boxes."
            },
        ),
        **training.RUN_GROUPS,
    },
    resumes=True,
)

LOCALIZE = Command(
    "Classify each photo's main object and give its box.",
    "localize photo.jpg --model=runs/localizer --output_dir=boxed",
    _finds_with("Localizer"),
    required=(_trained_by("train-localizer"),),
    optional={
        "Model": (common.PREPROCESSING, common.CLASS_NAMES),
        "Inference": (
            common.PROTOCOL.but(
                help="Which views of each photo to use: whole, center, dense or dense_multiscale.",
                default="the view that the model was trained on",
            ),
            common.SCALES,
            common.PRECISION,
        ),
        "Output": (
            common.TOP_K.but(
                help="How many classes to give for each photo, each with its box.", default="1"
            ),
            _PICTURES,
        ),
    },
    operands=PHOTOS,
    takes_ensembles=True,
)

TRAIN_DETECTOR = Command(
    "Train a network to find every object in a photo (R-CNN).",
    "train-detector --data=voc --output_dir=runs/detector",
    calls("train_detector", run_result),
    required=(common.BOX_DATA, training.RUN_FOLDER),
    optional={
        "Model": MODEL_TO_TUNE,
        "Data": (_CLASSES, *DATA_FOR_TRAINING),
        "Method": (
            Flag(
                "mode",
                NAME,
                "fast runs the convolutions once for each photo; warp runs them once for each "
                "region, as the paper does.",
                "fast",
            ),
            Flag(
                "scoring",
                NAME,
                "How to score a region: svm, softmax, or best, which takes the one that does "
                "better on the validation photos.",
                "best",
            ),
            Flag("box_regression", SWITCH, "Learn to move each region onto its object.", "true"),
            common.PROPOSALS,
            _SEARCH_SIZE.but(default="400"),
            training.RECIPE.but(default="detector in fast mode; detector-warp in warp mode"),
        ),
        **training.recipe_groups(
            {"detector": "in fast mode", "detector-warp": "in warp mode"},
            without=(*_NOT_FOR_BOXES, "balance_classes"),
            texts={
                "image_size": "The length in pixels to resize each photo's long side to. In warp "
                "mode, it is the side of the square that each region is resized to."
            },
        ),
        **training.RUN_GROUPS,
    },
    resumes=True,
)

DETECT = Command(
    "Find every object in photos.",
    "detect photo.jpg --model=runs/detector --output_dir=boxed",
    _finds_with("Detector"),
    required=(_trained_by("train-detector"),),
    optional={
        "Model": (common.PREPROCESSING, common.CLASS_NAMES),
        "Inference": (
            Flag("min_score", NUMBER, "Leave out boxes with a probability below this.", "0.3"),
            Flag(
                "nms_iou",
                NUMBER,
                "When two boxes of one class overlap by more than this (intersection over union), "
                "leave out the one with the lower score.",
                "0.3",
            ),
            common.PROPOSALS,
            _SEARCH_SIZE.but(default="the size that the model was trained with"),
            common.PRECISION,
        ),
        "Output": (_PICTURES,),
    },
    operands=PHOTOS,
    takes_ensembles=True,
)
