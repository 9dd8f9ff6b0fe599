"""An export's folder, and its address on a server, as the `model` of `predict` and `evaluate`."""

import json
import shutil
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from keras_deepconv import Classifier, evaluate, explain, export_model, finetune
from keras_deepconv.cli.main import main
from keras_deepconv.errors import (
    DataError,
    DeepconvWarning,
    ImageError,
    ServingError,
    UsageError,
    WeightsError,
)
from tests.support.rest_stub import serving
from tests.support.samples import blobs, encoded, run_python, write_color_photos
from tests.support.tiny_networks import tiny_weights

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """It holds `photos`, their `run`, and its exports with every class (`all`) and one (`one`)."""
    root = tmp_path_factory.mktemp("served")
    write_color_photos(root / "photos", 10)
    finetune("tiny", root / "photos", root / "run", tiny_weights(root), mode="head", image_size=32)
    export_model(root / "run", root / "all")
    export_model(root / "run", root / "one", top_k=1)
    return root


@pytest.fixture(scope="module")
def _server(root):
    with serving(root / "all/1") as stub:
        yield stub


@pytest.fixture
def server(_server):
    _server.hidden, _server.script, _server.batches = set(), [], []
    return _server


@pytest.fixture(params=["base", "version", "address", "predict address"])
def model(request, root, server):
    places = {"base": root / "all", "version": root / "all/1", "address": server.url}
    return places.get(request.param, f"{server.url}/versions/1:predict")


def test_it_predicts_as_the_run_does(model, root):
    photos = [root / "photos/red/000.jpg", encoded(blobs(50, 70)), blobs(40, 40, 1)]
    served, original = Classifier(model), Classifier(root / "run")
    assert served.class_names == original.class_names
    np.testing.assert_allclose(
        served.probabilities(photos), original.probabilities(photos), atol=0.01
    )
    assert [p.label for p in served.predict(photos[0], 2)[0]] == [
        p.label for p in original.predict(photos[0], 2)[0]
    ]


def test_it_is_scored_without_the_photos_that_trained_it(model, root, tmp_path):
    found, expected = (
        evaluate(model, root / "photos", output_dir=tmp_path),
        evaluate(root / "run", root / "photos"),
    )
    assert found.held_out and found.left_out == expected.left_out > 0
    assert (found.per_class, found.top5, found.protocol) == (expected.per_class, 1, "center")


def test_a_bad_photo_costs_only_itself(model):
    good, corrupt = encoded(blobs(50, 70)), bytearray(encoded(blobs(50, 70)))
    corrupt[100] ^= 0xFF  # The decoder fails on the checksum, and with it the whole request.
    results = [r for _, r in Classifier(model).stream([good, b"junk", bytes(corrupt), good])]
    assert [isinstance(result, ImageError) for result in results] == [False, True, True, False]
    assert results[0] == results[3]


def test_an_export_with_few_answers_claims_no_more(root):
    classifier, photo = Classifier(root / "one"), root / "photos/red/000.jpg"
    assert [one.label for one in classifier.predict(photo)[0]] == ["red"]
    with pytest.raises(UsageError, match="returns only 1.*`top_k`"):
        classifier.probabilities(photo)
    report = evaluate(root / "one", root / "photos")
    assert (report.top1, report.top5) == (1, None)
    assert main(["evaluate", f"--model={root}/one", f"--data={root}/photos"]) == 0


