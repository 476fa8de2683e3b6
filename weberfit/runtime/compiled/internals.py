"""All that we use of numba's cache, dispatchers and overloads beyond its documented interface."""

import gc
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from llvmlite import binding as llvm
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from weberfit.runtime.sources import is_ours

_CHECKSUM_BYTES = 32

_superseded: list[Any] = []  # machine code that earlier callers still point into


class Overload(NamedTuple):
    """What `@overload` or `@register_jitable` told numba about a function."""

    choose: Callable[..., Any]  # from the arguments' types to an implementation
    options: dict[str, Any]
    strict: bool


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        # numba would also build a pipeline of passes for each function that is only declared.
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _InlinedLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        self._shared_module = self._final_module.clone()  # what callers link in
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())


class KernelCompiler(Compiler):
    """numba's compiler without Python's collection of cycles, which takes an eighth of its time."""

    library = _Library

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        """Compile a function. numba lets only one thread in here at a time."""
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()


class InlinedCompiler(KernelCompiler):
    """For a function that only kernels call: it gets no machine code, which would never run."""

    library = _InlinedLibrary


def c_function(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    """What `numba.cfunc` gives, but not yet compiled, so that it can be given a cache."""
    return CFunc(function, (signature.args, signature.return_type), {}, options, KernelCompiler)


def keep_machine_code(compiled: Any, folder: Path, code: list[str]) -> None:
    """Cache a function of ours in a folder. `code` identifies all the source that it draws on."""
    compiled._cache = _Cache(compiled.__wrapped__, folder, code)


def around_compiling(compiled: Any, during: Callable[[Path], AbstractContextManager[Any]]) -> None:
    """Enter `during(file)` whenever a function's machine code is not yet kept in that file.

    The file is looked for again afterwards, so it may come meanwhile.
    """
    usual = compiled.compile

    @global_compiler_lock
    def compile(*given: Any) -> Any:
        signature = given[0] if given else compiled._sig  # A C function has only one.
        path = compiled._cache._path(signature, cpu_target.target_context.codegen())
        with nullcontext() if os.path.exists(path) else during(path):  # noqa: PTH110 (never raises)
            return usual(*given)

    compiled.compile = compile


@contextmanager
def keeping_machine_code_of(keys: Mapping[Any, str], folder: Path, version: str) -> Iterator[None]:
    """For a while, have `cache=True` use our cache for the functions that another library makes.

    `keys` identifies each function's code. numba's own cache fails on a full disk or a damaged
    file. Only one thread at a time may be in here.
    """
    usual = Dispatcher.enable_caching

    def enable_caching(jitted: Any) -> None:
        if jitted.py_func in keys:
            keep_machine_code(jitted, folder, [keys[jitted.py_func], version])
        else:
            usual(jitted)

    Dispatcher.enable_caching = enable_caching  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        Dispatcher.enable_caching = usual  # type: ignore[method-assign]


def overloads_of(function: Any) -> list[Overload]:
    """The overloads that numba knows of a function, in the order in which they were declared."""
    return [
        Overload(template._overload_func, template._jit_options, template._strict)
        for template in _templates(function)
    ]


def overload_again(function: Any, overload: Overload) -> None:
    """Declare an overload that came from another process."""
    numba.extending.overload(function, overload.options, overload.strict)(overload.choose)


def forget_overloads(function: Any) -> None:
    """Have a function's overloads compiled afresh when they are next called."""
    for template in _templates(function):
        template._impl_cache.clear()


def is_jitted(value: Any) -> bool:
    """Whether this is a function under `@numba.njit` or `@numba.jit`."""
    return isinstance(value, Dispatcher)


def jit_settings(jitted: Any) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
    """A jitted function's options, its declared local types, and any declared signatures."""
    declared = [] if jitted._can_compile else jitted.nopython_signatures
    return jitted.targetoptions, jitted.locals, declared


def can_recompile(value: Any) -> bool:
    """Whether this is a function under `@njit`, `@vectorize`, `@guvectorize` or `@cfunc`."""
    return isinstance(getattr(value, "_dispatcher", value), Dispatcher | UFuncDispatcher | CFunc)


def recompile(compiled: Any) -> None:
    """Have new callers get a function with the values that it would read now."""
    if is_jitted(compiled):
        compiled._compiler._failed_cache.clear()
        compiled.recompile()
    elif isinstance(compiled, CFunc):
        _superseded.append(compiled._library)
        compiled._cache = NullCache()
        compiled.compile()
    else:
        dispatcher = compiled._dispatcher
        _superseded.append(earlier := dict(dispatcher.overloads))
        dispatcher.cache = NullCache()
        dispatcher.overloads.clear()
        for signature in earlier:
            dispatcher.compile(signature)


def jit_again(value: Any) -> tuple[Any, ...] | None:
    """For a jitted function, how `pickle` can make a new one like it."""
    if not is_jitted(value):
        return None
    options, local_types, declared = jit_settings(value)
    return _jit, (value.py_func, options, local_types), declared, None, None, _declare


def jitted_methods(kind: type) -> dict[str, Any]:
    """The compiled methods and properties of a class under `@jitclass`; none of any other."""
    if not (compiled := getattr(kind, "class_type", None)):
        return {}
    return compiled.jit_methods | compiled.jit_static_methods | compiled.jit_props


def _jit(function: Any, options: dict[str, Any], local_types: dict[str, Any]) -> Any:
    return numba.jit(locals=local_types, **options)(function)


def _declare(jitted: Any, signatures: list[Any]) -> None:
    for signature in signatures:
        jitted.compile(signature)
    jitted.disable_compile(bool(signatures))


def _templates(function: Any) -> Iterator[Any]:
    for value, kind in builtin_registry.globals:
        if value is function:
            templates = getattr(kind, "templates", ())
            yield from (template for template in templates if hasattr(template, "_overload_func"))


class _Cache(NullCache):
    """One file for each signature, which starts with its checksum, since damaged machine code
    would abort the process. A file that cannot be read or written only costs a compilation.
    """

    def __init__(self, function: Any, folder: Path, code: list[str]) -> None:
        self._function, self._folder, self._code = function, folder, code

    def load_overload(self, signature: Any, context: Any) -> Any:
        if is_ours(self._function.__module__):
            rtsys.initialize(context)  # The rest is slow to import, and only compiling needs it.
        else:
            context.refresh()
        path = self._path(signature, context.codegen())
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:_CHECKSUM_BYTES] == _checksum(path, payload := stored[_CHECKSUM_BYTES:]):
                # It may name a class that has since moved.
                with suppress(ImportError, AttributeError):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold in this process only
            return
        path, payload = self._path(signature, result.codegen), dumps(result._reduce())
        draft = path.with_name(f"{uuid.uuid4().hex}.draft")
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_checksum(path, payload) + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        key = (
            (self._code, function.__qualname__, function.__code__.co_code),
            [getattr(value, "__qualname__", None) or repr(value) for value in enclosed],
            [_spelt_out(kind) for kind in getattr(signature, "args", signature)],
            (codegen.magic_tuple(), numba.config.BOUNDSCHECK, sys.implementation.cache_tag),
            (numba.__version__, llvmlite.__version__, sys.modules["numpy"].__version__),
        )
        name = function.__name__.strip("<_>")
        return self._folder / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.nbc"


def _spelt_out(kind: Any) -> tuple[Any, ...]:
    """A numba type, with the fields of named tuples, which its own name leaves out."""
    members = kind.types if isinstance(kind, numba.types.BaseTuple) else ()
    owner = getattr(getattr(kind, "instance_class", None), "__module__", None)
    return kind.name, owner, [*getattr(kind, "fields", ())], [*map(_spelt_out, members)]


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the name too, so that a file in another's place is not taken for it."""
    return hashlib.sha256(path.name.encode() + payload).digest()
