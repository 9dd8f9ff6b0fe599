"""Teaching a pretrained network a user's own classes."""

from typing import Any

import keras

from keras_deepconv._util.files import Location
from keras_deepconv.data.feeding.class_feeds import EvaluationFeed
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from keras_deepconv.errors import require_choice
from keras_deepconv.models.arguments import ModelArgument, choose_one
from keras_deepconv.models.run_folder import SETTINGS, RunFolder
from keras_deepconv.training import fitting
from keras_deepconv.training.history import History
from keras_deepconv.training.initialization import building
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import RunResult
from keras_deepconv.training.transfer import MODES, Transfer


def finetune(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    mode: str = "upper",
    head_reads: str | None = None,
    recipe: Recipe | Location = "finetune",
    **settings: Any,
) -> RunResult:
    """Fine-tunes a pretrained network. Calling it again resumes an interrupted run.

    Every mode first fits a new last layer to the frozen network's features.

    Args:
        model: A network's name, or an earlier run folder.
        data: A folder of class folders, a CSV of `file,label`, or `tfds:NAME`.
        output_dir: The run folder: a local path, or `gs://...`.
        weights: For a network: "imagenet" (the default), "torchvision" or a file.
        mode: "head" stops after the last layer. "upper" goes on to train the upper layers, and
            "all" every layer.
        head_reads: "stages", GoogLeNet's default, gives the last layer every Inception module from
            4a on. "last" keeps the paper's network.
        recipe: A name, a `Recipe` or its JSON file.
        settings: Changes to the recipe, such as `epochs=10`, and any of `RunOptions`.
    """
    require_choice("mode", mode, MODES)
    settings = _choices_of_earlier_run(output_dir) | settings
    stored_head = settings.pop("head_reads", None)
    transfer = Transfer(choose_one(model, weights, "finetune"), recipe, settings)
    source = open_source(data, DataOptions(transfer.options.data_dir))
    has_stages = transfer.start.architecture.family == "googlenet"
    head_reads = head_reads or stored_head or ("stages" if has_stages else "last")
    require_choice("head_reads", head_reads, ("last", "stages")[: 1 + has_stages])
    described = {"command": "finetune", "mode": mode, "head_reads": head_reads}
    run = transfer.open_run(output_dir, source, "image_size" not in settings, **described)
    if finished := run.finished_result():
        return finished
    side, scale = transfer.recipe.image_size, fitting.validation_scale(transfer.recipe)

    def build() -> keras.Model:
        return transfer.prepared(transfer.classifier(side, head_reads == "stages"), mode)

    with building(transfer.options.init_seed, "float32"):
        tuned, history = build(), History()
    if transfer.begin():
        transfer.fit_last_layer(tuned, lambda photos, n: EvaluationFeed(photos, side, n, scale))
    if mode == "head":
        transfer.prepared(tuned, mode)
    else:
        del tuned
        colors = fitting.measured_colors(run, transfer.recipe)
        tuned, history = fitting.fit_classifier(
            run, transfer.strategy, transfer.recipe, build, colors, score_start=True
        )
    return fitting.finish_classifier(run, tuned, history, transfer.provenance())


def _choices_of_earlier_run(output_dir: Location) -> dict[str, Any]:
    """A run resumes with the head and the monitor that it began with, unless told otherwise.

    Settings that name no head mean the paper's.
    """
    folder = RunFolder(output_dir)
    earlier = folder.read_json(SETTINGS)["settings"] if folder.has(SETTINGS) else {}
    if earlier.get("command") != "finetune":
        return {}
    return {"head_reads": earlier.get("head_reads", "last"), "monitor": earlier["monitor"]}
