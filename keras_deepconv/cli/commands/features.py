"""The commands that use a network's inner layers: features, svm and explain."""

from typing import Any

import keras_deepconv
from keras_deepconv.cli.commands.command import Command, Operands, calls
from keras_deepconv.cli.commands.training import DATA_FOR_TRAINING
from keras_deepconv.cli.flags import common, training
from keras_deepconv.cli.flags.flag import NAME, NAMES, SWITCH, Flag
from keras_deepconv.cli.output import Result
from keras_deepconv.cli.results.files import features_result
from keras_deepconv.cli.results.photos import explanations_result
from keras_deepconv.cli.results.scores import run_result
from keras_deepconv.errors import UsageError
from keras_deepconv.images.listing import expand_folders

_LAYERS = (
    Flag("layers", NAMES, "The layers to take features from.", "the input of the last layer"),
    Flag("before_activation", SWITCH, "Take each layer's values before its ReLU.", "false"),
)
_SCALES = common.SCALES.but(
    help="Run the network over the whole photo and its mirror image, with the short side resized "
    "to each of these lengths in pixels. An empty list takes the centre crop instead.",
    default="the centre crop",
)
_COMBINE = Flag(
    "combine", NAME, "How to join the vectors of several scales: average or stack.", "average"
)


def _explain(paths: list[str], data: str | None = None, **settings: Any) -> Result:
    if data:
        paths = [*paths, data]
    if not paths:
        raise UsageError("explain needs photos: give PATH... or --data.")
    photos = expand_folders(paths)
    return explanations_result(keras_deepconv.explain(photos=photos, **settings), len(photos))


FEATURES = Command(
    "Write each photo's feature vector, or its feature maps, to NumPy files.",
    "features --data=photos --output_dir=features/flowers",
    calls("extract_features", features_result),
    required=(
        common.DATA.but(
            help="The photos, with or without labels: any folder, a CSV table of files and "
            "labels, or tfds:NAME for a TensorFlow Datasets (TFDS) data set."
        ),
        common.OUTPUT_DIR.but(help="The folder for the arrays and the list of their rows."),
    ),
    optional={
        "Model": common.MODEL_FLAGS,
        "Data": common.DATA_OPTIONS,
        "Features": (
            *_LAYERS,
            Flag(
                "pooling",
                NAME,
                "How to reduce a feature map to a vector: avg or max. none keeps the whole map.",
                "avg",
            ),
            _SCALES,
            _COMBINE,
            Flag("normalize", SWITCH, "Scale each vector to length 1.", "only with --scales"),
        ),
        "Inference": (common.PRECISION, common.BATCH_SIZE),
    },
    takes_ensembles=True,
    resumes=True,
)

SVM = Command(
    "Train a linear SVM on a pretrained network's features, as the VGG paper does.",
    "svm --model=vgg16 --data=photos --output_dir=runs/svm",
    calls("train_svm", run_result),
    required=(common.DATA, training.RUN_FOLDER),
    optional={
        "Model": common.MODEL_FLAGS,
        "Data": DATA_FOR_TRAINING,
        "Features": (*_LAYERS, _SCALES.but(default="256,384,512"), _COMBINE, common.PRECISION),
    },
    takes_ensembles=True,
    resumes=True,
)

EXPLAIN = Command(
    "Draw a heat map of where a model sees a class in each photo (Grad-CAM).",
    "explain photo.jpg --output_dir=heat_maps",
    _explain,
    required=(common.OUTPUT_DIR.but(help="The folder for the heat maps."),),
    optional={
        "Model": (*common.MODEL_FLAGS, common.CLASS_NAMES),
        "Data": (common.DATA.but(help="A folder of photos, instead of PATH or as well as it."),),
        "Heat map": (
            Flag("label", NAME, "The class to explain.", "each photo's most likely class"),
            Flag(
                "layer",
                NAME,
                "The layer whose feature maps make up the heat map.",
                "the last convolutional layer",
            ),
            common.PRECISION,
        ),
    },
    operands=Operands("PATH", "Photos, or folders of them.", required=False),
)
