"""The files of a table that is spread over a folder or a glob."""

import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from lightrec.errors import LightrecError, require
from lightrec.support.urls import is_url, refuse_remote

_NOT_DATA = (
    r"(\.|~\$).*|(?i:(readme|licen[cs]e)(\.(md|txt|rst|html|pdf))?|thumbs\.db|desktop\.ini)|__MACOSX"
    r"|_(SUCCESS|temporary|delta_log|(common_|spark_)?metadata|(committed|started)_\d+)"  # Spark's own
)


def files_of(path: Path) -> list[Path]:
    """Return the files of a folder or a glob, or else the path itself. Numbers in names sort by their value."""
    refuse_remote(path)
    require(
        not is_url(path), 'A database gives a log alone, and needs SQL, such as --data.query "SELECT * FROM sales".'
    )
    if is_delta_table(path):  # whose log changes what its other files mean
        return sorted(filter(Path.is_file, path.rglob("*")))
    if not (search := _search(path)):
        return [path]
    root, pattern = search
    files = [file for file in root.glob(pattern) if file.is_file() and file.stat().st_size and _is_data(file, root)]
    require(files, f"{path} holds no files." if path.is_dir() else f"No file matches {path}.")
    for folder in {parent for file in files for parent in file.absolute().parents}:
        require(
            not is_delta_table(folder),
            f"{folder} is a Delta table, whose files hold deleted rows too. Give that folder.",
        )
        is_versioned = (folder / ".hoodie").is_dir() or any((folder / "metadata").glob("*.metadata.json"))
        require(not is_versioned, f"{folder} is a Hudi or Iceberg table, whose files hold deleted rows too. Export it.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def is_delta_table(path: Path) -> bool:
    return (path / "_delta_log").is_dir()


def folders_between(path: Path, file: Path) -> tuple[str, ...]:
    """Return the names of the folders in which one of a path's files lies, as far up as they may be partitions."""
    root = search[0] if (search := _search(path)) else file.parent
    above = takewhile(lambda name: "=" in name, reversed(root.parts))
    return *reversed(list(above)), *file.parent.parts[len(root.parts) :]


def passed_over(path: Path) -> list[Path]:
    """Return the files of a folder or a glob that are not read, since their names say that they hold no data."""
    if not (search := _search(path)):
        return []
    root, pattern = search
    return sorted(
        file for file in root.glob(pattern) if not _is_data(file, root) and file.is_file() and file.stat().st_size
    )


def would_read(path: Path, file: Path) -> bool:
    """Return whether `file` is among the path's files, or will be once it is written."""
    with suppress(LightrecError):  # there may be none
        if file.exists() and any(own.exists() and own.samefile(file) for own in files_of(path)):
            return True
    if not (search := _search(path)):
        return False
    root, pattern, file = search[0].resolve(), Path(search[1]), file.resolve()
    folders = (folder.resolve() for folder in root.glob(str(pattern.parent))) if pattern.parent.name else [root]
    return file.match(pattern.name) and file.parent in folders and _is_data(file, root)


def versions_of(path: Path) -> list[tuple[Any, ...]]:
    """Return a value that differs once any of the path's files has been changed or replaced."""
    facts = {file: file.stat() for file in files_of(path) if file.exists()}
    return [(file, of.st_ino, of.st_size, of.st_mtime_ns, of.st_ctime_ns) for file, of in facts.items()]


def _search(path: Path) -> tuple[Path, str] | None:
    """Return the folder to look in and the pattern to look for, or None if the path is one file."""
    if path.is_dir():
        return path, "**/*"
    if path.exists() or not re.search(r"[*?\[]", str(path)):
        return None
    root = next(parent for parent in path.parents if parent.is_dir())
    return root, str(path.relative_to(root))


def _is_data(file: Path, root: Path) -> bool:
    return not any(re.fullmatch(_NOT_DATA, name) for name in file.parts[len(root.parts) :])
