"""A numba type of 16 numbers that move together, in whatever vector registers the CPU has.

Inside a kernel, lanes take the usual operators and mix with scalars, so vector code reads
like scalar code and never depends on the compiler's choice to vectorise a loop. There are
three kinds: floats (float32), words (uint32, wrapping), and the masks that comparisons give.

This is the only module that writes LLVM code, through parts of numba that it does not promise to
keep.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 16

Floats = Any
Words = Any


def lane_array(*shape: int) -> np.ndarray:
    """Zeroed float32 of shape (*shape, WIDTH), aligned so that no load straddles a cache line."""
    size = math.prod(shape) * WIDTH
    buffer = np.zeros(size + WIDTH, np.float32)
    start = -buffer.ctypes.data % buffer[:WIDTH].nbytes // buffer.itemsize
    return buffer[start : start + size].reshape(*shape, WIDTH)


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type, element: ir.Type) -> None:
        self.dtype, self.vector = dtype, ir.VectorType(element, WIDTH)
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS = _Lanes(types.float32, ir.FloatType())
_WORDS = _Lanes(types.uint32, _I32)
_MASK = _Lanes(types.boolean, ir.IntType(1))
_OF_DTYPE = {types.float32: _FLOATS, types.uint32: _WORDS}
_FUSE = ("contract",)


def _declare(function: Any, result_type: Callable[..., Any]) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
            args = tuple(map(types.unliteral, args))
            result = result_type(*args)
            return None if result is None else result(*args)


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    scalar = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(kind.vector(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(first, first, _WORDS.vector(None))


def _intrinsic(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _binary(functions: list[Any], emitters: dict[_Lanes, Any], result: Any = None) -> None:
    def kind_of(*args: Any) -> Any:
        kinds = {arg for arg in args if not isinstance(arg, types.Number)}
        return kinds.pop() if len(args) == 2 and len(kinds) == 1 and kinds <= {*emitters} else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = kind_of(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emitters[kind](builder, *(_spread(context, builder, *p, kind) for p in pairs))

    for function in functions:
        _declare(function, lambda *args: kind_of(*args) and (result or kind_of(*args)))
        for operands in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
            lower_builtin(function, *operands)(lower)


def _instruction(name: str, *flags: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=flags)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _unary(function: Any, given: Any, result: Any, emit: Callable[..., Any]) -> None:
    _declare(function, lambda *args: result if args == (given,) else None)
    lower_builtin(function, given)(lambda context, builder, _, values: emit(builder, *values))


def _kernel_only(description: str) -> Any:
    def function(*args: Any) -> Any:
        raise TypeError("Lanes exist only inside kernels.")

    function.__doc__ = description
    function.__name__ = function.__qualname__ = description.partition("(")[0]
    return function


floats = _kernel_only("floats(x): a scalar in every lane.")
words = _kernel_only("words(x): a scalar's low 32 bits in every lane.")
lane_numbers = _kernel_only("lane_numbers(): the words 0, 1, ..., 15.")
load = _kernel_only("load(array, *index): 16 neighbours from there on. Bounds are not checked.")
store = _kernel_only("store(lanes, array, *index): the reverse of load.")
where = _kernel_only("where(mask, a, b): a in the lanes where the mask holds, else b.")
minimum = _kernel_only("minimum(a, b), lane by lane; b where either is NaN.")
maximum = _kernel_only("maximum(a, b), lane by lane; b where either is NaN.")
sqrt = _kernel_only("sqrt(floats), lane by lane.")
floor = _kernel_only("floor(floats), lane by lane.")
total = _kernel_only("total(floats): the sum over the lanes.")
anywhere = _kernel_only("anywhere(mask): whether it holds in any lane.")
lane_bits = _kernel_only("lane_bits(mask): an integer with a bit for each lane where it holds.")
lowest_bit = _kernel_only("lowest_bit(integer): the place of the lowest that is set.")
to_floats = _kernel_only("to_floats(words): their values, read as signed integers.")
bits_of = _kernel_only("bits_of(floats): the same bits as words.")
from_bits = _kernel_only("from_bits(words): the same bits as floats.")
polynomial = _kernel_only("polynomial(x, coefficients): a tuple, the constant term first.")

for _name in "add", "sub", "mul":
    _binary(
        [getattr(operator, _name), getattr(operator, f"i{_name}")],
        {_FLOATS: _instruction(f"f{_name}", *_FUSE), _WORDS: _instruction(_name)},
    )
_binary([operator.truediv, operator.itruediv], {_FLOATS: _instruction("fdiv")})
_binary([operator.and_, operator.iand], dict.fromkeys([_WORDS, _MASK], _instruction("and_")))
_binary([operator.or_, operator.ior], dict.fromkeys([_WORDS, _MASK], _instruction("or_")))
_binary([operator.xor, operator.ixor], {_WORDS: _instruction("xor")})
_binary([operator.lshift], {_WORDS: _instruction("shl")})
_binary([operator.rshift], {_WORDS: _instruction("lshr")})
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _binary([getattr(operator, _name)], {_FLOATS: _comparison(_symbol)}, _MASK)
_binary([minimum], {_FLOATS: _extreme("<")})
_binary([maximum], {_FLOATS: _extreme(">")})

_unary(operator.neg, _FLOATS, _FLOATS, lambda b, x: b.fneg(x))
_unary(operator.invert, _MASK, _MASK, lambda b, x: b.not_(x))
_unary(abs, _FLOATS, _FLOATS, lambda b, x: _intrinsic(b, f"llvm.fabs.v{WIDTH}f32", x.type, x))
_unary(sqrt, _FLOATS, _FLOATS, lambda b, x: _intrinsic(b, f"llvm.sqrt.v{WIDTH}f32", x.type, x))
_unary(floor, _FLOATS, _FLOATS, lambda b, x: _intrinsic(b, f"llvm.floor.v{WIDTH}f32", x.type, x))
_unary(lane_bits, _MASK, types.int64, lambda b, x: b.zext(b.bitcast(x, ir.IntType(WIDTH)), _I64))
_unary(lowest_bit, types.int64, types.uint64, lambda b, x: b.cttz(x, ir.IntType(1)(1)))
_unary(to_floats, _WORDS, _FLOATS, lambda b, x: b.sitofp(x, _FLOATS.vector))
_unary(bits_of, _FLOATS, _WORDS, lambda b, x: b.bitcast(x, _WORDS.vector))
_unary(from_bits, _WORDS, _FLOATS, lambda b, x: b.bitcast(x, _FLOATS.vector))
_unary(
    anywhere,
    _MASK,
    types.boolean,
    lambda b, x: b.icmp_unsigned("!=", b.bitcast(x, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0)),
)


def _sum_by_halves(builder: Any, x: Any) -> Any:
    while (half := x.type.count // 2) >= 1:
        picks = [ir.VectorType(_I32, half)(list(range(at, at + half))) for at in (0, half)]
        x = builder.fadd(*(builder.shuffle_vector(x, x, pick) for pick in picks))
    return builder.extract_element(x, _I32(0))


_unary(total, _FLOATS, types.float32, _sum_by_halves)

_declare(floats, lambda x: _FLOATS)
_declare(words, lambda x: _WORDS)
_declare(lane_numbers, lambda: _WORDS)
_declare(load, lambda array, *index: _OF_DTYPE.get(array.dtype))
_declare(store, lambda x, array, *index: types.none if x == _OF_DTYPE.get(array.dtype) else None)
_declare(where, lambda mask, a, b: _FLOATS if mask == _MASK else None)
_declare(polynomial, lambda x, coefficients: _FLOATS if x == _FLOATS else None)


@lower_builtin(floats, types.Any)
@lower_builtin(words, types.Any)
def _lower_spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _spread(context, builder, values[0], signature.args[0], signature.return_type)


@lower_builtin(lane_numbers)
def _lower_lane_numbers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _WORDS.vector(list(range(WIDTH)))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Point at array[index], with zeros for the trailing indices that are left out."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    pairs = zip(values[1:], kinds[1:], strict=True)
    index = [context.cast(builder, *pair, types.intp) for pair in pairs]
    index += [context.get_constant(types.intp, 0)] * (kinds[0].ndim - len(index))
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, _OF_DTYPE[kinds[0].dtype].vector.as_pointer())


@lower_builtin(load, types.Array, types.VarArg(types.Integer))
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _address(context, builder, signature.args, values)
    return builder.load(address, align=4, typ=signature.return_type.vector)


@lower_builtin(store, _Lanes, types.Array, types.VarArg(types.Integer))
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[0], _address(context, builder, signature.args[1:], values[1:]), align=4)
    return context.get_dummy_value()


@lower_builtin(where, _Lanes, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(values[1:], signature.args[1:], strict=True)
    return builder.select(values[0], *(_spread(context, builder, *p, _FLOATS) for p in pairs))


@lower_builtin(polynomial, _Lanes, types.UniTuple)
def _lower_polynomial(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    *lower_terms, result = (
        _spread(context, builder, value, signature.args[1].dtype, _FLOATS)
        for value in cgutils.unpack_tuple(builder, values[1])
    )
    for term in reversed(lower_terms):
        result = builder.fadd(builder.fmul(result, values[0], flags=_FUSE), term, flags=_FUSE)
    return result


@intrinsic
def shaped(typing_context: Any, array: Any, inner: Any) -> Any:
    """In a kernel, a `lane_array` again, given the sizes that its last axes before the lanes have.

    Where those are constants, loops over them are unrolled and indices cost nothing.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view, size = context.make_array(array)(context, builder, values[0]), context.get_constant
        pairs = zip(cgutils.unpack_tuple(builder, values[1]), inner, strict=True)
        known = [*(context.cast(builder, *pair, types.intp) for pair in pairs)]
        shape = cgutils.unpack_tuple(builder, view.shape)[: -len(known) - 1]
        shape += [*known, size(types.intp, WIDTH)]
        strides = [size(types.intp, 4)]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(length, strides[0]))
        view.shape, view.strides = (cgutils.pack_array(builder, own) for own in (shape, strides))
        return view._getvalue()

    return array(array, inner), lower


@intrinsic
def call_address(typing_context: Any, address: Any, pointers: Any, sizes: Any) -> Any:
    """In a kernel, call the C function `void f(*pointers, *sizes)`; both are tuples of integers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(types.voidptr)
        arguments = [
            *(builder.inttoptr(own, pointer) for own in cgutils.unpack_tuple(builder, values[1])),
            *cgutils.unpack_tuple(builder, values[2]),
        ]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.void(address, pointers, sizes), lower
