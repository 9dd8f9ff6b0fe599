"""Photos that arrive as file objects: `BytesIO`, open files, and the uploads of web frameworks."""

import inspect
import os
from typing import Any, Protocol

from keras_deepconv.errors import ImageError, UsageError, first_line


class FileObject(Protocol):
    """Anything with a `read` method."""

    def read(self) -> Any: ...


def is_file_object(value: object) -> bool:
    """Whether `value` can be read like a file."""
    return callable(getattr(value, "read", None))


def read_file_object(value: FileObject) -> tuple[bytes, str | None]:
    """The whole content of a file object, and its file name if it has one.

    A file that can seek is read from its start, even if it was read before, and is left open at
    the position where it was.

    Raises:
        UsageError: If the file is open as text, or can only be read asynchronously.
        ImageError: If the file is closed, or reading it fails.
    """
    name = _name_of(value)
    described = name or f"the {type(value).__name__}"
    file: Any = value
    if inspect.iscoroutinefunction(file.read):
        # FastAPI's UploadFile wraps an ordinary file.
        file = getattr(value, "file", None)
        if not is_file_object(file):
            raise UsageError(f"{described} is read asynchronously; pass `await file.read()`.")
    try:
        content = _read_from_start(file)
    except UnicodeDecodeError:
        content = ""
    except (OSError, ValueError) as error:
        raise ImageError(described, f"cannot be read ({first_line(error)})") from error
    if isinstance(content, str):
        raise UsageError(f'{described} is open as text; open a photo with the mode "rb".')
    return bytes(content), name


def _read_from_start(file: Any) -> Any:
    if not (hasattr(file, "seekable") and file.seekable()):
        return file.read()
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content


def _name_of(value: object) -> str | None:
    # An upload's file name is its `filename`. Its `name` is that of the form's field.
    attribute = "filename" if hasattr(value, "filename") else "name"
    name = getattr(value, attribute, None)
    if isinstance(name, str | bytes | os.PathLike):
        return os.fsdecode(name) or None
    return None
