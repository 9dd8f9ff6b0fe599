"""The commands that check a data set and train a classifier on it."""

from keras_deepconv.cli.commands.command import Command, calls
from keras_deepconv.cli.flags import common, training
from keras_deepconv.cli.flags.flag import NAME, PATH, Flag
from keras_deepconv.cli.results.data import check_result
from keras_deepconv.cli.results.scores import run_result
from keras_deepconv.images.augmentation import AUGMENTATIONS

DATA_FOR_TRAINING = (*common.DATA_OPTIONS, *training.SPLIT_FRACTIONS)
MODEL_TO_TUNE = (
    common.MODEL.but(
        help="A network that `keras-deepconv models` lists, or the folder of an earlier run."
    ),
    common.WEIGHTS,
    common.PREPROCESSING,
)

CHECK = Command(
    "Say how a data set is read, and find unreadable photos, duplicates and bad boxes.",
    "check --data=photos --output_dir=checked",
    calls("check", check_result),
    required=(common.DATA.but(help=f"{common.DATA.help} Photos with boxes are checked too."),),
    optional={
        "Data": common.DATA_OPTIONS,
        "Model": (
            common.MODEL.but(
                help="A pretrained network, such as googlenet, whose features find wrong labels "
                "and near-duplicates.",
                default=None,
            ),
            common.WEIGHTS,
            common.PREPROCESSING,
        ),
        "Output": (
            common.OUTPUT_DIR.but(
                help="A folder for a picture of some photos, augmented or with their boxes drawn."
            ),
            Flag(
                "augmentation",
                NAME,
                f"The augmentation to show in that picture: {', '.join(AUGMENTATIONS)}.",
                "the one that finetune uses",
            ),
        ),
    },
)

FINETUNE = Command(
    "Fine-tune a pretrained network on your own classes.",
    "finetune --data=photos --output_dir=runs/flowers",
    calls("finetune", run_result),
    required=(common.DATA, training.RUN_FOLDER),
    optional={
        "Model": MODEL_TO_TUNE,
        "Data": DATA_FOR_TRAINING,
        "Method": (
            Flag(
                "mode",
                NAME,
                "What to train: head fits only a new last layer, in one step and without epochs; "
                "upper then trains the upper layers too; all trains every layer.",
                "upper",
            ),
            Flag(
                "head_reads",
                NAME,
                "The features that the new last layer reads: stages gives it the upper blocks, "
                "such as GoogLeNet's modules 4a to 5b; last gives it only the last layer, as in "
                "the papers.",
                "last for VGG; otherwise stages",
            ),
            training.RECIPE.but(default="finetune"),
        ),
        **training.recipe_groups({"finetune": ""}, without=training.FROM_SCRATCH_ONLY),
        **training.RUN_GROUPS,
    },
    resumes=True,
)

TRAIN = Command(
    "Train a network from random weights, or your own Keras model.",
    "train --model=googlenet --recipe=modern --data=photos --output_dir=runs/scratch",
    calls("train", run_result),
    required=(common.DATA, training.RUN_FOLDER),
    optional={
        "Model": (
            common.MODEL.but(
                help="A network that `keras-deepconv models` lists, or your own .keras file."
            ),
            common.PREPROCESSING,
            Flag(
                "init_from",
                PATH,
                "A run folder whose weights to start from. It must hold the same network, or VGG A "
                "if you train a deeper VGG.",
            ),
        ),
        "Data": DATA_FOR_TRAINING,
        "Method": (training.RECIPE.but(default="googlenet for GoogLeNet; vgg for VGG"),),
        **training.recipe_groups({"googlenet": "for GoogLeNet", "vgg": "for VGG"}),
        **training.RUN_GROUPS,
    },
    resumes=True,
)
