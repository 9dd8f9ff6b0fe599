import numpy as np
import pytest

from keras_deepconv import Classifier
from keras_deepconv.errors import UsageError
from keras_deepconv.models.saved import with_info
from keras_deepconv.models.thresholds import thresholds_of
from tests.support.samples import blobs, small_model

PHOTO = blobs(40, 40)


def answering(probabilities, **thresholds):
    """A multi-label model of the classes a to d that always gives these probabilities."""
    model = small_model(4, side=32, activation=None)
    odds = np.array(probabilities) / (1 - np.array(probabilities))
    model.get_layer("top").set_weights([np.zeros((16, 4)), np.log(odds)])
    return with_info(model, list("abcd"), {"thresholds": thresholds}, multi_label=True)


def test_every_present_class_is_returned_best_first_under_any_names():
    model = answering([0.2, 0.9, 0.6, 0.4], a=0.1, b=0.95)
    classifier = Classifier(model, class_names=list("ABCD"))
    (found,) = classifier.predict(PHOTO, top_k=1)
    assert classifier.multi_label
    assert [(p.label, p.present) for p in found] == [("B", False), ("C", True), ("A", True)]
    assert [p.probability for p in found] == pytest.approx([0.9, 0.6, 0.2], abs=1e-5)


def test_an_ensemble_has_its_members_mean_threshold():
    members = [{"multi_label": True, "thresholds": {"a": 0.1, "b": 0.3}}, {"multi_label": True}]
    assert thresholds_of(members, ["b", "a"]) == pytest.approx([0.4, 0.3])
    assert thresholds_of([{}, {}], ["a"]) is None


def test_an_ensemble_cannot_mix_kinds():
    single = with_info(small_model(4, side=32, activation=None), list("abcd"), {})
    assert not Classifier(single).multi_label
    with pytest.raises(UsageError, match="cannot mix"):
        Classifier([single, answering([0.5] * 4)])
