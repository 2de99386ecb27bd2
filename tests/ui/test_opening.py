"""From the form, through what was understood, to a study."""

import shutil

import timm
from safetensors.torch import save_file

from fieldmarks import demo
from fieldmarks.study.study import saved_studies
from fieldmarks.tasks.session import Session
from support.servers import dashboard
from support.small import FIRST, NAMES, SECOND


def test_a_wrong_order_is_seen_and_corrected_before_any_study_is_made(photos, visit, own_folders, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for path in photos.glob("*/*.jpg"):
        shutil.copy(path, flat / f"{path.parent.name}.{path.name}")
    (flat / "raw.cr2").touch()
    swapped = [{FIRST: SECOND, SECOND: FIRST}.get(name, name) for name in NAMES]
    with dashboard("--model", "fieldmarks.demo.network:DemoNet") as (port, _):
        user = visit(f"http://localhost:{port}")
        user.page.locator("input[type=file]").first.set_input_files(photos / FIRST / "0.jpg")
        user.types("Folder of photos", str(flat))
        user.settles()
        user.clicks("Open the study")
        user.sees("0.jpg is a picture, not a checkpoint")
        user.page.locator("input[type=file]").first.set_input_files(demo.WEIGHTS)
        user.clicks("Preprocessing and class names")
        user.types("Size in pixels", str(demo.INPUT_SIZE))
        user.page.get_by_placeholder("One on each line").fill("\n".join(swapped))
        user.clicks("Open the study")
        user.sees("16 photos, without classes")
        user.sees("Left out .cr2 files: 1")
        user.page.get_by_role("combobox", name="Classes come from").click()
        user.clicks("The file names, as {class}.#")
        user.sees("16 photos in 2 classes")
        assert saved_studies(Session())[0] == []
        user.clicks("Use the order that its answers suggest")
        user.page.locator(".fm-good").wait_for()
        user.clicks("Start the audit")
        user.sees("classes in the file names")
    (study,) = saved_studies(Session())[0]
    assert study.record.outputs.names == NAMES and len(list(own_folders.glob("home/uploads/*"))) == 1


def test_a_checkpoint_of_two_architectures_is_a_question_and_keeps_its_upload(photos, visit, tmp_path):
    model = timm.create_model("mobilenetv3_small_100", num_classes=2)
    save_file(model.state_dict(), weights := tmp_path / "best.safetensors")
    with dashboard() as (port, _):
        user = visit(f"http://localhost:{port}")
        user.clicks("My checkpoint")
        user.sees("Or upload it")
        user.page.locator("input[type=file]").first.set_input_files(weights)
        user.types("Folder of photos", str(photos))
        user.settles()
        user.clicks("Open the study")
        user.sees("Which one did you train?")
        user.settles()
        user.page.locator('[class*="st-key-architecture"] button').last.click()
        user.sees("timm/tf_mobilenetv3_small_100 · sees photos")
