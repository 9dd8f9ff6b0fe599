"""Every command, in the order in which `--help` lists them."""

from keras_deepconv.cli.commands import boxes, catalog, classifying, export, features, training
from keras_deepconv.cli.commands.command import Command

COMMANDS: dict[str, Command] = {
    "predict": classifying.PREDICT,
    "check": training.CHECK,
    "finetune": training.FINETUNE,
    "train": training.TRAIN,
    "evaluate": classifying.EVALUATE,
    "export": export.EXPORT,
    "features": features.FEATURES,
    "svm": features.SVM,
    "explain": features.EXPLAIN,
    "train-localizer": boxes.TRAIN_LOCALIZER,
    "localize": boxes.LOCALIZE,
    "train-detector": boxes.TRAIN_DETECTOR,
    "detect": boxes.DETECT,
    "benchmark": classifying.BENCHMARK,
    "models": catalog.MODELS,
    "recipes": catalog.RECIPES,
}
