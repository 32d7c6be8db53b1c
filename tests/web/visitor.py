"""What a person does on the page."""

import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

# The page sees only the API, whose own tests cover both modes.
EMBEDDED_ONLY = pytest.mark.parametrize("server", ["embedded"], indirect=True, scope="session")
ANSWERS = {"photos/a.jpg": "flower", "photos/b.jpg": "person", "photos/c.jpg": "pagoda"}


class Visitor:
    def __init__(self, page):
        self.page = page

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        return self.page.get_by_role("tabpanel", name=name)

    def go_to(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def class_card(self, name):
        return self.page.get_by_role("listitem", name=name, exact=True)

    def answer_card(self, filename):
        return self.page.locator(".answer", has=self.button(f"Details of {filename}"))

    def choose(self, button, paths, within=None):
        with self.page.expect_file_chooser() as chooser:
            self.press(button, within)
        chooser.value.set_files(paths)

    def drop(self, target, *paths):
        """As from a file manager: the browser itself reads the files and folders."""
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "data": data}
        session = self.page.context.new_cdp_session(self.page)
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, **place})

    def teach(self, folders):
        self.choose("Add folders", folders / "examples")
        self.ask(folders / "photos")

    def ask(self, folder):
        self.choose("Folder", folder, self.page.locator("#query-sources"))

    def rename_class(self, old, new):
        name = self.class_card(old).first.get_by_label("Class name")
        name.fill(new)
        name.press("Enter")

    def save(self, name):
        """Returns the classifier's path in the API."""
        self.press("Save")
        self.dialog.get_by_label("Name").fill(name)
        self.press("Save", self.dialog)
        self.sees_summary("all changes saved")
        expect(self.page).to_have_url(re.compile("#classifier/"))
        return "/classifiers/" + self.page.url.rpartition("/")[2]

    def sees_summary(self, text):
        expect(self.page.locator("#summary")).to_contain_text(text)

    def results(self):
        """The rows of the downloaded CSV, by id. Its button waits for every answer."""
        self.page.evaluate("new Promise(requestAnimationFrame)")  # the last action has been drawn
        with self.page.expect_download() as download:
            self.press("Download CSV")
        with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
            return {row["id"]: row for row in csv.DictReader(file)}

    def labels(self):
        return {name: row["label"] for name, row in self.results().items()}
