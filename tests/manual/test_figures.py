"""The figures in the README and the manual are those that the benchmarks recorded."""

import json
import re

import pytest

from benchmarks import results

STORED = json.loads(results.RESULTS.read_text())


@pytest.mark.parametrize("page", results.pages(), ids=lambda page: page.name)
def test_a_page_shows_the_recorded_results(page):
    text = page.read_text()
    assert results.with_results(text, STORED) == text, "Run `python -m benchmarks.results`."


def test_every_result_is_shown_and_every_table_has_a_result():
    text = "\n".join(page.read_text() for page in results.pages())
    assert set(re.findall(r"<!-- /(\w+) -->", text)) == {*STORED, results.README_FIGURES}


@pytest.mark.parametrize(
    ("benchmark", "row", "column", "value", "shown"),
    [
        ("batches", "Classifier", "vgg16, 16", "12.3", r"VGG-16, batch 16 +\| +12\.3 "),
        ("training_step", "vgg16", "Keras", "7.0", r"training step +\| +[\d.]+ \| +7\.0 "),
        ("finetuning", "Flowers, default", "Seconds", "777", r"777\sseconds"),
        ("cross_validation", "`--mode=upper`", "Top-1 on all 800, %", "51.2 (1 to 99)", "51%"),
        ("detection", "mAP", "`fast`", "0.123", r"mAP\sof\s0\.12"),
    ],
)
def test_a_new_result_reaches_the_readme(benchmark, row, column, value, shown):
    stored = json.loads(results.RESULTS.read_text())
    (cells,) = (cells for cells in stored[benchmark]["rows"] if cells[0] == row)
    cells[stored[benchmark]["header"].index(column)] = value
    assert re.search(shown, results.with_results((results.ROOT / "README.md").read_text(), stored))
