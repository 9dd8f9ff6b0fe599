"""The files that name a YOLO set's classes and splits: `data.yaml`, `obj.data`, `classes.txt`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from keras_deepconv.data.formats.label_table import file_finder
from keras_deepconv.data.formats.tables import read_text
from keras_deepconv.data.split_names import is_only_a_split_name, split_named
from keras_deepconv.errors import DataError

_MAX_BYTES = 2**22  # The 21,000 names of ImageNet take half a megabyte.
_NOTHING = ("", "~", "null", "Null", "NULL", "None")


@dataclass
class Config:
    """A `data.yaml` or an `obj.data`.

    Attributes:
        names: Each class by its number; None if the file names none.
        entries: For each split, the folders, lists and photos that it consists of, as written.
        base: The `path` that the entries are relative to, as written.
        has_keypoints: Whether the numbers after a box are keypoints instead of an outline.
    """

    path: Path
    names: dict[int, str] | None
    entries: dict[str, list[str]] = field(default_factory=dict)
    base: str = ""
    has_keypoints: bool = False


class _TextLoader(yaml.BaseLoader):
    """Builds only strings, lists and dicts, and never copies what an alias refers to.

    So a file can run no code and cannot blow up, and classes called `no` or `010` keep their names.
    """

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            seen = set()
            for key, _ in node.value:
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} repeats", key.start_mark)
                seen.add(key.value)
        return mapping


def read_config(path: Path) -> Config:
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"{path} is past the limit of {_MAX_BYTES // 2**20} MB for its kind.")
    text = read_text(path)
    written = _darknet_settings(text) if path.suffix.lower() == ".data" else _yaml(path, text)
    settings = {k.strip().lower(): v for k, v in written.items() if v not in _NOTHING}
    base = settings.get("path", "")
    if not isinstance(base, str):
        raise DataError(f"{path}: `path` must be one folder.")
    config = Config(path, _names(path, settings), {}, base, "kpt_shape" in settings)
    for key, value in settings.items():
        # In Darknet's files, `eval` names a metric.
        if is_only_a_split_name(key) and key != "eval" and (split := split_named(key)):
            config.entries.setdefault(split, []).extend(_strings(path, key, value))
    return config


def read_names(path: Path) -> dict[int, str]:
    """A file with one class on each line."""
    lines = [line.strip().strip("\x1a") for line in read_text(path).strip().splitlines()]
    return {number: name for number, name in enumerate(lines) if name}


class PathFinder:
    """Finds the paths that a file in `folder` gives, which often belong to another machine."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._find = folder, file_finder(folder)

    def find(self, typed: str, base: str = "") -> Path | None:
        """The file or folder that `typed` means, where it is relative to `base`."""
        whole = PurePosixPath(base.replace("\\", "/"), typed.replace("\\", "/"))
        parts = whole.parts
        # Dropping leading folders turns /content/set/train/images into train/images. The name of
        # the split has to stay, or a missing test folder would be replaced by another.
        named = [index for index, part in enumerate(parts) if is_only_a_split_name(part)]
        last = named[-1] if named else len(parts) - 1
        attempts = ["/".join(parts[start:]) for start in range(1, last + 1)]
        # Roboflow writes ../train/images for a folder that is beside the file.
        position = len(attempts) if parts[:1] == ("..",) and named == [1] else 0
        attempts.insert(position, os.path.expanduser(whole))  # noqa: PTH111
        if base and PurePosixPath(typed) == PurePosixPath():
            attempts.append(".")
        for attempt in attempts:
            path = self._folder / self._find(attempt)
            if os.path.exists(path):  # noqa: PTH110 (Path raises on a name that is too long.)
                return Path(os.path.normpath(path))
        return None


def _yaml(path: Path, text: str) -> dict[str, Any]:
    try:
        settings = yaml.load(text.replace("\x1a", ""), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise DataError(f"{path}{line} is not valid YAML ({error.problem}).") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"{path} is not valid YAML.") from error
    if not isinstance(settings, dict):
        raise DataError(f"{path} is not a YOLO data file: it needs `train` and `names`.")
    return settings


def _darknet_settings(text: str) -> dict[str, Any]:
    return dict(re.findall(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)\s*$", text, re.MULTILINE))


def _strings(path: Path, key: str, value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(one, str) for one in values):
        raise DataError(f"{path}: `{key}` must be text, or a list of texts.")
    return [one.strip() for one in values]


def _names(path: Path, settings: Mapping[str, Any]) -> dict[int, str] | None:
    given = settings.get("names")
    if given is None:
        return None
    if isinstance(given, str):
        file = PathFinder(path.parent).find(given)
        if file is None or not file.is_file():
            raise DataError(f"{path}: `names` must be a list of classes, or a file that exists.")
        return read_names(file)
    if isinstance(given, list):
        names = dict(enumerate(_strings(path, "names", given)))
        count = settings.get("nc", str(len(names)))
        # In a list, one name too few shifts all later classes.
        if isinstance(count, str) and count.isdecimal() and count.lstrip("0") != str(len(names)):
            raise DataError(f"{path}: `nc` is {count}, and `names` has {len(names)} class(es).")
        return names
    if not all(re.fullmatch(r"\d{1,9}", key) for key in given):
        raise DataError(f"{path}: the keys of `names` must be the classes' numbers.")
    return dict(zip(map(int, given), _strings(path, "names", list(given.values())), strict=True))
