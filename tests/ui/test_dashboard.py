"""The dashboard in a real browser."""

import json
import shutil
import sys

from playwright.sync_api import expect

import fieldmarks
from fieldmarks import demo as demo_files
from fieldmarks.paths import app_script
from fieldmarks.tasks import queue
from support.servers import address, dashboard, until
from support.small import FIRST, NAMES, QUICK, write_small

NAME = "<script>alert(1)</script> **b** :smile: [x](y)"


def test_the_main_path_on_a_fresh_machine(visit):
    with dashboard(command=[sys.executable, "-m", "streamlit", "run", str(app_script())]) as (port, _):
        user = visit(f"http://localhost:{port}")
        user.clicks("Open the demo")
        user.sees("near-copy under another label")  # while the audit still runs
        user.page.get_by_role("link", name="Bluebib Pipkin").last.click()
        user.sees("Find the concepts of Bluebib Pipkin")
        user.page.reload()
        user.sees("Concept 1")
        user.settles()
        user.tiles.first.click()
        user.sees("The model predicts")
        user.sees("The neurons behind")
        expect(user.page.locator(".js-plotly-plot image")).to_have_count(3)
        user.clicks("Back to the concepts")
        user.clicks("Grouping")
        user.settles()
        user.types("eps", "0.001")
        user.sees("the first concept forms at")
        user.clicks("Reset eps and size")
        user.settles()
        user.clicks_point(-1)
        user.sees("The model predicts")
        user.clicks("Classes")
        user.sees("right in 40 photos")
        expect(user.tiles).to_have_count(6)
        user.settles()


def test_the_questions_the_scores_and_the_basis(demo, visit):
    with dashboard() as (port, _):
        dunlet = {"class": "Speckled Dunlet"}
        user = visit(address(port, "concepts", demo, view="shortcuts", **dunlet))
        user.sees("is a shortcut")
        user.settles()  # the rows appear in no fixed order
        user.clicks("Name it")
        user.types("Name", NAME)
        user.clicks("Save")
        user.sees(f"{NAME} is a shortcut")
        user.page.get_by_role("link", name="Details").first.click()
        search = user.page.get_by_text("Search all 243 photos")
        expect(search.or_(user.page.get_by_text("Affected photos (CSV)"))).to_be_visible()
        if search.count():  # another test may have stored the search
            search.click()
        assert NAME in user.downloads("Affected photos (CSV)").read_text()
        user.page.get_by_role("button", name=" of 40").first.click()
        user.sees("photos of Speckled Dunlet.")
        user.closes_dialog()
        user.settles()
        user.clicks("All concepts")
        user.clicks("Report")
        assert "&lt;script&gt;" in user.downloads("Download the report").read_text()
        user.clicks("Photos")
        user.sees("Click a photo")
        user.settles()
        user.tiles.first.click()
        user.sees("Missing here")
        user.sees("Why ")

        user.clicks("Classes")
        user.clicks("Compare")
        user.settles()
        user.clicks_point(4)
        user.sees("top difference")
        user.clicks("Two models")
        user.sees("Fixed: the model no longer depends")
        user.clicks("A class's concepts")
        user.sees("of the relevance before, none after")
        user.clicks("Swap before and after")
        user.sees("Before: Demo birds, retrained")

        user.clicks("Scores")
        user.sees("Suggested names")
        user.settles()
        user.clicks_point(0)
        user.sees(f"{NAME} and beak")
        user.clicks("Outline your own")
        user.types("Feature to outline", "wing")
        user.settles()
        user.drags((0.2, 0.2), (0.6, 0.2), (0.6, 0.6), (0.2, 0.6))
        assert json.loads(user.downloads("Export as COCO").read_text())["categories"][0]["name"] == "wing"

        user.clicks("Basis")
        user.clicks("Learn the bases")
        user.sees("live detectors")
        user.settles()
        user.tiles.first.click()
        user.sees("The pixels behind it")
        for view, text in (
            ("Behind a class", "Detectors that fire where"),
            ("Quality", "Which detector finds which"),
        ):
            user.clicks(view)
            user.sees(text)
            user.settles()
        user.clicks("Audit")
        for page, text in (("Model check", "Agreement with zennit-crp"), ("Jobs", "Learn the concept bases")):
            user.clicks(page)
            user.sees(text)


