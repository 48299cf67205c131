"""numba decorators for the text scanner, with a cache that tracks all of its source files."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from genremap.core.process_setup import announce_compilation, get_compilation_directory

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CACHE_DIRECTORY = get_compilation_directory()


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Announces compilation. Loading a function from the cache is not an event."""

    def on_start(self, compilation: event.Event) -> None:
        if (compilation.data["dispatcher"].py_func.__module__ or "").startswith("genremap."):
            announce_compilation()

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationListener())


def jit_cached[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    """Compile a function that Python calls, and cache its machine code in the user's cache."""
    compile_function = partial(numba.njit, function, nogil=True, **_OPTIONS, **options)
    previous_directory, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE_DIRECTORY)
    try:
        return cast(Function, compile_function(cache=True))
    except RuntimeError:  # No cache directory is writable, so each process compiles for itself.
        return cast(Function, compile_function())
    finally:
        numba.config.CACHE_DIR = previous_directory


def jit_in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile and cache a function that neither allocates nor returns an array.

    Without reference counting it compiles and runs faster.
    """
    return jit_cached(function, _nrt=False)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that allocates nothing, for inlining into other compiled functions."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def jit_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a large or rarely called function that allocates nothing, without inlining."""
    return cast(Function, numba.njit(function, _nrt=False, **_OPTIONS))
