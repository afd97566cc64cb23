"""Turns what a reader noted in a sheet into findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from augscope.core.findings import Finding, counted, some
from augscope.formats.labels import kinds
from augscope.formats.labels.label_sheet import LabelSheet

_WORDS = {
    kinds.BAD_ROW: ("row", "could not be read"),
    kinds.BAD_ENTRY: ("image or category record", "could not be read"),
    kinds.BAD_OUTLINE: ("outline", "could not be read whole"),
    kinds.KEYPOINT_COUNT: ("keypoint list", "did not have the right length"),
    kinds.CLASS_CONFLICT: ("row", "went unused"),
    kinds.FLIP_IDX: ("flip_idx", "went unused"),
}


def findings_of(sheet: LabelSheet, samples: Mapping[Hashable, int], names: Sequence[str]) -> Iterator[Finding]:
    """Yield a sheet's flaws, by sample, file and kind, and then its remarks."""
    flaws = defaultdict(list)
    for flaw in sheet.flaws:
        flaws[samples.get(flaw.key), flaw.origin, flaw.kind].append(flaw.message)
    for (sample, origin, kind), messages in flaws.items():
        noun, fate = _WORDS[kind]
        yield kind(
            f"{origin}: {counted(len(messages), noun)} {fate}; {some(messages, 2)}.",
            sample=None if sample is None else names[sample],
            file=origin,
            left_out=len(messages) if kind is kinds.BAD_ROW else 0,
        )
    for remark, (count, spots) in sheet.remarks.items():
        yield remark.finding(count, spots)
