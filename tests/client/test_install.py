"""The client as its own distribution, built and installed with nothing downloaded."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.photos import QUERY_LABELS
from tests.servers import KEY, require_program

CLIENT = Path(__file__).parents[2] / "client"
PROGRAM = """
import importlib.util, numpy, fewsight_client
assert not any(map(importlib.util.find_spec, ["torch", "PIL", "sklearn", "models"]))
with fewsight_client.Client() as client:
    print(*client.classify("examples", "photos").labels, len(client.embed(numpy.zeros((8, 8, 3), "uint8"))))
try:
    import fewsight_client.estimator
except ModuleNotFoundError as error:
    print(error)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=CLIENT)
    return next(folder.glob("fewsight_client-*.whl"))


def from_git(folder):
    require_program("git")
    shutil.copytree(CLIENT, folder / "client", ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (
        ["init"],
        ["add", "."],
        ["commit", "--no-gpg-sign", "--no-verify", "-m", "Add the client"],
    ):
        run(*git, *arguments, env={"PATH": os.environ["PATH"]})
    return f"git+{folder.as_uri()}#subdirectory=client"


def link_requirements(needing, site):
    """Put this environment's copies of the declared dependencies, and of no others, into `site`."""
    for requirement in map(Requirement, needing.requires or []):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            needed = distribution(requirement.name)
            assert needed.version in requirement.specifier
            for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(needed.locate_file(top))
            link_requirements(needed, site)


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_installed_client_works_with_its_declared_dependencies_alone(server, folders, source):
    site = folders / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source(folders / "source"))
    (installed,) = Distribution.discover(path=[str(site)])
    assert {"py.typed", "LICENSE"} <= {file.name for file in installed.files}
    link_requirements(installed, site)
    settings = {"PYTHONPATH": str(site), "FEWSIGHT_URL": server.url, "FEWSIGHT_API_KEY": KEY}
    labels, message = run(sys.executable, "-S", "-c", PROGRAM, env=settings).splitlines()
    assert labels.split() == [*QUERY_LABELS, "1"]
    assert "pip install scikit-learn" in message
