import base64
import re

from playwright.sync_api import expect

from tests.photos import QUERIES, SUPPORT, noise
from tests.web.visitor import ANSWERS, EMBEDDED_ONLY

pytestmark = EMBEDDED_ONLY


def test_the_example_is_answered_least_certain_first_with_evidence_and_credit(user):
    user.press("Try an example")
    rows = user.results()
    assert [rows[f"{name}.jpg"]["label"] for name in "abc"] == ["flower", "person", "pagoda"]
    shown = [rows[name] for name in user.page.locator(".answer .file").all_inner_texts()]
    doubt = [float(row["confidence"]) if row["unknown"] == "false" else 0 for row in shown]
    assert len(shown) == len(rows)
    assert doubt == sorted(doubt)
    flower = user.answer_card("a.jpg")
    flower.scroll_into_view_if_needed()
    expect(flower.get_by_role("heading")).to_have_text("flower")
    expect(flower.locator(".nearest img").first).to_have_attribute("alt", "flower.jpg")
    expect(flower.get_by_alt_text("a.jpg", exact=True)).to_have_js_property("naturalWidth", 230)
    expect(user.page.locator("#credit")).to_contain_text("CC BY 2.0")


def test_dropped_folders_become_classes_and_system_files_are_passed_over(user, folders):
    for junk in (
        "flower/.DS_Store",
        "flower/._flower.jpg",
        "flower/notes.txt",
        "__MACOSX/a.jpg",
        "read me.md",
    ):
        (folders / "examples" / junk).parent.mkdir(exist_ok=True)
        (folders / "examples" / junk).write_text("junk")
    (folders / "examples/person/more").mkdir()
    (folders / "examples/person/more/2.JPG").write_bytes(SUPPORT["person"])
    user.drop(user.class_card("Unnamed class").first, folders / "examples")
    user.drop(user.page.locator("#query-drop"), folders / "photos")
    assert user.labels() == ANSWERS
    expect(user.page.locator("#summary")).to_have_text("3 classes · 4 examples · not saved")


def test_one_click_makes_an_answer_an_example_and_undo_takes_it_back(user, folders):
    (folders / "photos/twin.jpg").write_bytes(QUERIES[0])
    user.teach(folders)
    before = user.results()
    user.press("Add as an example of person", user.answer_card("a.jpg"))
    expect(user.class_card("person")).to_contain_text("2 examples")
    after = user.results()
    assert "photos/a.jpg" not in after
    assert (before["photos/twin.jpg"]["label"], after["photos/twin.jpg"]["label"]) == ("flower", "person")
    user.press("Undo")
    assert user.results() == before


def test_a_photo_can_start_a_new_class_from_its_details(user):
    user.press("Try an example")
    user.press("Other…", user.answer_card("flag.jpg"))
    user.dialog.get_by_label("Another class").fill("flag")
    user.press("Add example")
    expect(user.class_card("flag").get_by_alt_text("flag.jpg")).to_be_visible()


def test_broken_files_are_named_where_they_lie_and_the_rest_are_used(user, folders):
    (folders / "examples/flower/cut.jpg").write_bytes(SUPPORT["flower"][:3000])
    (folders / "photos/b'roken.png").write_text("not an image")
    (folders / "photos/empty.jpg").touch()
    user.teach(folders)
    assert user.labels() == ANSWERS | {"photos/b'roken.png": "", "photos/empty.jpg": ""}
    expect(user.class_card("flower")).to_contain_text("cut.jpg was left out. The image is damaged")
    expect(user.answer_card("b'roken.png")).to_contain_text("This is not a readable image")
    expect(user.answer_card("empty.jpg")).to_contain_text("The file is empty")
    user.sees_summary("3 examples · 1 unreadable file left out")


def test_a_file_that_was_deleted_after_it_was_chosen_fails_alone(user, folders):
    user.ask(folders / "photos")
    expect(user.answer_card("b.jpg")).to_contain_text("Add a class first")
    (folders / "photos/b.jpg").unlink()
    user.choose("Add folders", folders / "examples")
    assert user.labels() == ANSWERS | {"photos/b.jpg": ""}
    expect(user.answer_card("b.jpg")).to_contain_text("moved or changed")


