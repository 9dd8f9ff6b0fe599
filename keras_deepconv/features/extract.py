"""Writes the features of a whole data set to disk."""

import dataclasses
import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.scan import report_unreadable
from keras_deepconv.data.source import Source
from keras_deepconv.data.unlabelled import open_photos
from keras_deepconv.features.extractor import FeatureExtractor
from keras_deepconv.features.store import FeatureStore
from keras_deepconv.models.arguments import ModelArgument, WeightsArgument


@dataclass(frozen=True)
class FeatureFiles:
    """`arrays` maps each `.npy` file to its shape. Its rows are those of `file_list`."""

    output_dir: str
    file_list: str
    arrays: dict[str, list[int]]
    images: int
    skipped: int


def extract_features(
    model: ModelArgument,
    data: Location,
    output_dir: Location,
    weights: WeightsArgument = None,
    *,
    data_dir: Location | None = None,
    **settings: Any,
) -> FeatureFiles:
    """Writes the features of every photo in `data` to disk. Calling it again resumes.

    Args:
        data: Any folder of photos, a CSV of `file,label`, or `tfds:NAME`.
        settings: Those of `FeatureExtractor`.
    """
    source = open_photos(data, DataOptions(data_dir))
    extractor = FeatureExtractor(model, weights, **settings)
    described = dataclasses.asdict(extractor.settings) | {
        "models": [[choice.name, str(choice.weights)] for choice in extractor.choices],
        "precision": settings.get("precision", "float32"),
        "photos": _fingerprint(source),
    }
    store = FeatureStore(Path(output_dir).expanduser(), described, extractor.shapes)
    if not store.is_finished:
        if store.photos_done:
            log.info("Resuming after %d photos.", store.photos_done)
        remaining = itertools.islice(source.items(), store.photos_done, None)
        results = extractor.stream(
            (example, encoded, example.name) for example, encoded in remaining
        )
        with store.appending() as append:
            left = len(source) - store.photos_done if len(source) else None
            for example, result in progress_bar(results, "Features", left):
                append(example, result)
        report_unreadable(source.location, store.unreadable, store.rows)
        store.finish()
    arrays = {str(store.array_path(name)): [store.rows, *s] for name, s in extractor.shapes.items()}
    return FeatureFiles(
        str(store.folder), str(store.file_list), arrays, store.rows, len(store.unreadable)
    )


def _fingerprint(source: Source) -> str:
    """Changes when a file is added, removed, renamed or resized."""
    if source.location.startswith("tfds:"):
        return f"{source.location} {len(source)}"
    digest = hashlib.sha256()
    for example, path in source.items():
        size = Path(str(path)).stat().st_size if Path(str(path)).is_file() else -1
        digest.update(f"{example.name!a} {size}\n".encode())
    return digest.hexdigest()
