"""The one training step, the same under every strategy.

The forward and backward pass is a pure function of tensors, so XLA can compile it anywhere. Each
replica then applies the same summed gradient to its own copy of the variables. Keras's `fit` and
optimizers are not used: they fail or lose updates under several strategies.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_deepconv.passes.graph import is_stock
from keras_deepconv.training.objectives import Batch, Objective
from keras_deepconv.training.optimizers import OPTIMIZERS, step_variable
from keras_deepconv.training.recipes import Recipe
from keras_deepconv.training.schedules import learning_rate

Tensors = list[tf.Tensor]
_FIRST_LOSS_SCALE = 2.0**15
_LOSS_SCALE_DOUBLES_IN = 2000  # Steps.


def _read(variables: Sequence[tf.Variable]) -> Tensors:
    return [tf.convert_to_tensor(variable) for variable in variables]


class Learner:
    """Owns everything that a step changes. Create it in the scope of `strategy`.

    Args:
        name_of: Gives each of the model's variables its name in checkpoints.

    Attributes:
        rate_factor: Multiplies the schedule's rate. Callbacks change it.
        totals: Sums of the objective's scores since they were last cleared, then the photo count.
        scored: The values of `model_variables` that validation scores and a run saves.
    """

    def __init__(
        self,
        model: keras.Model,
        objective: Objective,
        recipe: Recipe,
        strategy: tf.distribute.Strategy,
        steps_per_epoch: int,
        accumulation_steps: int = 1,
        scale_loss: bool = False,
        xla: bool = False,
        name_of: Callable[[keras.Variable], str] = lambda variable: variable.path,
    ) -> None:
        self.model, self.objective, self.recipe, self.strategy = model, objective, recipe, strategy
        self.steps_per_epoch = steps_per_epoch
        self._micro_batches, self._scale_loss = accumulation_steps, scale_loss
        self._name_of, self._statistics = name_of, _statistics_of(model)
        self.model_variables = [*model.trainable_variables, *self._statistics]
        self._live = [variable.value for variable in self.model_variables]
        self._weights = self._live[: len(model.trainable_variables)]
        self._constraints = [variable.constraint for variable in model.trainable_variables]
        self._optimizer = OPTIMIZERS[recipe.optimizer](self._weights, recipe)
        self._averages = (
            [step_variable(v) for v in _read(self._live)] if recipe.average_decay else []
        )
        self.scored = self._averages or self._live
        self.step, self.plateaus = step_variable(tf.constant(0, tf.int64)), step_variable(0)
        self.rate_factor = step_variable(1.0)
        self.totals = step_variable(tf.zeros(len(objective.score_names) + 1))
        self._loss_scale = step_variable(_FIRST_LOSS_SCALE if scale_loss else 1.0)
        self._gradients = tf.function(self._gradients_of, jit_compile=xla, autograph=False)

    @property
    def state(self) -> dict[str, Any]:
        """All that a checkpoint needs for a run to go on exactly, by names that stay fixed."""
        return {
            "weights": {self._name_of(weight): weight.value for weight in self.model.weights},
            **{kind: self.by_name(slots) for kind, slots in self._optimizer.slots.items()},
            **self._optimizer.counters,
            "averages": self.by_name(self._averages),
            "step": self.step,
            "plateaus": self.plateaus,
            "totals": self.totals,
            "loss_scale": self._loss_scale,
        }

    def by_name(self, extras: Sequence[tf.Variable]) -> dict[str, tf.Variable]:
        """Names each of `extras`, such as a momentum, after its one of `model_variables`."""
        pairs = zip(self.model_variables, extras, strict=False)
        return {self._name_of(variable): companion for variable, companion in pairs}

    def steps_done(self) -> int:
        return int(self.step.numpy())

    def rate(self) -> tf.Tensor:
        step, plateaus, factor = _read([self.step, self.plateaus, self.rate_factor])
        return factor * learning_rate(self.recipe, step, self.steps_per_epoch, plateaus)

    def train_step(self, batch: Any) -> None:
        """One update from a distributed batch. Call it inside a `tf.function`."""
        step, scale = _read([self.step, self._loss_scale])
        sums, finite = self.strategy.run(self._replica_step, (batch, self.rate(), scale, step))
        self.totals.assign_add(self.strategy.reduce("SUM", sums, axis=None))
        self.step.assign_add(1)
        if self._scale_loss:
            finite = self.strategy.experimental_local_results(finite)[0]
            change = tf.where(finite, 2 ** (1 / _LOSS_SCALE_DOUBLES_IN), 0.5)
            self._loss_scale.assign(tf.clip_by_value(scale * change, 1.0, 2.0**24))

    def validation_sums(self, batch: Batch) -> tf.Tensor:
        """One replica's `totals` for a batch, from the `scored` values."""
        values = _read(self.scored)
        count = len(self._weights)
        outputs, _ = self.model.stateless_call(
            values[:count],
            self._other_values(values[count:]),
            self.objective.inputs(batch, False),
            training=False,
        )
        return self._sums(self.objective.scores(outputs, batch, False), batch)

    def _replica_step(
        self, batch: Batch, rate: tf.Tensor, scale: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        count = len(self._weights)
        values = _read(self._live)
        others = self._other_values(values[count:])
        gradients, statistics, sums = self._accumulate(values[:count], others, batch, scale)
        if (replicas := self.strategy.num_replicas_in_sync) > 1:
            context = tf.distribute.get_replica_context()
            summed = context.all_reduce("SUM", [*gradients, *statistics])
            gradients, statistics = summed[:count], [s / replicas for s in summed[count:]]

        def update() -> tf.Tensor:
            self._apply(gradients, statistics, rate, step)
            return tf.constant(True)

        if not self._scale_loss:
            return sums, update()
        gradients = [gradient / scale for gradient in gradients]
        finite = tf.math.is_finite(tf.add_n([tf.reduce_sum(g) for g in gradients]))
        return sums, tf.cond(finite, update, lambda: tf.constant(False))

    def _accumulate(
        self, weights: Tensors, others: Tensors, batch: Batch, scale: tf.Tensor
    ) -> tuple[Tensors, Tensors, tf.Tensor]:
        micro_batches = {
            name: tf.reshape(
                value,
                (self._micro_batches, value.shape[0] // self._micro_batches, *value.shape[1:]),
            )
            for name, value in batch.items()
        }

        def micro_batch(index: Any) -> Batch:
            return {name: value[index] for name, value in micro_batches.items()}

        def add_micro_batch(index: Any, gradients: Tensors, others: Tensors, sums: Any) -> Any:
            more, others, more_sums = self._gradients(weights, others, micro_batch(index), scale)
            added = [a + b for a, b in zip(gradients, more, strict=True)]
            return index + 1, added, others, sums + more_sums

        gradients, others, sums = self._gradients(weights, others, micro_batch(0), scale)
        if self._micro_batches > 1:
            _, gradients, others, sums = tf.while_loop(
                lambda index, *_: index < self._micro_batches,
                add_micro_batch,
                (1, gradients, others, sums),
                parallel_iterations=1,  # Only one micro-batch's activations may be in memory.
            )
        by_id = dict(zip(map(id, self.model.non_trainable_variables), others, strict=True))
        return gradients, [by_id[id(variable)] for variable in self._statistics], sums

    def _gradients_of(
        self, weights: Tensors, others: Tensors, batch: Batch, scale: tf.Tensor
    ) -> tuple[Tensors, Tensors, tf.Tensor]:
        inputs = self.objective.inputs(batch, True)
        seeded = self._with_seeds(others, batch["draws"])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            outputs, others, penalties = self.model.stateless_call(
                weights, seeded, inputs, training=True, return_losses=True
            )
            sums = self._sums(self.objective.scores(outputs, batch, True), batch)
            loss = sums[0]
            for penalty in penalties:  # Those of the layers' regularizers and `add_loss` calls.
                loss += tf.reduce_sum(tf.cast(penalty, tf.float32)) * batch["labels"].shape[0]
            # Dividing by the global batch makes the sum over replicas and micro-batches a mean.
            loss *= scale / self.recipe.batch_size
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        gradients = _read(gradients)  # That of an embedding comes as slices.
        return gradients, _read(others), sums

    def _apply(self, gradients: Tensors, statistics: Tensors, rate: tf.Tensor, step: Any) -> None:
        # Inside a replica, a variable's handle is that replica's own copy.
        recipe = self.recipe
        if recipe.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, recipe.clip_norm)
        self._optimizer.apply(gradients, rate)
        for weight, constraint in zip(self._weights, self._constraints, strict=True):
            if constraint is not None:
                allowed = constraint(tf.convert_to_tensor(weight))
                tf.raw_ops.AssignVariableOp(resource=weight.handle, value=allowed)
        for variable, value in zip(self._live[len(self._weights) :], statistics, strict=True):
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)
        # The average starts short, so that a short run does not save its initial weights.
        done = tf.cast(step, tf.float32)
        pull = 1 - tf.minimum(recipe.average_decay, done / (done + 10))
        for average, variable in zip(self._averages, self._live, strict=False):
            gap = tf.subtract(*_read([average, variable]))
            tf.raw_ops.AssignSubVariableOp(resource=average.handle, value=pull * gap)

    def _sums(self, scores: dict[str, tf.Tensor], batch: Batch) -> tf.Tensor:
        is_real = batch["labels"] >= 0
        columns = [*(scores[name] for name in self.objective.score_names), 1.0]
        return tf.stack([tf.reduce_sum(tf.where(is_real, column, 0.0)) for column in columns])

    def _other_values(self, statistics: Tensors) -> Tensors:
        """The model's non-trainable values, with `statistics` for those that a step changes."""
        given = dict(zip(map(id, self._statistics), statistics, strict=True))
        return [
            given[id(v)] if id(v) in given else tf.convert_to_tensor(v.value)
            for v in self.model.non_trainable_variables
        ]

    def _with_seeds(self, others: Tensors, draws: tf.Tensor) -> Tensors:
        """Seeds dropout from the batch, so that masks differ by replica and survive a resume."""
        key = tf.cast(draws[0, -2:] * 2**24, tf.int32)
        return [
            tf.cast(key + index * 2**20, value.dtype) if _is_seed(variable) else value
            for index, (variable, value) in enumerate(
                zip(self.model.non_trainable_variables, others, strict=True)
            )
        ]


def _is_seed(variable: keras.Variable) -> bool:
    return variable.name == "seed_generator_state"


def _statistics_of(model: keras.Model) -> list[keras.Variable]:
    """What a forward pass may change: batch norm's averages, and the state of a user's layers."""
    of_users = {
        id(weight)
        for layer in model.layers
        if not is_stock(layer) and not isinstance(layer, keras.Model)
        for weight in layer.non_trainable_weights
        if keras.backend.is_float_dtype(weight.dtype)
    }
    return [
        variable
        for variable in model.non_trainable_variables
        if variable.name in ("moving_mean", "moving_variance") or id(variable) in of_users
    ]
