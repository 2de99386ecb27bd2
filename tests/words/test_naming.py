"""With a stand-in encoder, in which each known word is an axis of its own."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from fieldmarks import FieldmarksError
from fieldmarks.study.words import phrases_in
from fieldmarks.words.colours import COLOURS, colour_shares
from fieldmarks.words.naming import Appearance, Match, describe
from fieldmarks.words.writing import BLANK, close_ups, is_writing

AXES = ["beak", "wing", "head", "watermark", "gorget", "spotted", "plain"]


def encode(phrases):
    return np.array([[axis in phrase for axis in AXES] for phrase in phrases], float)


def described(colour="red", baseline=(), words=(), is_writing=False, **fits):
    own, usual = (np.array([dict(given).get(axis, 0) for axis in AXES]) for given in (fits, baseline))
    appearance = Appearance(own, usual, "bird", np.eye(len(COLOURS))[COLOURS.index(colour)])
    return describe(appearance, words, encode, lambda: is_writing)


def test_a_name_is_sure_only_with_a_clear_lead():
    assert described(beak=0.09, wing=0.04).suggestion.name == "beak"
    close = described(beak=0.09, wing=0.088).suggestion
    assert (close.name, close.words) == (None, ["beak", "wing"])
    assert described(beak=0.02).suggestion.words == []


def test_what_the_whole_photo_has_is_taken_off():
    assert described(beak=0.08, wing=0.09, baseline={"wing": 0.08}).suggestion.name == "beak"


def test_an_artefact_needs_a_better_fit_than_a_part():
    assert described(watermark=0.06).suggestion.words == []
    assert described(watermark=0.09).suggestion.name == "watermark"


def test_writing_is_named_as_such_but_never_over_a_sure_part():
    writing = described(watermark=0.03, is_writing=True)
    assert writing.suggestion.name == "watermark" and writing.match("Logo", encode) == Match.CLEAR
    assert described(beak=0.09, is_writing=True).suggestion.name == "beak"


def test_what_is_suggested_is_never_said_to_be_unused():
    faint = described(beak=0.048, wing=0.036, baseline={"wing": 0.03})
    assert faint.suggestion.words == ["beak", "wing"] and faint.match("red wing", encode) == Match.POSSIBLE


def test_own_words_join_the_vocabulary():
    assert described(gorget=0.1, head=0.06, words=["gorget"]).suggestion.name == "gorget"


@pytest.mark.parametrize(
    ("phrase", "match"),
    [
        ("red head", Match.CLEAR),
        ("Red face", Match.CLEAR),
        ("red", Match.CLEAR),
        ("red crest", Match.POSSIBLE),
        ("blue head", Match.NONE),
        ("red wing", Match.NONE),
        ("spotted head", Match.NONE),
        (" - ", Match.NONE),
    ],
)
def test_a_phrase_needs_its_thing_its_colour_and_its_quality(phrase, match):
    assert described(head=0.09, plain=0.02).match(phrase, encode) == match


@pytest.mark.parametrize("name", COLOURS)
def test_colours_go_by_their_usual_names(name):
    photo = Image.new("RGB", (40, 40), "teal")
    photo.paste(
        {"brown": "saddlebrown", "pink": "hotpink", "orange": "darkorange", "purple": "darkviolet"}.get(
            name, name
        ),
        (0, 0, 24, 40),
    )
    heat = np.zeros((10, 10), np.uint8)
    heat[:, :5] = 255
    assert colour_shares(photo, heat)[COLOURS.index(name)] > 0.95


def test_close_ups_stay_inside_the_photo():
    photo = Image.new("RGB", (300, 100), "white")
    photo.paste("red", (240, 80, 300, 100))
    assert np.asarray(close_ups([(photo, (0.9, 0.9, 1, 1))])).mean((0, 1)) == pytest.approx(
        (255, 0, 0), abs=3
    )


def test_a_blank_corner_is_no_writing_whatever_the_encoder_says():
    def said(photo):
        sheet = close_ups([(photo, (0.1, 0.1, 0.4, 0.3))])
        return is_writing(
            np.ones(1), sheet, lambda _: np.ones(1), lambda some: np.array([[one != BLANK] for one in some])
        )

    photo = Image.new("RGB", (224, 224), "olive")
    assert not said(photo)
    ImageDraw.Draw(photo).text((26, 34), "© Ann", "white", font_size=18)
    assert said(photo)


def test_a_list_is_read_as_people_type_it():
    assert phrases_in(" red  face,;white wing bar\r\nRed Face\n") == ["red face", "white wing bar"]
    with pytest.raises(FieldmarksError, match="commas between"):
        phrases_in("long " * 40)
