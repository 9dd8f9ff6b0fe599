"""Verifies a features folder that does not record its model and photos, by computing it again."""

import itertools
from pathlib import PurePosixPath

import numpy as np

from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.source import Example, Source
from keras_deepconv.errors import ImageError
from keras_deepconv.features.extractor import FeatureExtractor
from keras_deepconv.features.store import FeatureStore

# Rounding differs between devices and libraries. These are shares of a row's length.
_TOLERANCES = {"float32": 2e-3, "bfloat16": 5e-2}


def verify_rows(store: FeatureStore, extractor: FeatureExtractor, source: Source) -> None:
    """Refuses the store unless every row is what `extractor` now gives for `source`.

    A sample would not do, because any one photo may have changed.
    """
    log.info(
        "%s does not record its model and photos, so its %d rows are checked, once.",
        store.folder,
        store.rows,
    )
    stored_photos = store.stored_photos()
    arrays = {name: store.stored_array(name) for name in extractor.shapes}
    unreadable = {error.name for error in store.unreadable}
    tolerance = _TOLERANCES[extractor.precision]
    items = itertools.islice(source.items(), None if store.has_every_photo else store.photos_done)
    results = extractor.stream((example, encoded, example.name) for example, encoded in items)

    photos: list[tuple[str, str]] = []
    skipped = 0
    for example, result in progress_bar(results, "Verifying", store.photos_done):
        if isinstance(result, ImageError) and example.name in unreadable:
            skipped += 1
            continue
        row = len(photos)
        is_listed = row < store.rows and _is_row_of(example, *stored_photos[row])
        if isinstance(result, ImageError) or not is_listed:
            raise store.refusal(f"other photos or labels ({example.name} differs)")
        for name, array in arrays.items():
            distance = np.linalg.norm(array[row] - result[name])
            if not distance <= tolerance * np.linalg.norm(result[name]):  # Also refuses NaN.
                raise store.refusal(f"another model or other photos ({example.name} differs)")
        photos.append((example.name, example.label))
    if len(photos) + skipped != store.photos_done:
        raise store.refusal("other photos (some have been removed)")
    if photos != stored_photos:
        log.info("%s now has the data's labels in place of its folders' names.", store.file_list)
        store.rewrite_photos(photos)


def _is_row_of(example: Example, name: str, label: str) -> bool:
    """Format 1 labelled the photos of any folder by the subfolder that they were in."""
    return name == example.name and label in (example.label, PurePosixPath(name).parent.name)
