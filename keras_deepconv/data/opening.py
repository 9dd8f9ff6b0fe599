"""Turns the value of `data` into a source, by asking each reader whether the layout is its own."""

from collections.abc import Collection, Sequence
from pathlib import Path

from keras_deepconv._util.files import Location, local_path
from keras_deepconv.data.formats.class_folders import ClassFolders
from keras_deepconv.data.formats.held_out_table import HeldOutTable
from keras_deepconv.data.formats.memory.opening import open_in_memory
from keras_deepconv.data.formats.object_classes import ObjectClasses
from keras_deepconv.data.formats.reader import DataFolder, Reader
from keras_deepconv.data.formats.table_file import read_table_file
from keras_deepconv.data.formats.table_folders import TableFolder
from keras_deepconv.data.options import FROM_FOLDERS, NO_OPTIONS, Data, DataOptions, is_in_memory
from keras_deepconv.data.source import Source
from keras_deepconv.errors import DataError, some_of, warn

# If several fit and agree with one another, the first that has all of their photos is used.
READERS: list[type[Reader]] = [
    ClassFolders,
    HeldOutTable,
    ObjectClasses,
    TableFolder,
]


class UnknownLayout(DataError):
    """No reader fits a folder. Its photos can still be used by jobs that need no labels."""


def open_source(
    data: Data, options: DataOptions = NO_OPTIONS, output_names: Sequence[str] = ()
) -> Source:
    """Opens labelled photos: a folder in any known layout, a table, `tfds:NAME`, or in memory.

    Args:
        output_names: The classes of a model that is being scored, for labels that are numbers.

    Raises:
        DataError: If no layout fits, if two fit and disagree, or if an option has no effect.
    """
    if options.class_names is not None and not is_in_memory(data):
        raise DataError(f"`class_names` has no effect on {data}, which names its own classes.")
    if name := tfds_name(data, options.data_dir):
        _refuse_options(options.table_options(), f"{data}, which has no table")
        from keras_deepconv.data.formats.tfds_source import TfdsSource  # Imports TensorFlow.

        return TfdsSource(name, options.data_dir)
    source: Source
    if is_in_memory(data):
        source = open_in_memory(data, options, output_names)
    elif (path := existing_path(data)).is_dir():
        source = read_folder(DataFolder(path, options))
    else:
        source = read_table_file(path, options)
    if source.unlabelled:
        count, names = len(source.unlabelled), some_of(source.unlabelled)
        place = source.location if is_in_memory(data) else data
        warn(f"Left out {count} photo(s) of {place} with no label: {names}.")
    return source


def read_folder(folder: DataFolder) -> Source:
    """Reads a folder with the reader that fits it."""
    readers = [reader(folder) for reader in READERS]
    given = folder.options.table_options()
    if folder.options.label_column == FROM_FOLDERS:
        given.remove("label_column")
        _refuse_options(given, f"{folder.root}, whose labels are the names of its folders")
        readers = [ClassFolders(folder)]
    elif given:
        readers = [reader for reader in readers if reader.takes_table_options]
        if not folder.tables and not folder.table_errors:
            _refuse_options(given, f"{folder.root}, which has no table of photos")
    fitting = [reader for reader in readers if reader.fits()]
    if not fitting:
        # The later readers look for particular files, so their findings say more.
        findings = [finding for reader in reversed(readers) if (finding := reader.near_miss())]
        raise UnknownLayout(" ".join(findings))
    if len(fitting) == 1:
        return fitting[0].read()
    return _read_agreeing(folder, fitting)


def tfds_name(data: Data, data_dir: Location | None) -> str | None:
    """The NAME of `tfds:NAME`, or None if `data` is a path."""
    if isinstance(data, str) and data.lower().startswith("tfds:"):
        if not data[5:]:
            raise DataError("`data` needs a name after 'tfds:', as in 'tfds:tf_flowers'.")
        return data[5:]
    if data_dir is not None:
        raise DataError("`data_dir` applies only to `tfds:NAME`; give a folder or CSV as `data`.")
    return None


def existing_path(data: Data) -> Path:
    path = local_path(data, "data")
    if not path.exists():
        raise DataError(f"{data}: no such folder or CSV file. For a TFDS set, write tfds:NAME.")
    return path


def _refuse_options(names: Sequence[str], data: str) -> None:
    if names:
        raise DataError(f"`{names[0]}` has no effect on {data}.")


def _read_agreeing(folder: DataFolder, readers: Sequence[Reader]) -> Source:
    """Reads a folder that several readers fit, such as class folders with an index of them."""
    sources = []
    for reader in readers:
        try:
            sources.append(reader.read())
        except DataError as error:
            other = next(one for one in readers if one is not reader)
            raise DataError(f"{error} To do without it, pass {other.how_to_choose()}.") from error
    present = set(folder.listing.photos)
    for source in sources:
        if all(_includes(source, other, present) for other in sources if other is not source):
            return source
    choices = [
        f"To read it as {source.layout}, pass {reader.how_to_choose()}."
        for source, reader in zip(sources, readers, strict=True)
    ]
    raise DataError(f"{folder.root} can be read in ways that disagree. {' '.join(choices)}")


def _includes(source: Source, other: Source, present: Collection[str]) -> bool:
    """Whether `source` says all that `other` does about the photos that are present.

    The two may call a class by different names, as a folder `cat` and a label `0` do.
    """
    own = {example.name: example for example, _ in source.items()}
    pairs = set()
    for example, _ in other.items():
        if example.name not in present:
            continue
        match = own.get(example.name)
        if match is None or example.split not in (None, match.split):
            return False
        pairs.add((match.label, example.label))
    return len(pairs) == len({ours for ours, _ in pairs}) == len({theirs for _, theirs in pairs})
