"""Trains any kind of model: from a function that builds it to its best epoch's weights."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv.data.feeding.color_statistics import ColorStatistics, color_statistics
from keras_deepconv.data.feeding.feeds import OrderedFeed, Rows, ShuffledFeed
from keras_deepconv.data.source import TRAIN, VALIDATION
from keras_deepconv.passes.winograd_rewrite import winograd_for_training
from keras_deepconv.training.callback_checks import require_monitored_logs
from keras_deepconv.training.callbacks import Callbacks, KerasCallbacks, log_names
from keras_deepconv.training.history import History
from keras_deepconv.training.initialization import building
from keras_deepconv.training.learner import Learner
from keras_deepconv.training.loop import train_epochs
from keras_deepconv.training.objectives import Objective
from keras_deepconv.training.options import POLICIES
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.runs import Run


def measured_colors(run: Run, recipe: Recipe) -> ColorStatistics | None:
    """The training photos' own statistics, where the recipe asks for them."""
    if recipe.augmentation.color_statistics != "data":
        return None
    return color_statistics(run.photos(TRAIN))


def fit(
    run: Run,
    recipe: Recipe,
    build: Callable[[], keras.Model],
    objective: Objective,
    training_rows: Rows,
    validation_rows: Rows,
    score_start: bool = False,
    is_users: bool = False,
    with_answers: Callable[[keras.Model], keras.Model] = lambda model: model,
) -> tuple[keras.Model, History]:
    """Trains `build()`, and returns it in float32 on one device, with its best epoch's weights.

    Args:
        training_rows: How a training photo becomes a row of a batch.
        validation_rows: The same for a validation photo.
        score_start: Whether the starting weights count as epoch 0, which later epochs must beat.
        is_users: Whether it is a user's model, whose layers may have other names next time.
        with_answers: Turns the model into the one that callbacks see, and may save.
    """
    options, strategy = run.plan.options, run.plan.strategy
    training = ShuffledFeed(run.photos(TRAIN), training_rows, recipe.batch_size, options.seed)
    validation_batch = recipe.batch_size // options.accumulation_steps
    validation = OrderedFeed(run.photos(VALIDATION), validation_rows, validation_batch)

    require_monitored_logs(options.callbacks, log_names(objective.score_names, len(validation) > 0))

    has_accelerator = strategies.has_accelerator(strategy)
    on_gpu = has_accelerator and not strategies.is_tpu(strategy)
    with strategy.scope(), building(options.init_seed, POLICIES[options.precision]):
        model = build()
        compiles = all(layer.supports_jit for layer in model.layers)
        xla = on_gpu and compiles if options.xla is None else options.xla
        positions = {id(weight): str(index) for index, weight in enumerate(model.weights)}
        learner = Learner(
            model if xla or has_accelerator else winograd_for_training(model),
            objective,
            recipe,
            strategy,
            training.steps_per_epoch,
            options.accumulation_steps,
            scale_loss=options.precision == "float16",
            xla=xla,
            name_of=lambda weight: positions[id(weight)] if is_users else weight.path,
        )
        callbacks = Callbacks()
        if options.callbacks:
            callbacks = KerasCallbacks(options.callbacks, learner, with_answers(model))
    try:
        history, best_values = train_epochs(
            run, learner, training, validation, callbacks, score_start
        )
    except tf.errors.OpError:
        run.lost.require_few()  # Behind a `tf.data` data set, our error arrives as TensorFlow's.
        raise

    best = dict(zip(map(id, learner.model_variables), best_values, strict=True))
    values = [best[id(w)] if id(w) in best else w.numpy() for w in model.weights]
    if options.precision != "float32" or strategy is not tf.distribute.get_strategy():
        with building(options.init_seed, "float32"):
            model = build()
    model.set_weights(values)
    return model, history
