"""The commands that run a classifier: predict, evaluate and benchmark."""

import dataclasses
from typing import Any

import keras_deepconv
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.cli.commands.command import PHOTOS, Command, calls
from keras_deepconv.cli.flags import common, training
from keras_deepconv.cli.flags.flag import NAME, NUMBER, SWITCH, Flag
from keras_deepconv.cli.output import Result
from keras_deepconv.cli.results.photos import predictions_result
from keras_deepconv.cli.results.scores import evaluation_result
from keras_deepconv.cli.results.timings import timings_result
from keras_deepconv.errors import UsageError
from keras_deepconv.images.listing import expand_folders

_MODEL = (common.MODEL_OR_EXPORT, common.WEIGHTS, common.PREPROCESSING, common.CLASS_NAMES)
_FOR_EACH_CALL = ("top_k", "output_dir", "min_probability", "link")


def _predict(paths: list[str], **settings: Any) -> Result:
    for_each_call = {name: settings.pop(name) for name in _FOR_EACH_CALL if name in settings}
    if "output_dir" in for_each_call:
        expand_folders(paths)  # A wrong path must not cost loading the model.
        result = predictions_result(
            keras_deepconv.Classifier(**settings).sort(paths, **for_each_call)
        )
        return dataclasses.replace(
            result, notes=[f"The photos are sorted in {for_each_call['output_dir']}"]
        )
    if unused := sorted(for_each_call.keys() - {"top_k"}):
        raise UsageError(f"--{unused[0]} has no effect without --output_dir.")
    photos = expand_folders(paths)
    answers = keras_deepconv.Classifier(**settings).stream(photos, **for_each_call)
    return predictions_result(list(progress_bar(answers, "Predicting", len(photos))))


PREDICT = Command(
    "Classify photos.",
    "predict photo.jpg more_photos --model=googlenet --top_k=3",
    _predict,
    optional={
        "Model": _MODEL,
        "Inference": (*common.INFERENCE_FLAGS, common.TIMEOUT),
        "Output": (
            common.TOP_K,
            common.OUTPUT_DIR.but(help="Copy the photos into this folder, sorted by class."),
            Flag(
                "min_probability",
                NUMBER,
                "A photo whose best class is less likely than this is sorted into _unsure.",
                "0.7",
            ),
            Flag("link", SWITCH, "Sort symbolic links in place of copies.", "false"),
        ),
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
