"""The page with no key, a busy or forgetful server, a keyboard, a phone and a dark screen."""

import re

from playwright.sync_api import expect

from tests.servers import KEY
from tests.web.visitor import ANSWERS, EMBEDDED_ONLY

pytestmark = EMBEDDED_ONLY


def test_the_key_is_asked_for_until_it_is_right_and_can_be_forgotten(visit):
    user = visit(key=None)
    user.dialog.get_by_label("API key").fill("wrong")
    user.press("Continue")
    expect(user.dialog).to_contain_text("did not accept that key")
    user.dialog.get_by_label("API key").fill(KEY)
    user.press("Continue")
    user.page.reload()
    user.press("Try an example")
    assert user.labels()["a.jpg"] == "flower"
    assert user.page.evaluate("localStorage.length") == 0
    user.press("Forget key")
    expect(user.dialog).to_contain_text("needs an API key")


def test_the_first_download_shows_its_progress_and_work_waits_for_it(visit, folders):
    detail = "The models are loading. Downloading a/model: 300 of 1,200 MB."
    problem = {"code": "loading", "detail": detail}
    user = visit(
        before=lambda page: page.route("**/readyz", lambda route: route.fulfill(status=503, json=problem))
    )
    user.teach(folders)
    expect(user.page.get_by_role("progressbar", name=detail)).to_have_js_property("value", 0.25)
    user.page.unroute("**/readyz")
    assert user.labels() == ANSWERS


def test_an_overloaded_server_is_asked_again(user, folders):
    problem = {"code": "overloaded", "detail": "Too many requests are waiting."}
    user.page.route("**/episodes", lambda route: route.fulfill(status=429, json=problem), times=1)
    user.teach(folders)
    assert user.labels() == ANSWERS


def test_answers_survive_the_server_forgetting_every_digest(user, folders):
    def with_unknown_digests(route):
        route.continue_(post_data=re.sub("[0-9a-f]{64}", "0" * 64, route.request.post_data))

    user.page.route("**/episodes", with_unknown_digests)
    user.teach(folders)
    assert user.labels() == ANSWERS


def test_the_keyboard_alone_can_classify_correct_and_change_tabs(user):
    keyboard = user.page.keyboard

    def tab_to(target):
        target.wait_for()
        for _ in range(80):
            keyboard.press("Tab")
            if target.evaluate("(element) => element === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    tab_to(user.button("Try an example"))
    keyboard.press("Enter")
    expect(user.button("Download CSV")).to_be_enabled()
    tab_to(user.page.get_by_role("tab", name="Answers"))
    keyboard.press("ArrowLeft")
    expect(user.page.get_by_role("tabpanel", name="Code")).to_contain_text("curl")
    keyboard.press("ArrowRight")
    tab_to(user.button("Add as an example of person").first)
    keyboard.press("Enter")
    expect(user.class_card("person")).to_contain_text("2 examples")
    expect(user.page.locator(".answer :focus")).to_have_count(1)


def test_nothing_overflows_a_small_dark_phone(visit):
    user = visit(viewport={"width": 340, "height": 640}, has_touch=True, color_scheme="dark")
    user.press("Try an example")
    user.rename_class("flower", "unbroken" * 20)
    user.press("Add as an example of pagoda", user.answer_card("c.jpg"))
    user.save("unbroken" * 20)
    for name, content in {"Answers": ".chip", "Map": ".map svg", "Report": "table", "Code": "pre"}.items():
        expect(user.tab(name).locator(content).first).to_be_visible()
        assert user.page.evaluate("document.documentElement.scrollWidth") <= 340, name
    background = user.page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 40
