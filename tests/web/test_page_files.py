import pytest
from playwright.sync_api import Error

from models.data import folders
from tests.web.visitor import EMBEDDED_ONLY

pytestmark = EMBEDDED_ONLY


def test_the_page_needs_no_key_and_is_revalidated(server):
    with server.client(key=None) as client:
        script = client.get("/static/js/main.js")
        assert "javascript" in script.headers["content-type"]
        assert script.headers["cache-control"] == "no-cache"
        assert client.get(script.url, headers={"If-None-Match": script.headers["etag"]}).status_code == 304
        for path in ("/", "/static/index.html"):
            policy = client.get(path).headers["content-security-policy"]
            assert "default-src 'none'" in policy
            assert "unsafe" not in policy


@pytest.mark.parametrize("path", ["missing.js", "js", "%2e%2e/app.py", "%00", "x" * 300])
def test_only_the_files_of_the_page_are_served(api, path):
    assert api.get(f"/static/{path}").status_code == 404


def test_the_browser_refuses_to_turn_text_into_markup(user):
    with pytest.raises(Error, match="TrustedHTML"):
        user.page.evaluate("document.body.innerHTML = '<b>text</b>'")


def test_the_page_passes_over_the_same_files_as_the_command_line(user):
    rules = user.page.evaluate(
        "import('/static/js/photos/files.js').then((files) => [files.IMAGE_SUFFIXES, files.SYSTEM_FOLDERS])"
    )
    assert list(map(set, rules)) == [folders.IMAGE_SUFFIXES, folders._SYSTEM_FOLDERS]


def test_folders_name_classes_at_the_level_that_people_mean(user):
    def classes(*paths):
        group = """async (paths) => {
            const { byClassFolder } = await import("/static/js/photos/files.js");
            const groups = byClassFolder(paths.map((path) => ({ path })));
            return [...groups].map(([name, files]) => [name, files.length]);
        }"""
        return dict(user.page.evaluate(group, list(paths)))

    assert classes("cat/1.jpg", "dog/old/2.jpg") == {"cat": 1, "dog": 1}
    assert classes("pets/cat/1.jpg", "pets/dog/2.jpg", "pets/cover.jpg") == {"cat": 1, "dog": 1, "": 1}
    assert classes("cat/1.jpg", "cat/2.jpg", "cat/old/3.jpg") == {"cat": 3}
    assert classes("1.jpg", "cafe\u0301/2.jpg") == {"": 1, "caf\u00e9": 1}
