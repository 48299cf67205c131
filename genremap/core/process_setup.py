"""Thread and garbage collector settings for the processes that genremap starts."""

import atexit
import gc
import sys

# Work is parallelised by volume or by model, so BLAS and OpenMP threads would oversubscribe cores.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


def configure_garbage_collector() -> None:
    """Collect rarely, because each full collection traverses numba's many long-lived objects."""
    gc.set_threshold(100_000)
    atexit.register(_freeze_gc_at_exit)


def _freeze_gc_at_exit() -> None:
    # Triton, which PyTorch imports for training, logs every object that is still alive at exit.
    if "triton" not in sys.modules:
        gc.freeze()
