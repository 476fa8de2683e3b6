"""Hashes of values and code, which are the same in every process that would compute the same.

Users' functions and classes count by their bytecode and all that they read: globals, closures,
defaults and the attributes of their modules. Installed code counts by its name, version and file,
and ours by its name and `code_hash`.
"""

import dis
import hashlib
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from weberfit.runtime.sources import PACKAGE, code_hash, is_ours

_INSTALLED = re.compile(
    "|".join(re.escape(f"{folder}{os.sep}") for folder in (sysconfig.get_path("stdlib"), PACKAGE))
    + r"|.*[/\\](site|dist)-packages[/\\]"
)
_PLAIN = {type(None), type(...), bool, int, float, complex, str, bytes}
# What Python and pickling add to a class.
_BOOKKEEPING = re.compile(r"_abc_impl|__(dict|weakref|slotnames|firstlineno|annotations|doc)__")
_THIS_PROCESS = os.urandom(16)


@dataclass(frozen=True)
class Needs:
    """In an essence, the modules that a worker must be sent. It adds nothing to a hash."""

    modules: frozenset[str]


class Digester:
    """Hashes many values, and what they share only once. They must not change meanwhile.

    An object can stand for less than all of itself by having a `__essence__()`.

    Attributes:
        modules: The user's own modules that the values came from or use.
        opaque: The types that could not be looked into. Those digests match in no other process,
            unless `by_type` lets such an object, as a lock or a connection, count by its type.
    """

    def __init__(self, by_type: bool = False) -> None:
        self._by_type = by_type
        self.modules: set[ModuleType] = set()
        self.opaque: set[type] = set()
        self._known: dict[int, tuple[Any, bytes]] = {}

    def __call__(self, value: Any) -> str:
        """32 hexadecimal digits."""
        return self._of(value).hex()[:32]

    def _of(self, value: Any) -> bytes:
        if type(value) in (np.float64, np.int64, np.bool_, np.str_):
            value = value.item()
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if isinstance(value, np.ndarray) and value.dtype.kind == "U":
            return self._of(repr(value.tolist()))  # whatever the width that it was padded to
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            form = f"{value.dtype.descr if value.dtype.names else value.dtype.str}{value.shape}"
            return hashlib.sha256(form.encode() + value.tobytes()).digest()
        if type(value) in (tuple, list):
            return hashlib.sha256(b"(" + b"".join(map(self._of, value))).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"a cycle"  # Held, so that its id stays its own.
            self._known[id(value)] = value, self._of(list(self._parts(value)))
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if hasattr(kind, "__essence__"):
            yield value.__essence__()
        elif kind is Needs:
            for name in value.modules:
                self._is_installed(name)
        elif kind is dict or kind.__name__ == "mappingproxy":
            yield from value.items()
        elif kind in (set, frozenset):
            yield from sorted(map(self._of, value))
        elif kind is CodeType:
            yield value.co_code, value.co_consts, value.co_names, value.co_varnames
            yield value.co_exceptiontable, value.co_argcount, value.co_kwonlyargcount
        elif isinstance(value, ModuleType):
            own = {} if self._is_installed(value.__name__) else vars(value)
            yield _release(value.__name__), [item for item in own.items() if item[0][:2] != "__"]
        elif isinstance(value, FunctionType | type):
            yield from self._definition(value)
        elif isinstance(value, property):
            yield value.fget, value.fset
        elif isinstance(value, cached_property):
            yield value.func
        elif inspect.isfunction(getattr(value, "__wrapped__", None)):  # numba, functools.cache
            yield kind.__name__, value.__wrapped__
        elif is_dataclass(value):
            yield kind, [getattr(value, field.name) for field in fields(value)]
        else:
            yield from self._reduced(value)

    def _definition(self, value: Any) -> Iterator[Any]:
        if self._is_installed(value.__module__) and "<" not in value.__qualname__:
            yield _release(value.__module__), value.__qualname__
        elif isinstance(value, type):
            own = [item for item in vars(value).items() if not _BOOKKEEPING.fullmatch(item[0])]
            yield value.__name__, value.__bases__, sorted(own)
        else:
            yield value.__code__, value.__defaults__, value.__kwdefaults__
            names = sorted(names_in(value.__code__))
            imported = map(sys.modules.get, sorted(operands(value.__code__, "IMPORT_NAME")))
            for outside in *read_by(value), *imported:
                if isinstance(outside, ModuleType):
                    yield self._attributes(outside, names, ())
                else:
                    yield outside

    def _attributes(self, module: ModuleType, names: list[str], path: tuple[Any, ...]) -> list[Any]:
        """What code with these names could take from a module."""
        found = [vars(module).get(name) for name in names]
        if self._is_installed(module.__name__):
            return [_release(module.__name__), *filter(is_constant, found)]
        path = (*path, module)
        return [
            self._attributes(value, names, path) if isinstance(value, ModuleType) else value
            for value in found
            if not any(value is outer for outer in path)
        ]

    def _reduced(self, value: Any) -> Iterator[Any]:
        """Any other object is what `pickle` would rebuild it from."""
        try:
            recipe = _recipe(value)
        except (TypeError, ValueError, RuntimeError):
            self.opaque.add(type(value))
            recipe = (type(value),) if self._by_type else (_THIS_PROCESS, id(value))
        if isinstance(recipe, str):
            yield getattr(value, "__module__", None), recipe
        else:
            yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)

    def _is_installed(self, name: str | None) -> bool:
        if not (installed := is_installed(name)) and (module := _module(str(name))):
            self.modules.add(module)
        return installed


