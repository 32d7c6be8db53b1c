import re

from playwright.sync_api import expect

from tests.jobs import endless_evaluation
from tests.photos import noise
from tests.web.visitor import EMBEDDED_ONLY

pytestmark = EMBEDDED_ONLY

RECIPE = {
    "augmenters": ["insta-crop"],
    "epochs": 3,
    "steps_per_epoch": 2,
    "episodes_per_step": 1,
    "ways": 2,
    "queries": 1,
    "validation_episodes": 2,
}


def test_jobs_are_started_cancelled_followed_to_the_end_and_used(user, server, api):
    for part in ("train", "val"):
        for label in range(5):
            folder = server.datasets / "page" / part / f"{part} {label}"
            folder.mkdir(parents=True)
            for number in range(8):
                (folder / f"{number}.png").write_bytes(noise([len(part), label, number]))
    ahead = api.post("/jobs", json=endless_evaluation(server))  # keeps the others from ending
    api.post("/jobs", json={"kind": "meta_train", "name": "page-short", "data": "page", "recipe": RECIPE})
    user.go_to("Training")
    short, long = (user.page.locator("#jobs > li", has_text=name) for name in ("page-short", "page-long"))

    user.press("New training job")
    user.dialog.get_by_label("Name").fill("page-long")
    user.dialog.get_by_label(re.compile("^Folder")).fill("missing")
    user.press("Start")
    expect(user.dialog.get_by_role("alert")).to_contain_text("missing")
    user.dialog.get_by_label(re.compile("^Folder")).fill("page")
    user.dialog.get_by_label("Method").select_option("meta_train")
    user.dialog.get_by_label("Augmenter").select_option("cutmix")
    user.press("Start")
    user.press("Cancel", long)
    user.press("Stop training")
    expect(long.locator(".badge")).to_have_text("cancelled")
    api.delete(ahead.headers["location"])

    expect(short.get_by_role("img", name="Validation images")).to_be_visible()
    for title in ("Loss", "Entropy (nats)"):
        curve = short.get_by_role("img", name=title).locator("polyline")
        expect(curve).to_have_attribute("points", re.compile(r"^([\d.]+,[\d.]+ ?){3}$"))
    user.press("Use this backbone", short)
    with user.page.expect_response("**/episodes") as answer:
        user.press("Try an example")
    assert answer.value.json()["backbone"] == "page-short"
