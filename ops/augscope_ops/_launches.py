"""Launches that the samples of a batch share.

An operator is written for one sample. Inside `launched_together` its launches wait in a queue, and those of all samples
that call the same function then go to the GPU as one, whatever their sizes and settings.

A launch that waits has not written its result. So between two launches an operator may allocate and take views, but it
must call `finish_queued` before CuPy or the host reads what it has launched.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._cuda import Kernels, ceil_div, cp

T = TypeVar("T")

THREADS = 256
_MOST_CALLS = 65535
"""CUDA's limit on the rows of a grid."""


class SharedKernels(Kernels):
    """The ``__device__`` functions of one ``.cu`` file. Each is launched through ``calls``, from ``_calls.cuh``.

    Such a function finds its place from ``blockIdx.x`` and ``threadIdx.x`` as a kernel does.
    """

    def __init__(self, beside: str, filename: str, functions: Iterable[str], headers: Iterable[str] = ()) -> None:
        super().__init__(beside, filename, map(_kernel_name, functions), ["_calls.cuh", *headers])

    def call(self, function: str, threads: int, *arguments: Any, keeping: object = None) -> None:
        """Run a function on at least `threads` threads, in blocks of `THREADS`.

        Parameters
        ----------
        *arguments
            For a pointer, a contiguous CuPy array, or a NumPy array to upload. For any other parameter, a NumPy scalar
            of its exact type; a struct is an element of a structured array.
        keeping : optional
            Arrays that the function reaches by their addresses, and that must live until it is launched.
        """
        call = KernelCall(self, _kernel_name(function), ceil_div(threads, THREADS), arguments, keeping)
        queue = _queue.get()
        if queue is None:
            _launch([call])
        else:
            queue.append(call)


class KernelCall(NamedTuple):
    """One sample's part in a launch."""

    kernels: SharedKernels
    name: str
    blocks: int
    arguments: tuple[Any, ...]
    keeping: object


_queue: ContextVar[list[KernelCall] | None] = ContextVar("queue", default=None)


def launched_together(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Run functions that call operators on images of the current GPU, and let them share their launches.

    No function may read what its operators return, except by passing it to another operator or by taking views of it.
    """
    results, queues = [], []
    for job in jobs:
        queue: list[KernelCall] = []
        outer = _queue.set(queue)
        try:
            results.append(job())
        finally:
            _queue.reset(outer)
        queues.append(queue)
    for calls in in_rounds(queues, key=lambda call: call.name):
        for start in range(0, len(calls), _MOST_CALLS):
            _launch(calls[start : start + _MOST_CALLS])
    return results


@contextmanager
def launching_at_once() -> Iterator[None]:
    """Inside `launched_together`, make room for code that may read what it launches."""
    finish_queued()
    outer = _queue.set(None)
    try:
        yield
    finally:
        _queue.reset(outer)


def is_queueing() -> bool:
    """Whether this is inside `launched_together`."""
    return _queue.get() is not None


def finish_queued() -> None:
    """Launch what the current function of `launched_together` has queued, by itself. Elsewhere nothing is queued."""
    queue = _queue.get()
    while queue:
        _launch([queue.pop(0)])


def in_rounds(sequences: Iterable[Sequence[T]], key: Callable[[T], Hashable]) -> Iterator[list[T]]:
    """Merge sequences into few rounds. A round has items of one key, and each sequence keeps its order.

    The next round goes to the key that the fewest sequences have yet to reach, so that those can catch up.
    """
    waiting = [[(key(item), item) for item in reversed(sequence)] for sequence in sequences]
    while waiting := [stack for stack in waiting if stack]:
        behind = dict.fromkeys((stack[-1][0] for stack in waiting), 0)
        if len(behind) > 1:
            for stack in waiting:
                for later in behind.keys() & {each for each, _ in stack} - {stack[-1][0]}:
                    behind[later] += 1
        chosen = min(behind, key=behind.__getitem__)
        yield [stack.pop()[1] for stack in waiting if stack[-1][0] == chosen]


def _kernel_name(function: str) -> str:
    return f"calls<{function}>"


def _launch(calls: Sequence[KernelCall]) -> None:
    """Upload the calls' host arrays as one block and their arguments as another, and launch once."""
    tables = {id(each): each for call in calls for each in call.arguments if isinstance(each, np.ndarray)}
    offsets, packed = {}, bytearray()
    for identity, table in tables.items():
        offsets[identity] = len(packed)
        packed += _in_words(table.tobytes())
    uploaded = cp.asarray(np.frombuffer(packed, np.uint8)) if packed else None
    start = 0 if uploaded is None else uploaded.data.ptr

    def encoded(argument: Any) -> bytes:
        if isinstance(argument, np.generic):
            return _in_words(argument.tobytes())
        address = start + offsets[id(argument)] if isinstance(argument, np.ndarray) else argument.data.ptr
        return np.uint64(address).tobytes()

    rows = [np.uint64(call.blocks).tobytes() + b"".join(map(encoded, call.arguments)) for call in calls]
    arguments = cp.asarray(np.frombuffer(b"".join(rows), np.uint64))
    grid = max(call.blocks for call in calls), len(calls)
    calls[0].kernels.launch(calls[0].name, grid, THREADS, arguments, np.int64(len(rows[0]) // 8))


def _in_words(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)
