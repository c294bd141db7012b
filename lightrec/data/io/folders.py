"""A log that is spread over several files: a folder, or a glob."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.io.cells import as_text
from lightrec.data.io.frames import frame_of
from lightrec.data.io.sources import EmptyFile, Source, opened
from lightrec.data.io.tables import Table
from lightrec.errors import LightrecError, counted, require

_NOT_DATA = r"[._~].*|(?i:readme|licen[cs]e|thumbs\.db|desktop\.ini).*"
_FRAME = "The data frame"


def name_of(given: Any) -> str:
    """What to call a path or a frame in messages."""
    return str(given) if isinstance(given, str | Path) else _FRAME


def sources_of(given: Any, encoding: str | None) -> Iterator[Source]:
    """A path's files, one at a time, or a frame."""
    if not isinstance(given, str | Path):
        yield Source(_FRAME, frame_of(given))
        return
    files, empty = files_of(Path(given).expanduser()), 0
    for file in files:
        try:
            yield opened(file, encoding)
        except EmptyFile:
            if (empty := empty + 1) == len(files):
                raise


def files_of(path: Path) -> list[Path]:
    """The path itself, unless it is a folder or a pattern. Numbers in names sort by their value."""
    if not (search := _search(path)):
        return [path]
    root, pattern = search
    files = [file for file in root.glob(pattern) if file.is_file() and file.stat().st_size and _is_data(file, root)]
    require(files, f"{path} holds no files." if path.is_dir() else f"No file matches {path}.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def would_read(path: Path, file: Path) -> bool:
    """Whether `file` is among the path's files, or will be once it is written."""
    with suppress(LightrecError):  # there may be none
        if file.exists() and any(own.exists() and own.samefile(file) for own in files_of(path)):
            return True
    if not (search := _search(path)):
        return False
    root, pattern, file = search[0].resolve(), Path(search[1]), file.resolve()
    folders = (folder.resolve() for folder in root.glob(str(pattern.parent))) if pattern.parent.name else [root]
    return file.match(pattern.name) and file.parent in folders and _is_data(file, root)


def _search(path: Path) -> tuple[Path, str] | None:
    """The folder to look in, and the pattern to look for, unless the path is one file."""
    if path.is_dir():
        return path, "**/*"
    if path.exists() or not re.search(r"[*?\[]", str(path)):
        return None
    root = next(parent for parent in path.parents if parent.is_dir())
    return root, str(path.relative_to(root))


def _is_data(file: Path, root: Path) -> bool:
    return not any(re.fullmatch(_NOT_DATA, name) for name in file.parts[len(root.parts) :])


def versions_of(path: Path) -> list[tuple[Any, ...]]:
    """What differs once any of its files has been changed or replaced."""
    facts = {file: file.stat() for file in files_of(path) if file.exists()}
    return [(file, of.st_ino, of.st_size, of.st_mtime_ns, of.st_ctime_ns) for file, of in facts.items()]


def joined(tables: list[Table], name: str) -> Table:
    """One after the other. Each has found its own columns, so their order and letter case may differ."""
    if len(tables) == 1:
        return tables[0]
    for table in tables:
        is_alike = ("time" in table.cells) == ("time" in tables[0].cells)
        require(is_alike, f"Only one of {tables[0].source} and {table.source} has a time column.")
    mixed = [
        column
        for column in tables[0].cells.columns
        if len({table.cells.schema.get(column) for table in tables} - {None}) > 1
    ]
    files = pl.Enum([table.source for table in tables])
    cells = [
        table.cells.with_columns(
            *(as_text(table.cells[column]) for column in mixed if column in table.cells),
            file=pl.lit(table.source, files),
        )
        for table in tables
    ]
    return replace(tables[0], source=f"{name} ({counted(len(tables), 'file')})", cells=pl.concat(cells, how="diagonal"))
