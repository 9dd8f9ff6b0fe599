"""Teaching a pretrained network a user's own classes."""

from collections.abc import Sequence
from typing import Unpack

import keras

from keras_deepconv._util.argument_types import checks_types
from keras_deepconv._util.files import Location
from keras_deepconv.data.feeding.class_feeds import CenterCrops
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import Data
from keras_deepconv.data.source import TRAIN
from keras_deepconv.errors import require_choice, warn
from keras_deepconv.models.arguments import ModelArgument, Preprocessing, choose_one
from keras_deepconv.models.loading import is_known_network
from keras_deepconv.networks.family import FeatureTap
from keras_deepconv.training import classifiers, pretrained, suitability
from keras_deepconv.training.fitting import measured_colors
from keras_deepconv.training.head_fitting import fit_last_layer
from keras_deepconv.training.history import History
from keras_deepconv.training.initialization import building
from keras_deepconv.training.plan import Plan, choose_recipe, make_plan
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import RunResult, claimed, finished_result, open_run
from keras_deepconv.training.settings import TrainingSettings, default, passed_only
from keras_deepconv.training.starts.known_network import KnownNetwork
from keras_deepconv.training.starts.own_model import OwnModel
from keras_deepconv.training.starts.start import Start

# Fitting the last layer takes no gradient steps, and sees each photo once, without augmentation.
_UNUSED_BY_HEAD = (
    *("epochs", "learning_rate", "momentum", "weight_decay", "clip_norm", "schedule"),
    *("decay_factor", "decay_epochs", "patience", "warmup_epochs", "label_smoothing", "dropout"),
    *("auxiliary_weight", "average_decay", "monitor", "stop_after", "augmentation", "area"),
    *("aspect", "random_interpolation", "flip", "color", "color_statistics", "strategy"),
    *("precision", "accumulation_steps", "xla", "cache_gb", "driver", "optimizer", "callbacks"),
)


@checks_types
def finetune(
    model: ModelArgument,
    data: Data,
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
    again with the same `output_dir` resumes an interrupted run, and a larger `epochs` continues a
    finished one.

    Args:
        model: A network's name, such as "googlenet"; an earlier run folder; or your own Keras
            classifier or backbone, as a model or a `.keras` file. Your model is left unchanged.
        data: Labelled photos: a folder, a table, `tfds:NAME`, `(images, labels)` arrays, a
            DataFrame or `(path, label)` pairs. A photo may have several labels.
        output_dir: The run folder: a local path, or `gs://...`.
        weights: For a network: "imagenet" (the default), "torchvision" or a file.
        mode: "head" stops after fitting the last layer. "upper" goes on to train the upper layers,
            and "all" trains every layer.
        head_reads: "stages" gives the last layer the outputs of the upper blocks, such as
            GoogLeNet's modules from 4a on. It is the default, except for VGG by name. "last"
            gives it only the network's own last features.
        recipe: A recipe's name, a `Recipe`, or its JSON file. The next four defaults are those of
            the "finetune" recipe, and another recipe brings its own.
        epochs: The number of passes over the training photos.
        batch_size: The number of photos in each step, over all devices.
        learning_rate: The rate before the schedule changes it.
        image_size: The side of the network's input. A run or a Keras model keeps its own.
        seed: Decides the order of the photos, their augmentation and dropout.
        preprocessing: The input convention of your own model or weights file: "rgb", "unit",
            "caffe", "tf" or "torch". For a model it may also be a function of RGB pixels.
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
    start: Start = KnownNetwork(choice) if is_known_network(choice) else OwnModel(choice)
    recipe = start.suited(plan, classifiers.suited_to_labels(plan, recipe, source))
    taps = _choose_taps(plan, start.feature_taps(recipe))
    described = {"head_reads": "stages" if taps else "last"} | start.settings()
    run = open_run(plan, source, described | recipe.settings())
    if finished := finished_result(run):
        return finished
    recipe = suitability.suited_to_data(run, recipe)
    dropped = classifiers.report_dropped_classes(run, start.class_names)
    interface, provenance = (
        start.interface(recipe),
        pretrained.provenance_of(start.provenance, recipe),
    )

    def build(head: pretrained.LayerValues) -> keras.Model:
        built = start.with_new_head(recipe, len(run.class_names), bool(taps), mode)
        pretrained.set_layer_values(built, head)
        return built

    with building(plan.options.init_seed, "float32"):
        network = build({})  # Weights that do not fit must fail before the folder is claimed.
    is_resumed = plan.folder.has_checkpoint()
    with claimed(run, batch_size=recipe.batch_size):
        head: pretrained.LayerValues = {}
        if start.is_untrained:
            warn("The model has random weights, so there is little to fine-tune. Try `train`.")
        # A checkpoint already holds the fitted last layer. One that is fitted to a random network's
        # tiny features has huge weights, on which training would diverge at once.
        if not is_resumed and (mode == "head" or not start.is_untrained):
            crops = CenterCrops(run.photos(TRAIN), recipe.image_size, recipe.validation_scale)
            head = fit_last_layer(
                run, network, crops, recipe.balance_classes, taps, interface.convention
            )
        if mode == "head":
            pretrained.set_layer_values(network, head)
            history = History()
        else:
            del network  # Training builds its own, on its devices and at its precision.
            network, history = classifiers.fit_classifier(
                run,
                recipe,
                lambda: build(head),
                interface,
                provenance,
                measured_colors(run, recipe),
                score_start=True,
                is_users=start.is_users,
            )
        return classifiers.finish_classifier(
            run, network, history, provenance, dropped_classes=dropped
        )


def _choose_taps(plan: Plan, available: Sequence[FeatureTap]) -> Sequence[FeatureTap]:
    possible = ("stages", "last") if available else ("last",)
    head_reads = plan.choices["head_reads"] or possible[0]
    require_choice("head_reads", head_reads, possible)
    return available if head_reads == "stages" else ()
