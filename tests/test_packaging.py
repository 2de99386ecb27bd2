import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "core" / "fieldmarks"
# Each row may import only from the rows above it.
LAYERS = [
    "errors file_names paths arrays batches statistics drawing",
    "sharing devices",
    "tables storage",
    "class_names images tasks",
    "annotations demo basis",
    "models",
    "relevance concepts words",
    "scores study",
    "audit repair",
    "analyses",
    "exports reports",
    "api ui",
    "cli __init__",
    "__main__",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                [*filter(None, f"{getattr(node, 'module', '')}.{alias.name}".split("."))]
                for alias in node.names
            )


def test_imports_point_one_way_and_only_the_ui_knows_streamlit():
    row = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).with_suffix("").parts[0]
        for top, *rest in imports(path):
            assert top != "streamlit" or own == "ui", path
            assert top != "fieldmarks" or rest[0] == own or row[rest[0]] < row[own], (path, rest)


def test_pages_and_the_api_load_without_pytorch():
    modules = ", ".join(
        f"fieldmarks.ui.views.{path.stem}" for path in (PACKAGE / "ui" / "views").glob("[a-z]*.py")
    )
    code = (
        f"import sys, fieldmarks.cli.commands, fieldmarks.ui.shell, {modules}; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.skipif(sys.platform != "linux", reason="it names the user's folders as Linux does")
def test_the_wheel_works_from_another_folder_with_the_users_own_directories(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"fieldmarks"}
    dashboard = site / "fieldmarks" / "dashboard"
    assert all(
        (dashboard / name).exists() for name in ("app.py", "pages/concepts.py", ".streamlit/config.toml")
    )
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("FIELDMARKS_", "XDG_"))
    }
    command = [
        sys.executable,
        "-m",
        "fieldmarks",
        "report",
        "--demo",
        "--class=Hedge Bandit",
        "--limit=5",
        "--out=report.html",
    ]
    subprocess.run(
        command, cwd=tmp_path, env={**environment, "HOME": str(tmp_path), "PYTHONPATH": str(site)}, check=True
    )
    assert "Concept 1" in (tmp_path / "report.html").read_text()
    assert (tmp_path / ".cache/fieldmarks/results").is_dir() and (
        tmp_path / ".local/share/fieldmarks/data/studies"
    ).is_dir()
