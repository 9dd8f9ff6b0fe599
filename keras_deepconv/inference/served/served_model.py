"""What a SavedModel's folder and a server have in common. Imports no TensorFlow."""

import abc
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv.errors import ImageError, ServingError, UsageError
from keras_deepconv.images.file_objects import is_file_object, read_file_object
from keras_deepconv.images.reading import Photo, PhotoInput, content_of_file
from keras_deepconv.inference.runtimes.exported import CARD_VERSION
from keras_deepconv.labels import Classes
from keras_deepconv.models.kinds import CLASSIFIER
from keras_deepconv.models.seen_photos import PROVENANCE_KEY, SeenPhotos

CARD_SIGNATURE, CARD_INPUT = "model_card", "request"
PHOTOS_IN_A_REQUEST = 16
_BYTES_IN_A_REQUEST = 8 * 2**20

Tag = TypeVar("Tag")
Row = dict[str, Any]  # One photo's inputs or outputs, by name. Strings among outputs are decoded.


class Rejected(ServingError):
    """The model failed on what a request held."""


class ServedModel(abc.ABC):
    """One exported model.

    Attributes:
        card: Its model card, which a server does not give for an export of release 0.2.0.
        classes: Its classes. Without a card, it is empty.
    """

    library: str
    scale = None

    def __init__(self, name: str, card_text: str | bytes | None) -> None:
        self.name = name
        self.card: dict[str, Any] | None = None
        self.classes, self.provenance = Classes((), ()), dict[str, Any]()
        if card_text is not None:
            self._read_card(card_text)
        self._stored_labels = self.classes.labels

    @property
    def task(self) -> str:
        return self.provenance.get("task", CLASSIFIER)

    @abc.abstractmethod
    def digest(self) -> str:
        """Identifies the model, as well as that can be done."""

    @abc.abstractmethod
    def call(self, rows: Sequence[Row]) -> list[Row]:
        """Runs `serving_default`. It raises `Rejected` if the model fails on these inputs."""

    def answers(
        self, photos: Iterable[tuple[Tag, PhotoInput | ImageError, str]], batch_size: int
    ) -> Iterator[tuple[Tag, Row | ImageError]]:
        """For each `(tag, photo, name)`, in order, its outputs or why it has none."""
        group: list[tuple[Tag, bytes | ImageError, str]] = []
        size = 0
        for tag, photo, name in photos:
            content = encoded(photo, name)
            group.append((tag, content, name))
            size += len(content) if isinstance(content, bytes) else 0
            if len(group) == batch_size or size > _BYTES_IN_A_REQUEST:
                yield from self._answer_group(group)
                group, size = [], 0
        yield from self._answer_group(group)

    def answer_rows(self, rows: Sequence[Row], names: Sequence[str]) -> list[Row | ImageError]:
        """A file that is corrupt inside fails its whole request, so then each goes by itself."""
        try:
            outputs = self.call(rows) if rows else []
        except Rejected as error:
            if len(rows) > 1:
                pairs = zip(rows, names, strict=True)
                return [self.answer_rows([row], [name])[0] for row, name in pairs]
            self._require_an_answer(rows[0])
            return [ImageError(names[0], str(error))]
        return [self._checked(row, name) for row, name in zip(outputs, names, strict=True)]

    def _answer_group(self, group: Sequence[tuple[Tag, Any, str]]) -> Iterator[tuple[Tag, Any]]:
        good = [(content, name) for _, content, name in group if isinstance(content, bytes)]
        rows = [{"image_bytes": content} for content, _ in good]
        answers = iter(self.answer_rows(rows, [name for _, name in good]))
        for tag, content, _ in group:
            yield tag, next(answers) if isinstance(content, bytes) else content

    def _require_an_answer(self, row: Row) -> None:
        """Tells a bad photo from a model that fails on every request."""
        try:
            self.call([row | {"image_bytes": b""}])
        except Rejected as error:
            raise ServingError(
                f"{self.name} does not take photos as our exports do: {error}."
            ) from error

    def _checked(self, row: Any, name: str) -> Row | ImageError:
        scores = "probabilities" if self.task == CLASSIFIER else "scores"
        if not isinstance(row, Mapping) or not {"labels", "classes", scores, "error"} <= row.keys():
            raise ServingError(
                f"{self.name} does not answer as a {self.task} that `export` wrote, with `labels`, "
                f"`classes`, `{scores}` and `error`."
            )
        if row["error"]:
            return ImageError(name, row["error"])
        known = self._stored_labels
        for index, label in zip(row["classes"], row["labels"], strict=True):
            if known and index >= 0 and (index >= len(known) or not _is_label(label, known[index])):
                raise ServingError(f"{self.name} now serves other classes; open it again.")
        return dict(row)

    def _read_card(self, text: str | bytes) -> None:
        try:
            card = json.loads(text)
            require_known_version(card.get("format_version"), CARD_VERSION, self.name)
            self.classes = Classes(tuple(card["class_names"]), tuple(card["labels"]))
            members = card["models"]
            self.card, self.provenance = card, dict(members[0])
        except UsageError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ServingError(f"The model card of {self.name} is damaged.") from error
        # An ensemble has seen what any member has, which is known only if all of them say.
        self.provenance.pop(PROVENANCE_KEY, None)
        seen = SeenPhotos()
        for member in members:
            seen |= SeenPhotos.stored_in(member)
        if all(PROVENANCE_KEY in member for member in members):
            self.provenance |= seen.as_provenance()


def _is_label(served: str, stored: str) -> bool:
    return served == stored.encode("utf-8", "replace").decode()


def encoded(photo: PhotoInput | ImageError, name: str) -> bytes | ImageError:
    """A file goes as it is, as a client would send it. Pixels go as a PNG."""
    if isinstance(photo, ImageError):
        return photo
    try:
        if is_file_object(photo):
            photo = read_file_object(photo)[0]  # type: ignore[arg-type]
        if not (isinstance(photo, np.ndarray) or hasattr(photo, "getpixel")):
            content = content_of_file(photo, name)
            if not (isinstance(photo, bytes) and content.startswith(b"P6")):  # Data in memory.
                return content
        file = io.BytesIO()
        Photo(photo, name).decode().save(file, "PNG", compress_level=1)
    except ImageError as error:
        return error.with_traceback(None)
    return file.getvalue()
