"""Sets of TensorFlow Datasets whose photos have boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_deepconv._util.files import Location
from keras_deepconv.data.formats.tfds_source import TfdsSource, _prepared_builder
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.errors import DataError


class TfdsObjects(TfdsSource):
    """A set with `objects` that have a `label` and a `bbox`, as `voc` has."""

    def __init__(self, name: str, data_dir: Location | None) -> None:
        self.annotations: dict[str, Annotation] = {}
        super().__init__(name, data_dir)

    def _find_classes(self) -> Sequence[str]:
        features = self._builder.info.features
        if not _describes_objects(features):
            raise DataError(f"{self.location} has no boxes: it needs `objects`, as `voc` has.")
        return features["objects"]["label"].names

    def _is_labelled(self, split: str) -> bool:
        rows = self._rows(split).map(lambda row: row["objects"]).as_numpy_iterator()
        found = {f"{split}/{index}": self._annotation(row) for index, row in enumerate(rows)}
        if not any(annotation.labels for annotation in found.values()):
            return False
        self.annotations |= found
        return True

    def _annotation(self, objects: Any) -> Annotation:
        labels = objects["label"]
        flags = objects.get("is_difficult", objects.get("is_crowd", np.zeros(len(labels), bool)))
        annotation = Annotation(in_fractions=True)
        for label, bbox, difficult in zip(labels, objects["bbox"], flags, strict=True):
            top, left, bottom, right = bbox.tolist()
            annotation.add(self.class_names[label], (left, top, right, bottom), bool(difficult))
        return annotation

    def _label_of(self, row: Any) -> Any:
        return 0  # A photo's classes come from its annotation instead.


def has_objects(name: str, data_dir: Location | None) -> bool:
    return _describes_objects(_prepared_builder(name, data_dir).info.features)


def _describes_objects(features: Any) -> bool:
    return "objects" in features and {"label", "bbox"} <= set(features["objects"].keys())
