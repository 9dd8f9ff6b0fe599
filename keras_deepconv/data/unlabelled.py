"""Photos for the jobs that can do without labels."""

from keras_deepconv._util.progress import log
from keras_deepconv.data.formats.folder_names import is_container
from keras_deepconv.data.formats.reader import DataFolder
from keras_deepconv.data.opening import (
    UnknownLayout,
    existing_path,
    open_source,
    read_folder,
    tfds_name,
)
from keras_deepconv.data.options import NO_OPTIONS, Data, DataOptions, is_in_memory
from keras_deepconv.data.source import Example, FileSource, Source
from keras_deepconv.data.split_names import is_only_a_split_name
from keras_deepconv.errors import DataError


def open_photos(data: Data, options: DataOptions = NO_OPTIONS) -> Source:
    """Opens every photo of a folder in any layout, or the photos of a table or of `tfds:NAME`.

    Each photo has the label that training would give it, or "" if it has none.
    """
    if is_in_memory(data):
        return open_source(data, options)
    if tfds_name(data, options.data_dir) or not (root := existing_path(data)).is_dir():
        return open_source(data, options)
    folder = DataFolder(root, options)
    photos = folder.listing.photos
    try:
        labelled = read_folder(folder)
    except UnknownLayout as error:
        if options.table_options():
            raise
        if not photos:
            raise DataError(f"{data} holds no photos.") from error
        if folder.tables:
            log.info("Reading the photos without their table. %s", error)
        labels, layout = {name: _folder_label(name) for name in photos}, "a folder of photos"
    else:
        labels = dict.fromkeys(photos, "") | {e.name: e.label for e, _ in labelled.items()}
        layout = labelled.layout
    examples = [Example(name, label) for name, label in labels.items()]
    source = FileSource(root, root, examples, folder.listing.ignored)
    source.layout = layout
    return source


def _folder_label(photo: str) -> str:
    """The name of the folder that a photo is in, unless that plainly is not a class."""
    name = photo.rpartition("/")[0].rpartition("/")[2]
    return "" if is_container(name) or is_only_a_split_name(name) else name
