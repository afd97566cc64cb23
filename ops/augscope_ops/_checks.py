"""Argument checks. Every message names the argument, what was expected and what came."""

from __future__ import annotations

import math
import operator
import reprlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, as_array, as_host_array

MAX_RESULT_BYTES = 1 << 33
"""The largest result that a few numbers, such as a count or a canvas size, may ask for: 8 GiB."""

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def shown(value: object) -> str:
    """A short text for a value in a message."""
    return reprlib.repr(value.tolist() if isinstance(value, np.generic | np.ndarray) and value.size < 99 else value)


def check_shape(name: str, array: Array, shape: Sequence[int | str]) -> None:
    """Refuse any other shape. A string, such as ``"N"``, stands for any extent."""
    if len(array.shape) == len(shape):
        for found, wanted in zip(array.shape, shape, strict=True):
            if found != wanted and not isinstance(wanted, str):
                break
        else:
            return
    expected = ", ".join(map(str, shape)) + ("," if len(shape) == 1 else "")
    raise ValueError(f"{name} must have shape ({expected}), got {tuple(array.shape)}")


def check_real(name: str, array: Array) -> None:
    """Refuse arrays of anything but booleans, integers and floats of up to 64 bits."""
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(f"{name} must hold booleans, integers or floats of up to 64 bits, got {array.dtype}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {shown(value)}")


def check_result_size(name: str, size: int) -> None:
    """Refuse, before the memory is taken, a result of `size` bytes that argument `name` asks for."""
    if size > MAX_RESULT_BYTES:
        raise ValueError(f"{name} must ask for at most {MAX_RESULT_BYTES >> 30} GiB of results, got {size:,} bytes")


def as_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return one real number from `low` to `high`, both included. NaN is refused."""
    if type(value) is not float:
        try:
            if isinstance(value, str | bytes | np.complexfloating) or getattr(value, "ndim", 0) != 0:
                raise TypeError
            value = float(value)
        except OverflowError:
            value = math.inf if value > 0 else -math.inf
        except (TypeError, ValueError):
            raise TypeError(f"{name} must be a number, got {shown(value)}") from None
    if not low <= value <= high:
        raise ValueError(f"{name} must be a number{_bounds(low, high)}, got {value}")
    return value


def as_float32(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> np.float32:
    """Like `as_number`, rounded to float32. Numbers beyond its range become infinite, with no warning."""
    number = as_number(name, value, low, high)
    if abs(number) <= _FLOAT32_MAX:
        return np.float32(number)
    with np.errstate(over="ignore"):
        return np.float32(number)


def as_integer(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    """Return one whole number from `low` to `high`, both included. 2.0 passes, and 2.5 is refused."""
    if type(value) is not int:
        try:
            value = operator.index(value)
        except TypeError:
            number = as_number(name, value)
            if not number.is_integer():
                raise ValueError(f"{name} must be a whole number, got {number}") from None
            value = int(number)
    if not low <= value <= high:
        raise ValueError(f"{name} must be a whole number{_bounds(low, high)}, got {shown(value)}")
    return value


def as_integers(name: str, value: Any, low: int, high: int) -> NDArray[np.int64]:
    """Like `as_integer`, for a small array of any shape. It is returned on the host."""
    array = as_host_array(name, value)
    check_real(name, array)
    if array.size > 8 and array.dtype.kind != "f":
        suspects = [array.min().item(), array.max().item()]
    else:
        suspects = array.ravel().tolist()
    for number in suspects:
        as_integer(name, number, low, high)
    return array.astype(np.int64, order="C")


def as_out(name: str, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """View the caller's `out` as an array that a result of this shape and type can be written to."""
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"{name} must be an array, got {type(out).__name__}")
    array = np.asarray(out) if isinstance(out, np.ndarray) else as_array(name, out)
    check_shape(name, array, shape)
    if array.dtype != dtype:
        raise TypeError(f"{name} must have dtype {dtype}, got {array.dtype}")
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise ValueError(f"{name} must be writeable, got a read-only array")
    return array


def as_flag(name: str, value: Any) -> bool:
    """Return a truth value. Integers pass, as they do in DALI; text such as ``"false"`` does not."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    try:
        return operator.index(value) != 0
    except TypeError:
        raise TypeError(f"{name} must be True or False, got {shown(value)}") from None


def _bounds(low: float, high: float) -> str:
    if low > -math.inf:
        return f" from {low} to {high}" if high < math.inf else f" of at least {low}"
    return f" of at most {high}" if high < math.inf else ""
