"""Refusing beforehand what memory cannot hold, since a process that runs out is killed without a word."""

from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

from lightrec.errors import LightrecError
from lightrec.support.processes import of_all

LARGEST_K = 10_000

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_ALWAYS_FREE = 2**27  # so that a small step need not ask


class TooLittleMemory(LightrecError):
    """A refusal of `require_memory`."""


def require_memory(needed: int, what: str, remedy: str, device: torch.device | None = None) -> None:
    if needed > _ALWAYS_FREE:
        free = _free_on_gpu(device) if device and device.type == "cuda" else free_memory()
        if needed > (free := min(of_all(free))):  # or one process would refuse alone, and leave the others waiting
            raise TooLittleMemory(f"{what} needs {needed / 1e9:,.1f} GB, but {free / 1e9:.1f} GB is free. {remedy}")


def free_memory() -> int:
    """The bytes that the machine, the container and `ulimit -v` all leave."""
    process, amounts = psutil.Process(), [psutil.virtual_memory().available]
    amounts += [limit - process.memory_info().rss for limit in _container_limits()]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        amounts.append((cap - process.memory_info().vms) // 2)  # allocators reserve about twice what they use
    return max(min(amounts), 0)


def _container_limits() -> Iterator[int]:
    """Those of this process's control group and of each above it, in cgroup v2 or v1."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            root, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            own = Path(path.lstrip("/"))
            for file in (_CGROUP_ROOT / root / group / name for group in (own, *own.parents)):
                if file.exists() and (limit := file.read_text().strip()) != "max":
                    yield int(limit)


def _free_on_gpu(device: torch.device) -> int:
    """The driver counts torch's cache as taken, though torch can reuse it."""
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
