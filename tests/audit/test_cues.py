import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from fieldmarks.audit import copies, duplicates, styles
from fieldmarks.audit.findings import Concerned, Finding
from fieldmarks.audit.joining import joined_across_classes, without_echoes
from fieldmarks.audit.objects import object_scores, two_sides
from fieldmarks.audit.regions import beside, box_mask, box_of
from fieldmarks.audit.sources import FileFacts, Sources, file_facts
from fieldmarks.audit.stamps import find_stamp
from fieldmarks.images.blocks import blockiness
from fieldmarks.images.clutter import pictures_of_nothing

PICTURES = pictures_of_nothing(23)[3:]


def measured(photo, name):
    return styles.measures(np.asarray(photo), blockiness(photo))[styles.MEASURES.index(name)]


@pytest.mark.parametrize("name", styles.STYLES)
def test_each_style_raises_its_own_measure_and_its_control_does_not(name):
    before, after, control = (
        np.median(
            [
                measured(styles.STYLES[name].change(photo, strength) if strength else photo, name)
                for photo in PICTURES[:5]
            ]
        )
        for strength in (0, 0.6, -0.6)
    )
    assert after > before + 0.1 and control < before + (after - before) / 4


def test_a_frame_is_found_but_not_a_plain_sky():
    mask, strength = styles.frame(np.asarray(ImageOps.expand(PICTURES[0], 12, "black")))
    assert strength > 30 and mask[:12].all() and mask[:, -12:].all() and not mask[14:-14, 14:-14].any()
    sky = Image.new("RGB", (256, 256), "skyblue")
    ImageDraw.Draw(sky).ellipse((40, 40, 216, 216), "brown")
    assert styles.frame(np.asarray(sky))[1] < 5


def test_a_stamp_has_the_same_pixels_and_what_lies_around_it_does_not():
    random, details, heats = np.random.default_rng(0), [], []
    for photo in PICTURES[:10]:
        x, y = random.integers(20, 200, 2).tolist()
        ImageDraw.Draw(photo := photo.copy()).text(
            (x, y), "W&", "white", font_size=24, stroke_width=3, stroke_fill="navy"
        )
        details.append(copies.detail(np.asarray(photo)))
        heats.append(255 * box_mask(tuple(np.array([x, y, x + 40, y + 30]) / 256), 28))
    strangers = [copies.detail(np.asarray(photo)) for photo in PICTURES[10:]]
    own, foreign = copies.copy_likeness(details, heats, strangers)
    assert own > 0.8 and foreign < 0.6
    assert copies.copy_likeness(strangers, heats, details)[0] < 0.6
    true = np.array(ImageDraw.Draw(photo).textbbox((x, y), "W&", font_size=24, stroke_width=3))
    found = find_stamp(details, heats).box_in(details[-1])
    assert 256 * np.array(found) == pytest.approx(true, abs=9)


def test_a_near_copy_is_told_from_another_thing_before_the_same_backdrop():
    photo, other = PICTURES[1], PICTURES[1].copy()
    other.paste(PICTURES[2].crop((0, 0, 110, 110)), (70, 70))
    copy = styles.compressed(ImageOps.mirror(photo.crop((12, 8, 250, 240))).resize((200, 190)), 70)
    assert duplicates.likeness(photo, copy) > duplicates.SAME_DETAIL > duplicates.likeness(photo, other)
    assert duplicates.likeness(*[Image.new("RGB", (9, 9))] * 2) == 0


def test_only_close_photos_of_different_groups_are_candidates():
    points = np.random.default_rng(0).normal(size=(40, 16))
    points[5], points[8] = points[4], points[6]
    assert {(4, 5)} <= (pairs := {*duplicates.candidate_pairs(points, np.arange(40) % 2)}) and (
        6,
        8,
    ) not in pairs


@pytest.mark.parametrize("seed", range(8))
def test_a_controls_place_is_inside_the_photo_and_clear_of_the_mark(seed):
    corner = np.random.default_rng(seed).choice([0, 0.4, 0.75], 2)
    mask = box_mask((*corner, *(corner + 0.25)), 40)
    moved = np.roll(mask, [-step for step in beside(mask, seed)], (0, 1))
    left, top, right, bottom = box_of(moved)
    assert not (moved & mask).any() and (right - left, bottom - top) == pytest.approx((0.25, 0.25))


