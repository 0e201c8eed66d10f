"""The numba kernels: DTW, word counts and distances between counts."""

import builtins
import hashlib
import logging
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

# A PyFlink worker replaces `print` with a method, and numba's compiler fails to load unless it finds the real
# one. The method's owner keeps the original.
_installed_print = builtins.print
builtins.print = getattr(getattr(_installed_print, "__self__", None), "_print", _installed_print)
try:
    import numba
    from numba.core.caching import FunctionCache, IndexDataCacheFile
    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    if builtins.print is not _installed_print:
        cpu_target.typing_context.refresh()
        cpu_target.target_context.refresh()
finally:
    builtins.print = _installed_print

_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


class _PackageCache(FunctionCache):
    """numba's cache looks only at a kernel's own file. Kernels inline each other, so this one looks at them all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _SOURCES, self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """numba would first load its whole compiler and SciPy, where compiled code needs only the allocator."""
        rtsys.initialize(target_context)
        compiled = self._load_overload(signature, target_context)
        if compiled is None:
            _announce_compiling()
        return compiled


@cache
def _announce_compiling() -> None:
    logging.getLogger("seqflock").info("Compiling kernels for this CPU. It takes up to half a minute, and only once.")


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the code for later processes."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    dispatcher._cache = _PackageCache(function)
    return dispatcher


try:
    kernel(lambda: None)
except RuntimeError:  # Neither the package's folder nor the user's cache can be written: compile for this process.
    _cache = tempfile.TemporaryDirectory(prefix="seqflock-kernels-")
    numba.config.CACHE_DIR = _cache.name
inlined = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
