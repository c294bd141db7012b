"""Keeping a folder that holds a log's contents from those who cannot read the log."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from lightrec.data.io.folders import files_of
from lightrec.errors import LightrecError


@contextmanager
def as_private_as(sources: Iterable[Any], folder: Path) -> Iterator[None]:
    """Close a folder, and all that is written meanwhile, to whoever cannot read it or one of these sources.

    Args:
        sources: Paths, globs, frames, databases or dicts of those. A frame or a database is its owner's alone, and
            None is passed over.
    """
    mask = 0
    for source in chain.from_iterable(of.values() if isinstance(of, dict) else [of] for of in sources):
        if isinstance(source, str | Path):
            with suppress(OSError, LightrecError):  # whatever needs to read it will say so
                for file in files_of(Path(source).expanduser()):
                    mask |= _shut_out_of(file.resolve(), folder.resolve())
        elif source is not None:
            mask |= stat.S_IRWXG | stat.S_IRWXO
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink() and (mode := path.stat().st_mode) & mask:
            path.chmod(mode & ~mask)
    mask |= sum(bits for bits in (stat.S_IRWXG, stat.S_IRWXO) if not folder.stat().st_mode & bits)
    earlier = os.umask(0o077)  # which is the only way to read it
    os.umask(earlier | mask)
    try:
        yield
    finally:
        os.umask(earlier)


def _shut_out_of(file: Path, folder: Path) -> int:
    """Return the mode bits of the folder's group if that cannot read the file, and likewise those of everyone else."""
    mask, group = 0, folder.stat().st_gid
    for path in (file, *(parent for parent in file.parents if parent not in folder.parents)):  # the rest guard both
        facts, needed = path.stat(), stat.S_IROTH if path == file else stat.S_IXOTH
        mask |= 0 if facts.st_mode & needed else stat.S_IRWXO
        mask |= 0 if facts.st_mode & (needed << 3 if facts.st_gid == group else needed) else stat.S_IRWXG
    return mask
