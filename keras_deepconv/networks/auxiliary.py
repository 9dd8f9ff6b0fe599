"""Training GoogLeNet's three heads with plain `compile` and `fit`."""

import inspect
from typing import Any

import keras

HEAD_WEIGHTS = {"main": 1.0, "aux1": 0.3, "aux2": 0.3}  # Section 5 of the paper.
AUXILIARY_HEADS = ("aux1", "aux2")


@keras.saving.register_keras_serializable(package="keras_deepconv")
class AuxiliaryModel(keras.Model):
    """A Functional model with the outputs "main", "aux1" and "aux2", which one label trains.

    Use it to put your own head on GoogLeNet and keep the auxiliary ones. It is made as any
    `keras.Model` is. In `compile`, a list of `metrics` applies to every head, and the default is
    each head's accuracy.

    Example:
        >>> base = applications.GoogLeNet(
        ...     include_top=False, pooling="avg", include_auxiliary=True, classes=5, new_head=True
        ... )
        >>> main = keras.layers.Dense(5, "softmax", name="main")(base.output["main"])
        >>> model = applications.AuxiliaryModel(base.input, base.output | {"main": main})
        >>> model.compile("sgd", metrics=["accuracy"], **applications.auxiliary_losses())
    """

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Takes the arguments of `keras.Model.compile`."""
        arguments = inspect.signature(super().compile).bind(*args, **kwargs).arguments
        if arguments.get("metrics") is None and not arguments.get("weighted_metrics"):
            arguments["metrics"] = ["accuracy"]
        for kind in ("metrics", "weighted_metrics"):
            given = arguments.get(kind)
            # A list of lists is Keras's own way to give each head its metrics.
            if isinstance(given, list | tuple) and not any(map(keras.tree.is_nested, given)):
                arguments[kind] = {head: list(map(_copy_of, given)) for head in self.output}
        super().compile(**arguments)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves a loaded model uncompiled if its class has its own `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        return super().compute_loss(
            x, _per_head(y, y_pred), y_pred, _per_head(sample_weight, y_pred), training
        )

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        return super().compute_metrics(
            x, _per_head(y, y_pred), y_pred, _per_head(sample_weight, y_pred)
        )


def _copy_of(metric: Any) -> Any:
    """A metric object keeps a running total, so each head needs its own."""
    return (
        type(metric).from_config(metric.get_config())
        if isinstance(metric, keras.Metric)
        else metric
    )


def _per_head(values: Any, heads: Any) -> Any:
    if values is None or isinstance(values, dict):
        return values
    return dict.fromkeys(heads, values)


def auxiliary_losses(*, from_logits: bool = False, one_hot: bool = False) -> dict[str, Any]:
    """Arguments of `compile` for `GoogLeNet(include_auxiliary=True)`: main + 0.3 x each auxiliary.

    Use as `model.compile("sgd", **auxiliary_losses())`. Keras then logs `main_accuracy`,
    `aux1_accuracy` and `aux2_accuracy`, and each head's loss. You can pass your own `metrics` too.

    Args:
        from_logits: Whether the model was built with `classifier_activation=None`.
        one_hot: Whether labels are one-hot rows, and not class indices.

    Returns:
        The keyword arguments `loss` and `loss_weights`.

    Example:
        >>> model = applications.GoogLeNet(weights=None, include_auxiliary=True)
        >>> model.compile("sgd", **applications.auxiliary_losses())
    """
    losses = keras.losses
    loss = losses.CategoricalCrossentropy if one_hot else losses.SparseCategoricalCrossentropy
    return {
        "loss": {head: loss(from_logits=from_logits) for head in HEAD_WEIGHTS},
        "loss_weights": dict(HEAD_WEIGHTS),
    }
