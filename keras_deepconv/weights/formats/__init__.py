"""Reads weights files into arrays, with our layer names and Keras's layout. No file runs code."""

from keras_deepconv._util.files import Location, local_path
from keras_deepconv.errors import DeepconvError, WeightsError, first_line
from keras_deepconv.weights.formats import caffe, keras_files, pytorch
from keras_deepconv.weights.formats.checkpoint import Checkpoint

_READERS = {
    ".caffemodel": caffe.read,
    ".safetensors": pytorch.read_safetensors,
    ".pth": pytorch.read_pth,
    ".pt": pytorch.read_pth,
    ".keras": keras_files.read_archive,
    ".h5": keras_files.read_hdf5,
    ".hdf5": keras_files.read_hdf5,
}


def read_checkpoint(location: Location) -> Checkpoint:
    """Reads a weights file in the format that its suffix names, or raises WeightsError."""
    path = local_path(location, "weights")
    if not path.is_file():
        raise WeightsError(f"{path}: no such weights file.")
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise WeightsError(
            f"{path}: the name of a weights file must end in one of {', '.join(_READERS)}."
        )
    if path.stat().st_size == 0:
        raise WeightsError(f"{path} is empty; download or save it again.")
    try:
        checkpoint = _READERS[suffix](path)
    except (DeepconvError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each parser has its own errors for a damaged file.
        raise WeightsError(
            f"{path} is cut off, damaged or not a {suffix} file ({first_line(error)})."
        ) from error
    if not any(checkpoint.layers.values()):
        raise WeightsError(f"{path} holds no weights.")
    return checkpoint
