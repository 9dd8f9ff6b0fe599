"""Keeps every benchmark's table in `results.json`, and copies it into the README and the docs.

A page holds a table between the lines `<!-- NAME -->` and `<!-- /NAME -->`. To refresh the pages,
run `python -m benchmarks.results`.
"""

import json
import platform
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate

from benchmarks import readme
from keras_deepconv._util import files
from keras_deepconv._util.parallel import core_count

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results.json"
README_FIGURES = "headline_figures"
SHARED = ROOT.parent / "shared" / "data"
CAFFEMODEL = SHARED / "weights" / "bvlc_googlenet.caffemodel"
WEIGHTS = {"googlenet": str(CAFFEMODEL), "vgg16": "torchvision"}


def percent(share, interval):
    return f"{100 * share:.1f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def _machine():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    features = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx512_bf16") if flag in info]
    cpu = name[1] if name else platform.processor()
    return f"{core_count()} cores of {cpu} ({', '.join(features)})"


def record(name, header, rows, peers=(), gpu=None):
    """Stores one table, with the machine and the versions of the `peers` that it compares with."""
    packages = ("keras", *peers) if gpu else ("tensorflow", "keras", *peers)
    stored = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    stored[name] = {
        "machine": gpu or _machine(),
        "versions": {package: version(package) for package in packages},
        "header": header,
        "rows": rows,
    }
    files.write_text(RESULTS, files.json_text(stored))
    print(markdown(stored[name]))
    refresh_docs()


def run_parts(parts, names):
    """Runs the named parts of a benchmark, or all, each with a folder of its own."""
    for part in parts:
        if part.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))


def markdown(result):
    table = tabulate(result["rows"], result["header"], "github", disable_numparse=True)
    versions = ", ".join(f"{package} {number}" for package, number in result["versions"].items())
    return f"{table}\n\nMeasured on {result['machine']}; {versions}."


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def with_results(text, stored):
    """The page `text`, with each marked part rewritten from the `stored` results."""
    parts = {name: markdown(result) for name, result in stored.items()}
    parts[README_FIGURES] = readme.figures(stored)
    for name, part in parts.items():
        before, start, rest = text.partition(f"<!-- {name} -->")
        if start:
            end = rest.index(f"<!-- /{name} -->")
            text = f"{before}{start}\n\n{part}\n\n{rest[end:]}"
    return text


def refresh_docs():
    stored = json.loads(RESULTS.read_text())
    for page in pages():
        files.write_text(page, with_results(page.read_text(), stored))


if __name__ == "__main__":
    refresh_docs()
