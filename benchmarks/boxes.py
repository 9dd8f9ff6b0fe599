"""Localisation and detection on BCCD with default flags, and opening a large COCO file."""

import functools
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np

import keras_deepconv
from benchmarks import results, timing
from keras_deepconv.detection import boxes
from keras_deepconv.detection.formats.opening import open_boxes

BCCD = results.SHARED / "bccd"
# Runs in a fresh process. It prints the seconds, the boxes and the peak memory in MB.
OPEN_AND_MEASURE = """
import pathlib, re, sys, time
from keras_deepconv.detection.formats.opening import open_boxes
start = time.perf_counter()
source = open_boxes(sys.argv[1]).keep(None, background=True)
seconds = time.perf_counter() - start
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(seconds, sum(len(source.objects_of(e)) for e, _ in source.items()), int(peak) / 1024)
"""


def mean_box_error():
    source = open_boxes(BCCD).keep(["WBC"], background=False)
    training, test = (
        [source.objects_of(example).boxes for example, _ in source.items(split)]
        for split in ("train", "test")
    )
    mean = np.concatenate(training).mean(0, keepdims=True)
    overlaps = np.array([boxes.iou(mean, truths).max() for truths in test])
    return np.mean(overlaps <= boxes.MATCHING_IOU), overlaps.mean()


def localization(scratch):
    def row(label, error, iou, seconds=None):
        return [label, f"{100 * error:.1f}", f"{iou:.2f}", f"{seconds:.0f}" if seconds else ""]

    rows = [row("The mean training box", *mean_box_error())]
    for label, network, settings in (
        ("GoogLeNet", "googlenet", {}),
        ("VGG-16, `--epochs=10`", "vgg16", {"epochs": 10}),
    ):
        start, weights = time.perf_counter(), results.WEIGHTS[network]
        test = keras_deepconv.train_localizer(
            network, BCCD, scratch / network, weights, classes=["WBC"], **settings
        ).test
        rows.append(row(label, test["error"], test["mean_iou"], time.perf_counter() - start))
    for protocol in ("center", "dense"):
        test = keras_deepconv.evaluate(scratch / "googlenet", BCCD, protocol=protocol)
        rows.insert(-1, row(f"GoogLeNet, `--protocol={protocol}`", test.error, test.mean_iou))
    header = ["The white cell, 68 test photos", "Error, %", "Mean IoU", "Seconds to train"]
    results.record("localization", header, rows, ("openvino",))


def detection(scratch):
    os.environ["KERAS_HOME"] = str(scratch)  # The first run's time includes its search.
    columns, minutes = {}, []
    for mode, settings in (("fast", {}), ("warp", {"precision": "bfloat16"})):
        start = time.perf_counter()
        columns[mode] = keras_deepconv.train_detector(
            "googlenet", BCCD, scratch / mode, results.CAFFEMODEL, mode=mode, **settings
        ).test
        minutes.append(f"{(time.perf_counter() - start) / 60:.1f}")
    detectors = {mode: keras_deepconv.Detector(scratch / mode) for mode in columns}
    photo = BCCD / "JPEGImages/BloodImage_00007.jpg"
    proposals = [np.random.default_rng(0).permutation(detectors["fast"].propose(photo))[:300]]
    jobs = {mode: functools.partial(d.predict, photo, proposals) for mode, d in detectors.items()}
    seconds = timing.interleaved(jobs | {"search": lambda: detectors["fast"].propose(photo)}, 3)
    fast, warp = columns.values()
    rows = [
        [
            f"{a['label']}: AP",
            *(f"{c['average_precision']:.3f}" for c in (a, b)),
            f"{a['proposal_recall']:.3f}",
        ]
        for a, b in zip(fast["per_class"], warp["per_class"], strict=True)
    ]
    rows += [
        ["mAP", f"{fast['map']:.3f}", f"{warp['map']:.3f}", f"{fast['proposal_recall']:.3f}"],
        ["Minutes for the run", *minutes, ""],
        ["Milliseconds a photo", *(f"{1000 * value:.0f}" for value in seconds.values())],
    ]
    search = f"Search: recall of {fast['proposals_per_image']:.0f} a photo"
    header = ["GoogLeNet, 72 test photos", "`fast`", "`warp`", search]
    results.record("detection", header, rows, ("openvino", "opencv-contrib-python-headless"))


def write_coco(root, count):
    """`count` photos with ten boxes each. The photos are links to a few copies of a real one."""
    (root / "images").mkdir(parents=True)
    names = [f"{number:012}.jpg" for number in range(count)]
    for number, name in enumerate(names):
        if number % 10_000 == 0:  # File systems limit the links to one file.
            original = shutil.copy(BCCD / "JPEGImages/BloodImage_00007.jpg", root / "images" / name)
        else:
            os.link(original, root / "images" / name)
    bboxes = np.random.default_rng(0).uniform(1, 230, (10 * count, 4)).round(2).tolist()
    content = {
        "images": [
            {"id": number, "file_name": name, "width": 640, "height": 480}
            for number, name in enumerate(names)
        ],
        "annotations": [
            {"id": n, "image_id": n % count, "category_id": n % 80, "bbox": bbox, "iscrowd": 0}
            for n, bbox in enumerate(bboxes)
        ],
        "categories": [{"id": number, "name": f"class {number}"} for number in range(80)],
    }
    (root / "instances.json").write_text(json.dumps(content))
    return root / "instances.json"


def large_coco(scratch):
    rows = []
    for count in (10_000, 100_000):
        command = [sys.executable, "-c", OPEN_AND_MEASURE, write_coco(scratch / str(count), count)]
        seconds, found, peak = map(
            float, subprocess.check_output(command, cwd=results.ROOT).split()
        )
        assert found == 10 * count
        rows.append([f"{count:,}", f"{found:,.0f}", f"{seconds:.1f}", f"{peak:.0f}"])
    header = ["Photos", "Boxes", "Seconds to open", "Peak memory, MB"]
    results.record("large_coco", header, rows, ("msgspec", "pillow"))


if __name__ == "__main__":
    results.run_parts((localization, detection, large_coco), sys.argv[1:])
