"""Moves of raw bytes, for Numba kernels that work on addresses and so serve every element type with one compilation.

Numba has no words for vectors or streaming stores, so these are written in LLVM's, which suit any processor.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ._jit import intrinsic

LINE = 64
"""Bytes in a cache line."""

STREAM_BYTES = 16 << 20
"""A result this large will not stay in the cache, so it is written past it, which saves reading it in first."""

BYTES_PER_THREAD = 1 << 20
"""Less work than this is done sooner than another thread wakes up."""

_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)


def splat(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """Emit a vector that holds `value` in every lane."""
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, lanes)(None))


def _pointer(builder: ir.IRBuilder, at: ir.Value, size: int = 0) -> ir.Value:
    return builder.inttoptr(at, (ir.VectorType(_BYTE, size) if size else _BYTE).as_pointer())


def _store(builder: ir.IRBuilder, value: ir.Value, target: ir.Value, streaming: bool) -> None:
    size = value.type.count
    store = builder.store(value, _pointer(builder, target, size), align=size if streaming else 1)
    if streaming:
        store.set_metadata("nontemporal", builder.module.add_metadata([_INT32(1)]))


def mover(size: int, *, streaming: bool = False) -> Any:
    """Make ``move(target, source)`` for `size` bytes. A streaming one needs `target` to be a multiple of `size`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, source = arguments
        _store(builder, builder.load(_pointer(builder, source, size), align=1), target, streaming)

    @intrinsic
    def move(context: Any, target: Any, source: Any) -> Any:
        return types.void(types.int64, types.int64), emit

    return move


def masker(size: int, *, streaming: bool = False) -> Any:
    """Like `mover`, for ``move(target, source, mask)``, which writes the bitwise AND of two runs of bytes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, *inputs = arguments
        source, mask = (builder.load(_pointer(builder, at, size), align=1) for at in inputs)
        _store(builder, builder.and_(source, mask), target, streaming)

    @intrinsic
    def move(context: Any, target: Any, source: Any, mask: Any) -> Any:
        return types.void(types.int64, types.int64, types.int64), emit

    return move


@intrinsic
def elements_at(context: Any, at: Any, dtype: Any) -> Any:
    """An address as a pointer to elements of a NumPy type, which can be indexed."""
    pointer = types.CPointer(dtype.instance_type)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(types.int64, dtype), emit


@intrinsic
def elements_like(context: Any, at: Any, array: Any) -> Any:
    """Like `elements_at`, for the type of an array's elements."""
    pointer = types.CPointer(array.dtype)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(types.int64, array), emit


@intrinsic
def copy_bytes(context: Any, target: Any, source: Any, size: Any) -> Any:
    """C's ``memcpy``."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, source, size = arguments
        cgutils.raw_memcpy(builder, _pointer(builder, target), _pointer(builder, source), size, 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def fill_bytes(context: Any, target: Any, byte: Any, size: Any) -> Any:
    """C's ``memset``."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, byte, size = arguments
        cgutils.memset(builder, _pointer(builder, target), size, byte)

    return types.void(types.int64, types.uint8, types.int64), emit


def emit_prefetch(builder: ir.IRBuilder, source: ir.Value) -> None:
    """Emit a `prefetch`."""
    kind = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading, locality, of_data = _INT32(0), _INT32(2), _INT32(1)
    builder.call(function, [_pointer(builder, source), for_reading, locality, of_data])


@intrinsic
def prefetch(context: Any, source: Any) -> Any:
    """Start to fetch the cache line at an address, which need not be valid."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, arguments[0])

    return types.void(types.int64), emit


@intrinsic
def finish_streaming(context: Any) -> Any:
    """Make the streaming stores of this thread visible to the others."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit
