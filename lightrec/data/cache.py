"""Prepared logs, kept on disk so that another fit or process maps their arrays in place of parsing the files."""

import hashlib
import json
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from lightrec.data.dataset import Dataset
from lightrec.data.io.folders import files_of, versions_of
from lightrec.errors import LightrecError, LightrecWarning, warn
from lightrec.support.archive import verified_load, write_archive
from lightrec.support.files import remove_abandoned, replacing
from lightrec.support.urls import is_url

log = logging.getLogger(__name__)

_LEAST_BYTES = 2**23  # of a log that is worth keeping for a fit in one process
_MOST_KEPT = 4

Note = tuple[bool, str]  # whether it is a warning, and its text


def cached(prepare: Callable[[], Dataset], sources: Iterable[Any], settings: list[Any], is_shared: bool) -> Dataset:
    """Return what `prepare` does, or did for the same contents and settings. One process at a time prepares a log.

    Args:
        sources: All that is read. With any but plain files among them, nothing is kept.
        is_shared: Whether other processes want the same log now, so that a small one is kept too.
    """
    paths = _paths(sources)
    files = [file for path in paths for file in files_of(path)]
    is_worth_it = is_shared or sum(file.stat().st_size for file in files) >= _LEAST_BYTES
    if not files or not is_worth_it or not (folder := _private_folder()):
        return prepare()
    before = list(map(versions_of, paths))
    request = _digest([*map(os.path.abspath, paths), repr(settings)])
    entry = folder / f"{request}-{_digest([*map(_contents, files), *_code()])}.pt"
    with FileLock(folder / f"{request}.lock", mode=0o600):
        with suppress(Exception):  # whatever is wrong with an entry, the log is still there
            return _read(entry, tells=True)
        with _recorded() as notes:
            dataset = prepare()
        if before != list(map(versions_of, paths)):
            return dataset
        _make_room(folder, entry)
        state = dataset.to_state()
        state["events"]["items"] = dataset.events.histories.items  # as they are used, so that they can stay mapped
        try:
            with replacing(entry) as partial:
                partial.touch(0o600)
                write_archive({"dataset": state, "notes": notes}, partial)
        except LightrecError as error:
            raise LightrecError(f"{error} Free some space, or name another folder in LIGHTREC_CACHE.") from error
        del dataset, state
        return _read(entry, tells=False)


def _paths(sources: Iterable[Any]) -> list[Path]:
    """Return the sources as paths, or none if any is a frame, a database, a pipe or missing."""
    given = [one for of in sources for one in (of.values() if isinstance(of, dict) else [of]) if one is not None]
    if any(not isinstance(one, str | Path) or is_url(one) for one in given):
        return []
    paths = [Path(one).expanduser() for one in given]
    return paths if all(file.is_file() for path in paths for file in files_of(path)) else []


def _private_folder() -> Path | None:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "lightrec")
    folder = Path(os.environ.get("LIGHTREC_CACHE") or usual).expanduser() / "prepared"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # which also fails for a folder that is someone else's
    except OSError as error:
        log.info("The prepared log is not kept, since %s cannot be written: %s.", folder, error.strerror)
        return None
    return folder


def _contents(file: Path) -> list[str]:
    with file.open("rb") as opened:
        return [str(file.absolute()), hashlib.file_digest(opened, "sha256").hexdigest()]


def _code() -> list[Any]:
    """Return what tells this version of the reader from any other."""
    return [pl.__version__, *map(_contents, sorted(Path(__file__).parent.rglob("*.py")))]


def _digest(values: list[Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def _read(entry: Path, tells: bool) -> Dataset:
    contents = verified_load(entry)
    dataset = Dataset.from_state(contents["dataset"], copy=False)
    entry.touch()
    if tells:
        log.info("The log is as it was for an earlier fit, so its prepared arrays are used again.")
        for is_warning, text in contents["notes"]:
            (warn if is_warning else log.info)(text)
    return dataset


def _make_room(folder: Path, entry: Path) -> None:
    """Delete what was prepared from earlier contents of the same files, and all but the latest other entries."""
    with suppress(OSError):  # another process may be doing the same
        remove_abandoned(folder, "*")
        others = sorted(folder.glob("*.pt"), key=lambda file: -file.stat().st_mtime)
        for file in {*folder.glob(f"{entry.name.partition('-')[0]}-*.pt"), *others[_MOST_KEPT - 1 :]}:
            file.unlink()


class _Recorder(logging.Handler):
    """Keeps the reader's notes, and passes on those that would have been shown."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[Note] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.notes.append((False, record.getMessage()))
        if (outer := logging.getLogger("lightrec")).isEnabledFor(record.levelno):
            outer.handle(record)


@contextmanager
def _recorded() -> Iterator[list[Note]]:
    """Keep all the reader's notes and warnings, whatever is shown now, for whoever uses its result later."""
    logger, recorder = logging.getLogger(__package__), _Recorder()
    level, logger.propagate = logger.level, False
    logger.setLevel(logging.INFO)
    logger.addHandler(recorder)
    try:
        with warnings.catch_warnings(record=True, action="always", category=LightrecWarning) as caught:
            yield recorder.notes
    finally:
        logger.removeHandler(recorder)
        logger.setLevel(level)
        logger.propagate = True
        for of in caught or ():
            recorder.notes += [(True, str(of.message))] * (of.category is LightrecWarning)
            warnings.warn_explicit(of.message, of.category, of.filename, of.lineno)
