"""Recognises an exported SavedModel and a server's address. Imports no TensorFlow."""

import os
from pathlib import Path

GRAPH_FILE = "saved_model.pb"
EXTRAS, CARD_FILE = "assets.extra", "model_card.json"


def is_address(location: object) -> bool:
    return isinstance(location, str) and location.lower().startswith(("http://", "https://"))


def newest_number(base: Path) -> int:
    """The version that TF Serving serves from `base`, or 0 if there is none."""
    names = [path.name for path in base.iterdir()] if base.is_dir() else []
    return max((int(name) for name in names if name.isdecimal()), default=0)


def version_in(location: object) -> Path | None:
    """The SavedModel that a folder stands for: itself, or its newest version."""
    if not isinstance(location, str) or not os.path.isdir(location):  # noqa: PTH112 (Never raises.)
        return None
    base = Path(location)
    folders = (base, base / str(newest_number(base)))
    return next((folder for folder in folders if (folder / GRAPH_FILE).is_file()), None)
