"""Reads JSON into declared records, with errors that say where a value is wrong."""

from pathlib import Path
from typing import TypeVar

import msgspec

from keras_deepconv.data.formats.tables import read_text
from keras_deepconv.errors import DataError, first_line

Record = TypeVar("Record")


def decode_json(path: Path, kind: type[Record], description: str) -> Record:
    """The file as an instance of `kind`. Numbers may be written as strings."""
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"{path} is not {description}: {first_line(error)}.") from error
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise DataError(f"{path} is not valid JSON ({first_line(error)}).") from error
