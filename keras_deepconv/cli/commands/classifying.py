"""The commands that run a classifier: predict, evaluate and benchmark."""

from typing import Any

import keras_deepconv
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.cli.commands.command import PHOTOS, Command, calls
from keras_deepconv.cli.flags import common, training
from keras_deepconv.cli.flags.flag import NAME, Flag
from keras_deepconv.cli.output import Result
from keras_deepconv.cli.results.photos import predictions_result
from keras_deepconv.cli.results.scores import evaluation_result
from keras_deepconv.cli.results.timings import timings_result
from keras_deepconv.images.listing import expand_folders

_MODEL = (common.MODEL_OR_EXPORT, common.WEIGHTS, common.PREPROCESSING, common.CLASS_NAMES)


def _predict(paths: list[str], **settings: Any) -> Result:
    photos = expand_folders(paths)
    for_each_call = {"top_k": settings.pop("top_k")} if "top_k" in settings else {}
    answers = keras_deepconv.Classifier(**settings).stream(photos, **for_each_call)
    return predictions_result(list(progress_bar(answers, "Predicting", len(photos))))


PREDICT = Command(
    "Classify photos.",
    "predict photo.jpg more_photos --model=googlenet --top_k=3",
    _predict,
    optional={
        "Model": _MODEL,
        "Inference": (*common.INFERENCE_FLAGS, common.TIMEOUT),
        "Output": (common.TOP_K,),
    },
    operands=PHOTOS,
    takes_ensembles=True,
)

EVALUATE = Command(
    "Measure a model's accuracy on labelled photos.",
    "evaluate --model=runs/flowers --data=photos --output_dir=report",
    calls("evaluate", evaluation_result),
    required=(
        common.DATA.but(
            help=f"{common.DATA.help} For a localiser or a detector, photos with boxes."
        ),
    ),
    optional={
        "Model": _MODEL,
        "Data": (
            Flag(
                "split",
                NAME,
                "Which of the data's own splits to score: train, validation, test or all.",
                "its test split, or else its validation split, or else all of it",
            ),
            *common.DATA_OPTIONS,
        ),
        "Inference": (
            common.PROTOCOL.but(default="center; a localiser uses the view it was trained on"),
            common.SCALES,
            common.PRECISION,
            common.BATCH_SIZE,
            common.RUNTIME,
            common.PROPOSALS,
            common.TIMEOUT,
        ),
        "Devices": (training.STRATEGY, training.CPU_REPLICAS),
        "Output": (
            common.OUTPUT_DIR.but(
                help="A folder for the predictions as CSV, the confusion matrix and a picture of "
                "the worst mistakes."
            ),
        ),
    },
    takes_ensembles=True,
)

BENCHMARK = Command(
    "Time a classifier on this machine.",
    "benchmark --model=googlenet --batch_size=16",
    calls("benchmark", timings_result),
    optional={"Model": _MODEL, "Inference": common.INFERENCE_FLAGS},
    takes_ensembles=True,
    has_rows=False,
)
