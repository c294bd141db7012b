"""A run's folder."""

import itertools
import json
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lightrec.errors import require
from lightrec.storage.checkpoint import REFIT
from lightrec.support.files import is_free, locked, write_text

CONFIG, METRICS, RESULTS, REPORT = "config.yaml", "metrics.csv", "results.json", "report.html"
REFITTING = "refitting"  # the run folder of a refit that is under way


def new_path(label: str) -> Path:
    """A path under `runs/` that is not taken."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def taken(folder: Path) -> str:
    resume = f"--resume {shlex.quote(str(folder))}"
    return f"{folder} already exists, and is never overwritten. Choose another --out, or use {resume}."


@contextmanager
def claimed(folder: Path, config: str) -> Iterator[None]:
    """Take a new or empty folder for one fit. If that is refused with nothing to keep, leave no trace."""
    require(is_free(folder), taken(folder))
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with locked(folder):
            require(is_free(folder), taken(folder))  # another fit may have been quicker
            write_text(folder / CONFIG, config)
            try:
                yield
            except Exception:
                if is_free(folder, but_for=CONFIG):
                    (folder / CONFIG).unlink()
                raise
    finally:
        for path in made:
            with suppress(OSError):  # it is not empty
                path.rmdir()


def read_results(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RESULTS).read_text())


def discard_results(folder: Path) -> None:
    """What followed from an earlier best epoch."""
    for name in (RESULTS, REPORT, REFIT):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / REFITTING, ignore_errors=True)
