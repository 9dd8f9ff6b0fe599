"""Training GoogLeNet's three heads with plain `compile` and `fit`."""

from typing import Any

import keras

HEAD_WEIGHTS = {"main": 1.0, "aux1": 0.3, "aux2": 0.3}  # Section 5 of the paper.


@keras.saving.register_keras_serializable(package="keras_deepconv")
class AuxiliaryModel(keras.Model):
    """A Functional model with named heads, which one array of labels trains together."""

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        return super().compute_loss(x, _per_head(y), y_pred, _per_head(sample_weight), training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        return super().compute_metrics(x, _per_head(y), y_pred, _per_head(sample_weight))


def _per_head(values: Any) -> Any:
    if values is None or isinstance(values, dict):
        return values
    return dict.fromkeys(HEAD_WEIGHTS, values)


def auxiliary_losses(*, from_logits: bool = False, one_hot: bool = False) -> dict[str, Any]:
    """Arguments of `compile` for `GoogLeNet(include_auxiliary=True)`: main + 0.3 x each auxiliary.

    Use as `model.compile("sgd", **auxiliary_losses())`. Keras then logs `main_accuracy`,
    `aux1_accuracy` and `aux2_accuracy`, and each head's loss.

    Args:
        from_logits: Whether the model was built with `classifier_activation=None`.
        one_hot: Whether labels are one-hot rows, and not class indices.

    Returns:
        The keyword arguments `loss`, `loss_weights` and `metrics`.

    Example:
        >>> model = applications.GoogLeNet(weights=None, include_auxiliary=True)
        >>> model.compile("sgd", **applications.auxiliary_losses())
    """
    losses, metrics = keras.losses, keras.metrics
    loss = losses.CategoricalCrossentropy if one_hot else losses.SparseCategoricalCrossentropy
    metric = metrics.CategoricalAccuracy if one_hot else metrics.SparseCategoricalAccuracy
    return {
        "loss": {head: loss(from_logits=from_logits) for head in HEAD_WEIGHTS},
        "loss_weights": dict(HEAD_WEIGHTS),
        "metrics": {head: metric(name="accuracy") for head in HEAD_WEIGHTS},
    }
