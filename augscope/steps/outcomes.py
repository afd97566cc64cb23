"""One draw of one step, as the app shows it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from augscope.core.findings import Finding
from augscope.core.sample import Sample


@dataclass(frozen=True, eq=False)
class Mark:
    """Something to draw over an image. The viewer styles it by `role` and knows nothing of the operator.

    Attributes
    ----------
    role : str
        "point" for ``(N, 2)`` pixel positions as x, y; "region" for a window or a pasted rectangle; "kept" and
        "dropped" for detections, all ``(N, 4)`` ``xyxy``; "polygon" for ``(N, K, 2)`` points in order around each;
        "line" for ``(N, K, 2)`` points along each of some open lines.
    source : int or None
        Which of `Outcome.sources` it lies on; None for the result.
    series : int
        Regions of one series share a colour.
    rows : array or None
        The rows of the source's detections that the boxes are.
    """

    role: Literal["point", "region", "polygon", "line", "kept", "dropped"]
    coordinates: NDArray[Any]
    source: int | None = 0
    name: str = ""
    series: int = 0
    rows: NDArray[Any] | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """One draw of one step.

    Attributes
    ----------
    sample : Sample
        The result. Lost objects are still in it, with a visible share of 0.
    sources : sequence of Sample
        What it was made from: the step's input, then any partners, as they were pasted from.
    facts : mapping
        Metrics of this draw, such as ``fell_back`` or ``area``.
    findings : sequence of Finding
        What the user should be told.
    """

    sample: Sample
    sources: Sequence[Sample]
    marks: Sequence[Mark] = ()
    facts: Mapping[str, float] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