def test_a_files_quality_and_camera_are_read(tmp_path):
    (exif := Image.Exif()).update({271: "Acme", 272: "One"})
    PICTURES[0].save(path := tmp_path / "photo.jpg", quality=63, exif=exif)
    assert file_facts(path, Image.open(io.BytesIO(path.read_bytes())).size) == FileFacts(
        256, 256, "JPEG", False, 63, "Acme One"
    )


def test_a_source_is_named_by_what_tells_it():
    def facts(number, camera):
        return FileFacts(300 + number % 7, 200, "JPEG", False, 90, camera)

    is_own = np.arange(60) < 20
    sign = Sources([facts(n, "A" if n < 19 else "BC"[n % 2]) for n in range(60)]).telling_sign(is_own)
    assert (sign.words, sign.has.sum()) == ("come from the camera A", 19)
    assert Sources([facts(n, "AB"[n % 2]) for n in range(60)]).telling_sign(is_own) is None


def finding(id, kind, label, files, weight, **fields):
    return Finding(
        id, kind, "problem", [label], "", "", dict.fromkeys(map(str, files), Concerned()), weight, **fields
    )


def test_one_cause_is_one_finding():
    cast = finding("cast", "whole-image", "a", range(30), 0.5)
    dull = finding("dull", "whole-image", "a", range(28), 0.3)
    lost_cue = finding("lost", "background", "b", range(30, 60), 0.3, turned=["a"] * 9)
    green = finding("green", "whole-image", "c", range(60, 90), 0.12)
    own = finding("own", "background", "c", range(60, 90), 0.3, turned=["a", "b"] * 5)
    assert without_echoes([cast, dull, green, lost_cue, own], 200) == [cast, own]
    marks = [finding(label, "mark", label, range(60), weight) for label, weight in (("a", 0.2), ("b", 0.4))]
    assert [one.labels for one in joined_across_classes([*marks, cast])] == [["a"], ["b", "a"]]


def test_of_two_backgrounds_that_mirror_each_other_the_one_that_never_varies_is_the_cue():
    water = replace(finding("water", "background", "a", range(30), 0.3, turned=["b"] * 9), sameness=0.99)
    nature = replace(finding("nature", "background", "b", range(30, 60), 0.6, turned=["a"] * 9), sameness=0.9)
    assert without_echoes([water, nature], 60) == [water]


def test_a_strong_blur_is_told_from_a_stronger_one_after_compression():
    def gauged(strength):
        blurred = (styles.compressed(blur.change(photo, strength), 92) for photo in PICTURES[:8])
        return np.median([blur.gauge(np.asarray(photo)) for photo in blurred])

    blur = styles.STYLES["blur"]
    assert (np.diff([gauged(strength) for strength in (0.1, 0.3, 0.5, 0.7, 0.9)]) > 0).all()


@pytest.mark.parametrize(("cosine", "is_parted"), [(0.1, True), (0.85, False)])
def test_an_object_is_parted_from_what_it_sits_among_but_a_heap_is_not(cosine, is_parted):
    thing, heap, rest = torch.tensor([[1, 0, 0], [cosine, (1 - cosine**2) ** 0.5, 0], [-0.6, -0.6, 0.5]])
    patches = heap.repeat(4, 14, 14, 1)
    patches[:, :4], patches[:, 5:10, 4:10] = rest / rest.norm(), thing
    patches = patches.flatten(1, 2)
    sides = two_sides(patches, attention=0.1 + (patches[..., 2] == 0) + 0.01 * torch.arange(196) / 196)
    assert (object_scores(patches, sides) > 0).sum() == 4 * (30 if is_parted else 140)


def test_a_coloured_veil_is_read_as_a_tint_of_its_colour_and_can_be_lifted():
    veiled = [Image.blend(photo, Image.new("RGB", photo.size, (200, 60, 220)), 0.3) for photo in PICTURES[:5]]
    tints = [name for name in styles.STYLES if styles.family(name) == "tint"]
    rises = {
        name: np.median(
            [
                measured(one, name) - measured(photo, name)
                for one, photo in zip(veiled, PICTURES, strict=False)
            ]
        )
        for name in tints
    }
    assert max(rises, key=rises.get) == "magenta tint"
    change = styles.STYLES["magenta tint"].change
    lifted = change(change(PICTURES[0], 0.4), -0.4)
    assert np.abs(np.asarray(lifted, int) - np.asarray(PICTURES[0])).max() <= 3
