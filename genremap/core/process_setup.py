"""Thread, garbage collector and compiler settings for the processes that genremap starts."""

import atexit
import gc
import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

# Work is parallelised by volume or by model, so BLAS and OpenMP threads would oversubscribe cores.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
_COMPILED_FILES = ("extraction/*.py", "core/counts.py")
_NOTICE = "Compiling genremap for this computer. This takes several seconds, once per kind of task."


@cache
def get_compilation_directory() -> Path:
    """Return the directory of numba's cache for this source code, without importing numba."""
    import platformdirs

    # numba invalidates a function when its own file changes, but not when a callee's file does.
    package = Path(__file__).parent.parent
    paths = [path for pattern in _COMPILED_FILES for path in sorted(package.glob(pattern))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths))
    base_directory = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("genremap")
    return Path(base_directory, digest.hexdigest()[:16])


def announce_compilation() -> None:
    """Log a notice, which goes to stderr by default, once for each compilation directory."""
    import logging

    with suppress(OSError):  # The marker file exists, or the directory is read-only.
        get_compilation_directory().mkdir(parents=True, exist_ok=True)
        (get_compilation_directory() / "notice").touch(exist_ok=False)
        logging.getLogger("genremap").warning(_NOTICE)


def configure_garbage_collector() -> None:
    """Collect rarely, because each full collection traverses numba's many long-lived objects."""
    gc.set_threshold(100_000)
    atexit.register(_freeze_gc_at_exit)


def _freeze_gc_at_exit() -> None:
    # Triton, which PyTorch imports for training, logs every object that is still alive at exit.
    if "triton" not in sys.modules:
        gc.freeze()
