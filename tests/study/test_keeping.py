"""What a user made stays theirs through deleting, restoring and other people's edits."""

import pytest

import fieldmarks
from fieldmarks.analyses.targets import choose_target
from fieldmarks.storage.files import stamp
from fieldmarks.study.annotations import annotation_sets, forget_annotations
from fieldmarks.study.decisions import change_decisions
from fieldmarks.study.notes import change_notes
from fieldmarks.study.outlines import add_outline, coco_file, saved_outlines
from fieldmarks.study.study import NoStudyError
from fieldmarks.study.trash import delete_study, deleted_studies, restore_study
from fieldmarks.study.words import expect_marks, own_words
from fieldmarks.tasks.session import Session
from support.small import FIRST, open_small

PHOTO, TRIANGLE = f"{FIRST}/0.jpg", [(0.2, 0.2), (0.6, 0.2), (0.6, 0.6)]


def test_nothing_is_written_into_a_deleted_study(small):
    delete_study((study := small.study).id)
    for write in (
        lambda: change_notes(study, list),
        lambda: change_decisions(study, list),
        lambda: add_outline(study, PHOTO, "wing", TRIANGLE),
        lambda: expect_marks(study, FIRST, ["bib"]),
        lambda: choose_target(study, FIRST, 1),
        lambda: study.rename("Another", replaces=study.record.title),
    ):
        with pytest.raises(NoStudyError, match="has been deleted"):
            write()
    assert not study.folder.exists()


def test_what_a_deleted_import_leaves_behind_does_not_block_the_next(small, tmp_path):
    small.export(path := tmp_path / "sent.fieldmarks")
    delete_study((imported := fieldmarks.import_study(path).study).id)
    (imported.folder / "results").mkdir(parents=True)
    assert fieldmarks.import_study(path).labels == small.labels


def test_a_study_is_restored_beside_the_one_that_was_opened_in_its_place(small, photos):
    add_outline(small.study, PHOTO, "wing", TRIANGLE)
    delete_study(small.study.id)
    add_outline(anew := open_small(photos).study, PHOTO, "tail", TRIANGLE)
    restored = restore_study(deleted_studies()[0], Session())
    assert [saved_outlines(one)[0].feature for one in (anew, restored)] == ["tail", "wing"]
    assert annotation_sets(restored) == [str(coco_file(restored))] and deleted_studies() == []


def test_other_annotations_leave_the_earlier_ones(small, tmp_path):
    add_outline(study := small.study, PHOTO, "wing", TRIANGLE)
    (other := tmp_path / "other.json").write_bytes(coco_file(study).read_bytes())
    small.annotate(other)
    assert annotation_sets(study) == [str(other), str(coco_file(study))]
    forget_annotations(study, str(other))
    assert study.record.annotations == str(coco_file(study))


def test_two_editors_of_the_expected_marks_both_keep_theirs(small):
    expect_marks(small.study, FIRST, ["bib", "cap"])
    for marks in (["bib", "cap", "wing bar"], ["bib", "tail"]):
        expect_marks(small.study, FIRST, marks, replaces=["bib", "cap"])
    assert sorted(own_words(small.study).expected[FIRST]) == ["bib", "tail", "wing bar"]


def test_the_quick_stamp_is_the_stamp_and_keeps_to_the_servers_folders(photos, tmp_path, monkeypatch):
    (photos / FIRST / "1.jpg").rename(outside := tmp_path / "outside.jpg")
    (photos / FIRST / "1.jpg").symlink_to(outside)
    study = open_small(photos).study
    assert all(study.photo_stamp(file) == stamp(photos / file) != "" for file in study.catalogue.labels)
    monkeypatch.setenv("FIELDMARKS_SERVING", "1")
    for allowed, readable in ((photos, [True, False]), (tmp_path / "elsewhere", [False, False])):
        monkeypatch.setenv("FIELDMARKS_FOLDERS", str(allowed))
        study.seen.folders.clear()
        assert [bool(study.photo_stamp(f"{FIRST}/{n}.jpg")) for n in range(2)] == readable
