"""An ONNX file, which takes any number of crops at once."""

import json
from collections.abc import Sequence

from keras_deepconv._util.extras import require_extra
from keras_deepconv.export.job import Export, Settings
from keras_deepconv.export.single_file import SingleFile, crop_function
from keras_deepconv.inference.runtimes.exported import CARD_KEY
from keras_deepconv.models.saved import LabelledModel

_OPSET = 17


def write(models: Sequence[LabelledModel], settings: Settings) -> Export:
    tf2onnx = require_extra("tf2onnx", "Exporting to ONNX")
    require_extra("onnxruntime", "Exporting to ONNX")
    file = SingleFile(models[0], settings, ".onnx")
    with file.converting():
        function, spec = crop_function(file.graph, batch_size=None)
        model, _ = tf2onnx.convert.from_function(function, [spec], opset=_OPSET)
    model.metadata_props.add(key=CARD_KEY, value=json.dumps(file.card))
    return file.publish(model.SerializeToString())
