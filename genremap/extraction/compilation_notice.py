"""A notice that numba is compiling, which one process logs however many workers compile."""

import logging
from contextlib import suppress
from pathlib import Path

from numba.core import event

_NOTICE = "Compiling genremap for this computer. This takes several seconds, once per kind of task."


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Receives no event for a function that numba loads from its cache."""

    def __init__(self, cache_directory: Path) -> None:
        self._lock_path = cache_directory / "notice.lock"
        self._lock: object = None

    def on_start(self, compilation: event.Event) -> None:
        module_name = compilation.data["dispatcher"].py_func.__module__ or ""
        if self._lock or not module_name.startswith("genremap."):
            return
        from filelock import FileLock, Timeout

        # The process that logs the notice holds the lock until it exits.
        self._lock = lock = FileLock(self._lock_path, blocking=False, thread_local=False)
        with suppress(OSError):  # The cache directory is read-only.
            try:
                lock.acquire()
            except Timeout:
                return
        logging.getLogger("genremap").warning(_NOTICE)

    def on_end(self, compilation: event.Event) -> None:
        pass


def register_compilation_notice(cache_directory: Path) -> None:
    """Log a warning, which goes to stderr by default, when a function of genremap is compiled."""
    event.register("numba:compile", _CompilationListener(cache_directory))
