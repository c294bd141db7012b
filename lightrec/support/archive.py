"""torch's files, which are zip archives. torch writes a checksum for each member, but does not check it."""

import zipfile
from pathlib import Path
from typing import Any

import torch


def verified_load(file: Path, map_location: Any = "cpu", mapped: bool = True) -> Any:
    """Tensors and plain values only. Raises whatever `zipfile` or torch does on a damaged file."""
    with zipfile.ZipFile(file) as archive:
        if any(member.CRC for member in archive.infolist()) and (damaged := archive.testzip()):
            raise zipfile.BadZipFile(f"{damaged} has the wrong checksum")
    return torch.load(file, map_location=map_location, weights_only=True, mmap=mapped)


def write_archive(contents: dict[str, Any], path: Path) -> None:
    """Write straight to the disk. Lightning's own writer builds the whole file in memory first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.serialization.set_crc32_options(True)
    with path.open("wb") as file:
        try:
            torch.save(contents, file)
        except RuntimeError as error:  # torch hides a full disk behind its failure to finish the archive
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None
