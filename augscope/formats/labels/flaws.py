"""Turns what a reader noted in a sheet into findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from augscope.core.findings import Finding, counted, some
from augscope.formats.labels.label_sheet import FlawKind, LabelSheet

_BY_HAND = "The file was edited by hand, or written by a script that met a missing value."
_WORDS: dict[FlawKind, tuple[str, str, str]] = {
    "bad_row": ("row", "could not be read", _BY_HAND),
    "bad_entry": ("image or category record", "could not be read", _BY_HAND),
    "bad_outline": ("outline", "could not be read whole", "A polygon needs three points or more, of two numbers each."),
    "keypoint_count": (
        "keypoint list",
        "did not have the right length",
        "The list was cut short, lacks its visibilities, or is for another skeleton. The box is still read.",
    ),
    "flip_idx": ("flip_idx", "went unused", "A mirrored image would get the wrong keypoints."),
}


def findings_of(sheet: LabelSheet, samples: Mapping[Hashable, int], names: Sequence[str]) -> Iterator[Finding]:
    """Yield a sheet's flaws, by sample, file and kind, and then its remarks."""
    flaws = defaultdict(list)
    for flaw in sheet.flaws:
        flaws[samples.get(flaw.key), flaw.origin, flaw.kind].append(flaw.message)
    for (sample, origin, kind), messages in flaws.items():
        noun, fate, cause = _WORDS[kind]
        message = f"{origin}: {counted(len(messages), noun)} {fate}; {some(messages, 2)}."
        name, left_out = None if sample is None else names[sample], len(messages) * (kind == "bad_row")
        yield Finding(name, kind, message, cause, file=origin, left_out=left_out)
    for remark, (count, spots) in sheet.remarks.items():
        yield remark.finding(count, spots)
