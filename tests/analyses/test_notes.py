from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fieldmarks.analyses.notes import save_note
from fieldmarks.demo import SHORTCUT_SPECIES
from fieldmarks.errors import EditConflictError
from fieldmarks.tasks.store import Store
from support.small import FIRST, QUICK


def test_a_note_follows_its_concept_or_waits_for_it(demo):
    def named(**options):
        found = demo.discover(SHORTCUT_SPECIES, **{"limit": 30, **options})
        return {
            note.name: found.matrix().suggested_name(concept)
            for concept, note in found.notes().by_concept.items()
        }

    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    features = [found.matrix().suggested_name(concept) for concept in range(len(found.concepts))]
    found.note(features.index("watermark"), name="logo", verdict="spurious")
    found.note(features.index("tail tip"), name="tail")
    expected = {"logo": "watermark", "tail": "tail tip"}
    assert named(min_size=8) == named(components=6) == expected
    assert len(demo.discover(SHORTCUT_SPECIES, limit=30, eps=0.001).notes().unmatched) == 2
    assert named() == expected


def test_an_edit_under_another_grouping_does_not_move_a_note(demo):
    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    mark = found.shortcuts()[0].concept
    found.note(mark, name="watermark", verdict="spurious")
    before = found.notes().by_concept[mark]
    joined = demo.discover(SHORTCUT_SPECIES, limit=30, eps=0.6)
    (holder,) = joined.notes().by_concept
    assert (joined.labels == holder).sum() > (found.labels == mark).sum()
    joined.note(holder, text="checked")
    assert found.notes().by_concept == {mark: replace(before, text="checked")}


def test_notes_outlive_the_store(small):
    small.discover(FIRST, **QUICK).note(0, name="throat", text="checked")
    Store().free()
    assert small.discover(FIRST, **QUICK).notes().by_concept[0].text == "checked"


def test_simultaneous_edits_lose_nothing_silently(demo):
    found = demo.discover(SHORTCUT_SPECIES, limit=30)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda concept: found.note(concept, name=f"name {concept}"), range(4)))
    seen = found.notes().by_concept
    assert [seen[concept].name for concept in range(4)] == [f"name {concept}" for concept in range(4)]
    found.note(0, text="theirs")
    with pytest.raises(EditConflictError):
        save_note(demo.study, found.result, 0, name="mine", verdict=None, text="", replaces=seen[0])
    assert (found.notes().by_concept[0].name, found.notes().by_concept[0].text) == ("name 0", "theirs")