def test_a_paste_goes_to_the_class_in_focus_or_else_to_the_queries(user):
    paste = """(image) => {
        const clipboardData = new DataTransfer();
        const bytes = Uint8Array.from(atob(image), (character) => character.charCodeAt(0));
        clipboardData.items.add(new File([bytes], "pasted.jpg"));
        document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    for name in ("flower", "person"):
        user.rename_class("Unnamed class", name)
        expect(user.class_card(name)).to_contain_text("name only")
        user.page.evaluate(paste, base64.b64encode(SUPPORT[name]).decode())
        expect(user.class_card(name)).to_contain_text("1 example")
    user.page.get_by_role("heading", level=1).click()
    user.page.evaluate(paste, base64.b64encode(QUERIES[1]).decode())
    assert user.labels() == {"pasted.jpg": "person"}


def test_the_camera_adds_examples_and_is_released(user):
    user.press("Camera", user.class_card("Unnamed class").first)
    user.press("Take photo")
    user.press("Take photo")
    expect(user.dialog).to_contain_text("2 photos added")
    track = user.dialog.locator("video").evaluate_handle("(video) => video.srcObject.getTracks()[0]")
    user.press("Done")
    expect(user.page.locator("dialog")).to_have_count(0)
    expect(user.class_card("Class 1").locator("img")).to_have_count(2)
    assert track.evaluate("(track) => track.readyState") == "ended"


def test_a_second_class_of_the_same_name_is_refused(user, folders):
    user.teach(folders)
    user.rename_class("person", " flower ")
    expect(user.page.locator("#toast")).to_contain_text("already a class named “flower”")
    assert user.labels() == ANSWERS


def test_a_stranger_is_none_of_these_unless_the_option_says_never(user, folders):
    (folders / "photos/static.png").write_bytes(noise(0, 224))
    user.teach(folders)
    verdict = user.answer_card("static.png").get_by_role("heading")
    for option, is_unknown in (("0.2", True), ("0", False)):
        user.press("Options")
        user.dialog.get_by_label("none of these").select_option(option)
        user.press("Apply")
        row = user.results()["photos/static.png"]
        assert row["unknown"] == str(is_unknown).lower()
        expect(verdict).to_have_text("None of these" if is_unknown else row["label"])


def test_the_map_draws_each_kind_of_feature_near_its_own_class(user, folders):
    user.teach(folders)
    plot = user.tab("Map").locator(".map")
    expect(plot.locator(".query")).to_have_count(3)
    expect(plot.locator(".synthetic")).to_have_count(90)
    describe = """(marks) => marks.map((mark) => {
        const { e, f } = mark.transform.baseVal[0].matrix;
        return [mark.style.getPropertyValue("--hue"), e, f];
    })"""
    examples = plot.locator(".example").evaluate_all(describe)
    assert len({hue for hue, _, _ in examples}) == 3
    for hue, x, y in plot.locator(".query, .synthetic").evaluate_all(describe):
        assert min(examples, key=lambda mark: (mark[1] - x) ** 2 + (mark[2] - y) ** 2)[0] == hue
    user.press("pagoda")
    expect(plot.locator(".synthetic")).to_have_count(60)


def test_two_thousand_queries_are_paged_and_a_correction_uploads_none_again(user, folders):
    pictures = [noise(seed) for seed in range(4)]  # few, so that the server's cache does the work
    for number in range(1997):
        (folders / f"photos/n{number}.png").write_bytes(pictures[number % 4])
    user.teach(folders)
    assert len(user.results()) == 2000
    expect(user.page.locator(".answer")).to_have_count(60)
    user.press("Next")
    expect(user.page.locator("#page")).to_have_text(re.compile("61.120 of 2,000"))
    sent = []
    user.page.on("request", lambda request: request.method == "POST" and sent.append(request))
    user.press("Add as an example of flower", user.page.locator(".answer").first)
    assert len(user.results()) == 1999
    assert [request.url.rpartition("/")[2] for request in sent] == ["episodes"]
    assert len(sent[0].post_data) < 200 * 2000
    user.page.get_by_label("Show", exact=True).select_option("class person")
    expect(user.answer_card("b.jpg")).to_be_visible()
    expect(user.answer_card("c.jpg")).to_have_count(0)
