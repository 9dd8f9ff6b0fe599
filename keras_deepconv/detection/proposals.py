"""Region proposals: selective search (Uijlings et al. 2013), and those of a user's table."""

import contextlib
import os
from typing import Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv._util.digests import digest_of
from keras_deepconv._util.extras import missing_extra, require_extra
from keras_deepconv._util.files import Location
from keras_deepconv.data.scan import content_of
from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.formats.box_table import read_proposal_table
from keras_deepconv.errors import DataError, ImageError, UsageError, require_count
from keras_deepconv.images.reading import Photo, PhotoInput

SEARCH_SIZE = 400
_MOST_SEARCH_SIZE = 2000
# R-CNN uses superpixel sizes of 50 and 100 on photos of 500 pixels, and the GoogLeNet paper doubles
# them. These sizes cover the same share of a photo at SEARCH_SIZE.
_SUPERPIXELS = (64, 128)
_SIMILARITIES = (("Color", "Texture", "Size", "Fill"), ("Texture", "Size", "Fill"))
_SAME_IOU = 0.85
_CACHE = "proposals-2"  # Renumber it when the search, or the way photos are read, changes.


class Proposer:
    """Finds the regions of a photo that are worth classifying. Threads may share it.

    Args:
        search_size: The long side at which selective search runs; 0 for no search.
        table: A CSV of `file,xmin,ymin,xmax,ymax` with more proposals.
        cached: Whether to keep each photo's search on disk, under the hash of its content.
    """

    def __init__(
        self, search_size: int = SEARCH_SIZE, table: Location | None = None, cached: bool = False
    ) -> None:
        require_count("search_size", search_size, 0)
        if search_size and not regions.LEAST_SIDE <= search_size <= _MOST_SEARCH_SIZE:
            raise UsageError(
                f"`search_size` must be 0, or from {regions.LEAST_SIDE} to {_MOST_SEARCH_SIZE}."
            )
        self._search_size, self._is_cached = search_size, cached
        self._table = None if table is None else files.local_path(table, "proposals")
        self._listed: dict[str, np.ndarray] = {}
        if self._table is not None:
            if not self._table.is_file():
                raise DataError(f"`proposals` must be a CSV file; {self._table} is not one.")
            root, listed = read_proposal_table(self._table)
            for name, found in listed.items():
                self._listed[name] = self._listed[os.path.realpath(root / name)] = found

    def fingerprint(self) -> str | None:
        """Changes with the table's content."""
        return digest_of(self._table.read_bytes())[:12] if self._table else None

    def require_ready(self) -> None:
        if self._search_size:
            _opencv()
        elif self._table is None:
            raise UsageError("With `search_size` 0, the regions must come from `proposals`.")

    def __call__(self, source: PhotoInput, name: str) -> np.ndarray:
        self.require_ready()
        photo = Photo(source, name)
        # A file is looked up by its full path, since two folders may hold the same name.
        key = os.path.realpath(source) if isinstance(source, str | os.PathLike) else name
        if key not in self._listed and not self._search_size:
            raise ImageError(name, f"{self._table} has no proposals for it")
        found = [self._listed.get(key, np.zeros((0, 4), np.float32))]
        if self._search_size:
            found.append(self._cached(photo, source) if self._is_cached else self._search(photo))
        return checked_proposals(np.concatenate(found), photo)

    def _cached(self, photo: Photo, encoded: Any) -> np.ndarray:
        digest = digest_of(content_of(encoded, photo.name))
        folder = files.keras_home() / "keras_deepconv" / _CACHE / digest[:2]
        path = folder / f"{digest}-{self._search_size}.npy"
        with contextlib.suppress(OSError, ValueError, EOFError):
            return np.load(path)
        found = self._search(photo)
        # The home folder may be read-only, and the search is then simply repeated next time.
        with contextlib.suppress(OSError), files.replacing(path) as draft:
            np.save(draft, found)
        return found

    def _search(self, photo: Photo) -> np.ndarray:
        size = regions.with_long_side(photo.size, self._search_size)
        image = photo.decode(self._search_size / max(photo.size))
        pixels = regions.warp(image, photo.size, boxes.whole(photo.size), size)
        return regions.rescaled(selective_search(pixels), size, photo.size)


def checked_proposals(given: Any, photo: Photo) -> np.ndarray:
    """`given` with its corners in order, cut to the photo. Those below a pixel are dropped."""
    found = np.asarray(given, np.float32)
    if found.size and (found.ndim != 2 or found.shape[1] != 4 or not np.isfinite(found).all()):
        raise DataError(f"The proposals of {photo.name} must be rows of xmin, ymin, xmax, ymax.")
    if len(found) > regions.MOST_PROPOSALS:
        raise DataError(f"{photo.name} is past the limit of {regions.MOST_PROPOSALS} proposals.")
    found = boxes.intersection(boxes.in_order(found.reshape(-1, 4)), boxes.whole(photo.size))
    return found[(found[:, 2:] - found[:, :2] >= 1).all(1)]


def selective_search(pixels: np.ndarray) -> np.ndarray:
    """The "fast" strategy: two colour spaces, two superpixel sizes and two similarity measures."""
    cv2 = _opencv()
    parts = cv2.ximgproc.segmentation
    search = parts.createSelectiveSearchSegmentation()
    for space in (cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2Lab):
        search.addImage(cv2.cvtColor(pixels, space))
    for size in _SUPERPIXELS:
        search.addGraphSegmentation(parts.createGraphSegmentation(0.8, size, size))
    for names in _SIMILARITIES:
        measures = [
            getattr(parts, f"createSelectiveSearchSegmentationStrategy{n}")() for n in names
        ]
        search.addStrategy(parts.createSelectiveSearchSegmentationStrategyMultiple(*measures))
    # OpenCV's order is random, and differs from call to call.
    found = np.unique(search.process(), axis=0).astype(np.float32)
    found[:, 2:] += found[:, :2]
    return found[boxes.suppress(found, -boxes.areas(found), _SAME_IOU)]


def _opencv() -> Any:
    cv2 = require_extra("cv2", "Selective search")
    if not hasattr(getattr(cv2, "ximgproc", None), "segmentation"):
        raise UsageError(
            f"{missing_extra('opencv-contrib-python-headless', 'Selective search')} "
            "First uninstall every opencv package, since they overwrite each other."
        )
    return cv2
