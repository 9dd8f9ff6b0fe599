"""What goes beside a SavedModel: warmup requests, the server's configuration, and commands."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

from keras_deepconv._util import files
from keras_deepconv.errors import UsageError, first_line, some_of

MODEL_CONFIG = "models.config"


class ConfigEntry(NamedTuple):
    """A model's name on the server, and the folder where the server looks for it."""

    name: str
    base_path: str


def safe_name(name: str) -> str:
    """`name` in characters that are safe in a URL, a mount point and a file name."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_.") or "model"


def served_as(base: Path, name: str | None, must_match: bool = True) -> ConfigEntry:
    """The entry for `base` in its configuration, or the one that `write_config` would add.

    Raises:
        UsageError: If the configuration is damaged, or if `must_match` and it lacks `name`.
    """
    wanted = safe_name(name or base.resolve().name)
    path = base / MODEL_CONFIG
    if not path.exists():
        return _default_entry(wanted)
    config = model_server_config_pb2.ModelServerConfig()
    advice = "Correct it, or delete it to get a new one."
    try:
        text_format.Parse(path.read_bytes(), config)
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read {path} ({first_line(error)}). {advice}") from error
    entries = [ConfigEntry(one.name, one.base_path) for one in config.model_config_list.config]
    if not entries:
        raise UsageError(f"{path} lists no model. {advice}")
    for entry in entries:
        if entry.name in (name, wanted):
            return entry
    if name is not None and must_match:
        raise UsageError(
            f"{path} serves this folder as {some_of([entry.name for entry in entries])}, not as "
            f"{wanted!r}. Drop `name`, choose a new `output_dir`, or delete that file to rename it."
        )
    return entries[0]


def write_config(base: Path, name: str) -> None:
    """Leaves alone a configuration that is already there, since its user may have tuned it."""
    if not (base / MODEL_CONFIG).exists():
        config = model_server_config_pb2.ModelServerConfig()
        config.model_config_list.config.add(
            **_default_entry(name)._asdict(), model_platform="tensorflow"
        )
        files.write_text(base / MODEL_CONFIG, text_format.MessageToString(config))


def _default_entry(name: str) -> ConfigEntry:
    return ConfigEntry(name, f"/models/{name}")


def write_warmup(folder: Path, name: str, inputs: Mapping[str, Mapping[str, Any]]) -> None:
    """Writes one request for each signature, given a batch for each of its inputs."""
    folder.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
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


def docker_command(base: Path, entry: ConfigEntry) -> str:
    """The command that serves `base`.

    It leaves the server's batching off. That would merge the requests of different clients, and
    one corrupt file, or one input of another shape, would then fail them all.
    """
    source = _mount_field("source", str(base.resolve()))
    target = _mount_field("target", entry.base_path)
    return shlex.join(
        [
            *("docker", "run", "--rm", "-p", "127.0.0.1:8500:8500", "-p", "127.0.0.1:8501:8501"),
            *("--mount", f"type=bind,{source},{target},readonly"),
            *("tensorflow/serving", f"--model_config_file={entry.base_path}/{MODEL_CONFIG}"),
        ]
    )


def _mount_field(key: str, value: str) -> str:
    """Docker reads `--mount` as a row of CSV."""
    if "," not in value and '"' not in value:
        return f"{key}={value}"
    escaped = value.replace('"', '""')
    return f'"{key}={escaped}"'


def curl_command(name: str, other_inputs: Mapping[str, Any] | None = None) -> str:
    """The command that sends `photo.jpg`, and any `other_inputs`, to the server."""
    instance: Mapping[str, Any] = {"b64": "%s"}
    if other_inputs:
        instance = {"image_bytes": instance, **other_inputs}
    template = shlex.quote(json.dumps({"instances": [instance]}))
    url = shlex.quote(f"http://localhost:8501/v1/models/{name}:predict")
    # The photo goes through standard input, because it is too long for an argument of curl.
    return f"""printf {template} "$(base64 < photo.jpg | tr -d '\\n')" | curl -d @- {url}"""