def test_the_command_asks_a_server_in_batches_without_tensorflow(root, server):
    code = (
        "import sys; from keras_deepconv.cli.main import main\n"
        "assert main(['predict', sys.argv[2], '--model', sys.argv[1], '--format=json']) == 0\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    rows = json.loads(run_python(code, server.url, root / "photos"))
    assert all(row["predictions"][0]["label"] == Path(row["file"]).parent.name for row in rows)
    assert server.batches == [1, 16, 14]


def test_a_server_without_the_card_still_answers_and_is_not_called_held_out(root, server, tmp_path):
    server.hidden = {"model_card"}
    assert Classifier(server.url).predict(root / "photos/red/000.jpg")[0][0].label == "red"
    report = evaluate(server.url, root / "photos")
    assert (report.top1, report.images, report.held_out) == (1, 30, False)
    write_color_photos(tmp_path / "partly", 2, ("blue", "lime"))
    with pytest.warns(DeepconvWarning, match="never answered with 'lime'"):
        assert evaluate(server.url, tmp_path / "partly").top1 == 0.5
    other = write_color_photos(tmp_path / "other", 2, ("x", "y", "z"))
    with pytest.raises(DataError, match="Pass `class_names`"):
        evaluate(server.url, other)
    assert evaluate(server.url, other, class_names=["x", "y", "z"]).top1 == 1


ROW = {"labels": ["cat"], "classes": [0], "probabilities": [1.0], "error": ""}


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(500, {"error": "out of memory"})], "answered 500: out of memory"),
        ([(503, b"<html>")] * 3, "answered 503"),
        ([(302, b"")], "answered 302"),
        ([(200, b"<html>")], "did not answer as TF Serving does"),
        ([(200, {"predictions": []})], "did not answer as TF Serving does"),
        ([(200, {"predictions": [[0.1, 0.9]]})], "does not answer as a classifier"),
        ([(200, {"predictions": [ROW]})], "now serves other classes"),
        ([(400, {"error": "expected float"})] * 2, "does not take photos.*expected float"),
    ],
)
def test_a_servers_failure_is_one_clear_error(answers, message, server):
    classifier = Classifier(server.url)
    server.script = [lambda answer=answer: answer for answer in answers]
    with pytest.raises(ServingError, match=message):
        classifier.predict(blobs(40, 40))


def test_a_brief_outage_is_retried_and_a_slow_answer_times_out(server):
    classifier, released = Classifier(server.url, timeout=1), threading.Event()
    server.script = [lambda: (503, {"error": "loading"})]
    assert classifier.predict(blobs(40, 40))
    server.script = [lambda: (200, {"was_released": released.wait(30)})]
    with pytest.raises(ServingError, match="did not answer within 1 seconds"):
        classifier.predict(blobs(40, 40))
    released.set()


def test_a_wrong_address_says_what_to_check_and_keeps_the_password(server, capfd):
    with pytest.raises(ServingError, match="404.*models.config") as caught:
        Classifier(server.url.replace("//", "//me:secret@") + "2")
    assert "secret" not in str(caught.value)
    with pytest.raises(UsageError, match="/v1/models/"):
        Classifier(server.url.partition("/v1")[0])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}/v1/models/m"
        assert main(["evaluate", f"--model={address}", "--data=."]) == 1
    assert "Check that TF Serving is running" in capfd.readouterr().err


@pytest.mark.parametrize(
    "settings",
    [{"protocol": "crops10"}, {"precision": "bfloat16"}, {"preprocessing": "tf"}, {"timeout": 5}],
)
def test_settings_without_effect_are_refused(settings, root):
    with pytest.raises(UsageError, match=f"`{next(iter(settings))}` has no effect"):
        Classifier(root / "all", **settings)


def test_jobs_that_need_layers_and_ensembles_refuse_an_export(root, tmp_path):
    for job in (
        lambda: explain(root / "all", root / "photos/red", output_dir=tmp_path),
        lambda: export_model(root / "all", tmp_path),
        lambda: finetune(root / "all", root / "photos", tmp_path),
        lambda: Classifier([root / "all", root / "run"]),
    ):
        with pytest.raises(UsageError, match="Give the run folder"):
            job()


def test_a_graph_that_would_write_a_file_is_not_loaded(root, tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "image_bytes")])
    def serve(image_bytes):
        tf.cond(tf.size(image_bytes) > 0, lambda: tf.io.write_file(str(written), "x"), tf.no_op)
        return {"error": image_bytes}

    folder, written = tmp_path / "model", tmp_path / "written"
    tf.saved_model.save(tf.Module(), str(folder), serve)
    with pytest.raises(UsageError, match="`export` did not write"):
        Classifier(folder)
    shutil.copytree(root / "all/1/assets.extra", folder / "assets.extra")
    with pytest.raises(WeightsError, match="'WriteFile'"):
        Classifier(folder).predict(blobs(40, 40))
    assert not written.exists()


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.index"])
def test_a_damaged_export_is_named(name, root, tmp_path):
    path = shutil.copytree(root / "all/1", tmp_path / "1") / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(WeightsError, match="cut off or damaged"):
        Classifier(tmp_path)
