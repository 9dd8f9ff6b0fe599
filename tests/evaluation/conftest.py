import pytest

from keras_deepconv.models.saved import with_info
from tests.support.samples import COLORS, small_model


@pytest.fixture(scope="module")
def color_model():
    """An untrained model with the classes of the `color_photos` fixture."""
    return with_info(small_model(activation=None), list(COLORS), {})
