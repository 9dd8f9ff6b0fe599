"""Teaching a pretrained network a user's own classes."""

from typing import Any

import keras
import numpy as np

from keras_deepconv import catalog, strategies
from keras_deepconv.applications import assemble
from keras_deepconv.checkpoints import saved
from keras_deepconv.data.feeds import EvaluationFeed, LabelledPhotos
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.source import TRAIN, VALIDATION
from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.inference.keras_runtime import KerasRuntime
from keras_deepconv.labels import Classes
from keras_deepconv.networks.blocks import CLASSIFIER_NAME, Top
from keras_deepconv.passes.heads import classifier_step
from keras_deepconv.progress import progress_bar
from keras_deepconv.tasks import fitting
from keras_deepconv.tasks.loading import starting_point
from keras_deepconv.tasks.model_arguments import Location, ModelArgument, choose_models
from keras_deepconv.training.history import History
from keras_deepconv.training.initialization import building
from keras_deepconv.training.linear_head import Labelled, fit_linear_head
from keras_deepconv.training.recipes import Recipe, find_recipe
from keras_deepconv.training.runs import Run, RunResult

MODES = ("head", "upper", "all")
_UPPER_LAYERS = {
    "googlenet": ("inception_4", "inception_5", "aux", CLASSIFIER_NAME),
    "vgg": ("block5", "fc", CLASSIFIER_NAME),
}
_MOST_FEATURES = 2**28  # Numbers held for the head: 1 GB, or 65,000 photos of VGG's.


def finetune(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: Location | None = None,
    *,
    mode: str = "upper",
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
        recipe: A name, a `Recipe` or its JSON file.
        settings: Changes to the recipe, such as `epochs=10`, and any of `RunOptions`.
    """
    require_choice("mode", mode, MODES)
    choice, *others = choose_models(model, weights)
    if others:
        raise UsageError("`finetune` takes one model.")
    chosen, options = fitting.split_settings(find_recipe(recipe), settings)
    strategy = strategies.open_strategy(options.strategy)
    source = open_source(data, options.data_dir)
    start = starting_point(choice)
    architecture, checkpoint = start.architecture, start.checkpoint
    if "image_size" not in settings and start.side:
        chosen = chosen.replace(image_size=start.side)
    if architecture.family == "vgg":
        chosen = chosen.replace(auxiliary_weight=0.0)

    network = catalog.network_name(architecture)
    described = {"command": "finetune", "model": network, "mode": mode}
    described["weights"] = str(choice.weights or choice.name)
    run = Run(output_dir, source, described | chosen.settings(), options)
    if finished := run.finished_result():
        return finished
    chosen = fitting.fit_batch_size(chosen, run.counts.total(), options, strategy)
    head: list[np.ndarray] = []

    def build() -> keras.Model:
        top = Top(len(run.class_names), None, chosen.dropout, chosen.auxiliary_weight > 0)
        shape = (chosen.image_size, chosen.image_size, 3)
        inputs = assemble.checked_input(catalog.Request(architecture.family), top, None, shape)
        built = assemble.with_checkpoint(
            inputs, architecture, top, checkpoint, new_head=True, name=network.replace("-", "_")
        )
        if head:
            built.get_layer(CLASSIFIER_NAME).set_weights(head)
        for layer in built.layers:
            is_chosen = mode == "all" or layer.name.startswith(_UPPER_LAYERS[architecture.family])
            # Batch statistics of a small new data set would undo the head that was just fitted.
            is_frozen = not is_chosen or isinstance(layer, keras.layers.BatchNormalization)
            layer.trainable = not (is_frozen and layer.weights)
        return built

    with building(options.init_seed, "float32"):
        tuned, history = build(), History()
    has_checkpoint = run.folder.has("checkpoints/checkpoint")
    run.begin(strategy, batch_size=chosen.batch_size)
    if not has_checkpoint:
        head += _fit_head(tuned, run, chosen)
    if mode == "head":
        tuned.get_layer(CLASSIFIER_NAME).set_weights(head)
    else:
        del tuned
        colors = fitting.measured_colors(run, chosen)
        tuned, history = fitting.fit_classifier(run, strategy, chosen, build, colors, True)
    provenance = start.provenance | {
        "recipe": chosen.name,
        "scale": fitting.validation_scale(chosen),
    }
    return fitting.finish_classifier(run, tuned, history, provenance)


def _fit_head(model: keras.Model, run: Run, recipe: Recipe) -> list[np.ndarray]:
    graph = saved.pixel_graph(model, model.name)
    classifier = classifier_step(graph)
    runtime = KerasRuntime(
        saved.LabelledModel("", graph.up_to(classifier.inputs[0]), Classes((), ()))
    )
    width, count = classifier.layer.kernel.shape

    def features(split: str) -> Labelled:
        photos = _at_most(run.photos(split), max(_MOST_FEATURES // width // count, 1))
        feed = EvaluationFeed(
            photos, recipe.image_size, runtime.batch_size, fitting.validation_scale(recipe)
        )
        vectors, labels = [np.zeros((0, width), np.float32)], [np.zeros(0, np.int32)]
        with progress_bar(None, f"Features ({split})", len(feed)) as bar:
            for batch in feed.batches():
                if (is_real := batch["labels"] >= 0).any():
                    vectors.append(runtime.probabilities(batch["images"][is_real]))
                    labels.append(batch["labels"][is_real])
                bar.update(int(is_real.sum()))
        return np.concatenate(vectors), np.concatenate(labels)

    return fit_linear_head(features(TRAIN), features(VALIDATION), recipe.balance_classes)


def _at_most(photos: LabelledPhotos, per_class: int) -> LabelledPhotos:
    room = dict.fromkeys(photos.indices, per_class)
    kept = set()
    for example in sorted(photos.examples, key=lambda example: example.digest[::-1]):
        if room[example.label]:
            room[example.label] -= 1
            kept.add(example.name)
    examples = [example for example in photos.examples if example.name in kept]
    return LabelledPhotos(photos.source, examples, photos.indices)
