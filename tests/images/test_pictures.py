"""Class names in pictures, with and without a font for their script."""

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image, features

from keras_deepconv.evaluation.confusion import confusion_picture
from keras_deepconv.features.overlay import heat_overlay
from keras_deepconv.images import fonts, pictures
from keras_deepconv.images.picture_names import picture_name
from tests.support.samples import blobs

# The first two sound the same, and the last two have the same letters.
NAMES = ["猫", "毛", "ねこ", "いぬ", "किल", "कलि"]
VOWEL, CONSONANT = "\N{DEVANAGARI VOWEL SIGN I}", "\N{DEVANAGARI LETTER KA}"
CHARACTERS = sorted(set("".join(NAMES) + " .0123456789…"))


def write_font(path):
    """A font in which each character is a bar of its own height."""
    glyphs = {".notdef": TTGlyphPen(None).glyph()}
    for index, character in enumerate(CHARACTERS):
        height = 40 * (index + 1)
        pen = TTGlyphPen(None)
        pen.moveTo((100, 0))
        for corner in ((100, height), (900, height), (900, 0)):
            pen.lineTo(corner)
        pen.closePath()
        glyphs[f"uni{ord(character):04X}"] = pen.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(c): f"uni{ord(c):04X}" for c in CHARACTERS})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=1000, descent=-200)
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.fixture
def installed(monkeypatch):
    """The list of this machine's font files, which starts empty."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fonts.installed_fonts.cache_clear()
    yield paths
    fonts.installed_fonts.cache_clear()


def bar_heights(text):
    """The height of each bar from left to right, in the units of `write_font`."""
    is_ink = np.asarray(pictures.text_image(text, 100).convert("L")) < 128
    return [round(height / 4) for height in is_ink.sum(0)[50::100]]


def heights_of(text):
    return [CHARACTERS.index(character) + 1 for character in text]


def test_an_installed_font_draws_the_name_and_a_damaged_one_is_passed_over(installed, tmp_path):
    (tmp_path / "a.ttf").write_bytes(b"no font")
    installed += [str(tmp_path / "a.ttf"), write_font(tmp_path / "bars.ttf")]
    assert pictures.drawable("ねこ") == "ねこ"
    assert pictures.font_for("ねこ 0.93", 12).path == installed[1]
    assert pictures.font_for("Ωμέγα", 12).path == fonts.default_font()
    assert bar_heights("猫ねこ") == heights_of("猫ねこ")
    assert bar_heights("猫 is said")[0] == heights_of("猫")[0]  # The font has no Latin letters.


@pytest.mark.skipif(not features.check("raqm"), reason="Pillow cannot shape text without FriBiDi")
def test_a_hindi_vowel_is_drawn_before_the_consonant_that_it_follows(installed, tmp_path):
    installed.append(write_font(tmp_path / "bars.ttf"))
    assert bar_heights(CONSONANT + VOWEL) == heights_of(VOWEL + CONSONANT)


def test_hindi_is_spelled_in_latin_letters_where_it_cannot_be_shaped(
    installed, tmp_path, monkeypatch
):
    installed.append(write_font(tmp_path / "bars.ttf"))
    monkeypatch.setattr(features, "check", lambda feature: False)
    assert pictures.drawable("किल").startswith("kil#")
    assert pictures.drawable("猫") == "猫"


@pytest.mark.parametrize("has_font", [True, False])
def test_every_picture_tells_the_classes_apart(has_font, installed, tmp_path):
    if has_font:
        installed.append(write_font(tmp_path / "bars.ttf"))
    crop = blobs(32, 32)

    def sheet(name):
        pictures.contact_sheet(tmp_path / "sheet.png", [crop], [[f"is {name}"]], "Title")
        return Image.open(tmp_path / "sheet.png")

    def matrix(name):
        return confusion_picture(np.array([0]), np.array([0]), [name])

    def overlay(name):
        return heat_overlay(crop, np.zeros((2, 2), "float32"), name)

    for draw in (sheet, matrix, overlay):
        assert len({draw(name).tobytes() for name in NAMES}) == len(NAMES)
    spellings = {pictures.drawable(name) for name in NAMES}
    assert len(spellings) == len(NAMES)
    assert has_font or all(spelling.isascii() for spelling in spellings)


def test_a_long_text_keeps_both_of_its_ends():
    assert pictures.shortened("first " + "x" * 40 + " last", 20) == "first …xxxxxxxx last"
    assert 180 < pictures.fitted_text_image("word " * 200, 13, 200).width <= 200


def test_a_picture_of_any_name_can_be_saved_in_its_folder(tmp_path):
    for name in ("猫" * 120 + ".jpg", "../../up.jpg", "a\0b:c.jpg"):
        (tmp_path / picture_name(name, "photo", "job")).touch()
    assert len(list(tmp_path.iterdir())) == 3
