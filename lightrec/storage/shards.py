"""The table-sized tensors of a sharded fit's checkpoint. Each process's columns lie in a file of their own.

The checkpoint itself holds a meta tensor for each, which has a shape and no values. torch's own distributed format is
not used, since reading it unpickles whatever the folder holds.
"""

import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lightrec.errors import LightrecError
from lightrec.support.archive import verified_load

FOLDER = "shards"
ALL = slice(0, 2**62)

Contents = dict[str, Any]


def mapped(
    contents: Contents, is_chosen: Callable[[Tensor], bool], change: Callable[[str, Tensor], Tensor]
) -> Contents:
    """With each chosen weight and optimiser state changed, given its name."""

    def walk(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: walk(inner, f"{name}/{key}") for key, inner in value.items()}
        if isinstance(value, list):
            return [walk(inner, f"{name}/{place}") for place, inner in enumerate(value)]
        return change(name, value) if isinstance(value, Tensor) and is_chosen(value) else value

    return contents | {key: walk(contents[key], key) for key in ("state_dict", "optimizer_states") if key in contents}


def split_off(contents: Contents, own: torch.Size, whole: torch.Size) -> tuple[Contents, dict[str, Tensor]]:
    """The contents with placeholders, and the tensors of the shape `own` that those stand for."""
    tensors = {}

    def placeholder(name: str, tensor: Tensor) -> Tensor:
        tensors[name] = tensor
        return torch.empty(whole, dtype=tensor.dtype, device="meta")

    return mapped(contents, lambda tensor: tensor.shape == own, placeholder), tensors


def file_of(run: Path, entry: dict[str, Any], rank: int) -> Path:
    """`entry` is the checkpoint's: the `name` of its folder of shards, and their `count`."""
    return run / FOLDER / Path(entry["name"]).name / f"{rank}.pt"


def filled(contents: Contents, run: Path, entry: dict[str, Any], columns: slice = ALL) -> Contents:
    """With these columns in place of each placeholder, however many processes wrote them."""
    files = [file_of(run, entry, rank) for rank in range(entry["count"])]
    try:
        shards = list(map(verified_load, files))
    except Exception as error:
        raise LightrecError(f"{files[0].parent} is incomplete or damaged. Copy the whole run folder again.") from error

    def values(name: str, placeholder: Tensor) -> Tensor:
        pieces, start = [], 0
        for shard in shards:
            pieces.append(shard[name][:, max(columns.start - start, 0) : max(columns.stop - start, 0)])
            start += shard[name].shape[1]
        return torch.cat(pieces, dim=1)

    return mapped(contents, lambda tensor: tensor.is_meta, values)


def remove_all_but(run: Path, used: Collection[str]) -> None:
    for folder in (run / FOLDER).glob("[0-9a-f]" * 32):  # no folder but those that a fit has named
        if folder.name not in used:
            shutil.rmtree(folder)
