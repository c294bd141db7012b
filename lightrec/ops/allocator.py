"""The C allocator's settings."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors of up to 256 MB, instead of returning them and faulting new pages in.

    That saves a fifth of a graph step. It holds for the whole process, so only the command line calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**28)
        mallopt(_M_TRIM_THRESHOLD, 2**30)


def release_freed_memory() -> None:
    """Give back what loading has left in glibc's heap. Tensors above its threshold would never reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
