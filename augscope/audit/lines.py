"""Finding the lines of the user's code that are at fault, by watching it run."""

from __future__ import annotations

import linecache
import math
import sys
import zlib
from collections.abc import Callable, Sequence
from itertools import groupby, islice
from numbers import Real
from types import FrameType
from typing import Any, NamedTuple

from augscope.interop.loaders.fields import is_picture
from augscope.interop.pipelines.returned import as_array
from augscope.interop.pipelines.seeding import reachable
from augscope.interop.user_code import is_users

_BY_CHANCE = 0.01
"""How likely a line may be to run in all the wrong draws, if it has nothing to do with them."""

_MOST_WATCHED_IMAGES, _MOST_WATCHED_PIXELS = 64, 2**24
_MOST_WATCHED_LINES = 2000
_MOST_WATCHED_NUMBERS = 100_000
"""Of one array."""


class SourceLine(NamedTuple):
    """A line of the user's own code."""

    file: str
    number: int

    def __str__(self) -> str:
        linecache.checkcache(self.file)
        return f"{self.file}, line {self.number} ({linecache.getline(self.file, self.number).strip()})"


def watch(run: Callable[[], object], on_event: Callable[[FrameType, str], None]) -> None:
    """Report each "call", "line" and "return" of the user's own functions during a run."""

    def trace(frame: FrameType, event: str, _: object) -> Any:
        file = frame.f_code.co_filename
        if not is_users(file) or file == "<string>":  # That is what a dataclass generates.
            return None
        on_event(frame, event)
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(earlier)


def lines_by_call(run: Callable[[], object]) -> list[set[SourceLine]]:
    """Return the lines that ran, in a set for each time that the user's code was entered."""
    calls: list[set[SourceLine]] = []
    depth = 0

    def on_event(frame: FrameType, event: str) -> None:
        nonlocal depth
        if event == "call":
            if not depth:
                calls.append(set())
            depth += 1
        elif event == "return":
            depth -= 1
        else:
            calls[-1].add(SourceLine(frame.f_code.co_filename, frame.f_lineno))

    watch(run, on_event)
    return calls


def branch_at_fault(wrong: Sequence[set[SourceLine]], others: Sequence[set[SourceLine]]) -> str | None:
    """Name the lines that ran in all the `wrong` draws, and in too few of the `others` for that to be chance."""
    if not wrong or not others:
        return None
    counts = {line: sum(line in each for each in others) for line in set.intersection(*wrong)}
    fewest = min(counts.values(), default=len(others))
    chance = math.comb(fewest + len(wrong), fewest) / math.comb(len(others) + len(wrong), len(wrong))
    if chance > _BY_CHANCE:
        return None
    suspects = sorted(line for line, count in counts.items() if count == fewest)
    places = []
    for file, lines in groupby(suspects, key=lambda line: line.file):
        first, *rest = lines
        places.append(f"{file}, lines {first.number} to {rest[-1].number}" if rest else str(first))
    return " and ".join(places)


def writing_line(run: Callable[[], object], holder: Any) -> SourceLine | None:
    """Return the first line that overwrites numbers which `holder` keeps."""
    stored = [each for each in reachable(holder) if _holds_numbers(each)]
    before = [_content(each) for each in stored]
    ran: list[SourceLine] = []
    found: list[SourceLine] = []

    def on_event(frame: FrameType, event: str) -> None:
        if found or len(ran) > _MOST_WATCHED_LINES:
            return
        now = map(_content, stored)
        if ran and any(len(old) == len(new) and old != new for old, new in zip(before, now, strict=True)):
            found.append(ran[-1])
        ran.append(SourceLine(frame.f_code.co_filename, frame.f_lineno))

    watch(run, on_event)
    return found[0] if found else None


def overwrites_images(run: Callable[[], object], holder: Any) -> bool:
    """Tell whether a call changes one of the large arrays that `holder` keeps."""
    arrays = (each for each in reachable(holder) if _holds_numbers(each, _MOST_WATCHED_PIXELS))
    stored = list(islice((each for each in arrays if is_picture(each)), _MOST_WATCHED_IMAGES))
    before = [zlib.crc32(as_array(each).tobytes()) for each in stored]
    run()
    return before != [zlib.crc32(as_array(each).tobytes()) for each in stored]


def _holds_numbers(thing: Any, most: int = _MOST_WATCHED_NUMBERS) -> bool:
    if isinstance(thing, list):
        return 0 < len(thing) <= most and all(isinstance(each, Real) for each in thing)
    if isinstance(thing, type) or not hasattr(thing, "__dlpack__"):
        return False
    try:
        return as_array(thing).size <= most
    except ValueError:  # An array of names.
        return False


def _content(numbers: Any) -> bytes | list[Any]:
    return list(numbers) if isinstance(numbers, list) else as_array(numbers).tobytes()