def test_a_study_from_the_form_that_moves_and_travels(photos, visit, tmp_path):
    (tmp_path / "own_net.py").write_text("from fieldmarks.demo.network import DemoNet\n")
    with dashboard("--model", "own_net:DemoNet", cwd=tmp_path) as (port, _):
        user = visit(f"http://localhost:{port}")
        user.types("Checkpoint file", str(demo_files.WEIGHTS))
        user.types("Folder of photos", str(tmp_path / "nowhere"))
        user.clicks("Open the study")
        user.sees("There is nothing at")
        user.types("Folder of photos", f' "{photos}" ')
        user.clicks("Open the study")
        user.clicks("Start the audit")
        user.sees("It looked at 16 photos")
        user.clicks("Classes")
        user.sees("the output that the model predicts most")
        user.settles()
        user.tiles.first.click()
        user.sees("Concept 1")
        user.clicks("Photos")
        user.clicks("Try a new photo")
        user.page.locator("input[type=file]").set_input_files(photos / FIRST / "0.jpg")
        user.sees("Your photo")
        user.sees("The model predicts")
        user.clicks("Classes")
        user.settles()
        user.clicks("Export")
        exported, link = shutil.copy(user.downloads("Download"), tmp_path / "study.fieldmarks"), user.page.url
        user.closes_dialog()
        user.clicks("Manage")
        user.clicks("Open it with other preprocessing or class names")
        user.page.get_by_placeholder("One on each line").fill("\n".join(NAMES))
        user.types("Size in pixels", "96")
        user.clicks("Open the study")
        user.clicks("Start the audit")
        user.sees("It looked at 16 photos")
        user.sees("to 96 px")
        user.sees("% right")

    moved = photos.rename(tmp_path / "moved")
    with dashboard(port=port):
        user = visit(link)
        user.types("Where are the photos now?", str(moved))
        user.clicks("Use this folder")
        user.sees("Choose a class")
        shutil.rmtree(moved)
        user.clicks("Studies")
        user.clicks("Open a study that someone exported")
        user.page.locator("input[type=file]").last.set_input_files(exported)
        user.clicks("All 2 classes")
        user.sees("Choose a class")
        user.tiles.first.click()
        user.sees("Concept 1")
        user.settles()


def test_ten_sessions_during_a_job_keep_their_own_state(demo, visit, tmp_path):
    write_small(tmp_path / "long", count=100)
    slow = fieldmarks.open_study("demo", tmp_path / "long", weights=demo_files.WEIGHTS, size=448)
    labels = ["Speckled Dunlet", *demo_files.LOOK_ALIKES]
    with dashboard() as (port, _):
        starters = [
            visit(address(port, "concepts", slow, photos="all", recipe="exact", target=0, **{"class": FIRST}))
            for _ in range(2)
        ]
        job = until(lambda: next((job for job in queue.all_jobs() if job.state == "running"), None))
        users = [
            (visit(address(port, "concepts", demo, **{"class": labels[n % 3]})), labels[n % 3])
            for n in range(8)
        ]
        for user, _ in users:
            user.tiles.first.click()
        for user, label in users:
            user.sees(f"for {label}. Click one")
            user.settles()
        assert [other.id for other in queue.all_jobs() if other.request.study == slow.study.id] == [job.id]
        starters[0].clicks("Cancel")
        starters[1].sees("cancelled. What was finished is kept")


def test_a_read_only_server_starts_nothing(small, visit, photos):
    small.discover(FIRST, **QUICK)
    with dashboard("--read-only") as (port, _):
        user = visit(address(port, "concepts", small))
        user.sees("Concept 1")
        for page in ("Is it cheating?", "Audit", "Model check"):
            user.clicks(page)
            user.sees("read-only")
        for page in ("Audit", "Repair", "Classes", "Concepts", "Scores", "Basis", "Jobs", "Studies"):
            user.clicks(page)
            user.settles()
            assert not {"Name it", "Manage", "Free space", "Open the demo"} & set(
                user.page.locator("button p").all_inner_texts()
            )
    assert queue.all_jobs() == []


def test_moved_annotations_stop_only_the_pages_that_need_them(demo, visit, tmp_path):
    demo.annotate(copy := shutil.copy(demo.study.record.annotations, tmp_path / "masks.json"))
    copy.unlink()
    with dashboard() as (port, _):
        user = visit(address(port, "classes", demo))
        expect(user.tiles).to_have_count(6)
        user.tiles.first.click()
        user.sees("Concept 1")
        user.clicks("Is it cheating?")
        user.sees("There are no annotations at")


def test_one_pass_concepts_show_exact_neurons_and_can_be_redone(small, visit):
    with dashboard() as (port, _):
        user = visit(address(port, "concepts", small, recipe="default", photos="all", **{"class": FIRST}))
        user.sees("from one-pass maps")
        user.settles()
        user.tiles.first.click()
        user.sees("Exact CRP maps: the pixels")
        user.page.go_back()
        user.clicks("Redo with exact maps")
        user.sees("from exact CRP maps")
        user.sees("Concept 1")
        user.settles()
