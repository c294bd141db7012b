"""Writing files so that a failure leaves nothing half-written."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from lightrec.errors import LightrecError, require
from lightrec.support.urls import is_url

_LOCK = ".lock"


def is_free(folder: Path, but_for: str = "") -> bool:
    """Whether it can be taken without losing anything, but for what a killed process left behind."""
    _refuse_url(folder)
    if not folder.is_dir():
        return not folder.exists()
    return all(path.name in (_LOCK, but_for) or path.match(".*.partial") for path in folder.iterdir())


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, which can be written to, but must never be replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system lifts the lock when its holder dies."""
    try:
        lock = FileLock(folder / _LOCK, blocking=False).acquire()
    except Timeout:
        raise LightrecError(f"Another lightrec is working in {folder}. Let it finish, or stop it first.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps an open file
                (folder / _LOCK).unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path for a file or a folder, which takes the place of `path` only once it is complete."""
    _refuse_url(path)
    target = Path(os.path.realpath(path))  # so that a symbolic link stays one
    require(not is_stream(target), f"{path} is a pipe or a device, where a file is to be written.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LightrecError(f"{path} cannot be written: {error.strerror}.") from error
    remove_abandoned(target.parent, glob.escape(target.name))
    partial = target.with_name(f".{target.name}.{os.getpid()}-{secrets.token_hex(4)}.partial")
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())  # or a power cut could leave the new name without its contents
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise LightrecError(f"{path} could not be written, and is as it was: {error.strerror or error}.") from error
    finally:
        _remove(partial)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def duplicate(source: Path, path: Path) -> None:
    """A second name for a file that is only ever replaced whole, or a copy where the disk has no such names."""
    with replacing(path) as partial:
        try:
            partial.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, partial)


def _refuse_url(path: Path) -> None:
    require(not is_url(path), "A file or a folder is to be written here, so this output cannot be a URL.")


def remove_abandoned(folder: Path, pattern: str) -> None:
    """Delete what killed processes had begun to write in place of the files of this pattern."""
    for partial in folder.glob(f".{pattern}.*partial"):
        process = partial.name.removesuffix(".partial").rpartition(".")[2].partition("-")[0]
        if not (process.isdigit() and psutil.pid_exists(int(process))):
            _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
