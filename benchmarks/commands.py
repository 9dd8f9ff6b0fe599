"""Every command in a new process, on a usual input and on ten times as much."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import results, timing

WEIGHTS = f"--weights={results.CAFFEMODEL}"


def linked(paths, folder_of):
    for path in paths:
        folder_of(path).mkdir(parents=True, exist_ok=True)
        (folder_of(path) / path.name).symlink_to(path)


def jobs(root, tenth):
    """Each command's unit of work, and its arguments. `tenth` keeps one photo in ten."""
    step = 10 if tenth else 1
    photos, few, voc = root / "photos", root / "few", root / "voc"
    flowers = sorted(results.SHARED.glob("flowers/*/*.jpg"))
    linked(flowers[::step], lambda path: photos / path.parent.name)
    linked(flowers[:: 8 * step], lambda path: few / path.parent.name)
    for name in ("Annotations", "JPEGImages"):
        linked(
            sorted((results.SHARED / "bccd" / name).iterdir())[: 80 // step],
            lambda p: voc / p.parent.name,
        )
    many, some, cells = 800 // step, 100 // step, 80 // step

    header, *lines = (results.SHARED / "imagenet_val/labels.csv").read_text().splitlines()
    table = root / "labels.csv"
    table.write_text(
        "\n".join([header, *(f"{results.SHARED}/imagenet_val/{x}" for x in lines[::step])])
    )

    def out(name):
        return f"--output_dir={root / name}"

    data = f"--data={photos}"
    return {
        "check": (many, data),
        "predict": (many, photos, WEIGHTS),
        "finetune --mode=head": (many, data, WEIGHTS, out("head")),
        "finetune --epochs=1": (many, data, WEIGHTS, out("upper")),
        "train --epochs=1 --image_size=96": (many, data, out("scratch")),
        "evaluate": (500 // step, WEIGHTS, f"--data={table}", out("report")),
        "features": (many, data, WEIGHTS, out("features")),
        "svm --scales=": (many, data, WEIGHTS, out("svm")),
        "explain": (some, few, WEIGHTS, out("why")),
        "export": (1, f"--model={root / 'head'}", out("served")),
        "train-localizer --epochs=1": (cells, f"--data={voc}", WEIGHTS, out("localizer")),
        "localize": (many, photos, f"--model={root / 'localizer'}"),
        "train-detector --epochs=1": (cells, f"--data={voc}", WEIGHTS, out("detector")),
        "detect": (cells, voc / "JPEGImages", f"--model={root / 'detector'}", out("drawn")),
    }


def main():
    rows = {}
    for tenth in (True, False):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["KERAS_HOME"] = scratch
            for name, (count, *arguments) in jobs(Path(scratch), tenth).items():
                seconds, memory = timing.fresh_process(
                    sys.executable, timing.COMMAND, *name.split(), *arguments
                )
                rows.setdefault(name, [f"`{name}`"]).extend(
                    [count, f"{seconds:.1f}", f"{memory:.0f}"]
                )
                print(rows[name], file=sys.stderr)
    header = ["GoogLeNet", *["Photos", "Seconds", "Peak MB"] * 2]
    results.record("commands", header, list(rows.values()), ("openvino",))


if __name__ == "__main__":
    main()
