"""The formats that a classifier can be exported to. A new one is one module and one line here."""

from keras_deepconv.export.job import Target
from keras_deepconv.export.targets import litert, onnx, tf_serving

SAVED_MODEL = "saved_model"
TARGETS = {
    SAVED_MODEL: Target(tf_serving.write, ("float32", "bfloat16"), is_single_file=False),
    "litert": Target(litert.write, ("float32", "int8")),
    "onnx": Target(onnx.write),
}
