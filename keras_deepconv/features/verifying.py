"""Verifies a features folder that does not record its model and photos, by computing it again."""

import itertools

import numpy as np

from keras_deepconv._util.progress import log, progress_bar
from keras_deepconv.data.source import Source
from keras_deepconv.errors import ImageError
from keras_deepconv.features.extractor import FeatureExtractor
from keras_deepconv.features.store import FeatureStore

# Rounding differs between devices and libraries. These are shares of a row's length.
_TOLERANCES = {"float32": 2e-3, "bfloat16": 5e-2}


def require_same_rows(store: FeatureStore, extractor: FeatureExtractor, source: Source) -> None:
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

    row = 0
    skipped = 0
    for example, result in progress_bar(results, "Verifying", store.photos_done):
        if isinstance(result, ImageError) and example.name in unreadable:
            skipped += 1
            continue
        photo = (example.name, example.label)
        if isinstance(result, ImageError) or row == store.rows or stored_photos[row] != photo:
            raise store.refusal(f"other photos or labels ({example.name} differs)")
        for name, array in arrays.items():
            distance = np.linalg.norm(array[row] - result[name])
            if not distance <= tolerance * np.linalg.norm(result[name]):  # Also refuses NaN.
                raise store.refusal(f"another model or other photos ({example.name} differs)")
        row += 1
    if row + skipped != store.photos_done:
        raise store.refusal("other photos (some have been removed)")
