"""Writes small data sets of drawn photos in any layout, and reads them back."""

import zlib

from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import DataOptions
from tests.support.samples import encoded, noise


def write(root, photos="", **files):
    """Draws a different photo at each of the paths in `photos`, which spaces separate."""
    for name in photos.split() if isinstance(photos, str) else photos:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encoded(noise(12, 12, zlib.crc32(name.encode()))))
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def read(data, **options):
    """Each photo as "NAME LABEL" or "NAME LABEL SPLIT", and the unlabelled photos."""
    source = open_source(data, DataOptions(**options))
    photos = [" ".join(filter(None, (e.name, e.label, e.split))) for e, _ in source.items()]
    return sorted(photos), list(source.unlabelled)
