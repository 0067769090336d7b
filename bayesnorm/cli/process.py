"""Process-wide settings for a short-lived command, which save time or memory."""

import ctypes
import gc
import importlib.util
import os
import signal
import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def configure_process() -> None:
    """Set up signals, threads, allocators and imports, before numpy is imported."""
    # An exception could be swallowed inside a library, so an interrupt ends the process outright.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    # Nothing here multiplies large matrices, and BLAS threads spin while they wait.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Arrow's own allocator holds on to freed blocks.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # A thread that returns from Arrow or numpy would wait up to 5 ms for the GIL.
    sys.setswitchinterval(3e-4)
    sys.meta_path.insert(0, _PandasImportBlocker())
    _tune_memory_management()
    _defer_scipy_special()


def _tune_memory_management() -> None:
    """Collect garbage rarely, since imports create none, and reuse each freed block's memory."""
    gc.set_threshold(200_000)
    # glibc would give a block's memory back to the system, which must then clear it again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)


class _PandasImportBlocker:
    """pyarrow imports pandas wherever it is installed, which takes longer than a whole summary."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _defer_scipy_special() -> None:
    """Load the ufuncs of scipy.special, and the rest of it only when another name is used.

    The rest generates docstrings and imports all of numpy, which is a quarter of a small run.
    """
    spec = importlib.util.find_spec("scipy.special")
    assert spec is not None and spec.loader is not None
    loader = spec.loader
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)

    def get_attribute(name: str) -> object:
        if name.startswith("_"):  # Importing the ufuncs looks for their sibling modules.
            raise AttributeError(name)
        with suppress(ImportError, AttributeError):
            return getattr(importlib.import_module("scipy.special._ufuncs"), name)
        del package.__getattr__
        loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = get_attribute
