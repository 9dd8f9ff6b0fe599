"""The other libraries at their best settings, each from `uint8` RGB crops to class scores."""

import numpy as np
import tensorflow as tf
import torch
import torchvision
from torch.nn import functional

from keras_deepconv._util.extras import require_extra
from keras_deepconv._util.parallel import core_count
from keras_deepconv.inference.runtimes.openvino_graphs import import_openvino

torch.set_num_threads(core_count())
MEAN = np.array([123.675, 116.28, 103.53], np.float32)


def torchvision_model(network):
    options = {"aux_logits": False} if network == "googlenet" else {}
    model = getattr(torchvision.models, network)(init_weights=False, **options)
    return model.eval().to(memory_format=torch.channels_last)


def papers_googlenet():
    """torchvision's class, changed into the network that we run: 5x5 branches and LRN."""
    model = torchvision_model("googlenet")
    for module in model.modules():
        if hasattr(module, "branch3"):
            narrow = module.branch3[1].conv
            module.branch3[1].conv = torch.nn.Conv2d(
                narrow.in_channels, narrow.out_channels, 5, padding=2
            )
    model.maxpool1 = torch.nn.Sequential(model.maxpool1, _Lrn())
    model.maxpool2 = torch.nn.Sequential(_Lrn(), model.maxpool2)
    model.maxpool4 = torch.nn.MaxPool2d(3, 2, ceil_mode=True)
    return model.eval()


class _LrnFunction(torch.autograd.Function):
    """Exports as ONNX's own LRN op, for which both runtimes have a fast kernel."""

    @staticmethod
    def forward(_, x):
        return functional.local_response_norm(x, 5)

    @staticmethod
    def symbolic(graph, x):
        return graph.op("LRN", x, size_i=5).setType(x.type())


class _Lrn(torch.nn.Module):
    def forward(self, x):
        return _LrnFunction.apply(x)


def _normalized(crops):
    return (
        torch.from_numpy(crops)
        .permute(0, 3, 1, 2)
        .float()
        .sub_(torch.from_numpy(MEAN)[:, None, None])
    )


def in_torch(model):
    def run(crops):
        with torch.inference_mode():
            return model(_normalized(crops)).softmax(1)

    return run


def in_keras(model, preprocess):
    function = tf.function(lambda x: model(preprocess(tf.cast(x, tf.float32)), training=False))
    return lambda crops: function(crops).numpy()


def write_onnx(model, path):
    class FromPixels(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, x):
            return self.model((x.float() - torch.from_numpy(MEAN)).permute(0, 3, 1, 2)).softmax(1)

    example = torch.zeros((1, 224, 224, 3), dtype=torch.uint8)
    torch.onnx.export(
        FromPixels().eval(),
        (example,),
        path,
        input_names=["x"],
        dynamic_axes={"x": [0]},
        dynamo=False,
    )


def in_onnxruntime(path):
    onnxruntime = require_extra("onnxruntime", "This benchmark")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    session = onnxruntime.InferenceSession(path, options)
    return lambda crops: session.run(None, {"x": crops})


def in_openvino(path, batch, precision="f32", hint="LATENCY"):
    """With the throughput hint, images go one by one to parallel streams."""
    openvino = import_openvino()
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape([batch if hint == "LATENCY" else 1, 224, 224, 3])
    compiled = core.compile_model(
        model, "CPU", {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": hint}
    )
    if hint == "LATENCY":
        return compiled.create_infer_request().infer
    queue = openvino.AsyncInferQueue(compiled)

    def run(crops):
        for crop in crops:
            queue.start_async(crop[None])
        queue.wait_all()

    return run
