"""What goes beside a SavedModel: warmup requests, server configuration and commands."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

from keras_deepconv._util import files

MODEL_CONFIG, BATCHING_CONFIG = "models.config", "batching.config"
# The client package has no class for this message. Requests of up to 1,024 photos run 32 at a time.
_BATCHING = """\
max_batch_size { value: 1024 }
enable_large_batch_splitting { value: true }
max_execution_batch_size { value: 32 }
batch_timeout_micros { value: 2000 }
max_enqueued_batches { value: 64 }
num_batch_threads { value: 2 }
"""


def serving_name(name: str) -> str:
    """`name` in the characters that a URL's path and a container's mount point can hold."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_.") or "model"


def write_warmup(version: Path, name: str, inputs: Mapping[str, Mapping[str, Any]]) -> None:
    """One request for each signature, given a batch for each of its inputs."""
    path = version / "assets.extra" / "tf_serving_warmup_requests"
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, batches in inputs.items():
            log = prediction_log_pb2.PredictionLog()
            if signature == "classify":
                request = log.classify_log.request
                for serialized in batches["inputs"]:
                    request.input.example_list.examples.add().ParseFromString(serialized)
            else:
                request = log.predict_log.request
                for key, batch in batches.items():
                    request.inputs[key].CopyFrom(tf.make_tensor_proto(batch))
            request.model_spec.name, request.model_spec.signature_name = name, signature
            writer.write(log.SerializeToString())


def write_configs(base: Path, name: str) -> None:
    """Leaves alone a configuration that is already there, since its user may have tuned it."""
    models = model_server_config_pb2.ModelServerConfig()
    models.model_config_list.config.add(
        name=name, base_path=f"/models/{name}", model_platform="tensorflow"
    )
    for filename, text in (
        (MODEL_CONFIG, text_format.MessageToString(models)),
        (BATCHING_CONFIG, _BATCHING),
    ):
        if not (base / filename).exists():
            files.write_text(base / filename, text)


def configured_name(base: Path) -> str | None:
    """The name under which an earlier export to `base` is served."""
    if not (base / MODEL_CONFIG).is_file():
        return None
    config = model_server_config_pb2.ModelServerConfig()
    try:
        text_format.Parse((base / MODEL_CONFIG).read_bytes(), config)
    except text_format.ParseError:
        return None
    return next((model.name for model in config.model_config_list.config), None)


def docker_command(base: Path, name: str) -> str:
    inside = f"/models/{name}"
    source = str(base.resolve()).replace('"', '""')  # Docker reads the option as a row of CSV.
    return shlex.join(
        [
            *("docker", "run", "--rm", "-p", "127.0.0.1:8500:8500", "-p", "127.0.0.1:8501:8501"),
            *("--mount", f'type=bind,"source={source}",target={inside},readonly'),
            *("tensorflow/serving", f"--model_config_file={inside}/{MODEL_CONFIG}"),
            *("--enable_batching", f"--batching_parameters_file={inside}/{BATCHING_CONFIG}"),
        ]
    )


def curl_command(name: str, with_proposals: bool = False) -> str:
    instance = '{"b64": "%s"}'
    if with_proposals:
        instance = f'{{"image_bytes": {instance}, "proposals": [[0, 0, 200, 200]]}}'
    # Through standard input, because a photo is too long for an argument.
    body = f"""printf '{{"instances": [{instance}]}}' "$(base64 < photo.jpg | tr -d '\\n')\""""
    return f"{body} | curl -d @- {shlex.quote(f'http://localhost:8501/v1/models/{name}:predict')}"
