"""Running a model, beside keras.applications, torchvision, ONNX Runtime and OpenVINO."""

import functools
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import torch
import torchvision

from benchmarks import peers, results, timing
from keras_deepconv import Classifier, applications, export_model
from keras_deepconv.inference.served.session import session

PEERS = ("torch", "onnxruntime", "openvino", "ai-edge-litert")
PHOTOS = results.SHARED / "imagenet_fullsize"


def stock_keras(network):
    # Keras has no GoogLeNet, so there the peer is our plain model.
    builder = keras.applications.VGG16 if network == "vgg16" else applications.GoogLeNet
    return builder(weights=None)


def batches(network, scratch):
    """Milliseconds an image by column and job. Ours also crop from 256 and name the classes."""
    weights, onnx = results.WEIGHTS[network], str(scratch / f"{network}.onnx")
    in_torch = peers.torchvision_model(network)
    peers.write_onnx(in_torch if network == "vgg16" else peers.papers_googlenet(), onnx)
    int8 = export_model(network, scratch, weights, target="litert", precision="int8", data=PHOTOS)
    ours = {
        "Classifier": Classifier(network, weights),
        "Classifier without OpenVINO": Classifier(network, weights, runtime="tensorflow"),
        "Classifier, bfloat16": Classifier(network, weights, precision="bfloat16"),
        "Classifier, int8 LiteRT file": Classifier(int8.path),
    }
    theirs = {
        "Keras in a tf.function": peers.in_keras(
            stock_keras(network), keras.applications.vgg16.preprocess_input
        ),
        "torchvision, channels last": peers.in_torch(in_torch),
        "ONNX Runtime": peers.in_onnxruntime(onnx),
    }
    columns = {}
    with session(Path(export_model(network, scratch / network, weights).path)) as served:
        for batch in (1, 16):
            photos = np.random.default_rng(0).integers(256, size=(batch, 256, 256, 3), dtype="u1")
            crops = np.ascontiguousarray(photos[:, 16:240, 16:240])
            openvino = {
                "OpenVINO": peers.in_openvino(onnx, batch),
                "OpenVINO, bfloat16": peers.in_openvino(onnx, batch, "bf16"),
            }
            if batch > 1:
                openvino["streams"] = peers.in_openvino(onnx, batch, hint="THROUGHPUT")
            jobs = {name: functools.partial(c.predict, photos) for name, c in ours.items()}
            jobs["SavedModel"] = functools.partial(served, "pixels", photos)
            jobs |= {
                name: functools.partial(run, crops) for name, run in (theirs | openvino).items()
            }
            found = timing.interleaved(jobs, rounds=5 if network == "googlenet" else 3)
            found["OpenVINO"] = min(found["OpenVINO"], found.pop("streams", np.inf))
            columns[f"{network}, {batch}"] = {name: 1000 * t / batch for name, t in found.items()}
    return columns, ours, in_torch, int8.path


def whole_jobs(network, ours, in_torch):
    """From files to labels, the way that each library's own guide does it."""
    paths, model = (
        sorted(PHOTOS.glob("*.JPEG"))[:: 1 if network == "googlenet" else 4],
        stock_keras(network),
    )

    def with_keras(some):
        x = np.stack(
            [
                keras.utils.img_to_array(keras.utils.load_img(p, target_size=(224, 224)))
                for p in some
            ]
        )
        return model.predict(keras.applications.vgg16.preprocess_input(x), verbose=0).argmax(1)

    def with_torchvision(some):
        transform = torchvision.models.VGG16_Weights.IMAGENET1K_V1.transforms()
        with torch.inference_mode():
            for start in range(0, len(some), 16):
                x = torch.stack(
                    [
                        transform(torchvision.io.decode_image(p, "RGB"))
                        for p in some[start : start + 16]
                    ]
                )
                in_torch(x.contiguous(memory_format=torch.channels_last)).argmax(1)

    ways = {name: ours[name].predict for name in ("Classifier", "Classifier without OpenVINO")}
    ways |= {"Keras: load_img and model.predict": with_keras, "torchvision": with_torchvision}
    columns = {}
    for label, some, rounds in (("one JPEG", paths[:1], 5), ("a folder", paths, 1)):
        found = timing.interleaved(
            {name: functools.partial(way, some) for name, way in ways.items()}, rounds
        )
        columns[f"{network}, {label}"] = {name: 1000 * t / len(some) for name, t in found.items()}
    return columns


KERAS_PREDICT = """
import sys, keras
x = keras.utils.img_to_array(keras.utils.load_img(sys.argv[1], target_size=(224, 224)))[None]
keras.applications.VGG16(weights=sys.argv[2]).predict(keras.applications.vgg16.preprocess_input(x))
"""


def cold_starts(scratch, tflite):
    photo = next(PHOTOS.glob("*.JPEG"))
    stock_keras("vgg16").save_weights(scratch / "vgg16.weights.h5")
    jobs = {
        "`predict`, int8 GoogLeNet file": (timing.COMMAND, "predict", photo, f"--model={tflite}"),
        "`predict`, GoogLeNet": (
            timing.COMMAND,
            "predict",
            photo,
            f"--weights={results.CAFFEMODEL}",
        ),
        "`predict`, VGG-16": (
            timing.COMMAND,
            "predict",
            photo,
            "--model=vgg16",
            "--weights=torchvision",
        ),
        "keras.applications, VGG-16": (KERAS_PREDICT, photo, scratch / "vgg16.weights.h5"),
        "`import keras` alone": ("import keras",),
        "`models`": (timing.COMMAND, "models"),
    }
    found = {
        name: min(timing.fresh_process(sys.executable, *job) for _ in range(2))
        for name, job in jobs.items()
    }
    rows = [[name, f"{seconds:.2f}", f"{memory:.0f}"] for name, (seconds, memory) in found.items()]
    results.record("cold_start", ["A new process, one photo", "Seconds", "Peak MB"], rows, PEERS)


def record(name, columns):
    jobs = next(iter(columns.values()))
    rows = [[job, *(f"{column[job]:.1f}" for column in columns.values())] for job in jobs]
    results.record(name, ["Milliseconds an image", *columns], rows, PEERS)


def main():
    by_batch, by_job, files = {}, {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for network in results.WEIGHTS:
            columns, ours, in_torch, files[network] = batches(network, Path(scratch))
            by_batch |= columns
            by_job |= whole_jobs(network, ours, in_torch)
            del ours, in_torch
        record("batches", by_batch)
        record("photos_to_labels", by_job)
        cold_starts(Path(scratch), files["googlenet"])


if __name__ == "__main__":
    main()
