"""In a forked worker, a classifier answers or says at once what to do. It never hangs."""

import os

import pytest

from tests.support.samples import run_python

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

_IN_WORKER = """
import os, signal, sys

PHOTO = "tests/stored/v1/photos/red/0.png"

def build(model="run"):
    from keras_deepconv import Classifier
    return Classifier(f"tests/stored/v1/{model}")

def in_worker(get_classifier):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    signal.alarm(120)
    try:
        print(get_classifier().predict([PHOTO] * 3)[0][0].label, flush=True)
    except ValueError as error:
        print("refused" if "--preload" in str(error) else error, flush=True)
    sys.exit()
"""


def test_a_keras_model_answers_only_if_tensorflow_had_not_run_before_the_fork():
    code = """
import tensorflow as tf
in_worker(build)
tf.constant(1) + 1
in_worker(build)
classifier = build()
classifier.predict(PHOTO)
in_worker(lambda: classifier)
print(classifier.predict(PHOTO)[0][0].label)
"""
    assert run_python(_IN_WORKER + code).split() == ["red", "refused", "refused", "red"]


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_an_exported_file_answers_in_a_worker_without_tensorflow(suffix):
    pytest.importorskip("ai_edge_litert")
    code = f"""
classifier = build("vgg11-bn.{suffix}")
classifier.predict(PHOTO)
in_worker(lambda: classifier)
in_worker(lambda: build("vgg11-bn.{suffix}"))
print("tensorflow" in sys.modules or "keras" in sys.modules)
"""
    assert run_python(_IN_WORKER + code).split() == ["red", "red", "False"]
