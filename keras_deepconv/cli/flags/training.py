"""Flags for the settings of a recipe, and for how a run is carried out."""

from collections.abc import Collection, Mapping

from keras_deepconv.cli.flags.common import OUTPUT_DIR, PRECISION
from keras_deepconv.cli.flags.flag import (
    NAME,
    NUMBER,
    RANGE,
    SWITCH,
    WHOLE_NUMBER,
    WHOLE_RANGE,
    Flag,
    as_text,
)
from keras_deepconv.detection.recipes import RECIPES
from keras_deepconv.images.augmentation import AUGMENTATIONS

RUN_FOLDER = OUTPUT_DIR.but(
    help="The run folder, which receives the model, its checkpoints and its report. If the run "
    "is interrupted, the same command resumes it."
)
RECIPE = Flag(
    "recipe",
    NAME,
    "The settings to start from: a name that `keras-deepconv recipes` lists, or a saved recipe "
    "file. The defaults below are those of the default recipe.",
)

_LENGTH = (
    Flag(
        "epochs",
        WHOLE_NUMBER,
        "How many times to go through the training photos. A larger number "
        "continues a finished run.",
    ),
    Flag("batch_size", WHOLE_NUMBER, "How many photos each step takes, over all devices."),
    Flag("image_size", WHOLE_NUMBER, "The side of the network's square input, in pixels."),
    Flag("monitor", NAME, "The validation score that chooses the best epoch: accuracy or loss."),
    Flag(
        "stop_after",
        WHOLE_NUMBER,
        "Stop after this many epochs without a better validation score. 0 never stops early.",
    ),
    Flag("balance_classes", SWITCH, "Weight the loss so that small and large classes count alike."),
)
_OPTIMIZER = (
    Flag("learning_rate", NUMBER, "The learning rate, before the schedule changes it."),
    Flag(
        "optimizer",
        NAME,
        "sgd or adamw. With adamw, the default learning rate is a thirtieth of the one shown, and "
        "the default weight decay is 0.004.",
    ),
    Flag("momentum", NUMBER, "The momentum of SGD, or the beta_1 of AdamW."),
    Flag("schedule", NAME, "How the learning rate changes: step, plateau, cosine or constant."),
    Flag("warmup_epochs", NUMBER, "The epochs over which the learning rate first rises from zero."),
    Flag(
        "decay_factor",
        NUMBER,
        "What the step and plateau schedules multiply the learning rate by when they lower it.",
    ),
    Flag(
        "decay_epochs",
        WHOLE_NUMBER,
        "The step schedule lowers the learning rate each time this many epochs have passed.",
    ),
    Flag(
        "patience",
        WHOLE_NUMBER,
        "The plateau schedule lowers the learning rate after this many epochs without a better "
        "validation score.",
    ),
    Flag("clip_norm", NUMBER, "Scale down any gradient whose norm is above this. 0 sets no limit."),
    Flag(
        "average_decay",
        NUMBER,
        "The decay of the moving (Polyak) average of the weights, which is what gets validated "
        "and saved. 0 keeps no average.",
    ),
)
_REGULARIZATION = (
    Flag("weight_decay", NUMBER, "How strongly the weights are pulled towards zero."),
    Flag("dropout", NUMBER, "The dropout rate of the dense layers. 0 turns dropout off."),
    Flag("label_smoothing", NUMBER, "The share of each target that is spread over all classes."),
    Flag(
        "auxiliary_weight",
        NUMBER,
        "The weight of the loss of each of GoogLeNet's auxiliary heads. 0 leaves those heads out.",
    ),
    Flag("batch_norm", SWITCH, "Add batch normalisation to the network."),
    Flag("initializer", NAME, "How to draw the initial weights: paper, glorot, he or orthogonal."),
)
_AUGMENTATION = (
    Flag(
        "augmentation",
        NAME,
        f"A named set of the settings in this group: {', '.join(AUGMENTATIONS)}.",
    ),
    Flag(
        "crop",
        NAME,
        "How to crop: scale resizes the short side and takes a square, as VGG does; area takes a "
        "random share of the photo, as GoogLeNet does; stretch does that to the photo stretched "
        "to a square, and is the default when photos have several labels.",
    ),
    Flag(
        "scales",
        WHOLE_RANGE,
        "With --crop=scale, the range of the resized short side (the VGG paper's S), in pixels.",
    ),
    Flag("area", RANGE, "With --crop=area, the range of the share of the photo that a crop takes."),
    Flag("aspect", RANGE, "With --crop=area, the range of a crop's width divided by its height."),
    Flag("random_interpolation", SWITCH, "Resize each crop with a randomly chosen filter."),
    Flag("flip", SWITCH, "Mirror half of the crops. Use --noflip for text, signs or hands."),
    Flag(
        "color",
        NAME,
        "How to vary colours: none; pca, which is AlexNet's colour shift; or photometric, which "
        "also varies brightness, contrast and saturation.",
    ),
    Flag(
        "color_statistics",
        NAME,
        "Where the mean colour and the principal components come from: imagenet, or data to "
        "measure them on your training photos.",
    ),
)
_RECIPE_GROUPS = {
    "Training": _LENGTH,
    "Optimiser": _OPTIMIZER,
    "Regularisation and initialisation": _REGULARIZATION,
    "Augmentation": _AUGMENTATION,
}
# A pretrained network already has its layers and their weights.
FROM_SCRATCH_ONLY = ("initializer", "batch_norm")

