"""Teaching a pretrained network where a photo's object is (the VGG paper's appendix A)."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_deepconv._util.files import Location
from keras_deepconv.data.feeding.feeds import OrderedFeed
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.detection.inference.localization import BoxLocator
from keras_deepconv.detection.training import box_training
from keras_deepconv.detection.training.box_feeds import LocalizationRows
from keras_deepconv.detection.training.networks import with_regression
from keras_deepconv.detection.training.objectives import Localization
from keras_deepconv.errors import require_choice
from keras_deepconv.models.arguments import ModelArgument, choose_one
from keras_deepconv.models.kinds import LOCALIZER
from keras_deepconv.training.initialization import building
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import RunResult
from keras_deepconv.training.transfer import MODES, Transfer


def train_localizer(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    classes: Sequence[str] | None = None,
    mode: str = "upper",
    regression: str = "per_class",
    recipe: Recipe | Location = "localizer",
    **settings: Any,
) -> RunResult:
    """Trains one network to name a photo's object and to box it. Calling it again resumes.

    The arguments that it shares with `finetune` mean the same.

    Args:
        data: A Pascal VOC folder, a CSV of `file,xmin,ymin,xmax,ymax,label`, or `tfds:NAME`.
        classes: The classes to keep. Photos with none of them are left out.
        mode: "head" tunes the dense layers, "upper" also the upper convolutions, "all" every layer.
        regression: "per_class" for a box for each class, or "shared" for one for all.
    """
    require_choice("mode", mode, MODES)
    require_choice("regression", regression, ("per_class", "shared"))
    transfer = Transfer(choose_one(model, weights, "train_localizer"), recipe, settings)
    source = open_boxes(data, DataOptions(transfer.options.data_dir)).keep(
        classes, background=False
    )
    run = transfer.open_run(
        output_dir,
        source,
        keeps_side="image_size" not in settings,
        command="train-localizer",
        mode=mode,
        regression=regression,
        boxes=source.fingerprint(),
    )
    if finished := run.finished_result():
        return finished
    side, augmentation = transfer.recipe.image_size, transfer.recipe.augmentation
    cache_bytes = transfer.options.cache_gb * 2**30
    rows = LocalizationRows(source, run.class_names, augmentation, side, cache_bytes)
    objective = Localization(
        box_training.color_augmenter(transfer),
        [run.counts[name] for name in run.class_names],
        transfer.recipe.label_smoothing,
        transfer.recipe.balance_classes,
    )

    def build() -> keras.Model:
        grown = with_regression(transfer.classifier(side), regression == "per_class", detects=False)
        return transfer.prepared(grown, mode)

    with building(transfer.options.init_seed, "float32"):
        untrained = build()
    if transfer.begin():
        box_training.measure_features(transfer, untrained, rows, objective)
        if len(run.class_names) > 1:
            transfer.fit_last_layer(untrained, lambda photos, n: OrderedFeed(photos, rows, n))
    del untrained
    trained, history = box_training.fit_boxes(transfer, build, rows, objective)
    provenance = transfer.provenance(
        task=LOCALIZER,
        side=side,
        protocol="center" if augmentation.crop == "scale" else "whole",
        flip=augmentation.flip,
    )
    final = box_training.box_model(transfer, trained, "softmax", provenance)
    return box_training.finish_boxes(transfer, final, BoxLocator([final]), history)
