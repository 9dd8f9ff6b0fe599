"""Teaching a pretrained network a user's own classes."""

from typing import Unpack

import keras

from keras_deepconv._util.files import Location
from keras_deepconv.data.feeding.class_feeds import CenterCrops
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.source import TRAIN
from keras_deepconv.errors import require_choice
from keras_deepconv.models.arguments import ModelArgument, Preprocessing, choose_one
from keras_deepconv.models.loading import starting_point
from keras_deepconv.networks.family import Family
from keras_deepconv.networks.registry import family_of
from keras_deepconv.training import classifiers, pretrained, suitability
from keras_deepconv.training.fitting import measured_colors
from keras_deepconv.training.head_fitting import fit_last_layer
from keras_deepconv.training.history import History
from keras_deepconv.training.initialization import building
from keras_deepconv.training.plan import Plan, choose_recipe, make_plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import RunResult, claimed, finished_result, open_run
from keras_deepconv.training.settings import TrainingSettings, default, passed_only

# Fitting the last layer takes no gradient steps, and sees each photo once, without augmentation.
_UNUSED_BY_HEAD = (
    *("epochs", "learning_rate", "momentum", "weight_decay", "clip_norm", "schedule"),
    *("decay_factor", "decay_epochs", "patience", "warmup_epochs", "label_smoothing", "dropout"),
    *("auxiliary_weight", "average_decay", "monitor", "stop_after", "augmentation", "area"),
    *("aspect", "random_interpolation", "flip", "color", "color_statistics", "strategy"),
    *("precision", "accumulation_steps", "xla", "cache_gb", "driver"),
)


def finetune(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    mode: str = default("upper"),
    head_reads: str | None = None,
    recipe: Recipe | Location = default("finetune"),
    epochs: int = default(12),
    batch_size: int = default(16),
    learning_rate: float = default(0.003),
    image_size: int = default(224),
    seed: int = default(0),
    preprocessing: Preprocessing = None,
    **settings: Unpack[TrainingSettings],
) -> RunResult:
    """Fine-tunes a pretrained network on your own classes.

    Every mode first fits a new last layer to the frozen network's features. Calling the function
    again with the same `output_dir` resumes an interrupted run.

    Args:
        model: A network's name, such as "googlenet", or an earlier run folder.
        data: Labelled photos: a folder, a table or `tfds:NAME`. A photo may have several labels.
        output_dir: The run folder: a local path, or `gs://...`.
        weights: For a network: "imagenet" (the default), "torchvision" or a file.
        mode: "head" stops after fitting the last layer. "upper" goes on to train the upper layers,
            and "all" trains every layer.
        head_reads: "stages", GoogLeNet's default, gives the last layer every Inception module from
            4a on. "last" keeps the paper's network.
        recipe: A recipe's name, a `Recipe`, or its JSON file. The next four defaults are those of
            the "finetune" recipe, and another recipe brings its own.
        epochs: The number of passes over the training photos.
        batch_size: The number of photos in each step, over all devices.
        learning_rate: The rate before the schedule changes it.
        image_size: The side of the network's input. An earlier run keeps its own by default.
        seed: Decides the order of the photos, their augmentation and dropout.
        preprocessing: The input convention that a weights file of your own was trained on.
        **settings: Any other setting of `TrainingSettings`, such as `flip=False`.

    Returns:
        The run folder, the training history and the scores on the test split.

    Raises:
        UsageError: If a setting is wrong or has no effect, or `output_dir` holds another run.
        DataError: If the data cannot be read, or a class has no training photo.
        TrainingError: If the loss diverges, or many photos vanish during the run.

    Example:
        >>> result = keras_deepconv.finetune("googlenet", "photos", "runs/flowers")
        >>> classifier = keras_deepconv.Classifier(result.output_dir)
    """
    require_choice("mode", mode, pretrained.MODES)
    choice = choose_one(model, weights, "finetune", preprocessing=preprocessing)
    common = passed_only(
        recipe=recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=image_size,
        seed=seed,
    )
    choices = {"mode": mode, "head_reads": head_reads}
    plan = make_plan("finetune", output_dir, choices, {**common, **settings})
    mode, recipe = plan.choices["mode"], choose_recipe(plan, "finetune")
    if mode == "head":
        plan.refuse_unused(_UNUSED_BY_HEAD, "with mode='head', which runs no epochs")
    pretrained.refuse_settings_for_new_networks(plan, recipe)
    source = open_source(data, plan.data_options)

    # The weights are read late, so that a mistake in another argument does not cost a download.
    start = starting_point(choice)
    family = family_of(start.architecture)
    head_reads = _choose_head(plan, family)
    recipe = pretrained.with_earlier_size(plan, recipe, start)
    recipe = classifiers.suited_to_labels(plan, recipe, source)
    recipe = suitability.suited_to_network(plan, recipe, family)
    described = {"head_reads": head_reads} | pretrained.describe_start(choice, start)
    run = open_run(plan, source, described | recipe.settings())
    if finished := finished_result(run):
        return finished
    recipe = suitability.suited_to_data(run, recipe)
    dropped = classifiers.report_dropped_classes(run, start.class_names)
    side, taps = recipe.image_size, family.feature_taps if head_reads == "stages" else ()

    def build(head: pretrained.LayerValues) -> keras.Model:
        built = pretrained.with_new_last_layer(
            start, recipe, len(run.class_names), side, reads_stages=bool(taps)
        )
        pretrained.set_layer_values(built, head)
        pretrained.freeze_for_mode(built, start, mode)
        return built

    with building(plan.options.init_seed, "float32"):
        network = build({})  # Weights that do not fit must fail before the folder is claimed.
    is_resumed = plan.folder.has_checkpoint()
    with claimed(run, batch_size=recipe.batch_size):
        head: pretrained.LayerValues = {}
        if not is_resumed:  # A checkpoint already holds the fitted last layer.
            crops = CenterCrops(run.photos(TRAIN), side, recipe.validation_scale)
            head = fit_last_layer(run, network, crops, recipe.balance_classes, taps)
        if mode == "head":
            pretrained.set_layer_values(network, head)
            history = History()
        else:
            del network  # Training builds its own, on its devices and at its precision.
            network, history = classifiers.fit_classifier(
                run, recipe, lambda: build(head), measured_colors(run, recipe), score_start=True
            )
        provenance = pretrained.provenance_of(start, recipe)
        return classifiers.finish_classifier(
            run, network, history, provenance, dropped_classes=dropped
        )


def _choose_head(plan: Plan, family: Family) -> str:
    possible = ("stages", "last") if family.feature_taps else ("last",)
    head_reads = plan.choices["head_reads"] or possible[0]
    require_choice("head_reads", head_reads, possible)
    return head_reads
