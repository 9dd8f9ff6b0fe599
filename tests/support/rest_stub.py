"""A stand-in for TF Serving's REST predict API on loopback, written from its documentation."""

import base64
import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from keras_deepconv.errors import ExportError
from keras_deepconv.inference.served.session import session


class Stub:
    """Serves the SavedModel in `folder` as "m".

    Attributes:
        hidden: Signatures that it pretends not to have.
        script: Functions that answer the next requests in its place, with a status and a body.
        batches: The number of instances in each request so far.
    """

    def __init__(self, call):
        self.call, self.hidden, self.script, self.batches = call, set(), [], []

    def answer(self, path, request):
        if self.script:
            return self.script.pop(0)()
        if path not in ("/v1/models/m:predict", "/v1/models/m/versions/1:predict"):
            return 404, {"error": "Servable not found for request: Latest(other)"}
        name = request.get("signature_name", "serving_default")
        if name in self.hidden:
            return 400, {"error": f'Serving signature name: "{name}" not found in signature def'}
        instances = [_decoded(instance) for instance in request["instances"]]
        self.batches.append(len(instances))
        if isinstance(instances[0], dict):
            instances = {key: [one[key] for one in instances] for key in instances[0]}
        try:
            outputs = {key: _encoded(v.tolist()) for key, v in self.call(name, instances).items()}
        except (ExportError, KeyError) as error:
            return 400, {"error": str(error)}
        rows = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
        # With only one output, its name is left out.
        return 200, {"predictions": rows if len(outputs) > 1 else next(iter(outputs.values()))}


def _decoded(value):
    if not isinstance(value, dict):
        return value
    if set(value) == {"b64"}:
        return base64.b64decode(value["b64"])
    return {key: _decoded(one) for key, one in value.items()}


def _encoded(value):
    if isinstance(value, list):
        return [_encoded(one) for one in value]
    return value.decode() if isinstance(value, bytes) else value


@contextlib.contextmanager
def serving(folder):
    """Yields the stub, whose `url` is the model's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = stub.answer(self.path, request)
            with contextlib.suppress(ConnectionError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with session(folder) as call, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        stub = Stub(call)
        stub.url = f"http://127.0.0.1:{server.server_port}/v1/models/m"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield stub
        finally:
            server.shutdown()
