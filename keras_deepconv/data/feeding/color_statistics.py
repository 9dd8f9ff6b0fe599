"""The mean colour and principal components of a user's training photos."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.data.feeding.feeds import LabelledPhotos
from keras_deepconv.data.source import Encoded, Example
from keras_deepconv.images.reading import Photo

_MOST_PHOTOS = 2000
_SAMPLE_SIDE = 32


@dataclass(frozen=True)
class ColorStatistics:
    """In RGB, 0-255. Each component is scaled by its standard deviation, as ImageNet's are."""

    mean: list[float]
    components: list[list[float]]


def color_statistics(photos: LabelledPhotos) -> ColorStatistics:
    """Measures an even sample of the photos, with the same number of pixels from each."""

    def sample(item: tuple[Example, Encoded]) -> np.ndarray:
        photo = Photo(item[1], item[0].name)
        image = photo.decode(256 / min(photo.size))
        # Nearest neighbour, since averaging would shrink the variance.
        return np.asarray(
            image.resize((_SAMPLE_SIDE, _SAMPLE_SIDE), Image.Resampling.NEAREST)
        ).reshape(-1, 3)

    chosen = evenly_spaced(photos.examples, _MOST_PHOTOS)
    pixels = np.concatenate(list(map_ahead(sample, photos.source.read(chosen)))).astype(float)
    variances, vectors = np.linalg.eigh(np.cov(pixels.T))
    components = (vectors * np.sqrt(variances.clip(0))).T[::-1]
    return ColorStatistics(pixels.mean(0).tolist(), components.tolist())
