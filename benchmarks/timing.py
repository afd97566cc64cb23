"""What every benchmark needs: fair timings, and a Markdown table to print them in."""

import contextlib
import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from unittest import mock


def best_times(calls: Mapping[str, Callable[[], object]], *, seconds: float = 2.0, rounds: int = 3) -> dict[str, float]:
    """The shortest time of each call, in seconds, after one warm-up.

    The calls take turns, so a busy spell of the machine slows them all. Turns go on for about `seconds` in all, and
    for at least `rounds` rounds. A quick call repeats within its turn, as it would in a loop of its own.
    """
    for call in calls.values():
        call()
    best = dict.fromkeys(calls, float("inf"))
    turn = seconds / (len(calls) * max(rounds, 10))
    deadline, done = time.perf_counter() + seconds, 0
    while done < rounds or time.perf_counter() < deadline:
        for name, call in calls.items():
            turn_ends = time.perf_counter() + turn
            while True:
                start = time.perf_counter()
                call()
                end = time.perf_counter()
                best[name] = min(best[name], end - start)
                if end >= turn_ends:
                    break
        done += 1
    return best


def mean_times(calls: Mapping[str, Callable[[], object]], *, seconds: float) -> dict[str, float]:
    """The mean time of each call, for calls that make other random choices each time. They take turns, call by call."""
    for call in calls.values():
        call()
    total, deadline, rounds = dict.fromkeys(calls, 0.0), time.perf_counter() + seconds, 0
    while time.perf_counter() < deadline:
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            total[name] += time.perf_counter() - start
        rounds += 1
    return {name: each / rounds for name, each in total.items()}


def best_time(call: Callable[[], object], *, seconds: float = 1.0, rounds: int = 3) -> float:
    """`best_times` for one call."""
    return best_times({"": call}, seconds=seconds, rounds=rounds)[""]


@contextlib.contextmanager
def threads(count: int) -> Iterator[None]:
    """Cap the threads of augscope's operators for a while."""
    with mock.patch.dict(os.environ, AUGSCOPE_THREADS=str(count)):
        yield


def duration(seconds: float) -> str:
    """A time with three significant digits and its unit."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def ratio(factor: float) -> str:
    """A factor such as ``1.52x`` or ``137x``."""
    return f"{factor:.3g}x" if factor < 999.5 else f"{factor:,.0f}x"


def verdict(met: bool) -> str:
    """The word for a target's last column."""
    return "met" if met else "**missed**"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def processor() -> str:
    """The hardware that a CPU figure belongs to."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.processor() or platform.machine())}, {os.cpu_count()} cores"
