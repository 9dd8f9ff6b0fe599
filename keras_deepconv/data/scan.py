"""One pass over a source that hashes every photo and finds those that cannot be read."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from keras_deepconv._util.digests import digest_of
from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.progress import progress_bar
from keras_deepconv.data.source import Encoded, Example, Source
from keras_deepconv.errors import DataError, ImageError, warn
from keras_deepconv.images.reading import Photo, read_bytes
from keras_deepconv.images.resizing import Size


@dataclass(frozen=True)
class Scan:
    """The photos that could be read, with their digests and sizes, and an error for each other."""

    readable: list[Example]
    unreadable: list[ImageError]


def scan(source: Source, known: Mapping[str, Size] | None = None, decode: bool = True) -> Scan:
    """Reads every photo once.

    Args:
        source: The data set.
        known: Sizes by digest, for photos that an earlier scan decoded. Those are only hashed.
        decode: False to hash only, which is all that splitting needs.
    """

    def inspect(item: tuple[Example, Encoded]) -> Example | ImageError:
        example, encoded = item
        try:
            content = content_of(encoded, example.name)
            digest = digest_of(content)
            size = (known or {}).get(digest, (0, 0))
            if decode and not any(size):
                photo = Photo(content, example.name)
                photo.decode(1 / 8)  # Only decoding to the end finds a cut-off file.
                size = photo.size
        except ImageError as error:
            # A new error has no traceback, which would keep the file's bytes in memory.
            return ImageError(error.name, error.reason)
        return dataclasses.replace(example, digest=digest, width=size[0], height=size[1])

    result = Scan([], [])
    outcomes = map_ahead(inspect, source.items(), chunk_size=32)
    for outcome in progress_bar(outcomes, "Checking", len(source) or None):
        if isinstance(outcome, ImageError):
            result.unreadable.append(outcome)
        else:
            result.readable.append(outcome)
    return result


def content_of(encoded: Encoded, name: str) -> bytes:
    return encoded if isinstance(encoded, bytes) else read_bytes(Path(encoded), name)


def report_unreadable(location: str, unreadable: list[ImageError], readable: int) -> None:
    """Names the files that a job leaves out, and refuses a job that has none left."""
    listed = "; ".join(map(str, unreadable[:10]))
    if len(unreadable) > 10:
        listed += "; and more"
    if not readable:
        raise DataError(f"{location} has no readable photo. {listed}")
    if unreadable:
        warn(f"Skipped {len(unreadable)} unreadable file(s) of {location}: {listed}.")


def copies(examples: Iterable[Example]) -> list[list[Example]]:
    """The groups of byte-identical photos."""
    by_digest = defaultdict(list)
    for example in examples:
        by_digest[example.digest].append(example)
    return [group for group in by_digest.values() if len(group) > 1]
