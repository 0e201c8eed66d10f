"""A 256-bit float vector for numba. LLVM splits it on CPUs with narrower registers.

Plain loops vectorise only while LLVM happens to see how; with this type they always do.
`load` and `store` take a flat position in a contiguous array, and check no bounds.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

VECTOR_BYTES = 32
FLOAT32_LANES = VECTOR_BYTES // 4


class Vector(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        self.count = VECTOR_BYTES * 8 // scalar.bitwidth
        super().__init__(name=f"Vector({scalar})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        scalar = manager.lookup(vector.scalar).get_value_type()
        super().__init__(manager, vector, ir.VectorType(scalar, vector.count))


def _address(context: Any, builder: Any, array_type: Any, args: Any, count: int) -> Any:
    data = context.make_array(array_type)(context, builder, args[0]).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), count)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _repeat(builder: Any, vector: Any, scalar: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, signature.return_type.count), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """A float64 vector is narrowed to fit a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        narrowed = builder.fptrunc(args[2], ir.VectorType(context.get_value_type(array.dtype), vector.count))
        builder.store(narrowed, _address(context, builder, array, args, vector.count), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def broadcast(_: Any, array: Any, position: Any) -> Any:
    """One element of the array in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        vector = context.get_value_type(signature.return_type)
        return _repeat(builder, vector, builder.load(builder.gep(data, [args[1]])))

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def constant(_: Any, like: Any, value: Any) -> Any:
    """The value in every lane, with the float width of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, context.get_value_type(signature.return_type), args[1])

    return Vector(like.dtype)(like, like.dtype), generate


def _lanewise(build: Callable[..., Any], *vectors: Any) -> Any:
    return vectors[0](*vectors), lambda context, builder, signature, args: build(builder, *args)


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, *args: Any) -> Any:
        vector = args[0].type
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        function_type = ir.FunctionType(vector, [vector] * len(args))
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, full_name), args)

    return build


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _lanewise(_llvm("fabs"), a)


@intrinsic
def floor(_: Any, a: Any) -> Any:
    return _lanewise(_llvm("floor"), a)


@intrinsic
def square_root(_: Any, a: Any) -> Any:
    return _lanewise(_llvm("sqrt"), a)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return _lanewise(_llvm("fmuladd"), a, b, c)


@intrinsic
def select_less(_: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    def build(builder: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), if_less, otherwise)

    return _lanewise(build, a, b, if_less, otherwise)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = [builder.extract_element(args[0], ir.IntType(32)(lane)) for lane in range(a.count)]
        return functools.reduce(builder.fadd, lanes)

    return a.scalar(a), generate


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(instruction, a, b)

    @overload(symbol, jit_options={"forceinline": True})
    def implement(a, b):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
