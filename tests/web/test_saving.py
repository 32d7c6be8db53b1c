import io

from PIL import Image
from playwright.sync_api import expect

from tests.photos import QUERIES, SUPPORT, item, saved
from tests.web.visitor import ANSWERS, EMBEDDED_ONLY

pytestmark = EMBEDDED_ONLY


def stored(api, path):
    """The names of each class's examples, as the server holds them."""
    examples = api.get(f"{path}/examples").json()["examples"]
    names = [group["name"] for group in api.get(path).json()["classes"]]
    return {name: sorted(one["name"] for one in examples if one["label"] == name) for name in names}


def test_create_classify_correct_save_reload_and_delete(user, folders, api):
    user.teach(folders)
    assert user.labels() == ANSWERS
    user.press("Add as an example of flower", user.answer_card("a.jpg"))
    path = user.save("Whole life")
    user.press("Add as an example of pagoda", user.answer_card("c.jpg"))
    user.sees_summary("5 examples · all changes saved")
    assert stored(api, path) == {
        "flower": ["a.jpg", "flower.jpg"],
        "pagoda": ["c.jpg", "pagoda.jpg"],
        "person": ["person.jpg"],
    }

    user.page.reload()
    expect(user.page.get_by_role("heading", level=1)).to_have_text("Whole life")
    expect(user.class_card("flower").get_by_alt_text("a.jpg")).to_have_js_property("naturalWidth", 224)
    user.ask(folders / "photos")
    assert user.labels() == ANSWERS
    expect(user.answer_card("c.jpg").locator(".nearest img").first).to_have_attribute("alt", "c.jpg")
    expect(user.tab("Map").locator(".map .example")).to_have_count(5)

    user.go_to("Saved")
    user.press("Delete Whole life")
    user.press("Delete", user.dialog)
    expect(user.page.locator("#toast")).to_contain_text("Deleted")
    expect(user.page.get_by_role("link", name="Whole life")).to_have_count(0)
    assert api.get(path).status_code == 404
    user.go_to("Classify")
    expect(user.button("Try an example")).to_be_visible()


def test_each_edit_of_a_reopened_classifier_reaches_the_server(user, folders, api):
    classes = [{"name": name, "examples": [item(data, id=f"{name}.jpg")]} for name, data in SUPPORT.items()]
    path = api.post("/classifiers", json={"name": "To edit", "classes": classes}).headers["location"]
    user.go_to("Saved")
    user.go_to("To edit")
    user.rename_class("flower", "dahlia")
    user.press("Describe class", user.class_card("dahlia"))
    user.dialog.get_by_role("textbox").fill("an orange flower")
    user.press("Done")
    user.press("Remove class", user.class_card("pagoda"))
    user.press("Remove", user.dialog)
    user.press("Add a class")
    user.rename_class("Unnamed class", "tower")
    user.choose("Photos", folders / "photos/c.jpg", user.class_card("tower"))
    user.sees_summary("3 classes · 3 examples · all changes saved")
    user.press("Remove person.jpg")
    user.sees_summary("2 examples · all changes saved")
    assert stored(api, path) == {"dahlia": ["flower.jpg"], "person": [], "tower": ["c.jpg"]}
    user.press("Undo")
    user.sees_summary("3 examples · all changes saved")
    assert stored(api, path)["person"] == ["person.jpg"]
    user.press("Rename")
    user.dialog.get_by_label("Name").fill("Edited")
    user.press("Rename", user.dialog)
    expect(user.page.get_by_role("heading", level=1)).to_have_text("Edited")
    described = {group["name"]: group["description"] for group in api.get(path).json()["classes"]}
    assert described["dahlia"] == "an orange flower"


def test_an_example_whose_answer_was_lost_is_saved_once(user, folders, api):
    def lose_the_answer(route):
        # Playwright cannot pass on a body that holds files, so the same request is made here.
        headers = {"Idempotency-Key": route.request.headers["idempotency-key"]}
        api.post(
            route.request.url, files={"example": ("a.jpg", QUERIES[0])}, headers=headers
        ).raise_for_status()
        route.abort()

    user.teach(folders)
    path = user.save("Flaky network")
    user.page.route("**/classes/*/examples", lose_the_answer, times=1)
    user.press("Add as an example of flower", user.answer_card("a.jpg"))
    expect(user.page.get_by_role("alert")).to_contain_text("The server does not answer")
    user.sees_summary("changes not yet saved")
    user.press("Try again")
    user.sees_summary("all changes saved")
    assert stored(api, path)["flower"] == ["a.jpg", "flower.jpg"]


def test_the_report_shows_confusions_and_mends_a_mislabelled_example(user, folders, api):
    for name, data in SUPPORT.items():
        photo = Image.open(io.BytesIO(data))
        for step in range(1, 6):
            crop = photo.crop((25 * step, 10 * step, 400 - 10 * step, 400 - 20 * step)).rotate(6 * step)
            (folders / f"examples/{name}/{step}.jpg").write_bytes(saved(crop, "JPEG"))
    (folders / "examples/pagoda/stray.jpg").write_bytes(QUERIES[0])
    user.teach(folders)
    report = user.tab("Report")
    expect(report).to_contain_text("Save to see the report")
    path = user.save("Mislabelled")
    expect(report.get_by_title("1 of “pagoda” answered “flower”")).to_have_text("1")
    user.press("Move to flower", report.get_by_role("listitem").filter(has_text="stray.jpg"))
    expect(report.locator(".score strong")).to_have_text("100%")
    assert "stray.jpg" in stored(api, path)["flower"]


def test_an_exported_classifier_can_be_imported(user, folders):
    user.teach(folders)
    user.save("Travelling")
    user.go_to("Saved")
    with user.page.expect_download() as download:
        user.press("Export Travelling")
    user.choose("Import", download.value.path())
    expect(user.page.get_by_role("link", name="Travelling")).to_have_count(2)


def test_unsaved_examples_are_not_discarded_without_asking(user, folders):
    user.teach(folders)
    user.press("New")
    user.press("Cancel", user.dialog)
    assert user.labels() == ANSWERS
    user.press("New")
    user.press("Discard", user.dialog)
    expect(user.button("Try an example")).to_be_visible()


def test_options_are_saved_with_the_classifier_and_can_change_later(user, folders, api):
    def use_names(wanted):
        user.press("Options")
        user.dialog.get_by_label("class names").set_checked(wanted)
        user.press("Apply")

    user.teach(folders)
    use_names(False)
    path = user.save("Without names")
    assert api.get(path).json()["method"] == "none"
    use_names(True)
    assert user.labels() == ANSWERS
    assert api.get(path).json()["method"] == "stda"


def test_a_read_only_classifier_answers_but_offers_no_edits(user, folders, api):
    user.teach(folders)
    path = user.save("Shared")
    shared = api.get(path).json() | {"read_only": True}
    user.page.route(f"**{path}", lambda route: route.fulfill(json=shared))
    user.page.reload()
    user.sees_summary("read-only")
    user.ask(folders / "photos")
    assert user.labels() == ANSWERS
    for name in ("Add a class", "Remove class", "Rename", "Add as an example of flower"):
        expect(user.button(name)).to_have_count(0)
    user.drop(user.class_card("flower"), folders / "photos/a.jpg")
    expect(user.page.locator("#toast")).to_contain_text("cannot be edited")
    user.sees_summary("3 examples")