def digest(value: Any) -> str:
    """The hash of one value."""
    return Digester()(value)


def code_digest(module: str) -> str:
    """Identifies one of our modules, all of ours that it draws on, and the numerical libraries."""
    libraries = [__import__(name).__version__ for name in ("numba", "numpy", "scipy")]
    return digest([*libraries, code_hash(module)])


def is_installed(name: str | None) -> bool:
    """Whether a module belongs to Python, an installed package or us, and not to the user."""
    top = str(name).partition(".")[0]
    files = (getattr(_module(module), "__file__", None) for module in (top, str(name)))
    file = next(filter(None, files), None)
    installed = _INSTALLED.match(file) if file else top in sys.stdlib_module_names
    return bool(installed) and top != "__main__"


def read_by(function: FunctionType) -> list[Any]:
    """The globals that a function reads, and the contents of its closure."""
    # Not every name: `p.alpha` has nothing to do with a global that is called alpha.
    read = map(function.__globals__.get, sorted(operands(function.__code__, "LOAD_GLOBAL")))
    return [*read, *(cell.cell_contents for cell in function.__closure__ or ())]


def is_constant(value: Any) -> bool:
    """Whether numba would freeze this value into compiled code."""
    return isinstance(value, Number | str | tuple | np.ndarray | np.generic)


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """Some code, and that of the functions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


def names_in(code: CodeType) -> set[str]:
    """The global and attribute names in some code and the functions within it."""
    return {name for part in with_inner(code) for name in part.co_names}


def operands(code: CodeType, operation: str) -> set[str]:
    """The names that one kind of instruction acts on, there and in the functions within."""
    steps = (step for part in with_inner(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname == operation}


def _module(name: str) -> ModuleType | None:
    return sys.modules.get(name) or sys.modules.get(name.partition(".")[0])


def _recipe(value: Any) -> Any:
    """`__reduce_ex__`, but for the kinds that it refuses or describes by their address."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return value.numpy(force=True), value.requires_grad
    if torch and isinstance(value, torch.nn.Module):
        # Hooks are numbered across the process, and `nn.GRU` keeps a second list of its weights.
        return type(value), [
            (name, [*part.values()] if "_hooks" in name and isinstance(part, dict) else part)
            for name, part in vars(value).items()
            if not name.startswith("_flat_weight")
        ]
    return value.__name__ if isinstance(value, np.ufunc) else value.__reduce_ex__(4)


@cache
def _release(name: str) -> tuple[Any, ...]:
    """A module's name, its package's version, and a hash of its source if it has any."""
    if is_ours(name):
        return name, code_hash(name)
    version = getattr(sys.modules.get(name.partition(".")[0]), "__version__", "")
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    return name, str(version), hashlib.sha256(source).digest()
