"""The photos that trained a model or chose it, in a form that travels inside the model.

`evaluate` leaves these photos out, so that a reported accuracy comes from unseen photos wherever
the model has been copied, exported or trained further. Imports no TensorFlow.
"""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

PROVENANCE_KEY = "seen_photos"
# With a million seen photos, one new photo in 280 million is mistaken for one of them.
_BYTES_PER_PHOTO = 6


@dataclass(frozen=True)
class SeenPhotos:
    """A set of photos, each known by the first bytes of its file's SHA-256."""

    prefixes: frozenset[bytes] = frozenset()

    @classmethod
    def of_digests(cls, digests: Iterable[str]) -> "SeenPhotos":
        return cls(frozenset(map(_prefix, digests)))

    @classmethod
    def stored_in(cls, provenance: Mapping[str, Any]) -> "SeenPhotos":
        """What `as_provenance` stored; empty for a model that does not say."""
        packed = base64.b64decode(provenance.get(PROVENANCE_KEY, ""))
        starts = range(0, len(packed), _BYTES_PER_PHOTO)
        return cls(frozenset(packed[start : start + _BYTES_PER_PHOTO] for start in starts))

    def as_provenance(self) -> dict[str, str]:
        return {PROVENANCE_KEY: base64.b64encode(b"".join(sorted(self.prefixes))).decode()}

    def __contains__(self, digest: str) -> bool:
        return _prefix(digest) in self.prefixes

    def __len__(self) -> int:
        return len(self.prefixes)

    def __or__(self, other: "SeenPhotos") -> "SeenPhotos":
        return SeenPhotos(self.prefixes | other.prefixes)


def _prefix(digest: str) -> bytes:
    return bytes.fromhex(digest[: 2 * _BYTES_PER_PHOTO])
