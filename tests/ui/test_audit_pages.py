"""From a finding to a proven repair, and concepts in words, in a real browser."""

import numpy as np
from playwright.sync_api import expect
from safetensors.torch import load

from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.words.names import Descriptions, concept_words
from fieldmarks.models.helpers import ENCODER
from fieldmarks.words.colours import COLOURS
from fieldmarks.words.naming import Appearance, Description, Suggestion
from support.servers import address, dashboard
from support.small import FIRST, QUICK


def test_a_finding_is_reviewed_repaired_and_proven(demo, visit):
    with dashboard() as (port, _):
        user = visit(address(port, "audit", demo))
        user.sees("2 problems")
        user.settles()
        user.page.get_by_role("button", name="Dismiss").nth(1).dblclick()
        user.sees("1 dismissed")
        user.page.reload()
        user.sees("1 problem,")
        assert "1 problem," in user.downloads("Download the report").read_text()
        user.clicks("Its 35 photos")
        user.sees("Its concept")
        assert user.downloads("CSV").read_text().count("\n") == 36
        user.page.go_back()
        user.sees("1 problem,")
        user.settles()
        user.page.get_by_role("button", name="Repair").first.dblclick()
        user.sees("Fixed: the model no longer depends on the cue")
        assert "fc.weight" in load(user.downloads("Download the checkpoint").read_bytes())
        assert "found no new shortcut" in user.downloads("Download the before-and-after report").read_text()
        user.clicks("Other repairs")
        expect(user.page.get_by_text("See its proof")).to_have_count(1)
        user = visit(address(port, "audit", demo, finding="mark-gone"))
        user.sees("doesn't have that finding")


def test_a_suggestion_is_accepted_with_one_click_and_a_download_is_announced(small, visit, monkeypatch):
    monkeypatch.setenv(ENCODER.variable, "someone/unfetched-encoder")
    found = small.discover(FIRST, **QUICK)
    with dashboard() as (port, _):
        user = visit(address(port, "concepts", small, **{"class": FIRST}))
        user.sees("No photo leaves this machine")
        nothing = Appearance(np.zeros(1), np.zeros(1), "bird", np.zeros(len(COLOURS)))
        said = [
            Suggestion(["throat"], True),
            *[Suggestion(["**[cap](x)** :smile:"], False)] * len(found.concepts),
        ]
        described = Descriptions([Description(nothing, one, 0, 0) for one in said])
        concept_words.put(described, found.study, found.result.run.selection, found.result.grouping)
        user.page.reload()
        user.sees("throat?")
        user.settles()
        user.page.get_by_role("button", name="Accept this name").dblclick()
        user.settles()
        unsure = user.page.get_by_role("button", name="cap").first
        assert unsure.inner_text().replace("\u2060", "") == "**[cap](x)** :smile:"
        notes = class_notes(found.study, found.result)
        assert {number: note.name for number, note in notes.by_concept.items()} == {0: "throat"}
        user.clicks("Classes")
        user.page.get_by_placeholder("Search the concepts").fill("Throat")
        user.page.keyboard.press("Enter")
        user.sees("1 concept for “Throat”")
