"""The steps that every single-file target shares: naming, checking and saving the file.

Such a file takes `uint8` RGB crops, returns probabilities, and holds its model card.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv._util import files
from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv._util.progress import log
from keras_deepconv.errors import DeepconvError, ExportError, UsageError, WeightsError, first_line
from keras_deepconv.export import model_card, self_check
from keras_deepconv.export.accuracy import measured_accuracy
from keras_deepconv.export.job import Export, Settings
from keras_deepconv.export.serving_files import safe_name
from keras_deepconv.inference.runtimes.exported import open_exported
from keras_deepconv.models.identity import digest_of_graph
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.features import descriptor_protocol
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.optimizing import fold_all
from keras_deepconv.protocols import CENTER


def crop_function(graph: Graph, batch_size: int | None) -> tuple[Any, tf.TensorSpec]:
    """The function that a converter turns into a file, and the type of its input."""

    def run(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"probabilities": tf.cast(graph.run(tf.cast(pixels, tf.float32)), tf.float32)}

    spec = tf.TensorSpec((batch_size, *graph.input_shape), tf.uint8, "pixels")
    return tf.function(run, [spec], autograph=False), spec


class SingleFile:
    """One file to be exported. Creating this object refuses a name that is taken, before any work.

    Args:
        suffix: The ending of the file's name, such as ".onnx".
        calibration: For int8, a digest of the photos that calibrate it.

    Attributes:
        graph: The model as it should be converted.
        card: The model card to store in the file.
    """

    def __init__(
        self, model: LabelledModel, settings: Settings, suffix: str, calibration: str = ""
    ) -> None:
        if descriptor_protocol(model.graph) not in (None, CENTER):
            raise UsageError(
                f"{model.name} is an SVM on dense descriptors, which needs whole photos. "
                f"A file for {settings.target} takes crops, so export a SavedModel."
            )
        self._model, self._settings, self._suffix = model, settings, suffix
        self._stem = _stem(model, settings, suffix)
        self.card = model_card.describe([model], CENTER.for_scale(model.scale).name, settings)
        identity = (digest_of_graph(model.graph), model.classes.ids, model.provenance)
        job = digest_of_values(*identity, settings.precision, calibration)
        self._folder = OutputFolder(settings.output_dir, job)
        try:
            self._folder.require_free([self._stem + suffix])
        except UsageError as error:
            raise UsageError(f"{error} `name` gives the new file another name.") from None
        # The photos for int8 may have no labels. Its card gives the agreement instead.
        if settings.data is not None and settings.precision != "int8":
            self.card["accuracy"] = measured_accuracy([model], CENTER, settings)
        # The other rewrites are for TensorFlow. These runtimes choose their own kernels.
        self.graph = fold_all(model.graph)
        self_check.require_same_network(model, self.graph, "float32")

    @contextlib.contextmanager
    def converting(self) -> Iterator[None]:
        """Turns a converter's failure into a one-line error."""
        log.info("Exporting, and checking the result.")
        try:
            yield
        except (DeepconvError, MemoryError, OSError):
            raise
        except Exception as error:  # Each converter has its own errors.
            raise self._unsupported(error) from error

    def run(self, content: bytes, crops: np.ndarray) -> np.ndarray:
        """The probabilities that a file with this content gives in its own runtime."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, self._stem + self._suffix)
            path.write_bytes(content)
            try:
                runtime = open_exported(path)
                return np.concatenate([runtime.run_crops(crop[None]) for crop in crops])
            except (WeightsError, RuntimeError) as error:
                raise self._unsupported(error.__cause__ or error) from error

    def publish(self, content: bytes) -> Export:
        """Saves a float32 file if it answers as the untouched model does."""
        crops = self_check.sample_crops(self._model.side)
        self_check.Comparison.for_models([self._model], "float32").require_same(
            f"The {self._settings.target} file",
            self.run(content, crops),
            self_check.reference_answers(self._model, crops),
        )
        return self.save(content)

    def save(self, content: bytes) -> Export:
        """Saves a file that has been checked."""
        name = self._stem + self._suffix
        with self._folder.claimed([name]), self._folder.writing(name) as draft:
            draft.write_bytes(content)
            files.flush_to_disk(draft)
        return Export(str(self._folder.path / name), self._settings.target, self._stem)

    def _unsupported(self, error: BaseException) -> ExportError:
        return ExportError(
            f"{self._model.name} cannot be converted to {self._settings.target} "
            f"({first_line(error)}); nothing was published. A SavedModel supports more layers."
        )


def _stem(model: LabelledModel, settings: Settings, suffix: str) -> str:
    if settings.name is not None:
        return safe_name(settings.name.removesuffix(suffix))
    network = safe_name(model.provenance.get("network", "model"))
    return network if settings.precision == "float32" else f"{network}-{settings.precision}"
