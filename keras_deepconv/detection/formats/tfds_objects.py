"""Sets of TensorFlow Datasets whose photos have boxes."""

from collections.abc import Sequence
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv.data.formats.tfds_source import TfdsSource
from keras_deepconv.detection.formats.annotations import Annotation, Mark
from keras_deepconv.errors import DataError


class TfdsObjects(TfdsSource):
    """A set with `objects` that have a `label` and a `bbox`, as `voc` has."""

    def __init__(self, name: str, data_dir: Location | None) -> None:
        self.annotations: dict[str, Annotation] = {}
        super().__init__(name, data_dir)

    def _find_classes(self) -> Sequence[str]:
        features = self._builder.info.features
        if "objects" not in features or not {"label", "bbox"} <= set(features["objects"].keys()):
            raise DataError(f"{self.location} has no boxes: it needs `objects`, as `voc` has.")
        return features["objects"]["label"].names

    def _is_labelled(self, split: str) -> bool:
        found = {}
        rows = self._rows(split).map(lambda row: row["objects"]).as_numpy_iterator()
        for position, objects in enumerate(rows):
            hard = objects.get("is_difficult", objects.get("is_crowd", 0 * objects["label"]))
            marks = [
                Mark(self.class_names[label], bbox[[1, 0, 3, 2]].tolist(), bool(difficult))
                for label, bbox, difficult in zip(
                    objects["label"], objects["bbox"], hard, strict=True
                )
            ]
            found[f"{split}/{position}"] = Annotation(marks, in_fractions=True)
        is_labelled = any(annotation.marks for annotation in found.values())
        self.annotations |= found if is_labelled else {}
        return is_labelled

    def _label_of(self, row: Any) -> Any:
        return 0  # The annotations say what each photo holds.
