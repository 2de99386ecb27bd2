import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

import fieldmarks
from fieldmarks.models.helpers import ENCODER, OBJECT_FINDER
from support.small import open_small, write_small
from support.swatches import write_swatches


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The tests that need the explored demo share one process, and so do the others of each file."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("demo" if "explored_demo" in item.fixturenames else item.path.stem)
        )


def use_folders(patch: pytest.MonkeyPatch, root: Path) -> None:
    for name in [
        name for name in os.environ if name.startswith("FIELDMARKS_") and name != "FIELDMARKS_TEST_DATA"
    ]:
        patch.delenv(name)
    patch.setenv("FIELDMARKS_HOME", str(root / "home"))
    patch.setenv("FIELDMARKS_CACHE", str(root / "cache"))
    for helper in (ENCODER, OBJECT_FINDER):  # so that no test depends on what has been downloaded
        patch.setenv(helper.variable, "off")


def _with_helper(helper, monkeypatch) -> None:
    monkeypatch.delenv(helper.variable)
    try:
        helper.fetched()
    except fieldmarks.NoHelperError as error:
        pytest.skip(str(error))


@pytest.fixture
def encoder(own_folders, monkeypatch) -> None:
    _with_helper(ENCODER, monkeypatch)


@pytest.fixture
def object_finder(own_folders, monkeypatch) -> None:
    _with_helper(OBJECT_FINDER, monkeypatch)


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch) -> Path:
    """No test sees the user's studies, or another test's."""
    use_folders(monkeypatch, root := tmp_path_factory.mktemp("fieldmarks"))
    return root


@pytest.fixture(scope="session")
def real_data() -> Path:
    folder = Path(os.environ.get("FIELDMARKS_TEST_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("FIELDMARKS_TEST_DATA names no folder of real photos")
    return folder.resolve()


@pytest.fixture(scope="session")
def pretrained():
    """Loads a timm model, or skips the test if its weights can't be had."""
    import timm

    def load(name: str):
        try:
            return timm.create_model(name, pretrained=True).eval()
        except Exception as error:
            pytest.skip(f"the weights of {name} can't be downloaded: {type(error).__name__}")

    return load


@pytest.fixture(scope="session")
def drawn_photos(tmp_path_factory) -> Path:
    write_small(folder := tmp_path_factory.mktemp("drawn") / "photos")
    return folder


@pytest.fixture
def photos(drawn_photos, tmp_path) -> Path:
    """A few of the demo's birds in class folders, which the test may change."""
    return shutil.copytree(drawn_photos, tmp_path / "photos")


@pytest.fixture
def small(photos) -> fieldmarks.OpenStudy:
    return open_small(photos)


@pytest.fixture(scope="session")
def explored_demo(tmp_path_factory) -> Path:
    with pytest.MonkeyPatch.context() as patch:
        use_folders(patch, root := tmp_path_factory.mktemp("demo"))
        study = fieldmarks.open_demo()
        study.classes()
        study.check()
        study.audit()
        study.discover("Speckled Dunlet", limit=30).report(root / "report.html")
        study.discover("Bluebib Pipkin", limit=30).contrast(study.discover("Plain Pipkin", limit=30))
    return root


@pytest.fixture
def demo(explored_demo, own_folders, monkeypatch) -> fieldmarks.OpenStudy:
    """The demo with three classes explored. Tests share its store, but each starts without notes or bases."""
    use_folders(monkeypatch, explored_demo)
    shutil.rmtree(explored_demo / "home" / "studies")
    shutil.rmtree(explored_demo / "cache" / "jobs", ignore_errors=True)
    return fieldmarks.open_demo()


@pytest.fixture
def swatches(tmp_path) -> Path:
    return write_swatches(tmp_path / "swatches")


@pytest.fixture
def masks(photos, tmp_path):
    """A COCO file with the middle of each photo."""
    files = sorted(str(path.relative_to(photos)) for path in photos.glob("*/*"))
    side = Image.open(photos / files[0]).width
    outline = [side * share for share in (0.3, 0.3, 0.7, 0.3, 0.7, 0.7, 0.3, 0.7)]
    content = {
        "images": [
            {"id": n, "file_name": file, "width": side, "height": side} for n, file in enumerate(files)
        ],
        "categories": [{"id": 1, "name": "middle"}],
        "annotations": [
            {"image_id": n, "category_id": 1, "segmentation": [outline]} for n in range(len(files))
        ],
    }
    (path := tmp_path / "masks.json").write_text(json.dumps(content))
    return path
