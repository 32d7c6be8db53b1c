"""The README's commands, run as they are written."""

import re
import subprocess
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from tests.servers import BIN, Server, environment

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def test_the_first_examples_print_what_the_readme_says(tmp_path):
    blocks = [block for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL) if "demo" in block]
    (tmp_path / ".venv").symlink_to(BIN.parent)
    with Server(tmp_path, api_keys="", backbone="") as server:
        over_http, by_command = (
            subprocess.check_output(
                ["bash", "-ec", block.replace("http://127.0.0.1:8000", server.url)],
                cwd=tmp_path,
                env=environment(tmp_path / "home", backbone=""),
                text=True,
            )
            for block in blocks
        )
    assert re.search(r"The answer holds `(.*?)`", README)[1] in over_http
    assert re.findall(r"(\w)\.jpg +(\w+)", by_command) == [("a", "flower"), ("b", "person"), ("c", "pagoda")]


def test_make_run_serves():
    plan = subprocess.check_output(["make", "--dry-run", "--always-make", "run"], cwd=ROOT, text=True)
    steps = ["-m venv .venv", "--requirement requirements/all.txt", "--editable .", "fewsight serve"]
    assert sorted(steps, key=plan.index) == steps


def test_make_run_installs_what_the_client_needs():
    needed = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]["dependencies"]
    locked = re.findall(r"^([\w-]+)==", (ROOT / "requirements/all.txt").read_text(), re.MULTILINE)
    assert {Requirement(line).name for line in needed} <= set(locked)


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
    assert {page.name for page in ROOT.glob("docs/*.md")} == set(re.findall(r"\(docs/([\w-]+\.md)", README))
