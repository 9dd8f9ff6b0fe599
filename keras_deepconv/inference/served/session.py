"""Runs a SavedModel the way TF Serving does."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv.errors import ExportError, first_line

Call = Callable[[str, Any], dict[str, np.ndarray]]


@contextlib.contextmanager
def session(folder: Path) -> Iterator[Call]:
    """Loads a SavedModel as TF Serving does, to find faults that `tf.saved_model.load` hides."""
    graph = tf.Graph()
    # Entering the session itself would leave its graph as the caller's default.
    with contextlib.closing(tf.compat.v1.Session(graph=graph)) as running:
        with graph.as_default():
            loader = tf.compat.v1.saved_model.loader
            signatures = loader.load(running, [tf.saved_model.SERVING], str(folder)).signature_def

        def call(name: str, batch: Any) -> dict[str, np.ndarray]:
            """Runs a signature. `batch` is its only input, or a dict of its inputs."""
            signature = signatures[name]
            given = batch if isinstance(batch, dict) else dict.fromkeys(signature.inputs, batch)
            feeds = {signature.inputs[key].name: value for key, value in given.items()}
            wanted = {key: tensor.name for key, tensor in signature.outputs.items()}
            try:
                return running.run(wanted, feeds)
            except tf.errors.OpError as error:
                # TensorFlow's first line is only a heading; the cause is in the error before it.
                cause = first_line(error.__context__ or error)
                raise ExportError(f"The signature {name} fails: {cause}.") from error

        yield call
