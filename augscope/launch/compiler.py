"""The process that compiles kernels for a server: ``python -m augscope.launch.compiler``.

It fills the cache on the disk, from which the server loads them. Kernels that the server asks for on standard input
come first, and then all others, in the order of `warm_up.exercises`. It ends when it has no more, or with the server.
"""

from __future__ import annotations

import os
import pickle
import pkgutil
import queue
import sys
import threading
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

_NICENESS = 10


class KernelOrder(NamedTuple):
    """A kernel as ``MODULE:NAME``, and Numba's types of its arguments."""

    kernel: str
    types: tuple[Any, ...]


def main() -> None:
    """Compile everything."""
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", _NICENESS))

    from augscope.launch import warm_up
    from augscope_ops import compiling

    orders: queue.LifoQueue[KernelOrder] = queue.LifoQueue()  # The page that asked last is the one in view.
    threading.Thread(target=_take_orders, args=(orders,), daemon=True).start()

    def serve() -> None:
        while not (orders.empty() or compiling.is_compiling()):
            order = orders.get()
            with compiling.on_compile(lambda: None), suppress(Exception):  # The server then compiles it, and says why.
                pkgutil.resolve_name(order.kernel).compile(order.types)

    with compiling.on_compile(serve):
        for exercise in warm_up.exercises():
            serve()
            exercise()
    serve()


def _take_orders(orders: queue.LifoQueue[KernelOrder]) -> None:
    with suppress(EOFError, OSError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:
        while True:
            orders.put(pickle.load(stream))
    os._exit(0)


if __name__ == "__main__":
    main()
