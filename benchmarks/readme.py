"""The README's headline figures, taken from the benchmarks' results."""

import textwrap

from tabulate import tabulate


def figures(results):
    """The README's table and the sentences around it, as Markdown."""

    def cell(benchmark, row, column):
        """The number in one cell, without the interval that may follow it."""
        table = results[benchmark]
        (found,) = (cells for cells in table["rows"] if cells[0] == row)
        return float(str(found[table["header"].index(column)]).split()[0])

    def times(benchmark, rows, column):
        return [cell(benchmark, row, column) for row in rows]

    on_batches = ("Classifier", "Keras in a tf.function", "torchvision, channels last", "OpenVINO")
    on_files = ("Classifier", "Keras: load_img and model.predict", "torchvision")
    steps = [cell("training_step", "vgg16", who) for who in ("Ours", "Keras", "torchvision")]
    rows = [
        ["VGG-16, batch 16", *times("batches", on_batches, "vgg16, 16")],
        ["GoogLeNet, batch 1", *times("batches", on_batches, "googlenet, 1")],
        ["GoogLeNet, one JPEG file", *times("photos_to_labels", on_files, "googlenet, one JPEG")],
        ["VGG-16, training step", *steps],
    ]
    header = ["Milliseconds an image", "Ours", "Keras", "torchvision", "OpenVINO"]

    machine = results["batches"]["machine"].partition(" (")[0]
    seconds = cell("finetuning", "Flowers, default", "Seconds")
    accuracy = cell("cross_validation", "`--mode=upper`", "Top-1 on all 800, %")
    mean_ap = cell("detection", "mAP", "`fast`")
    minutes = cell("detection", "Minutes for the run", "`fast`")
    before = f"Measured on {machine}, in float32, with the `all` extra."
    after = (
        f"With default flags, fine-tuning on 800 flower photos takes {seconds:.0f} seconds and "
        f"scores {accuracy:.0f}% in [cross-validation](docs/transfer.md). A detector for blood "
        f"cells trains in {minutes:.0f} minutes and reaches an mAP of {mean_ap:.2f}."
    )
    table = tabulate(rows, header, "github", floatfmt=".1f")
    return "\n\n".join([before, table, textwrap.fill(after, 100, break_on_hyphens=False)])
