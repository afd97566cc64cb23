"""What is wrong with a dataset, or worth knowing about how it was read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from augscope.errors import DataError


@dataclass(frozen=True)
class Finding:
    """One thing to tell the user. All its text is plain, and may hold names from their files.

    Attributes
    ----------
    sample : str or None
        The sample's name; None where the finding concerns the dataset, or a file that belongs to no sample.
    kind : str
        A stable key, such as ``"box_outside"``; docs/data.md lists them.
    message, cause : str
        What was found, and what most likely led to it.
    fault : bool
        False for a mere notice.
    rows : tuple of int
        The rows of ``Sample.boxes`` concerned, counted from 0.
    file : str or None
        The label file concerned.
    left_out : int
        How many of that file's shapes are not among the dataset's objects for this reason.
    seen : tuple of float
        The ``xyxy`` of the detection concerned, if there is one.
    seen_as : str
        That detection's class and score, for its tag.
    """

    sample: str | None
    kind: str
    message: str
    cause: str = ""
    fault: bool = True
    rows: tuple[int, ...] = ()
    file: str | None = None
    left_out: int = 0
    seen: tuple[float, ...] = ()
    seen_as: str = ""


def unreadable(error: DataError, sample: str | None = None, file: str | None = None) -> Finding:
    """Report a file that could not be read."""
    cause = "The file is damaged, cut short, or not what its name says."
    return Finding(sample, "unreadable", str(error), cause, file=file)


def counted(count: int, noun: str) -> str:
    """Write ``1 box`` or ``1,200 boxes``."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("x", "s")) else "s")


def some(items: Sequence[object], most: int = 3) -> str:
    """List the first few items, and count the rest."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest
