"""Turns ImageNet scores into class names, spelled as `keras.applications` spells them."""

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_deepconv.errors import UsageError, require_count
from keras_deepconv.labels import imagenet_classes


def decode_predictions(
    preds: ArrayLike | dict[str, ArrayLike], top: int = 5
) -> list[list[tuple[str, str, np.floating]]]:
    """Names the ImageNet classes with the highest scores. It needs no download.

    Args:
        preds: Scores of shape `(images, 1000)`. From the dictionary that GoogLeNet returns with
            its auxiliary heads, the main head's scores are used.
        top: How many classes to return for each image.

    Returns:
        For each image, a list of `(WordNet id, name, score)`, with the highest score first.

    Raises:
        UsageError: If `preds` has another shape, or `top` is below 1.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import applications
        >>> scores = np.eye(1000)[[1]]
        >>> applications.decode_predictions(scores, top=1)[0][0][:2]
        ('n01443537', 'goldfish')
    """
    require_count("top", top)
    scores = keras.ops.convert_to_numpy(preds["main"] if isinstance(preds, dict) else preds)
    classes = imagenet_classes()
    if scores.ndim != 2 or scores.shape[1] != len(classes):
        raise UsageError(
            f"`decode_predictions` needs shape (images, 1000); received {scores.shape}."
        )
    return [
        [
            (classes.ids[index], classes.labels[index].replace(" ", "_"), row[index])
            for index in np.argsort(row)[::-1][:top]
        ]
        for row in scores
    ]
