"""Arithmetic on LLVM's vectors with Python's operators, for the inner loops that Numba cannot vectorise by itself.

Each operator emits one instruction, so a formula rounds exactly as the same formula does in a CUDA kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from ._memory import splat

LANES = 16
I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[Lanes, Any], Lanes]:
    def emit(self: Lanes, other: Any) -> Lanes:
        instruction = getattr(self.builder, on_floats if self.is_float else on_integers)
        return self._new(instruction(self.value, self.like(other).value))

    return emit


def _comparison(symbol: str) -> Callable[[Lanes, Any], Lanes]:
    def emit(self: Lanes, other: Any) -> Lanes:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self._new(compare(symbol, self.value, self.like(other).value))

    return emit


class Lanes:
    """A vector in a function that is being emitted. The other operand may be a vector, a scalar or a Python number."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value if isinstance(value.type, ir.VectorType) else splat(builder, value, LANES)
        self.element, self.count = self.value.type.element, self.value.type.count
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__, __sub__ = _arithmetic("add", "fadd"), _arithmetic("sub", "fsub")
    __mul__, __truediv__ = _arithmetic("mul", "fmul"), _arithmetic("sdiv", "fdiv")
    __and__, __or__ = _arithmetic("and_"), _arithmetic("or_")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))

    def __invert__(self) -> Lanes:
        return self._new(self.builder.not_(self.value))

    def __abs__(self) -> Lanes:
        return self._call("fabs")

    def _new(self, value: ir.Value) -> Lanes:
        return Lanes(self.builder, value)

    def _call(self, name: str, *others: Any) -> Lanes:
        kind = ir.FunctionType(self.value.type, [self.value.type] * (1 + len(others)))
        name = f"llvm.{name}.v{self.count}{self.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self._new(self.builder.call(function, [self.value, *(self.like(each).value for each in others)]))

    def like(self, other: Any) -> Lanes:
        """`other` as a vector. A Python number, or a list of one for each lane, gets the type of this one."""
        if isinstance(other, int | float | list):
            return self._new(self.value.type(other if isinstance(other, list) else [other] * self.count))
        return other if isinstance(other, Lanes) else self._new(other)

    def where(self, condition: Lanes, otherwise: Any) -> Lanes:
        """These values where `condition` holds."""
        return self._new(self.builder.select(condition.value, self.value, self.like(otherwise).value))

    def fused(self, factor: Any, addend: Any) -> Lanes:
        """``x * factor + addend`` with one rounding."""
        return self._call("fma", factor, addend)

    def at_most(self, limit: Any) -> Lanes:
        """``limit < x ? limit : x``, so NaN stays."""
        return self.like(limit).where(self.like(limit) < self, self)

    def at_least(self, limit: Any) -> Lanes:
        """``limit > x ? limit : x``, so NaN stays."""
        return self.like(limit).where(self.like(limit) > self, self)

    def to(self, element: ir.Type, *, signed: bool = True) -> Lanes:
        """Convert as C does. `signed` says how integers are meant, on either side."""
        if element == self.element:
            return self
        if not isinstance(element, ir.IntType):
            name = ("fpext" if element == F64 else "fptrunc") if self.is_float else "sitofp" if signed else "uitofp"
        elif self.is_float:
            name = "fptosi" if signed else "fptoui"
        else:
            name = "trunc" if element.width < self.element.width else "sext" if signed else "zext"
        return self._new(getattr(self.builder, name)(self.value, ir.VectorType(element, self.count)))

    def stored_as(self, element: ir.Type, dtype: types.Number) -> Lanes:
        """Real numbers within the range of `dtype` as its elements. Halves round to even."""
        if isinstance(dtype, types.Float):
            return self.to(element)
        if self.element == F32:
            return (self + 2.0**23).viewed(I32).to(element)  # The sum rounds, and its low bits are the whole number.
        return self._call("rint").to(element, signed=dtype in types.signed_domain)

    def viewed(self, element: ir.Type, count: int = 0) -> Lanes:
        """The same bits as `count` other elements, by default as many as now."""
        return self._new(self.builder.bitcast(self.value, ir.VectorType(element, count or self.count)))

    def picked(self, lanes: Iterable[int], following: Lanes | None = None) -> Lanes:
        """Some lanes of this vector and the `following` one, in any order."""
        order = list(lanes)
        second = (following or self).value
        return self._new(self.builder.shuffle_vector(self.value, second, ir.VectorType(I32, len(order))(order)))

    def bits(self) -> ir.Value:
        """Truth values as the low bits of one integer."""
        return self.builder.zext(self.builder.bitcast(self.value, ir.IntType(self.count)), I64)

    def store(self, target: ir.Value) -> None:
        """Write the lanes at any address."""
        self.builder.store(self.value, self.builder.inttoptr(target, self.value.type.as_pointer()), align=1)


