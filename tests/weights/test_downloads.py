"""Downloads, against a server on this machine's loopback address."""

import dataclasses
import errno
import hashlib
import http.server
import json
import threading

import h5py
import keras
import numpy as np
import pooch
import pytest

from keras_deepconv.applications import VGG16, preprocess_input
from keras_deepconv.errors import DownloadError, UsageError
from keras_deepconv.networks import registry
from keras_deepconv.weights import catalog
from keras_deepconv.weights.download import fetch_from_web
from keras_deepconv.weights.formats import read_checkpoint
from keras_deepconv.weights.records import KerasFiles, WebFile
from tests.support.samples import noise, run_python

CONTENT = bytes(range(256)) * 4000


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.send_header("ETag", f'"{sha256(self.server.content)}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        self.server.requests.append(self.path)
        self.do_HEAD()
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = self.server.content
        self.wfile.write(
            {"cut": content[: len(content) // 2], "garbled": content[::-1]}.get(fault, content)
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.content, running.faults, running.requests = CONTENT, [], []
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(params=[64, 8], ids=["whole hash", "first eight digits"])
def web_file(request):
    def make(server, *folders):
        urls = tuple(f"{server.url}/{folder}/w.bin" for folder in folders)
        return WebFile(urls, f"sha256:{sha256(server.content)[: request.param]}")

    return make


@pytest.mark.parametrize("fault", ["cut", "garbled"])
def test_a_bad_download_leaves_nothing_and_the_retry_works(
    fault, server, web_file, tmp_path, capsys
):
    server.faults = [fault]
    with pytest.raises(DownloadError):
        fetch_from_web(web_file(server, "a"))
    assert list((tmp_path / "models").iterdir()) == []

    assert fetch_from_web(web_file(server, "a")).read_bytes() == CONTENT
    fetch_from_web(web_file(server, "a"))
    assert len(server.requests) == 2
    printed = capsys.readouterr()
    assert "100%" in printed.err and printed.out == ""


def test_the_second_address_serves_when_the_first_fails(server, web_file):
    assert fetch_from_web(web_file(server, "missing", "b")).read_bytes() == CONTENT


def test_the_error_gives_the_address_and_a_place_that_then_works(server, web_file, tmp_path):
    file, place = web_file(server, "missing"), tmp_path / "models" / "w.bin"
    with pytest.raises(DownloadError) as caught:
        fetch_from_web(file)
    assert file.urls[0] in str(caught.value) and str(place) in str(caught.value)
    place.write_bytes(CONTENT[:100])
    with pytest.raises(DownloadError, match="there now has the wrong checksum"):
        fetch_from_web(file)
    place.write_bytes(CONTENT)
    assert fetch_from_web(file) == place


def test_a_damaged_cached_file_is_replaced(server, web_file):
    fetch_from_web(web_file(server, "a")).write_bytes(CONTENT[:100])
    assert fetch_from_web(web_file(server, "a")).read_bytes() == CONTENT


def test_a_full_disk_is_not_reported_as_a_failed_download(server, web_file, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", fail)
    with pytest.raises(OSError, match="No space left") as caught:
        fetch_from_web(web_file(server, "a", "b"))
    assert caught.value.filename == str(tmp_path / "models")
    assert list((tmp_path / "models").iterdir()) == []


FROM_THE_HUB = """
from keras_deepconv.weights.download import DownloadError, HubFile, fetch_from_hub
print(fetch_from_hub(HubFile("timm/present")))
try:
    fetch_from_hub(HubFile("timm/missing"))
except DownloadError as error:
    print(error)
"""


def test_a_hub_file_is_checked_against_the_hash_that_the_hub_lists(server, tmp_path):
    server.faults = ["garbled"]
    environment = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
    path, error = run_python(FROM_THE_HUB, HF_HUB_DISABLE_TELEMETRY="1", **environment).splitlines()
    assert (tmp_path / path).read_bytes() == CONTENT
    assert "huggingface.co/timm/missing/" in error
    assert str(tmp_path / "models" / "missing.safetensors") in error


def test_keras_reads_its_own_imagenet_file(server, tmp_path, monkeypatch):
    theirs = keras.applications.VGG16(weights=None, include_top=False)
    with h5py.File(tmp_path / "old.h5", "w") as file:  # In the layout of Keras 1 and 2.
        file.attrs["layer_names"] = [layer.name.encode() for layer in theirs.layers[1:]]
        for layer in theirs.layers[1:]:
            group = file.create_group(layer.name)
            names = [f"{layer.name}_{kind}:0" for kind in "Wb"][: len(layer.weights)]
            group.attrs["weight_names"] = names
            group.update(dict(zip(names, layer.get_weights(), strict=True)))
    server.content = (tmp_path / "old.h5").read_bytes()
    file = WebFile((f"{server.url}/notop.h5",), f"md5:{hashlib.md5(server.content).hexdigest()}")
    record = catalog.find_weights(registry.request_for("vgg16"), "imagenet")
    local = dataclasses.replace(record, source=KerasFiles("VGG16", file, file))
    monkeypatch.setattr(catalog, "WEIGHTS", (local,))

    x = preprocess_input(noise(32, 40)[None])
    for weights in ("imagenet", tmp_path / "old.h5"):
        ours = VGG16(include_top=False, weights=weights)
        assert len(ours.layers) == len(theirs.layers)
        np.testing.assert_allclose(ours(x), theirs(x), atol=1e-6)


def test_the_catalogue_agrees_with_its_publishers():
    import inspect

    models = pytest.importorskip("torchvision.models")
    timm = pytest.importorskip("timm")
    for record in catalog.WEIGHTS:
        json.dumps(dataclasses.asdict(record))
        name, source = record.network.replace("-torchvision", "").replace("-", "_"), record.source
        if isinstance(source, KerasFiles):
            module = inspect.getmodule(getattr(keras.applications, source.builder))
            assert (
                *source.urls,
                *source.without_top.urls,
            ) == (module.WEIGHTS_PATH, module.WEIGHTS_PATH_NO_TOP)
            for file in (source.full, source.without_top):
                assert file.checksum.removeprefix("md5:") in inspect.getsource(module)
        elif "torchvision" in record.names:
            theirs = models.get_model_weights(name).IMAGENET1K_V1
            scores = theirs.meta["_metrics"]["ImageNet-1K"]
            assert (record.scores[0].top1, record.scores[0].top5) == (
                scores["acc@1"],
                scores["acc@5"],
            )
            if name == "googlenet":
                assert source.urls == (theirs.url,)
            else:
                config = timm.get_pretrained_cfg(name)
                assert source.repository == config.hf_hub_id
                assert record.normalization.mean == pytest.approx(np.multiply(config.mean, 255))


def test_a_weights_path_may_start_with_a_tilde_and_may_not_be_a_bucket(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, name="only")])
    model.save_weights(tmp_path / "m.weights.h5")
    assert "only" in read_checkpoint("~/m.weights.h5").layers
    with pytest.raises(UsageError, match="on this machine"):
        read_checkpoint("gs://bucket/m.weights.h5")
