"""Back, links, failures and small screens, in a real browser."""

import re
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from fieldmarks import BasisSettings
from fieldmarks.demo import SHORTCUT_SPECIES
from fieldmarks.paths import home_folder
from support.servers import address, dashboard

DUNLET = {"class": SHORTCUT_SPECIES}


def asked(user) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(user.page.url).query))


def test_each_action_is_one_step_back_to_the_view_that_was_seen(demo, serve, visit):
    user = visit(f"http://localhost:{serve()}")
    page, eps = user.page, user.page.get_by_label("eps", exact=True)

    def chooses_class() -> None:
        page.get_by_label("Class", exact=True).click()
        page.get_by_role("option", name="Plain Pipkin").click()

    walk = [
        (lambda: user.clicks("Open the demo"), "2 problems"),
        (lambda: user.clicks("Its 35 photos"), "Its concept"),
        (lambda: user.clicks("Concepts"), "Each row is a"),
        (lambda: user.clicks("Photos"), "Click a photo"),
        (lambda: user.tiles.first.click(), "The model predicts"),
        (lambda: user.clicks("Back to the concepts"), "Click a photo"),
        (lambda: user.clicks("Grouping"), "Each point is a"),
        (lambda: user.types("eps", "0.15"), "Reset eps and size"),
        (chooses_class, "for the output “Plain Pipkin”"),
    ]
    seen, sign = [], "Try the demo"
    user.sees(sign)
    for action, next_sign in walk:
        seen.append((page.url, sign, page.evaluate("history.length")))
        action()
        user.sees(sign := next_sign)
        user.settles()
        assert page.evaluate("history.length") == seen[-1][2] + 1, sign
    assert page.locator(".st-key-path a").all_inner_texts() == ["Studies", "Audit", "Concepts", "Repair"]
    for url, sign, _ in reversed(seen):
        page.go_back()
        user.sees(sign)
        user.settles()
        assert page.url == url
        if "eps" in asked(user):
            expect(eps).to_have_value("0.150")


def test_a_link_to_a_photo_holds_its_look(demo, serve, visit):
    user = visit(address(serve(), "image", demo, **DUNLET))
    user.settles()
    for name in ("Opacity", "Threshold"):
        user.page.get_by_role("slider", name=name).press("ArrowRight")
        user.page.wait_for_url(re.compile(name.lower()))
        user.settles()
    user.clicks("Outline")
    user.page.wait_for_url(re.compile("outline"))
    user.settles()
    user.clicks("Next")
    user.page.wait_for_url(re.compile("file"))
    other = visit(user.page.url)
    expect(other.page.locator(".js-plotly-plot image")).to_have_count(2)
    assert [one.input_value() for one in other.page.get_by_role("slider").all()] == ["75", "25"]


def test_a_wrong_file_fails_in_place_and_can_be_dismissed(demo, serve, visit):
    demo.learn_bases(settings=BasisSettings(max_epochs=1), limit=12)
    user = visit(address(serve(), "concepts", demo, view="photos", **DUNLET))
    for clicks, file, error, rest in (
        (["Try a new photo"], "bird.jpg", "is damaged", "Click a photo"),
        (
            ["Basis", "Learn another", "Import a basis"],
            "mine.safetensors",
            "not a usable basis",
            "live detectors",
        ),
        (["Studies", "Open a study that someone exported"], "a.fieldmarks", "is damaged", "Your studies"),
    ):
        for text in clicks:
            user.settles()
            user.clicks(text)
        user.uploads(file, b"something else")
        user.sees(error)
        user.sees(rest)
        assert str(home_folder()) not in user.page.locator("body").inner_text()
        user.page.keyboard.press("Escape")
        user.clicks("Dismiss")
        expect(user.page.get_by_text(error)).to_have_count(0)


def test_the_scores_can_be_read_on_a_phone_in_either_theme(demo, serve, visit):
    user = visit(address(serve(), "scores", demo, **DUNLET))
    user.page.set_viewport_size({"width": 390, "height": 800})
    user.sees("Suggested names")
    user.settles()
    title, figures = user.page.get_by_role("heading", level=1), user.page.locator(".textpoint text")
    assert title.bounding_box()["height"] < 40
    lefts = sorted({round(box["x"]) for one in figures.all() if (box := one.bounding_box())})
    assert min(b - a for a, b in pairwise(lefts)) > figures.first.bounding_box()["width"]
    expect(user.page.locator(".tile .caption").first).to_contain_text("IoU 0.")
    light = figures.first.evaluate("text => getComputedStyle(text).fill")
    user.page.emulate_media(color_scheme="dark")
    expect(figures.first).not_to_have_css("fill", light)
    expect(figures.first).to_have_css("fill", title.evaluate("title => getComputedStyle(title).color"))


def test_after_a_restart_an_open_tab_asks_for_the_password_and_returns_to_its_view(visit):
    def logs_in():
        user.types("Password", "kestrel")
        user.clicks("Enter")
        user.sees("Disk space")

    with dashboard(FIELDMARKS_PASSWORD="kestrel") as (port, _):
        user = visit(f"http://localhost:{port}/jobs")
        logs_in()
    with dashboard(port=port, FIELDMARKS_PASSWORD="kestrel"):
        logs_in()
