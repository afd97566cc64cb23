"""Keep our kernels in order with the streams of the library whose arrays they use.

DLPack orders one direction. ``cupy.from_dlpack`` names CuPy's current stream, and the owner of the array makes that
stream wait for its own work. Nothing tells the owner when we have finished, so on a stream of its own it could read
``out`` too early, or overwrite or free an input that a kernel is still reading.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from ._arrays import foreign_gpu

P = ParamSpec("P")
T = TypeVar("T")


def stream_safe(operator: Callable[P, T]) -> Callable[P, T]:
    """Make an operator that is given another library's GPU arrays wait for its kernels before it returns or raises."""

    @functools.wraps(operator)
    def waiting(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return operator(*arguments, **options)
        finally:
            cupy = sys.modules.get("cupy")
            if cupy is not None:
                for number in _foreign_gpus([*arguments, *options.values()]):
                    with cupy.cuda.Device(number):
                        cupy.cuda.get_current_stream().synchronize()

    return waiting


def _foreign_gpus(values: Iterable[Any]) -> set[int]:
    """The GPUs that hold other libraries' arrays among these arguments. A batch may be a list of arrays."""
    items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
    return {number for number in map(foreign_gpu, items) if number is not None}
