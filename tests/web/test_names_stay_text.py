import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.servers import KEY
from tests.web.visitor import EMBEDDED_ONLY

pytestmark = EMBEDDED_ONLY

MARKUP = "<img src=x onerror=alert(1)>"
NAMES = {"flower": MARKUP, "person": '=1+1, "Zoë\'s" $(echo x) a\\b', "pagoda": "塔; type=text"}
FILE = "-1,\"x\";'y' <img src=x onerror=alert(2)>.jpg"


@pytest.fixture
def awkward(user, folders):
    """The usual task with awkward names, and the answers to expect."""
    (folders / "photos/a.jpg").rename(folders / "photos" / FILE)
    user.teach(folders)
    for old, new in NAMES.items():
        user.rename_class(old, new)
    return [MARKUP, NAMES["person"], NAMES["pagoda"]]


def test_markup_in_names_is_shown_as_text_in_every_view(user, awkward):
    page = user.page
    expect(user.answer_card(FILE).get_by_role("heading")).to_have_text(MARKUP)
    user.press(f"Details of {FILE}")
    expect(user.dialog.get_by_role("heading", level=2)).to_have_text(FILE)
    user.press(f"Add as an example of {MARKUP}", user.dialog)
    user.save(MARKUP)
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(user.class_card(MARKUP).get_by_alt_text(FILE)).to_be_visible()
    expect(user.tab("Map").get_by_role("button", name=MARKUP)).to_be_visible()
    expect(user.tab("Report").get_by_role("rowheader", name=MARKUP)).to_be_visible()
    user.go_to("Saved")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_the_csv_keeps_names_whole_and_defuses_formulas(user, awkward):
    assert user.labels() == {
        f"photos/{FILE}": MARKUP,
        "photos/b.jpg": "'" + NAMES["person"],
        "photos/c.jpg": NAMES["pagoda"],
    }


@pytest.mark.parametrize("is_saved", [False, True])
def test_the_copied_curl_and_python_give_the_answers_on_screen(user, folders, awkward, is_saved):
    def run(language, *program):
        user.press(f"Copy {language}")
        expect(user.page.locator("#toast")).to_contain_text(f"Copied the {language}")
        code = user.page.evaluate("navigator.clipboard.readText()")
        assert KEY not in code
        environment = os.environ | {"FEWSIGHT_API_KEY": KEY, "PYTHONUTF8": "1"}
        done = subprocess.run(
            [*program, code], cwd=folders, env=environment, capture_output=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    user.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    user.press("Describe class", user.class_card(MARKUP))
    user.dialog.get_by_role("textbox").fill('@a "flower";\n<orange')
    user.press("Done")
    if is_saved:
        user.save("Copied")
    confidences = [float(row["confidence"]) for row in user.results().values()]
    user.tab("Code")
    predictions = json.loads(run("curl", "sh", "-c"))["predictions"]
    assert [one["label"] for one in predictions] == awkward
    assert [one["confidence"] for one in predictions] == pytest.approx(confidences, abs=1e-3)
    lines = run("Python", sys.executable, "-c").splitlines()
    assert all(f" {label} " in line for label, line in zip(awkward, lines, strict=True))
