"""Every flag, defined once. A flag that is not given leaves the Python function's default."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from absl import flags

from keras_deepconv.errors import UsageError
from keras_deepconv.protocols import PROTOCOLS


class _Numbers(flags.ArgumentParser):
    def __init__(self, kind: type) -> None:
        self._kind = kind

    def parse(self, argument: str) -> tuple:
        return tuple(self._kind(part) for part in argument.split(",") if part)


class _NamesOrFile(flags.ArgumentParser):
    def parse(self, argument: str) -> str | list[str]:
        is_file = os.path.isfile(os.path.expanduser(argument))  # noqa: PTH111, PTH113
        if is_file or "," not in argument:
            return argument
        return [name.strip() for name in argument.split(",")]


def _numbers(kind: type) -> Callable[..., Any]:
    return functools.partial(flags.DEFINE, _Numbers(kind))


TEXT, MANY, WHOLE, REAL, SWITCH = (
    flags.DEFINE_string,
    flags.DEFINE_multi_string,
    flags.DEFINE_integer,
    flags.DEFINE_float,
    flags.DEFINE_boolean,
)
WHOLES, REALS = _numbers(int), _numbers(float)

RECIPE_FLAGS = {
    "epochs": (WHOLE, "Passes over the training photos."),
    "learning_rate": (REAL, "The rate before any schedule."),
    "image_size": (WHOLE, "The side of the network's input."),
    "momentum": (REAL, "SGD's momentum."),
    "weight_decay": (REAL, "This times each kernel is added to its gradient."),
    "clip_norm": (REAL, "The greatest length of a gradient; 0 for no limit."),
    "schedule": (TEXT, "step, plateau or cosine."),
    "decay_factor": (REAL, "What step and plateau multiply the rate by."),
    "decay_epochs": (WHOLE, "Epochs between the cuts of the step schedule."),
    "patience": (WHOLE, "Epochs without a new best that count as a plateau."),
    "warmup_epochs": (REAL, "Epochs over which the rate rises from zero."),
    "label_smoothing": (REAL, "The share of each target that is spread over all classes."),
    "dropout": (REAL, "The rate before the dense layers; 0 for none anywhere."),
    "auxiliary_weight": (REAL, "The weight of each auxiliary loss; 0 for no such heads."),
    "average_decay": (REAL, "The decay of the Polyak average; 0 for none."),
    "balance_classes": (SWITCH, "Weigh classes equally, whatever their sizes."),
    "monitor": (TEXT, "What chooses the best epoch: accuracy, loss, or a localiser's iou."),
    "stop_after": (WHOLE, "Epochs without a new best that end the run; 0 for never."),
    "augmentation": (TEXT, "googlenet, vgg, vgg-384, vgg-jitter or light."),
    "crop": (TEXT, "scale (VGG's) or area (GoogLeNet's)."),
    "area": (REALS, "LOW,HIGH: the share of a photo that an area crop takes."),
    "aspect": (REALS, "LOW,HIGH: the width of an area crop over its height."),
    "random_interpolation": (SWITCH, "Draw the resizing filter at random."),
    "flip": (SWITCH, "Mirror half of the crops. Use --noflip for text, signs or hands."),
    "color": (TEXT, "none, pca or photometric."),
    "color_statistics": (TEXT, "Whose mean and colour components to use: imagenet or data."),
}
RUN_FLAGS = {
    "seed": (WHOLE, "Decides the order of photos, augmentation and dropout (default 0)."),
    "init_seed": (WHOLE, "Decides the initial weights (default 0)."),
    "strategy": (TEXT, "auto, one_device, mirrored, multi_worker, parameter_server or tpu."),
    "cpu_replicas": (WHOLE, "Present the processor as this many devices, to rehearse mirrored."),
    "accumulation_steps": (WHOLE, "Cut each batch into this many pieces, to save memory."),
    "xla": (SWITCH, "Compile the step with XLA (default: on GPUs)."),
    "cache_gb": (REAL, "Memory for decoded photos (default 4)."),
    "validation_fraction": (REAL, "The share of photos that chooses the model (default 0.15)."),
    "test_fraction": (REAL, "The share that measures it (default 0.15)."),
}
FLAGS: dict[str, tuple[Any, str]] = {
    "model": (MANY, "A network (see `models`), a run folder or a saved file."),
    "weights": (MANY, "For a network: imagenet (default), torchvision or a file."),
    "data": (TEXT, "A folder of class folders, a CSV of file,label, or tfds:NAME."),
    "data_dir": (TEXT, "Where TFDS keeps its data sets."),
    "file_column": (TEXT, "The column of a table that holds the photos' file names."),
    "label_column": (TEXT, "The column of a table that holds the labels."),
    "label_separator": (TEXT, "The character between several labels in one cell."),
    "preprocessing": (TEXT, "What your own Keras model expects: rgb, unit, caffe, tf or torch."),
    "class_names": (
        functools.partial(flags.DEFINE, _NamesOrFile()),
        "The model's classes in order, such as cat,dog, or a text file with one on each line.",
    ),
    "output_dir": (TEXT, "The folder to write."),
    "top_k": (WHOLE, "Classes to give for each photo (default 5)."),
    "protocol": (TEXT, f"Views to average: {', '.join(PROTOCOLS)} (default center)."),
    "scales": (
        WHOLES,
        "Short sides, such as 256,384: Q to test or describe; LOW,HIGH of S to train.",
    ),
    "precision": (TEXT, "float32 (default) or bfloat16; float16 to train; int8 to export."),
    "batch_size": (WHOLE, "Images to run at once, over all devices."),
    "split": (TEXT, "train, validation, test or all (default: the data's held-out split)."),
    "recipe": (TEXT, "A name (see `recipes`) or a saved recipe."),
    "mode": (TEXT, "What to train: head, upper (default) or all."),
    "head_reads": (TEXT, "stages (GoogLeNet's default: modules 4a to 5b), or last."),
    "init_from": (TEXT, "A run to start from: the same network, or VGG A for a deeper VGG."),
    "initializer": (TEXT, "paper, glorot, he or orthogonal."),
    "batch_norm": (SWITCH, "Add batch norm to the network."),
    "target": (TEXT, "saved_model (default), litert or onnx."),
    "name": (TEXT, "The model's name on a server, or the file's."),
    "min_agreement": (REAL, "The least agreement of int8 with float32 to publish (default 0.9)."),
    "device": (TEXT, "What a SavedModel is tuned for: cpu (default) or gpu."),
    "runtime": (TEXT, "auto (default), tensorflow or openvino."),
    "layers": (flags.DEFINE_list, "Layer names (default: the input of the last layer)."),
    "before_activation": (SWITCH, "Take each layer's values before its ReLU."),
    "pooling": (TEXT, "For maps: avg (default), max, or none to keep them whole."),
    "combine": (TEXT, "How to join scales: average (default) or stack."),
    "normalize": (SWITCH, "Give each vector length 1 (default: with --scales)."),
    "label": (TEXT, "The class to explain (default: the most likely)."),
    "layer": (TEXT, "The layer whose map to weigh (default: the last convolutions)."),
    "classes": (flags.DEFINE_list, "The classes to keep, such as cat,dog (default: all)."),
    "regression": (TEXT, "per_class (default) for a box for each class, or shared."),
    "scoring": (TEXT, "svm, softmax, or the best of them on validation photos (default)."),
    "box_regression": (SWITCH, "Move each region towards its object (default: on)."),
    "proposals": (TEXT, "For a detector: a CSV of file,xmin,ymin,xmax,ymax with more regions."),
    "search_size": (WHOLE, "The long side for selective search (400 to train); 0 for no search."),
    "min_score": (REAL, "The least probability of a box (default 0.3)."),
    "nms_iou": (REAL, "The overlap above which a weaker box is dropped (default 0.3)."),
    **RECIPE_FLAGS,
    **RUN_FLAGS,
    "format": (TEXT, "table (default), json, or csv where rows suit."),
    "verbose": (SWITCH, "Show TensorFlow's own messages, and tracebacks."),
}


def parse(names: Sequence[str], arguments: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The flags that were given, and the other arguments."""
    values = flags.FlagValues()
    for name in names:
        define, text = FLAGS[name]
        define(name, None, text, flag_values=values)
    try:
        _, *others = values(["keras-deepconv", *map(_with_underscores, arguments)])
    except flags.Error as error:
        raise UsageError(" ".join(str(error).split())) from error
    return {name: values[name].value for name in names if values[name].present}, others


def _with_underscores(argument: str) -> str:
    name, equals, value = argument.partition("=")
    spelled = name[2:].replace("no-", "no", 1).replace("-", "_")
    is_flag = name.startswith("--") and (spelled in FLAGS or spelled[2:] in FLAGS)
    return f"--{spelled}{equals}{value}" if is_flag else argument
