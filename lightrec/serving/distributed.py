"""Lists from several processes that `torchrun` has started, each of which writes its own part of a Parquet folder."""

import os
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

from lightrec.errors import require
from lightrec.serving.output import Frames, write_parquet
from lightrec.support.files import replacing

_PARTS = "part-*.parquet"
_LONGEST_WAIT = timedelta(days=1)  # for the slowest process


def own_share() -> tuple[int, int]:
    """Return this process's rank and the number of processes, which are 0 and 1 unless `torchrun` started it."""
    return (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])) if dist.is_torchelastic_launched() else (0, 1)


def write_part(frames: Frames, output: str | None) -> None:
    """Write this process's lists into a folder. The parts take the place of earlier ones only once all are written."""
    require(
        output and output.endswith(".parquet"), "Several processes write a folder: name it like --output lists.parquet."
    )
    folder, (rank, count) = Path(str(output)).expanduser(), own_share()
    others = [file for file in folder.glob("[!.]*") if not file.match(_PARTS)] if folder.is_dir() else []
    require(not (others or folder.is_file()), f"{folder} exists, and is no folder of lists. Choose another --output.")
    is_ours = not dist.is_initialized()
    if is_ours:
        dist.init_process_group("gloo", timeout=_LONGEST_WAIT)
    try:
        with replacing(folder / f"part-{rank:05}-of-{count:05}.parquet") as partial:
            with partial.open("wb") as own:
                write_parquet(frames, own)
            dist.barrier()
        for file in folder.glob(_PARTS):
            if not file.stem.endswith(f"-of-{count:05}"):
                file.unlink(missing_ok=True)
    finally:
        if is_ours:
            dist.destroy_process_group()
