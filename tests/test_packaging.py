import json
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.servers import environment

ROOT = Path(__file__).parents[1]


def install(folder, requirement):
    """A new environment that borrows this one's dependencies, but not its editable copy of the project."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([folder / "bin/python", "-m", "pip", "install", *options, requirement], check=True)
    return folder / "bin/fewsight"


def test_the_wheel_classifies_in_a_folder_with_its_own_models_module(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "-qnw", "--outdir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    tracked = subprocess.check_output(
        ["git", "ls-files", "service", "workers", "models"], cwd=ROOT, text=True
    )
    assert set(tracked.splitlines()) <= set(zipfile.ZipFile(wheel).namelist())
    command = install(tmp_path / "environment", wheel)
    for name in ("models.py", "service.py", "workers.py"):
        (tmp_path / name).write_text("raise SystemExit('The wrong module was imported')")

    def run(*arguments):
        return subprocess.check_output(
            [command, *arguments], cwd=tmp_path, env=environment(tmp_path / "home")
        )

    run("sample", "demo")
    answer = json.loads(run("classify", "demo/support", "demo/queries", "--format", "json"))
    assert [prediction["label"] for prediction in answer["predictions"]] == ["flower", "person", "pagoda"]


def test_it_installs_from_a_git_url(tmp_path):
    command = install(tmp_path / "environment", f"git+{ROOT.as_uri()}")
    assert "classify" in subprocess.check_output([command, "--help"], cwd=tmp_path, text=True)


@pytest.mark.parametrize("lock", ["all.txt", "dev.txt"])
def test_the_locked_versions_meet_the_declared_ones(lock):
    lines = (ROOT / "requirements" / lock).read_text().splitlines()
    locked = [Requirement(line) for line in lines if not line.startswith("#")]
    for declared in map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ):
        pins = [pin for pin in locked if pin.name == canonicalize_name(declared.name)]
        assert pins, f"{declared.name} is not locked. Run `make lock`."
        assert all(next(iter(pin.specifier)).version in declared.specifier for pin in pins)
