"""Class lists: ImageNet's, and those that come from a user's data."""

import functools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import resources

from keras_deepconv.errors import DataError, some_of


@dataclass(frozen=True)
class Classes:
    """A model's classes, in the order of its outputs.

    Attributes:
        ids: Each class's WordNet id, or its name in the user's data.
        labels: Each class's name for people to read.
    """

    ids: tuple[str, ...]
    labels: tuple[str, ...]

    @classmethod
    def named(cls, names: Iterable[str]) -> "Classes":
        """Makes classes called `names`. One of ImageNet's ids gets its first synonym as label."""
        ids = tuple(names)
        synonyms = imagenet_synonyms()
        return cls(ids, tuple(synonyms.get(name, (name,))[0] for name in ids))

    def __len__(self) -> int:
        return len(self.ids)

    def has(self, name: str) -> bool:
        """Whether `name` is some class's id or label, in any spelling."""
        return fold(name) in self._spellings

    @functools.cached_property
    def _spellings(self) -> frozenset[str]:
        return frozenset(map(fold, (*self.ids, *self.labels)))

    def indices_of(self, names: Sequence[str], owner: str = "The model") -> list[int]:
        """Finds each name's output by id, label or WordNet synonym, never by position.

        Args:
            names: The classes to find.
            owner: What has these classes, as the subject of an error message.

        Raises:
            DataError: If a name matches no class, or several.
        """
        exact = {name: index for index, name in enumerate(self.ids)}
        by_label: dict[str, set[int]] = defaultdict(set)
        by_synonym: dict[str, set[int]] = defaultdict(set)
        for index, (name, label) in enumerate(zip(self.ids, self.labels, strict=True)):
            by_label[fold(name)].add(index)
            by_label[fold(label)].add(index)
            words = imagenet_synonyms().get(name, ())
            for synonym in (*words, ", ".join(words)):
                by_synonym[fold(synonym)].add(index)

        indices, unknown = [], []
        for name in names:
            if name in exact:
                indices.append(exact[name])
                continue
            matches = sorted(by_label.get(fold(name)) or by_synonym[fold(name)])
            if len(matches) > 1:
                candidates = some_of([self.ids[index] for index in matches])
                raise DataError(f"Class {name!r} could be any of {candidates}; use one of those.")
            indices += matches
            if not matches:
                unknown.append(name)
        if unknown:
            raise DataError(
                f"{owner} has no class {some_of(unknown)}; it has {some_of(self.labels)}."
            )
        return indices


def fold(name: str) -> str:
    """The form in which two spellings of one class name are equal."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(".")
    return " ".join(plain.split())


@functools.cache
def imagenet_synonyms() -> dict[str, tuple[str, ...]]:
    """The synonyms of the 1,000 ILSVRC classes, by WordNet id, in output order. See NOTICE."""
    text = resources.files("keras_deepconv").joinpath("imagenet_classes.tsv").read_text("utf-8")
    rows = (line.split("\t") for line in text.splitlines())
    return {wordnet_id: tuple(words.split(", ")) for wordnet_id, words in rows}


@functools.cache
def imagenet_classes() -> Classes:
    return Classes.named(imagenet_synonyms())
