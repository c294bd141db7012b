"""A run's folder."""

import itertools
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lightrec.checkpoint import REFIT
from lightrec.errors import LightrecError, require
from lightrec.files import is_free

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
    """Take a new or empty folder for one fit. If that fails with nothing to keep, leave no trace."""
    require(is_free(folder), taken(folder))
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (folder / CONFIG).open("x", encoding="utf-8") as file:  # of two fits at once, only one can
            file.write(config)
    except FileExistsError:
        raise LightrecError(taken(folder)) from None
    try:
        yield
    finally:
        if list(folder.iterdir()) == [folder / CONFIG]:
            (folder / CONFIG).unlink()
            for path in made:
                with suppress(OSError):  # it has since been put to other use
                    path.rmdir()


def has_checkpoints(folder: Path) -> bool:
    return any(folder.glob("*.ckpt"))


def discard_conclusions(folder: Path) -> None:
    """What followed from an earlier best epoch."""
    for name in (RESULTS, REPORT, REFIT):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / REFITTING, ignore_errors=True)
