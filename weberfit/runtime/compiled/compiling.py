"""How kernels are compiled, and where their machine code is kept."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.extending import register_jitable

from weberfit.runtime.compiled.internals import (
    InlinedCompiler,
    KernelCompiler,
    around_compiling,
    c_function,
    keep_machine_code,
)
from weberfit.runtime.progress import progress_bar, unless_silenced
from weberfit.runtime.sources import code_hash, is_ours

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_KERNEL = _OPTIONS | {"pipeline_class": KernelCompiler, "no_cfunc_wrapper": True}
_COMPILING = "Compiling for the first run"
_LONGEST_TURN = 60  # seconds, after which the other process may have been suspended


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(numba.njit(nogil=True, **_KERNEL)(function), function.__module__)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that creates no arrays, and so pays nothing to pass them around."""
    return _cached(numba.njit(nogil=True, _nrt=False, **_KERNEL)(function), function.__module__)


def brief_kernel(function: Callable[..., Any]) -> Any:
    """A lean kernel that keeps the GIL, since handing that over would outlast the work."""
    return _cached(numba.njit(_nrt=False, **_KERNEL)(function), function.__module__)


def callback(function: Callable[..., Any], signature: Any, module: str, variant: str) -> Any:
    """Compile a C function now, cached with the sources of `module` if that is one of ours.

    `variant` tells apart the functions that one piece of code can stand for.
    """
    compiled = _cached(c_function(function, signature, _OPTIONS), module, variant)
    compiled.compile()
    return compiled


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """Let kernels call a function at no cost. From Python it stays a plain function."""
    options |= {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": InlinedCompiler}
    return register_jitable(**_OPTIONS, **options)(function)


def cache_folder() -> Path:
    """The user's cache, outside the installation, which may be read-only."""
    return Path(os.environ.get("WEBERFIT_CACHE") or platformdirs.user_cache_path("weberfit"))


def _cached(compiled: Any, module: str, *variant: str) -> Any:
    # numba's own cache looks only at the file that defines a kernel, and would serve stale code
    # after a change to a function or a constant from another file.
    if is_ours(module) and not numba.config.DISABLE_JIT:
        code = [code_hash(name) for name in (module, compiled.__wrapped__.__module__)]
        keep_machine_code(compiled, cache_folder() / "kernels", [*code, *variant])
        around_compiling(compiled, _turn)
    return compiled


@contextmanager
def _turn(machine_code: Path) -> Iterator[None]:
    """Wait for any process that is compiling the same kernel. Without a lock, both compile it."""
    from filelock import FileLock

    lock = machine_code.parent.with_name("locks") / machine_code.stem
    # A worker process shares its terminal with the one that shows the progress.
    label = None if multiprocessing.parent_process() else unless_silenced(_COMPILING)
    with progress_bar(label, 0), ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(lock, _LONGEST_TURN))
        yield
