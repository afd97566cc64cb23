"""Where compiled kernels are kept, and who is told when somebody has to wait for the compiler."""

from __future__ import annotations

import atexit
import logging
import multiprocessing
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numba import config, njit, types
from numba.core import event
from numba.core.dispatcher import OmittedArg

__all__ = [
    "MissingKernel",
    "NotCompiled",
    "announce",
    "is_compiling",
    "jit",
    "log_once",
    "on_compile",
    "provide",
    "refuse",
    "spare_cache",
]

NOTICE = "augscope is compiling its kernels. That takes some seconds for each operator, once on this machine."


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's ``njit`` for a function that releases the GIL and is cached on disk, even in a read-only install."""
    decorate = njit(nogil=True, cache=True, **options)

    def kernel(function: Callable[..., Any]) -> Any:
        dispatcher = cached(function)
        if hasattr(dispatcher, "py_func"):  # It has none where NUMBA_DISABLE_JIT is set.
            # Numba calls this for arguments of new types, and then calls what it returns.
            dispatcher._compile_for_args = lambda *arguments: provide(MissingKernel(dispatcher, arguments))
        return dispatcher

    def cached(function: Callable[..., Any]) -> Any:
        try:
            return decorate(function)
        except RuntimeError:  # Numba can write neither beside the source nor in the home folder.
            folder = spare_cache()
        if folder is None:
            return njit(nogil=True, **options)(function)
        settings: Any = config
        before, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            return decorate(function)
        finally:
            settings.CACHE_DIR = before

    return kernel


@dataclass(frozen=True)
class MissingKernel:
    """A kernel that has been called on arguments of types that it has no code for in this process."""

    dispatcher: Any
    arguments: tuple[Any, ...]

    @property
    def name(self) -> str:
        """Its function, as ``MODULE:NAME``."""
        return f"{self.dispatcher.py_func.__module__}:{self.dispatcher.py_func.__qualname__}"

    @property
    def types(self) -> tuple[Any, ...]:
        """Numba's types of the arguments."""
        return tuple(
            types.Omitted(each.value) if isinstance(each, OmittedArg) else self.dispatcher.typeof_pyval(each)
            for each in self.arguments
        )

    def python(self, *arguments: Any) -> Any:
        """Run it without compiling it, which one that is written in LLVM's terms cannot be."""
        return self.dispatcher.py_func(*(each.value if isinstance(each, OmittedArg) else each for each in arguments))

    def compile(self) -> Any:
        """Return its code, from the cache on the disk or else from the compiler."""
        return type(self.dispatcher)._compile_for_args(self.dispatcher, *self.arguments)

    def load(self) -> Any:
        """Return its code if the cache on the disk has it, or else None."""
        with suppress(NotCompiled), on_compile(refuse):
            return self.compile()
        return None


provide: Callable[[MissingKernel], Any] = MissingKernel.compile
"""Returns what to call for a missing kernel. A program that has better things to do than to wait may replace it."""


@cache
def spare_cache() -> Path | None:
    """A folder for kernels among the temporary files, or None where those cannot be written either.

    What lies in it is run, so one that somebody else could write to gives way to a folder for this process alone.
    """
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each user a temporary folder of their own.
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"augscope-kernels-{user or 0}")
        with suppress(FileExistsError):
            folder.mkdir(0o700)
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or (user is not None and (found.st_uid != user or found.st_mode & 0o022)):
            folder = Path(tempfile.mkdtemp(prefix="augscope-kernels-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return folder
    return None


@cache
def log_once() -> None:
    """Log `NOTICE`, which goes to standard error unless logging has been set up otherwise."""
    if multiprocessing.parent_process() is None:  # or each of a job's workers would say it again
        logging.getLogger("augscope_ops").warning(NOTICE)


announce: Callable[[], object] = log_once
"""Is called before any thread compiles a kernel. A program with another way to tell its user may replace it."""

_listener: ContextVar[Callable[[], object] | None] = ContextVar("listener", default=None)


@contextmanager
def on_compile(listener: Callable[[], object]) -> Iterator[None]:
    """Call `listener`, instead of `announce`, before this thread compiles a kernel. It may raise to stop that."""
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)


class NotCompiled(BaseException):
    """Raised by `refuse`. It is no `Exception`, so that it passes the handlers that report an operator's errors."""


def refuse() -> None:
    """The listener for work that must not wait for the compiler."""
    raise NotCompiled


def is_compiling() -> bool:
    """Whether any thread is compiling one of our kernels."""
    return bool(_under_way)


@contextmanager
def announcing_if_slow() -> Iterator[None]:
    """Log the notice once a second has passed. CuPy does not tell whether it compiles a kernel or finds it on disk."""
    timer = threading.Timer(1, log_once)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


_under_way: list[object] = []


class _CacheMisses(event.Listener):
    def on_start(self, started: Any) -> None:
        if (started.data["dispatcher"].py_func.__module__ or "").partition(".")[0] in ("augscope", "augscope_ops"):
            (_listener.get() or announce)()
            _under_way.append(started.data["dispatcher"])

    def on_end(self, ended: Any) -> None:
        with suppress(ValueError):
            _under_way.remove(ended.data["dispatcher"])


event.register("numba:compile", _CacheMisses())
