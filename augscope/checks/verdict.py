"""What the findings of a check come to, in a few sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from augscope.checks import kinds
from augscope.core.findings import FINDING_KINDS, Finding, counted

REPAIRABLE = (
    kinds.BOX_CONVENTION,
    kinds.EXIF_ROTATION,
    kinds.BOX_FLIPPED,
    kinds.BOX_OUTSIDE,
    kinds.BOX_EMPTY,
    kinds.BOX_DUPLICATE,
    kinds.MASK_LOSSY,
    kinds.SPLIT_LEAK,
)
"""The kinds of fault that may have one right answer, in the order in which `augscope.repair` mends them."""

_GRAVEST = (kinds.BOX_CONVENTION, kinds.DETECTION_COORDINATES, kinds.DETECTION_CLASSES, kinds.SPLIT_LEAK)
"""One of these spoils a whole file or every score, and so matters more than many of another kind."""


def verdict(findings: Sequence[Finding], samples: int) -> str:
    """Say in at most three sentences whether the labels are sound, what matters most, and what to do."""
    faults = [finding for finding in findings if finding.fault]
    if not faults:
        sentence = f"No fault was found in {counted(samples, 'sample')}."
        if not findings:
            return sentence
        meaning = _meaning(Counter(finding.kind for finding in findings).most_common(1)[0][0])
        if len(findings) == 1:
            return f"{sentence} One notice may be worth a look: {meaning}."
        return f"{sentence} {len(findings):,} notices may be worth a look, most often that {meaning}."
    counts = Counter(finding.kind for finding in faults)
    worst = next((kind.key for kind in _GRAVEST if kind.key in counts), counts.most_common(1)[0][0])
    example = next(finding for finding in faults if finding.kind == worst)
    place = example.sample or example.file
    were = "was" if len(faults) == 1 else "were"
    sentences = [
        f"{counted(len(faults), 'fault')} {were} found in {counted(samples, 'sample')}.",
        f"What matters most is that {_meaning(worst)}{f', as in {place}' if place else ''}.",
    ]
    repairable = sum(counts[kind.key] for kind in REPAIRABLE)
    if repairable == len(faults):
        sentences.append("`augscope fix` writes a copy in which those with one right answer are mended.")
    elif repairable:
        sentences.append(f"`augscope fix` can mend up to {repairable:,} of them, and the others need your decision.")
    else:
        sentences.append("Correct the files before you train on them.")
    return " ".join(sentences)


def _meaning(key: str) -> str:
    return FINDING_KINDS[key].meaning if key in FINDING_KINDS else key.replace("_", " ")
