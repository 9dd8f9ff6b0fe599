"""Photos for the jobs that need no labels."""

from pathlib import Path

from keras_deepconv._util.files import Location
from keras_deepconv.data.opening import open_source
from keras_deepconv.data.options import NO_OPTIONS, DataOptions
from keras_deepconv.data.source import Example, FileSource, Source
from keras_deepconv.errors import DataError
from keras_deepconv.images.listing import list_photos


def open_photos(data: Location, options: DataOptions = NO_OPTIONS) -> Source:
    """Any folder, where a photo's label is the folder that it is in; or a CSV, or `tfds:NAME`."""
    root = Path(data).expanduser()
    if not root.is_dir():
        return open_source(data, options, multi_label=True)
    listing = list_photos(root)
    if not listing.photos:
        raise DataError(f"{data} holds no photos.")
    examples = [Example(name, f"/{name}".split("/")[-2]) for name in listing.photos]
    return FileSource(root, root, examples, listing.ignored)
