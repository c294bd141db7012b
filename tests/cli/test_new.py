import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import write_item_table
from lightrec.plugin.registry import GROUPS

# pip would start several interpreters for each package.
_BUILD = """
import contextlib, os, sys
from setuptools.build_meta import build_wheel
for name in sys.argv[1:]:
    with contextlib.chdir(name):
        build_wheel(os.path.abspath("../wheels"))
"""
_CHECK = """
import sys, pytest
from lightrec.cli import main
for name in sys.argv[1:]:
    flags = ["--data.items_path=items.csv"] * ("feature" in name)
    flags += ["--data.path=log.csv", "--trainer.max_epochs=1", "--report=false", "--refit=false"]
    assert not main(["fit", "--config", name, *flags, f"--out=runs/{name}"])
sys.exit(pytest.main([*sys.argv[1:], "-q", "--import-mode=importlib"]))
"""


def test_a_package_of_every_kind_installs_from_a_wheel_passes_its_test_and_fits_by_its_preset(lightrec, log, tmp_path):
    write_item_table("log")
    names = [f"my-{kind.replace('_', '-')}" for kind in GROUPS]
    for kind, name in zip(GROUPS, names, strict=True):
        assert f"--config {name}" in lightrec(f"new {kind} {name}").out
    subprocess.run([sys.executable, "-c", _BUILD, *names], check=True, capture_output=True)
    pip = [sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--target", "site", *Path("wheels").iterdir()], check=True)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run([sys.executable, "-c", _CHECK, *names], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
    for kind, name in zip(GROUPS, names, strict=True):
        assert f"lightrec_my_{kind}.My{kind.title().replace('_', '')}" in Path("runs", name, "config.yaml").read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../up", "cannot name"),
        ("2fast", "cannot name"),
        ("BPR", "has the name"),
        ("mf", "has the name"),
        ("mine", "exists"),
    ],
)
def test_a_name_that_cannot_work_is_refused(lightrec, name, message):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("kept")
    assert message in lightrec.refusal(f"new loss {name}")
    assert sorted(map(str, Path().rglob("*"))) == ["mine", "mine/notes.txt"]
