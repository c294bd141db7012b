"""Refusing beforehand what memory cannot hold, since a process that runs out is killed without a word."""

from pathlib import Path

import psutil
import torch

from lightrec.errors import LightrecError

LARGEST_K = 10_000

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FREE = 2**27  # so that a small step need not ask


class TooLittleMemory(LightrecError):
    """A refusal of `require_memory`."""


def require_memory(needed: int, what: str, remedy: str, device: torch.device | None = None) -> None:
    if needed > _ALWAYS_FREE:
        free = torch.cuda.mem_get_info(device)[0] if device and device.type == "cuda" else free_memory()
        if needed > free:
            raise TooLittleMemory(f"{what} needs {needed / 1e9:,.1f} GB, but {free / 1e9:.1f} GB is free. {remedy}")


def free_memory() -> int:
    """The bytes that the machine, the container and `ulimit -v` all leave."""
    process, amounts = psutil.Process(), [psutil.virtual_memory().available]
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()) != "max":
        amounts.append(int(limit) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        amounts.append(cap - process.memory_info().vms)
    return max(min(amounts), 0)
