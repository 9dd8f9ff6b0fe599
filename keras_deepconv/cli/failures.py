"""One line for each failure that a user can fix. Any other failure is a bug, and is raised."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from keras_deepconv._util.files import keras_home
from keras_deepconv.cli.invocation import Invocation
from keras_deepconv.errors import FULL_DISK_CODES, DeepconvError, first_line

# TensorFlow and HDF5 give no error code, but they quote the system's words for it.
_FULL_DISK_WORDS = "|".join(re.escape(os.strerror(code)) for code in FULL_DISK_CODES)
_TENSORFLOW_PATH = re.compile(
    rf"(?:^|\}}\}} |\t )([^\n{{}}]+?); (?:{_FULL_DISK_WORDS})", re.MULTILINE
)
_HDF5_PATH = re.compile(r"filename = '([^\n]+?)', ")
_MEMORY_WORDS = re.compile(r"\bOOM\b|out of memory|allocat", re.IGNORECASE)


def describe(error: Exception, invocation: Invocation) -> str | None:
    """The message for `error`, or None if it is not one that a user can fix."""
    for cause in _causes(error):
        if _is_full_disk(cause):
            return _full_disk_message(cause, invocation)
    if isinstance(error, DeepconvError):
        return str(error)
    if _is_out_of_memory(error):
        message = f"Out of memory ({first_line(error)})."
        if "batch_size" in invocation.command.flags:
            message += " Try a lower --batch_size."
        return message
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, OSError) or _is_resource_exhausted(error):
        return f"{first_line(error)}."
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and those behind it. Closing a file on a full disk often raises a second error."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _is_resource_exhausted(error: BaseException) -> bool:
    return type(error).__name__ == "ResourceExhaustedError"  # Without importing TensorFlow.


def _is_full_disk(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in FULL_DISK_CODES
    return not isinstance(error, DeepconvError) and bool(re.search(_FULL_DISK_WORDS, str(error)))


def _is_out_of_memory(error: BaseException) -> bool:
    if _is_resource_exhausted(error):
        return bool(_MEMORY_WORDS.search(str(error)))
    return isinstance(error, MemoryError)


def _full_disk_message(error: BaseException, invocation: Invocation) -> str:
    is_quota = os.strerror(errno.EDQUOT) in str(error)
    problem = "Your disk quota is used up" if is_quota else "The disk is full"
    return (
        f"{problem}: cannot write to {_place(error, invocation)}. "
        "Free some space there, and run the command again."
    )


def _place(error: BaseException, invocation: Invocation) -> str:
    """Where the write failed, in words that the user knows."""
    path, output_dir = _path_named_by(error), invocation.settings.get("output_dir")
    if path is None:
        return output_dir or f"{keras_home()} or {tempfile.gettempdir()}"
    if output_dir and Path(path).is_relative_to(output_dir):
        return output_dir  # The file itself is a temporary one, and has been deleted.
    return path


def _path_named_by(error: BaseException) -> str | None:
    if isinstance(error, OSError) and error.filename:
        return str(error.filename2 or error.filename)  # A failed copy names its target second.
    named = _TENSORFLOW_PATH.search(str(error)) or _HDF5_PATH.search(str(error))
    return named[1].strip() if named else None
