"""The numba kernels: DTW, word counts and distances between counts."""

import builtins
import tempfile

# A PyFlink worker replaces `print` with a method, and numba fails to import unless it finds the real
# one. The method's owner keeps the original.
_installed_print = builtins.print
builtins.print = getattr(getattr(_installed_print, "__self__", None), "_print", _installed_print)
try:
    import numba
    import numba.core.registry

    numba.core.registry.cpu_target.typing_context.refresh()
    numba.core.registry.cpu_target.target_context.refresh()
finally:
    builtins.print = _installed_print

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
try:
    kernel(lambda: None)
except RuntimeError:  # Neither the package's folder nor the user's cache can be written: compile for this process.
    _cache = tempfile.TemporaryDirectory(prefix="seqflock-kernels-")
    numba.config.CACHE_DIR = _cache.name
inlined = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
