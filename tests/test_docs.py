"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import torch
import torchvision

from fieldmarks import demo as demo_files
from fieldmarks.cli import main
from fieldmarks.cli.arguments import parse
from support.networks import with_statistics

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page: Path) -> list[tuple[str, str]]:
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(code: str) -> list[list[str]]:
    lines = re.findall(r"^(?:\w+=\S+ )*fieldmarks (.*)", code.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line) for line in lines]


@pytest.fixture
def readers_folder(demo, photos, tmp_path, monkeypatch) -> None:
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    photos.rename("birds")
    for old, new in zip(demo_files.LOOK_ALIKES, ("Blue Jay", "Mallard"), strict=True):
        Path("birds", old).rename(Path("birds", new))
    Path("masks.json").symlink_to(demo.study.record.annotations)
    torch.manual_seed(0)
    torch.save(with_statistics(torchvision.models.resnet18(num_classes=2), 64).state_dict(), "best.pt")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"sh", "python"} & dict(blocks(page)).keys()],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, readers_folder):
    for language, code in blocks(page):
        if language == "python":
            exec(code, names := {})
            if "build" in names:
                Path("my_net.py").write_text(code)
                torch.save(names["build"]().state_dict(), "my_net.pt")
        for arguments in commands(code) if language == "sh" else []:
            assert arguments[0] == "app" or main(arguments) == 0, arguments


def test_commands_that_need_a_server_or_a_download_are_valid():
    found = [arguments for page in PAGES for _, code in blocks(page) for arguments in commands(code)]
    assert {parse(arguments).command for arguments in found} >= {"app", "discover", "score"}


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, file, anchor)
