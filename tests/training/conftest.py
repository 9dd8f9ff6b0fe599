import pytest

from keras_deepconv.training import drivers, snapshots
from tests.support.samples import write_color_photos
from tests.support.tiny_networks import tiny_weights


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Tests must leave these unchanged; `color_photos` gives a copy of their own."""
    return write_color_photos(tmp_path_factory.mktemp("photos"), 16)


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return tiny_weights(tmp_path_factory.mktemp("weights"))


@pytest.fixture
def before_step(monkeypatch):
    """Has a function called once, just before the training step of the given number."""
    monkeypatch.setattr(snapshots, "_MOST_TIME_SAVING", float("inf"))  # Save after every epoch.
    advance, planned = drivers.Driver.advance, {}

    def advance_after_planned_call(driver, steps):
        planned.pop(driver.learner.steps_done() + 1, lambda: None)()
        advance(driver, steps)

    monkeypatch.setattr(drivers.Driver, "advance", advance_after_planned_call)
    return planned.__setitem__
