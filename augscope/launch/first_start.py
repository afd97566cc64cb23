"""Lets a server work before its kernels are compiled, which takes minutes and holds up every thread of its process.

Another process compiles them. Until it has, a kernel that is missing is had in one of three ways:

- A page's geometry, which is little work and slow to compile, runs as the plain Python that it is written in.
- A page's work on pixels, which is the reverse, is compiled on the spot.
- Background work waits for the other process.
"""

from __future__ import annotations

import gc
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from augscope.launch.compiler import KernelOrder
from augscope_ops import compiling
from augscope_ops.compiling import MissingKernel

_MOST_COORDINATES, _MOST_PIXELS = 200_000, 1_000_000
"""In any one array for a kernel that is run as Python, which cannot be stopped once it runs."""

_INTERPRETING_SECONDS = 3.0
"""Of one page's time, after which compiling is likely to be quicker."""

_POLLING_SECONDS = 0.2
_LONGEST_DELAY = 5.0
"""Seconds for which loading leaves the processor to the first page."""


@dataclass
class _Allowance:
    seconds: float


_hurry: ContextVar[_Allowance | None] = ContextVar("hurry", default=None)
_meanwhile: ContextVar[Callable[[], object] | None] = ContextVar("meanwhile", default=None)
_is_interpreting: ContextVar[bool] = ContextVar("is_interpreting", default=False)

first_page_drawn = threading.Event()


class CompilerProcess:
    """The server's side of `augscope.launch.compiler`. It is started by the first kernel that is found missing."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._ordered: set[KernelOrder] = set()
        self._lock = threading.RLock()

    @property
    def is_running(self) -> bool:
        """Whether it has started, and has more to do."""
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Start it, unless that has been done."""
        with self._lock:
            if self._process is None:
                command = [sys.executable, "-P", "-m", "augscope.launch.compiler"]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def order(self, missing: MissingKernel) -> bool:
        """Have a kernel compiled next, and tell whether it will be."""
        if "<" in missing.name:  # Only this process can reach a function that another has made.
            return False
        order = KernelOrder(missing.name, missing.types)
        with self._lock, suppress(OSError):
            self.start()
            assert self._process and self._process.stdin
            if self.is_running and order not in self._ordered:
                self._ordered.add(order)
                self._process.stdin.write(pickle.dumps(order))
                self._process.stdin.flush()
        return self.is_running

    def stop(self) -> None:
        """End it. What it has compiled stays in the cache."""
        if self._process is not None:
            self._process.kill()
            self._process.communicate()


COMPILER = CompilerProcess()


@contextmanager
def hurrying(seconds: float = _INTERPRETING_SECONDS) -> Iterator[None]:
    """Mark work that waits for no other process, and may run kernels as Python for so many seconds."""
    before = _hurry.set(_Allowance(seconds))
    try:
        yield
    finally:
        _hurry.reset(before)


@contextmanager
def patiently(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Mark background work. `meanwhile` is called again and again while it waits, and may raise to end it."""
    before = _meanwhile.set(meanwhile)
    try:
        yield
    finally:
        _meanwhile.reset(before)


def provide(missing: MissingKernel) -> Callable[..., Any]:
    """Return what to call in place of a kernel that this process has not yet run on such arguments."""
    if _is_interpreting.get():
        return missing.python
    if loaded := missing.load():
        return loaded
    allowance, meanwhile = _hurry.get(), _meanwhile.get()
    is_geometry = missing.name.startswith("augscope.")
    if allowance:
        if is_geometry and _is_little(missing.arguments) and allowance.seconds > 0 and COMPILER.order(missing):
            return lambda *arguments: _interpreted(missing.python, arguments, allowance)
    elif meanwhile or is_geometry:
        while COMPILER.order(missing):
            if meanwhile:
                meanwhile()
            time.sleep(_POLLING_SECONDS)
            if loaded := missing.load():
                return loaded
    return missing.compile()


def _is_little(arguments: tuple[Any, ...]) -> bool:
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    return all(each.size <= (_MOST_COORDINATES if each.dtype.kind == "f" else _MOST_PIXELS) for each in arrays)


def _interpreted(function: Callable[..., Any], arguments: tuple[Any, ...], allowance: _Allowance) -> Any:
    before, start = _is_interpreting.set(True), time.thread_time()
    try:
        with np.errstate(all="ignore"):  # Compiled code wraps round and divides by zero in silence.
            return function(*arguments)
    finally:
        _is_interpreting.reset(before)
        allowance.seconds -= time.thread_time() - start


@contextmanager
def serving() -> Iterator[threading.Thread]:
    """Meanwhile, provide for missing kernels, have all compiled, and load them. Yield the thread that does so."""
    ended = threading.Event()
    thread = threading.Thread(target=_load, args=(ended,), name="augscope-warm-up", daemon=True)
    compiling.provide = provide
    thread.start()
    try:
        yield thread
    finally:  # A process that ends while a thread is in OpenCV aborts.
        ended.set()
        first_page_drawn.set()
        thread.join(5)
        COMPILER.stop()
        compiling.provide = MissingKernel.compile


def _load(ended: threading.Event) -> None:
    first_page_drawn.wait(_LONGEST_DELAY)

    from augscope.launch import warm_up

    for exercise in warm_up.exercises():
        if not (ended.is_set() or _runs_as_it_is(exercise)):
            COMPILER.start()
            while COMPILER.is_running and not ended.wait(_POLLING_SECONDS):
                pass
            _runs_as_it_is(exercise)
        if ended.is_set():
            return
    # Each full collection would walk all that the libraries and kernels hold, and so stall a drag.
    gc.collect()
    gc.freeze()


def _runs_as_it_is(exercise: Callable[[], object]) -> bool:
    with suppress(compiling.NotCompiled), compiling.on_compile(compiling.refuse), hurrying(0):
        exercise()
        return True
    return False
