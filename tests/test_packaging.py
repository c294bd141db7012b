import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    for name in ("lightrec", "configs"):
        shutil.copytree(ROOT / name, Path("source", name))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    pip = [sys.executable, "-m", "pip", "--quiet", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", "site", "./source"], check=True)

    def files(folder, pattern):
        return {path.relative_to(folder) for path in Path(folder).rglob(pattern)}

    assert files(ROOT / "lightrec", "*.py") <= files("site/lightrec", "*.py")
    assert files(ROOT / "configs", "*.yaml") == files("site/lightrec/configs", "*.yaml")
    script = "import sys, lightrec.cli as cli; print(cli.__file__); sys.exit(cli.main())"
    command = [sys.executable, "-c", script, "fit", "--config", "demo", "--trainer.max_epochs", "1"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(str(tmp_path / "site")) and "recall@20" in done.stdout
