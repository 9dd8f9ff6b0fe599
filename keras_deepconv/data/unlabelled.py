"""Photos for the jobs that need no labels."""

from pathlib import Path

from keras_deepconv.data.opening import open_source
from keras_deepconv.data.source import Example, FileSource, Source
from keras_deepconv.errors import DataError
from keras_deepconv.files import Location
from keras_deepconv.listing import list_photos


def open_photos(data: Location, data_dir: Location | None = None) -> Source:
    """Any folder, where a photo's label is the folder that it is in; or a CSV, or `tfds:NAME`."""
    root = Path(data).expanduser()
    if not root.is_dir():
        return open_source(data, data_dir, multi_label=True)
    listing = list_photos(root)
    if not listing.photos:
        raise DataError(f"{data} holds no photos.")
    examples = [Example(name, f"/{name}".split("/")[-2]) for name in listing.photos]
    return FileSource(root, root, examples, listing.ignored)