class Offsets:
    """A distance in bytes for each lane, as a table of 32-bit integers at some address."""

    def __init__(self, builder: ir.IRBuilder, table: ir.Value) -> None:
        self.builder, self.table = builder, table

    @classmethod
    def of(cls, lanes: Lanes) -> Offsets:
        """Put a vector on the stack. To read its lanes from there is faster than to take it apart."""
        slot = cgutils.alloca_once(lanes.builder, lanes.value.type)
        lanes.builder.store(lanes.value, slot)
        return cls(lanes.builder, lanes.builder.ptrtoint(slot, I64))

    def at(self, lane: int) -> ir.Value:
        """One lane's distance."""
        place = self.builder.inttoptr(self.builder.add(self.table, I64(4 * lane)), I32.as_pointer())
        # LLVM would take the vector apart after all, but leaves atomic loads alone. They compile to plain ones.
        return self.builder.sext(self.builder.load_atomic(place, "monotonic", 4), I64)

    def gather(self, origin: ir.Value, element: ir.Type) -> Lanes:
        """Read an element at each distance from `origin`."""
        builder = self.builder
        if not _has_fast_gather():
            return gather(builder, origin, [self.at(lane) for lane in range(LANES)], element)
        distances = load(builder, self.table, I32, LANES).value
        places = builder.gep(builder.inttoptr(origin, I8.as_pointer()), [distances], source_etype=I8)
        places.type = ir.VectorType(
            I8.as_pointer(), LANES
        )  # llvmlite does not know that a vector of indices gives one.
        places = builder.bitcast(places, ir.VectorType(element.as_pointer(), LANES))
        vector, alignment, every_lane = ir.VectorType(element, LANES), I32(1), splat(builder, cgutils.true_bit, LANES)
        kind = ir.FunctionType(vector, [places.type, I32, every_lane.type, vector])
        name = f"llvm.masked.gather.v{LANES}{element.intrinsic_name}.v{LANES}p0"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return Lanes(builder, builder.call(function, [places, alignment, every_lane, vector(None)]))


def _has_fast_gather() -> bool:
    """Intel's servers since 2023, known by this feature, gather faster than they load one by one. Others do not."""
    return bool(binding.get_host_cpu_features().get("avx512fp16"))


def gather(builder: ir.IRBuilder, origin: ir.Value, offsets: Sequence[ir.Value], element: ir.Type) -> Lanes:
    """Read an element at each of these distances in bytes, one by one."""
    vector = ir.VectorType(element, len(offsets))(ir.Undefined)
    for lane, offset in enumerate(offsets):
        place = builder.inttoptr(builder.add(origin, builder.sext(offset, I64)), element.as_pointer())
        vector = builder.insert_element(vector, builder.load(place, align=1), I32(lane))
    return Lanes(builder, vector)


def load(builder: ir.IRBuilder, source: ir.Value, element: ir.Type, count: int) -> Lanes:
    """Read `count` elements at any address."""
    return Lanes(builder, builder.load(builder.inttoptr(source, ir.VectorType(element, count).as_pointer()), align=1))


def interleaved(planes: Sequence[Lanes]) -> Lanes:
    """One to four vectors as one, in which the channels of each pixel lie together."""
    a, b, c, d = [*planes, *[planes[0]] * 3][:4]
    order = (channel * LANES + pixel for pixel in range(LANES) for channel in range(len(planes)))
    return a.picked(range(2 * LANES), b).picked(order, c.picked(range(2 * LANES), d))