SPLIT_FRACTIONS = (
    Flag(
        "validation_fraction",
        NUMBER,
        "The share of the photos to hold out for choosing the model, if the data has no "
        "validation split of its own.",
        "0.15",
    ),
    Flag(
        "test_fraction",
        NUMBER,
        "The share of the photos to hold out for the final score, if the data has no test split "
        "of its own.",
        "0.15",
    ),
)
STRATEGY = Flag(
    "strategy",
    NAME,
    "How to spread the work over devices: one_device, mirrored, multi_worker, parameter_server, "
    "tpu, or auto, which chooses from the hardware that it finds.",
    "auto",
)
CPU_REPLICAS = Flag(
    "cpu_replicas",
    WHOLE_NUMBER,
    "Split the CPU into this many devices, to try --strategy=mirrored on a machine without GPUs.",
)
RUN_GROUPS = {
    "Devices and memory": (
        STRATEGY,
        CPU_REPLICAS,
        PRECISION.but(help="The number format to compute in: float32, float16 or bfloat16."),
        Flag("xla", SWITCH, "Compile the training step with XLA.", "on a GPU"),
        Flag(
            "accumulation_steps",
            WHOLE_NUMBER,
            "Split each batch into this many micro-batches, which needs less memory.",
            "1",
        ),
        Flag("cache_gb", NUMBER, "The gigabytes of memory in which to keep decoded photos.", "4"),
    ),
    "Random numbers": (
        Flag(
            "seed", WHOLE_NUMBER, "The seed for the photos' order, augmentation and dropout.", "0"
        ),
        Flag("init_seed", WHOLE_NUMBER, "The seed for the initial weights.", "0"),
    ),
}


def recipe_groups(
    recipes: Mapping[str, str],
    without: Collection[str] = (),
    texts: Mapping[str, str] | None = None,
) -> dict[str, tuple[Flag, ...]]:
    """The groups of flags that change a recipe, with the defaults of one command.

    Args:
        recipes: The names of the command's default recipes. Each maps to the words that say when
            it applies, such as "for VGG".
        without: The names of flags that the command does not have.
        texts: Help for the flags that mean something else in this command.
    """
    texts = texts or {}
    return {
        title: tuple(
            flag.but(help=texts.get(flag.name, flag.help), default=_default_in(recipes, flag.name))
            for flag in group
            if flag.name not in without
        )
        for title, group in _RECIPE_GROUPS.items()
    }


def _default_in(recipes: Mapping[str, str], setting: str) -> str | None:
    """The setting's value, or each recipe's value where they differ."""
    if not recipes or setting == "augmentation":
        return None
    values = {}
    for name, when in recipes.items():
        value = RECIPES[name].settings()[setting]
        values[when] = "the network's own" if value is None else as_text(value)
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    return "; ".join(f"{value} {when}" for when, value in values.items())
