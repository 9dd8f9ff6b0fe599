"""Accuracy and cost of each test protocol, and what narrower numbers change."""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import results, timing
from keras_deepconv import Classifier, export_model
from keras_deepconv.data.opening import open_source
from keras_deepconv.evaluation.metrics import wilson_interval
from keras_deepconv.inference.runtimes.opening import open_runtime
from keras_deepconv.inference.scorer import Scorer
from keras_deepconv.models.arguments import choose_models
from keras_deepconv.protocols import PROTOCOLS

PHOTOS = results.SHARED / "imagenet_fullsize"
# Every n-th of the 200 photos, which are in class order.
STRIDES = {
    "center": 1,
    "crops10": 4,
    "dense": 4,
    "dense_multiscale": 20,
    "crops144": 20,
    "crops150": 20,
    "dense_and_crops": 20,
}


def protocol_table(runtimes):
    items, rows = list(open_source(PHOTOS).items()), []
    for name, stride in STRIDES.items():
        chosen = items[::stride]
        truths = np.array(runtimes[0].classes.indices_of([example.label for example, _ in chosen]))
        found = []
        for runtime in runtimes:
            scorer, scores = Scorer([runtime], PROTOCOLS[name]), []
            photos = ((None, path, example.name) for example, path in chosen)
            seconds = timing.seconds(functools.partial(scores.extend, scorer.score(photos)))
            found.append((np.array([row for _, row in scores]), seconds))
        # An ensemble is the mean of its members, so it need not run them again.
        found.append((found[0][0] + found[1][0], found[0][1] + found[1][1]))
        row = [name, len(chosen)]
        for scores, seconds in found:
            hits = int((scores.argmax(1) == truths).sum())
            row += [
                results.percent(hits / len(chosen), wilson_interval(hits, len(chosen))),
                f"{seconds / len(chosen):.3f}",
            ]
        rows.append(row)
    header = ["Protocol", "Photos", "GoogLeNet top-1", "s", "VGG-16 top-1", "s", "Both, top-1", "s"]
    results.record("protocols", header, rows, ("openvino",))


PANORAMA = """
import sys, numpy as np
from keras_deepconv import Classifier
classifier = Classifier("vgg16", "torchvision", protocol="dense")
classifier.predict(np.zeros((300, int(sys.argv[1]), 3), "uint8"))
"""


def cost_table(runtime):
    scorer, crops = Scorer([runtime], PROTOCOLS["crops144"]), np.zeros((144, 224, 224, 3), "uint8")
    photos = [(None, path, "") for path in sorted(PHOTOS.glob("*.JPEG"))[:2]]
    found = timing.interleaved(
        {
            "photos": lambda: list(scorer.score(photos)),
            "images": lambda: runtime.run_crops(crops),
        },
        3,
    )
    ordinary, panorama = (
        timing.fresh_process(sys.executable, PANORAMA, w)[1] for w in (400, 20_000)
    )
    rows = [
        [
            "A 144-crop photo over 144 ready images, GoogLeNet",
            f"{found['photos'] / 2 / found['images']:.2f}x",
        ],
        ["Peak memory of dense VGG-16 on 400 x 300", f"{ordinary:.0f} MB"],
        ["The same on 20,000 x 300", f"{panorama:.0f} MB"],
    ]
    results.record("protocol_costs", ["Cost", ""], rows, ("openvino",))


def precision_table():
    rows = []
    for network, weights in results.WEIGHTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            int8 = export_model(
                network, Path(scratch), weights, target="litert", precision="int8", data=PHOTOS
            )
            models = [Classifier(network, weights, precision=p) for p in ("float32", "bfloat16")]
            wide, *narrow = (
                c.probabilities(results.SHARED / "imagenet_val").argmax(1)
                for c in (*models, Classifier(int8.path))
            )
        rows.append([network, *(f"{np.mean(answers == wide):.1%}" for answers in narrow)])
    results.record(
        "precision",
        ["Same top class as float32", "bfloat16", "int8"],
        rows,
        ("openvino", "ai-edge-litert"),
    )


def main():
    choices = choose_models(list(results.WEIGHTS), list(results.WEIGHTS.values()))
    runtimes = [open_runtime(choice) for choice in choices]
    for runtime in runtimes:
        runtime.run_crops(np.zeros((16, 224, 224, 3), "uint8"))
    protocol_table(runtimes)
    cost_table(runtimes[0])
    precision_table()


if __name__ == "__main__":
    main()
