"""The passes that make a model faster under TensorFlow, in the order that they need."""

from keras_deepconv.errors import require_choice
from keras_deepconv.passes.folding import fold_batch_norm, fold_input
from keras_deepconv.passes.graph import Graph, model_pass
from keras_deepconv.passes.merging import merge_pointwise
from keras_deepconv.passes.precision import in_bfloat16
from keras_deepconv.passes.winograd_rewrite import use_winograd


@model_pass
def fold_all(graph: Graph) -> Graph:
    """The passes that help on every device and runtime."""
    return fold_input(fold_batch_norm(graph))


@model_pass
def optimize(graph: Graph, device: str = "cpu", precision: str = "float32") -> Graph:
    """Applies every pass that makes inference faster on `device`.

    Args:
        graph: A Functional or Sequential Keras model.
        device: "cpu", or "gpu", which keeps cuDNN's convolutions.
        precision: "float32" or "bfloat16".

    Returns:
        A model for inference with the same outputs.

    Raises:
        UsageError: If the model is subclassed, or has several inputs or outputs.

    Example:
        >>> faster = passes.optimize(applications.VGG16())
    """
    require_choice("device", device, ("cpu", "gpu"))
    require_choice("precision", precision, ("float32", "bfloat16"))
    # Merging saves kernel launches. On a CPU, slicing the result costs more than that.
    graph = fold_all(graph) if device == "cpu" else merge_pointwise(fold_all(graph))
    if precision == "bfloat16":
        return in_bfloat16(graph)
    return use_winograd(graph) if device == "cpu" else graph
