"""The control for one argument of a library's transform, whose slider spans only what the transform accepts."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Callable
from enum import Enum
from typing import Any

from augscope.core.parameters import Choice, Flag, Interval, Kind, Number

CHANCES = ("p", "prob", "probability")

_CODES = re.compile(r"interpolation|border_mode|pad_mode|axis|axes")
_ANGLES = re.compile(r"^(rotate|shear|degrees|angle)(_limit| [xy])?$")
_SIZES = re.compile(r"size|shape|^height$|^width$")


def control_for(label: str, argument: str, value: Any, accepts: Callable[[Any], bool], main: bool) -> Kind:
    """Choose a control by an argument's name and its `value` in the code. `accepts` tries another value."""
    about: dict[str, Any] = {"label": label, "help": f"In your code: {getattr(value, 'name', value)}"}
    if isinstance(value, bool):
        return Flag(**about, main=False)
    if isinstance(value, Enum):
        options = {name: name for name, member in type(value).__members__.items() if accepts(member)}
        return Choice(**about, main=False, options=options | {value.name: value.name})
    numbers = value if isinstance(value, tuple) else (value,)
    if argument in CHANCES and len(numbers) == 1 and 0 <= value <= 1:
        return Number(**about, low=0, high=1, drawn=False)

    integer = all(isinstance(number, int) for number in numbers)
    is_code = integer and bool(_CODES.search(argument))
    is_size = integer and bool(_SIZES.search(argument))
    reach = _reach(label, argument, max(map(abs, numbers)), integer, is_code)
    lowest = -reach if min(numbers) < 0 or value == (0, 0) else 0
    if is_size and min(numbers) > 0:
        lowest = 1
    step = 1 if integer else 10 ** math.floor(math.log10(reach / 50))
    if integer and _takes_only_every_other(value, accepts):
        step = 2
    about |= {
        "usual": (_furthest(value, lowest, step, accepts), _furthest(value, reach, step, accepts)),
        "step": step,
        "integer": integer,
        "main": main and not is_code and "fill" not in argument,
    }
    if about["usual"][0] == about["usual"][1]:  # It can change only together with another argument.
        about["usual"] = lowest, reach
    if len(numbers) == 2 and (numbers[0] > numbers[1] or is_size or "axes" in argument):
        return Interval(**about, rising=False)
    return Number(**about, drawn=len(numbers) == 2)


def _reach(label: str, argument: str, largest: float, integer: bool, is_code: bool) -> float:
    """Return a round end for a slider, which leaves room to double the value."""
    if "fill" in argument and largest <= 255:
        return 255
    if is_code and largest <= 4:
        return 4
    if not largest and _ANGLES.search(label):
        return 45
    if not largest:
        return 10 if integer else 1
    unit = 10 ** math.floor(math.log10(2 * largest))
    return max(math.ceil(2 * largest / unit) * unit, 10 if integer else 0)


def _with_end(value: Any, end: float) -> Any:
    """Move a number to `end`, or that one of a pair which lies nearer to it."""
    if not isinstance(value, tuple):
        return end
    first, second = value
    moves_second = (end > max(value)) == (second >= first)
    return (first, end) if moves_second else (end, second)


def _takes_only_every_other(value: Any, accepts: Callable[[Any], bool]) -> bool:
    """Tell whether whole numbers must stay odd or even, as the size of a kernel must."""
    largest = max(value) if isinstance(value, tuple) else value
    return not accepts(_with_end(value, largest + 1)) and accepts(_with_end(value, largest + 2))


def _furthest(value: Any, end: float, step: float, accepts: Callable[[Any], bool]) -> float:
    """Return the place on the way from a value to a slider's `end` that is the last to be accepted."""
    numbers = value if isinstance(value, tuple) else (value,)
    start = max(numbers) if end > min(numbers) else min(numbers)
    count = int(abs(end - start) / step + 1e-6)
    towards = step if end > start else -step
    last = start + count * towards if isinstance(step, int) and step > 1 else end

    def place(steps_back: int) -> float:
        return round(last - steps_back * towards, 10)

    if last == start or accepts(_with_end(value, last)):
        return last
    steps_back = bisect_left(range(count), True, key=lambda steps: accepts(_with_end(value, place(steps))))
    return start if steps_back == count else place(steps_back)
