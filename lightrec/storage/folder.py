"""A run's folder."""

import itertools
import json
import math
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from lightrec.errors import LightrecError, require
from lightrec.storage.checkpoint import REFIT, file_of
from lightrec.support.files import is_free, locked, write_text
from lightrec.support.urls import is_url

CONFIG, METRICS, RESULTS, REPORT = "config.yaml", "metrics.csv", "results.json", "report.html"
REFITTING = "refitting"  # the run folder of a refit that is under way
BASE, ADDED = "base.ckpt", "added.parquet"  # of an update: the fit's own model, and all the rows given since
MEMBERS = "members"  # holds a run folder for each trained member of an ensemble
_TEXT_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|NaN|Infinity')


def new_path(label: str) -> Path:
    """Return a path under `runs/` that is not taken."""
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
    try:
        results = json.loads((folder / RESULTS).read_bytes(), object_hook=_with_nans)
    except ValueError:
        results = None
    remedy = f"Copy it again, or have it written anew by: lightrec fit --resume {shlex.quote(str(folder))}"
    require(isinstance(results, dict) and "test" in results, f"{folder / RESULTS} is damaged or cut short. {remedy}")
    return results


def results_as_json(results: dict[str, Any]) -> str:
    """Spell results as strict JSON, which has no NaN and no Infinity. They become null and 1e999."""
    strict = {"NaN": "null", "Infinity": "1e999"}
    return _TEXT_OR_CONSTANT.sub(lambda found: strict.get(found[0], found[0]), json.dumps(results, indent=2)) + "\n"


def _with_nans(values: dict[str, Any]) -> dict[str, Any]:
    return {name: math.nan if value is None and "@" in name else value for name, value in values.items()}


def read_config(folder: Path) -> dict[str, Any]:
    """Read a run's config. Half a YAML file is often valid, so it is known by the lack of its last key."""
    try:
        config = yaml.safe_load((folder / CONFIG).read_bytes())
    except yaml.YAMLError:
        config = None
    is_whole = isinstance(config, dict) and isinstance(config.get("report"), bool)
    require(is_whole, f"{folder / CONFIG} is damaged or cut short. Copy it again.")
    return config


def require_finished(run: Path) -> None:
    """Refuse a folder that a fit or a copy has not filled, whose checkpoints open but are not the ones meant."""
    if not run.is_dir():
        return
    if not (run / CONFIG).is_file():
        file_of(run)  # which refuses a folder that is no run at all
    remedy = (
        f"so it is not whole yet. To finish it: lightrec fit --resume {shlex.quote(str(run))}. "
        "To use it as it is, name one of its checkpoint files."
    )
    require((run / RESULTS).is_file(), f"{run} has no {RESULTS}, {remedy}")
    wants_refit = "refit" in read_results(run) or read_config(run)["refit"]
    require(not wants_refit or (run / REFIT).is_file(), f"{run} has no {REFIT}, {remedy}")


def files_read_by(run: Path) -> list[Path]:
    """Return a run's own files, and the files, folders or globs of data that its config names."""
    folder = run if run.is_dir() else run.parent
    own = [folder / name for name in (CONFIG, METRICS, RESULTS, ADDED)] if (folder / CONFIG).is_file() else []
    with suppress(OSError, LightrecError):
        data = read_config(folder)["data"]
        named = [path for key, path in data.items() if path and (key.endswith("path") or key == "test_items")]
        paths = [file for path in named for file in (path.values() if isinstance(path, dict) else [path])]
        own += [Path(path) for path in paths if not is_url(path)]  # a database may well take the lists too
    return own


def discard_results(folder: Path) -> None:
    """Delete the files that followed from an earlier best epoch."""
    for name in (RESULTS, REPORT, REFIT):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / REFITTING, ignore_errors=True)
