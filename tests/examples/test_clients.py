"""The example clients and scripts."""

import base64
import http.server
import json
import os
import shlex
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from examples import grpc_client, paper_tables, rest_client
from keras_deepconv import Classifier, evaluate, export_model
from keras_deepconv.inference.served.session import session
from keras_deepconv.models.saved import with_info
from tests.support.samples import blobs, encoded, small_model

PHOTOS = [encoded(blobs(90, 120), "JPEG"), encoded(blobs(70, 70, 1)), b"junk"]


@pytest.fixture(scope="module")
def model():
    return with_info(small_model(activation=None), ["blue", "green", "red"], {})


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    return export_model(model, tmp_path_factory.mktemp("served"), name="colors")


def expected_labels(model):
    return [best.label for (best,) in Classifier(model).predict(PHOTOS[:2], 1)] + [""]


def test_the_grpc_client_fits_the_signature(model, exported):
    class Mock(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, _):
            with session(Path(exported.path)) as call:
                answer = call("serving_default", tf.make_ndarray(request.inputs["image_bytes"]))
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(v) for k, v in answer.items()}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Mock(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        answer = grpc_client.predict(f"127.0.0.1:{port}", "colors", PHOTOS)
    finally:
        server.stop(None)
    assert [label.decode() for label in answer["labels"][:, 0]] == expected_labels(model)


def test_the_rest_client_sends_what_tf_serving_documents():
    received = []

    class Mock(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.extend(
                [self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))]
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"predictions": []}')

    with http.server.HTTPServer(("127.0.0.1", 0), Mock) as server:
        threading.Thread(target=server.handle_request).start()
        rest_client.predict(f"http://127.0.0.1:{server.server_port}/v1/models/m", PHOTOS)
    assert received == [
        "/v1/models/m:predict",
        {"instances": [{"b64": base64.b64encode(p).decode()} for p in PHOTOS]},
    ]


def has_docker():
    return (
        bool(shutil.which("docker"))
        and not subprocess.run(["docker", "info"], capture_output=True).returncode
    )


def test_a_real_tf_serving_in_docker(model, exported):
    if not has_docker():
        pytest.skip("no Docker engine answers")
    _, _, *options = shlex.split(exported.docker)
    container = subprocess.check_output(["docker", "run", "--detach", *options], text=True).strip()
    try:
        for _ in range(60):
            try:
                rows = rest_client.predict("http://127.0.0.1:8501/v1/models/colors", PHOTOS)
                break
            except OSError:
                time.sleep(1)
        answer = grpc_client.predict("127.0.0.1:8500", "colors", PHOTOS)
    finally:
        subprocess.run(["docker", "stop", container], check=True)
    assert [row["labels"][0] for row in rows] == expected_labels(model)
    assert [label.decode() for label in answer["labels"][:, 0]] == expected_labels(model)


@pytest.mark.skipif(not os.environ.get("TF_SERVING_URL"), reason="TF_SERVING_URL is not set")
def test_a_real_tf_serving_that_is_already_running():
    """TF_SERVING_URL is the REST address of any of our exports, up to its name."""
    assert "/v1/models/" in urlsplit(os.environ["TF_SERVING_URL"]).path
    rows = rest_client.predict(os.environ["TF_SERVING_URL"], PHOTOS)
    assert [(bool(row["error"]), row["classes"][0] >= 0) for row in rows] == [(False, True)] * 2 + [
        (True, False)
    ]


def test_the_papers_tables_hold_the_errors_of_evaluate(color_photos, tmp_path):
    runs = []
    for network in ("googlenet", "googlenet", "vgg16", "vgg19"):
        runs.append(tmp_path / str(len(runs)) / "model.keras")
        runs[-1].parent.mkdir()
        small = small_model(side=32, seed=len(runs), activation=None)
        with_info(small, ["blue", "green", "red"], {"network": network}).save(runs[-1])
    first, second, *vggs = map(str, runs)

    found = paper_tables.tables(
        color_photos, [first, second], list(zip(("vgg16", "vgg19"), vggs, strict=True))
    )

    assert [len(rows) - 1 for rows in found.values()] == [6, 2, 2, 6, 3]
    assert [row[2] for row in found["GoogLeNet, Table 3"][1:]] == [1, 10, 144, 2, 20, 288]
    fused = evaluate(vggs, color_photos, protocol="dense_and_crops")
    assert found["VGG, Table 6: fusion"][-1][2] == pytest.approx(100 - 100 * fused.top1)
