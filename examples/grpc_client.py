"""Asks TF Serving about photos over gRPC.

python examples/grpc_client.py localhost:8500 flowers a.jpg b.png
"""

import sys
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def predict(address: str, model: str, photos: list[bytes]) -> dict[str, np.ndarray]:
    """`labels`, `classes`, `probabilities` and `error`, each with a row for each photo."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(photos, tf.string))
    with grpc.insecure_channel(address) as channel:
        reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, 60)
    return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}


if __name__ == "__main__":
    address, model, *paths = sys.argv[1:]
    answer = predict(address, model, [Path(path).read_bytes() for path in paths])
    for row, path in enumerate(paths):
        best = f"{answer['labels'][row, 0].decode()} {answer['probabilities'][row, 0]:.3f}"
        print(path, answer["error"][row].decode() or best)
