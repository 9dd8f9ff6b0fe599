"""The one check of the `format_version` that every stored format holds."""

from typing import Any

from keras_deepconv.errors import UsageError


def require_known_version(
    version: Any, newest: int, name: str, error_class: type[UsageError] = UsageError
) -> None:
    """Refuses the file called `name` unless this release can read its format."""
    if not isinstance(version, int):
        raise error_class(f"{name} was not written by keras_deepconv.")
    if version > newest:
        raise error_class(
            f"{name} has format version {version}, and this release reads up to {newest}; "
            "upgrade keras_deepconv."
        )
