"""numba decorators for the text scanner, with a cache that tracks all of its source files."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.extending import register_jitable

from genremap.extraction.compilation_notice import register_compilation_notice

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CALLEE_FILES = ("extraction/*.py", "core/counts.py")


def _get_cache_directory() -> Path:
    # numba invalidates a function when its own file changes, but not when a callee's file does.
    package_directory = Path(__file__).parent.parent
    paths = [path for pattern in _CALLEE_FILES for path in sorted(package_directory.glob(pattern))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths))
    base_directory = numba.config.CACHE_DIR or platformdirs.user_cache_dir("genremap")
    return Path(base_directory, digest.hexdigest()[:16])


_CACHE_DIRECTORY = _get_cache_directory()
register_compilation_notice(_CACHE_DIRECTORY)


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
    """Do as `jit_cached` for a function that neither allocates nor returns an array.

    Without reference counting it compiles and runs faster.
    """
    return jit_cached(function, _nrt=False)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that allocates nothing, for inlining into other compiled functions."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def jit_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Do as `jit_inline` for a large or rarely called function, without forcing inlining."""
    return cast(Function, numba.njit(function, _nrt=False, **_OPTIONS))
