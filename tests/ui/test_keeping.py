"""Nothing that a user made is lost or changed, and what they send is what they saw. In a real browser."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import fieldmarks
from fieldmarks.analyses.audit.running import Audit, model_audit
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.shortcuts import shortcuts
from fieldmarks.audit.findings import Concerned, Finding
from fieldmarks.study.annotations import annotation_sets
from fieldmarks.study.notes import saved_notes
from fieldmarks.study.outlines import add_outline, coco_file, saved_outlines
from fieldmarks.study.study import is_saved
from fieldmarks.tasks import queue
from fieldmarks.tasks.store import Store
from fieldmarks.ui.photo_watch import DELAY_SECONDS, MANY_PHOTOS
from fieldmarks.ui.waiting import STOPPED_SECONDS
from support.servers import address, until
from support.small import FIRST, SECOND, open_small

SQUARE = [(0.2, 0.2), (0.6, 0.2), (0.6, 0.6), (0.2, 0.6)]
ONE_PASS = {"class": FIRST, "photos": "all", "recipe": "default"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("kept")


@pytest.fixture
def small(folders, own_folders, photos, monkeypatch):
    """A new study for each test, in folders that all of them share with one server."""
    for name in ("home", "cache"):
        monkeypatch.setenv(f"FIELDMARKS_{name.upper()}", str(folders / name))
    return open_small(photos)


@pytest.fixture
def opens(small, serve, visit):
    return lambda page, **parameters: visit(address(serve(), page, small, **parameters))


@contextmanager
def held(request):
    """The job is queued, but no worker can take it before the block ends."""
    with queue._work_lock(id := queue.job_id(request)):
        queue.submit(request)
        yield id


def test_an_outline_gets_the_name_in_the_field_and_leaves_the_other_annotations(small, opens, tmp_path):
    add_outline(small.study, f"{FIRST}/1.jpg", "beak", SQUARE)
    small.annotate(own := shutil.copy(coco_file(small.study), tmp_path / "parts.json"))
    small.discover(FIRST, recipe="default")
    user = opens("scores", view="outline", file=f"{FIRST}/0.jpg", **ONE_PASS)
    field, rows = user.page.get_by_label("Feature to outline"), user.page.get_by_role("button", name="Remove")
    for name in ("logo", "tail"):
        field.fill(name)
        user.drags(*SQUARE)
    field.fill("")
    user.drags(*SQUARE[:3])
    user.page.keyboard.type("wing\n")
    expect(rows).to_have_count(3)
    assert [one.feature for one in saved_outlines(small.study)] == ["beak", "logo", "tail", "wing"]
    user.clicks_twice("Remove")
    assert [one.feature for one in saved_outlines(small.study)] == ["beak", "tail", "wing"]
    user.page.get_by_role("button", name="Bring back").click()
    expect(rows).to_have_count(3)
    user.drags((0.1, 0.1), (0.9, 0.9))
    user.sees("That line encloses nothing")
    user.clicks("Dismiss")
    expect(user.page.get_by_role("alert")).to_have_count(0)
    expect(rows).to_have_count(3)

    user.clicks("Score against the outlines")
    assert "logo" in user.downloads("Download as CSV").read_text()
    user.clicks("Annotations")
    user.clicks("Add other annotations")
    (tmp_path / "other.json").write_text(own.read_text().replace("1.jpg", "elsewhere.jpg"))
    user.types("Annotation file or folder", str(tmp_path / "other.json"))
    user.clicks("Add these annotations")
    user.sees("match none of the study's photos")
    small.study.refresh()
    assert annotation_sets(small.study) == [str(own), str(coco_file(small.study))]


def test_a_second_editor_replaces_a_note_or_a_title_only_on_purpose(small, opens):
    found = small.discover(FIRST, recipe="default")
    user = opens("concepts", **ONE_PASS)
    user.settles()
    user.clicks("Name it")
    user.types("Name", "mine")
    found.note(0, name="theirs")
    for _ in range(2):
        user.clicks_twice("Save")
        user.sees("Someone else saved a note")
        assert [note.name for note in saved_notes(small.study)] == ["theirs"]
    user.clicks("Replace theirs with mine")
    expect(user.page.get_by_role("dialog")).to_have_count(0)
    assert [note.name for note in saved_notes(small.study)] == ["mine"]

    user.clicks("Classes")
    user.clicks("Manage")
    user.types("Title", "My title")
    small.study.rename("Their title", replaces=small.study.record.title)
    user.clicks("Save")
    user.clicks("Keep theirs")
    expect(user.page.get_by_role("heading", level=1)).to_have_text("Their title")


def goes_on_typing(user, job, field, keys):
    """In the very same field, once the page has had time to learn that the job is done."""
    until(lambda: queue.find(job).state == "done")
    user.page.wait_for_timeout(1500 * STOPPED_SECONDS)
    assert field.evaluate("field => field === document.activeElement")
    user.page.keyboard.type(keys)


def test_what_is_being_typed_outlasts_a_job_and_the_job_says_where_and_when_it_ran(small, opens):
    with held(predict_sample.request(small.study)) as id:
        user = opens("classes")
        queue.update(id, lambda job: replace(job, state="running", device="On 2 CPU cores", submitted=1))
        user.sees("On 2 CPU cores")
        opens("jobs").sees(f"{small.study.record.title} · On 2 CPU cores")
        user.clicks("Cancel")
        user.sees("cancelled. What was finished is kept")
        opens("jobs").sees(" s ago")
        user.clicks("Manage")
        user.page.get_by_label("Title").click()
        user.page.get_by_label("Title").fill("Half a ti")
        typing = user.page.evaluate_handle("document.activeElement")
    queue.submit(predict_sample.request(small.study))  # someone else resumes it
    goes_on_typing(user, id, typing, "tle")
    expect(user.page.get_by_label("Title")).to_have_value("Half a title")
    user.closes_dialog()
    user.sees("% right")
    expect(user.page.get_by_text("cancelled.")).to_have_count(0)

    result = small.discover(FIRST, recipe="default").result
    with held(shortcuts.request(small.study, result.run.selection, result.grouping, None)) as id:
        user = opens("concepts", concept=0, **ONE_PASS)
        user.clicks("Name it")
        user.page.get_by_label("Note", exact=True).click()
        user.page.keyboard.type("half a thou")
        typing = user.page.evaluate_handle("document.activeElement")
    goes_on_typing(user, id, typing, "ght")
    user.clicks("Save")
    user.sees("The class's probability")
    assert until(lambda: saved_notes(small.study))[0].text == "half a thought"


def test_a_deleted_study_takes_no_note_and_comes_back_whole(small, opens):
    small.discover(FIRST, recipe="default").note(0, name="throat")
    writer, deleter = opens("concepts", **ONE_PASS), opens("classes")
    writer.clicks("Name it")
    writer.types("Name", "wing")
    deleter.clicks("Manage")
    deleter.clicks("Delete the study")
    deleter.sees("It goes for everyone")
    assert is_saved(small.study.id)
    deleter.clicks("Yes, delete it")
    deleter.sees("Deleted studies")
    writer.clicks("Save")
    writer.sees("has been deleted, so nothing was saved")
    assert not small.study.folder.exists()
    deleter.page.go_back()
    deleter.sees("There is no such study")
    deleter.clicks("Restore")
    deleter.sees("16 photos ·")
    writer.clicks("Save")
    expect(writer.page.get_by_role("dialog")).to_have_count(0)
    assert [note.name for note in saved_notes(small.study)] == ["throat", "wing"]


def test_trying_another_output_changes_neither_the_accuracy_nor_what_the_class_opens_with(small, opens):
    own = small.classes()[FIRST]
    small.discover(FIRST, recipe="default")
    user = opens("concepts", **ONE_PASS)
    user.clicks("Settings")
    user.page.get_by_label("Model output").click()
    user.page.get_by_role("option").last.click()
    user.sees("Count this output as the class's right answer")
    user.clicks("Apply")
    user.sees("accuracy and audit go by another output")
    user.sees("Concept 1")
    assert small.classes()[FIRST] == own
    user.clicks("Classes")
    user.page.get_by_role("link", name=FIRST).click()
    user.sees(f"for the output “{FIRST}”")


def test_many_findings_can_be_narrowed_down_and_ticked_across_pages(small, opens):
    photos = {f"{FIRST}/0.jpg": Concerned()}
    many = [
        Finding(
            f"labels-{n}", "labels", "look", [SECOND if n == 29 else FIRST], f"Doubt {n}.", "", photos, -n
        )
        for n in range(30)
    ]
    model_audit.put(Audit(many, photos=16, classes=2), small.study)
    user = opens("audit")
    user.types("Find a class", SECOND.lower())
    user.sees("Doubt 29.")
    user.settles()
    user.clicks("Its photo")
    user.clicks("All findings")
    expect(user.page.get_by_role("heading", name="Doubt")).to_have_text(["Doubt 29."])
    user.clicks("Repair")
    user.page.get_by_text("Correct the label").first.click()
    user.sees("1 of 30 are ticked")
    user.page.get_by_label("Page").click()
    user.page.get_by_role("option").last.click()
    user.page.get_by_text(f"1 photo of {SECOND}").click()
    user.sees("2 of 30 are ticked")


def test_an_export_holds_the_named_concepts_after_a_trial_a_freed_store_or_a_move(small, opens, photos):
    def sends():
        user.clicks("Export")
        with user.page.expect_download() as download:
            user.page.get_by_role("dialog").get_by_role("button", name="Download").click()
        assert download.value.suggested_filename == "shortcut-safetensors-on-photos.fieldmarks"
        return fieldmarks.import_study(download.value.path())

    small.discover(FIRST, recipe="default").note(0, name="throat")
    small.discover(FIRST, recipe="default", components=3)
    Store().free()
    user = opens("classes")
    received = sends()
    expect(user.page.get_by_text("will lack")).to_have_count(0)
    for study in (small, received):
        user.page.goto(user.page.url.partition("/c")[0] + f"/classes?study={study.study.id}")
        user.page.get_by_role("link", name=FIRST).click()
        expect(user.page.get_by_role("heading", name="throat")).to_be_visible()
        assert "components" not in user.page.url

    photos.rename(photos.with_name("moved"))
    user = opens("audit")
    user.sees("Where are the photos now?")
    assert sends().discover(FIRST).notes().name(0) == "throat"
    user.closes_dialog()
    Store().free()
    assert saved_notes(sends().study)[0].name == "throat"
    user.sees(f"the concepts of {FIRST} that have names or notes")
    user.closes_dialog()
    user.clicks("Manage")
    user.clicks("Delete the study")
    user.clicks("Yes, delete it")
    until(lambda: not is_saved(small.study.id))


def test_a_photo_that_changes_among_very_many_takes_their_audit_away(small, photos, opens):
    for number in range(MANY_PHOTOS):
        os.link(photos / FIRST / "0.jpg", photos / FIRST / f"copy {number}.jpg")
    (study := small.study).refresh()
    model_audit.put(Audit(photos=MANY_PHOTOS, classes=2), study)
    with held(predict_sample.request(study)):
        user = opens("audit")
        user.sees("Download the report")
        user.page.wait_for_timeout(2000 * DELAY_SECONDS)
        user.clicks("Jobs")
        user.sees("of 20 GB")
        (photos / SECOND / "0.jpg").write_bytes((photos / SECOND / "1.jpg").read_bytes())
        user.clicks("Audit")
        user.sees("Findings appear here")
        user.clicks("Cancel")
        user.sees("cancelled.")
