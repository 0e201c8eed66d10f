"""Setting up the memory of a Python process that handles batches of several megabytes."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # From glibc's malloc.h.


def prepare_for_batches() -> None:
    gc.collect()
    gc.freeze()  # What is loaded by now stays, so no collection needs to walk it.
    gc.set_threshold(200_000, 20, 100)  # Records and groups are many small objects that form few cycles.
    if platform.libc_ver()[0] == "glibc":
        # Beam and gRPC copy each batch about ten times. By default each copy gets new pages from the kernel.
        for option, size in ((_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**26), (_TOP_PAD, 2**26)):
            ctypes.CDLL(None).mallopt(option, size)


def free_cycles() -> None:
    """Beam leaves tracebacks in cycles, which hold whole batches, and too few of them to start a collection."""
    gc.collect(1)
