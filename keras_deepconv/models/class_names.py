"""The `class_names` argument: reading it, and giving those names to a model's outputs."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from keras_deepconv._util.files import Location, local_path
from keras_deepconv.errors import UsageError, some_of
from keras_deepconv.labels import Classes
from keras_deepconv.models.thresholds import THRESHOLDS_KEY

ClassNames = Sequence[str] | Location | None


def read_class_names(class_names: ClassNames) -> tuple[str, ...] | None:
    """The names in a sequence, or on the lines of a text file."""
    if class_names is None:
        return None
    if isinstance(class_names, str | os.PathLike):
        # Importing this would take a tenth of the time that an exported model needs to start.
        from keras_deepconv.data.formats.tables import read_text

        path = local_path(class_names, "class_names")
        if not os.path.isfile(path):  # noqa: PTH113 (Path raises on a name that is too long.)
            raise UsageError(
                f"`class_names` {str(class_names)!r} is not a file. Give a text file with one "
                "name on each line, or in Python a list of names."
            )
        names = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    elif isinstance(class_names, Iterable) and not isinstance(class_names, Set | Mapping | bytes):
        names = [str(name) for name in class_names]
    else:
        raise UsageError(
            "`class_names` must list the names in the order of the model's outputs; received a "
            f"{type(class_names).__name__}."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"`class_names` must all differ, and it repeats {some_of(repeated)}.")
    return tuple(names)


def numbered_classes(count: int) -> Classes:
    return Classes.named(map(str, range(count)))


def renamed(
    classes: Classes, provenance: dict[str, Any], class_names: ClassNames, model_name: str
) -> tuple[Classes, dict[str, Any]]:
    """A model's classes and provenance under the names that a user gave, if any.

    Raises:
        UsageError: If the number of names is wrong, or they are the model's own in another order.
    """
    names = read_class_names(class_names)
    if names is None:
        return classes, provenance
    if len(names) != len(classes):
        raise UsageError(
            f"`class_names` needs {len(classes)} different names for {model_name}; "
            f"received {len(names)}."
        )
    has_own_names = classes != numbered_classes(len(classes))
    own_positions = {name: index for index, name in enumerate(classes.ids)}
    for index, name in enumerate(names):
        if has_own_names and own_positions.get(name, index) != index:
            raise UsageError(
                f"`class_names` has {name!r} at index {index}, and {model_name} has it at "
                f"{own_positions[name]}. Keep the model's order, or drop `class_names`."
            )
    if thresholds := provenance.get(THRESHOLDS_KEY):
        pairs = zip(classes.ids, names, strict=True)
        moved = {new: thresholds[old] for old, new in pairs if old in thresholds}
        provenance = provenance | {THRESHOLDS_KEY: moved}
    return Classes.named(names), provenance
