"""What an audit reports."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from augscope.core.findings import counted
from augscope.core.sample import Sample

if TYPE_CHECKING:
    import pandas as pd

FAULTS = {
    "pipeline_fails": "the pipeline raised an error",
    "boxes_misplaced": "boxes do not lie where their objects went",
    "mask_misplaced": "the mask does not lie where the pixels went",
    "keypoints_misplaced": "keypoints do not lie where their pixels went",
    "labels_misaligned": "the classes no longer belong to their boxes",
    "boxes_dropped": "an object in full view lost its box",
    "boxes_empty": "a box stayed with nothing of its object in it",
    "mask_new_labels": "the mask has values that it never had",
    "keypoints_not_swapped": "left and right keypoints are the wrong way round",
    "pixels_damaged": "the image is damaged",
}
NOTICES = {
    "slivers": "a sliver of an object kept its box and label",
    "boxes_erased": "an object was wholly erased and kept its box",
    "boxes_loosened": "a box is looser than its object",
    "boxes_unclipped": "a box reaches past the image's edge",
    "padding_labelled": "padding is labelled as class 0",
    "mask_renumbered": "an object came back with another mask label",
    "keypoints_outside": "a keypoint outside the image is still marked as labelled",
    "draws_identical": "",
    "not_audited": "",
}
"""Each kind of finding, with what was seen. Faults are reported in this order."""


@dataclass(frozen=True, eq=False)
class Finding:
    """One kind of fault, or a notice. All its text is plain.

    Attributes
    ----------
    kind : str
        A stable key, such as ``"boxes_misplaced"``; docs/pipelines.md lists them.
    message, cause : str
        What was seen and how often, and the mistake that most likely led to it.
    count, draws : int
        It was seen in `count` of the `draws` draws that were examined for it.
    transform : str or None
        The stage from which on it shows, where the pipeline has several.
    sample, draw
        The sample whose size and name the worst draw had, and that draw's number.
    evidence : two Samples, or None
        The worst draw: what went in, and what came out. ``augscope.show(finding)`` draws them.
    """

    kind: str
    message: str
    fault: bool
    cause: str = ""
    count: int = 0
    draws: int = 0
    transform: str | None = None
    sample: str | None = None
    draw: int | None = None
    evidence: tuple[Sample, Sample] | None = field(default=None, repr=False)

    @property
    def share(self) -> float | None:
        """How often it happens, as a share of the draws."""
        return self.count / self.draws if self.draws else None

    def to_dict(self) -> dict[str, Any]:
        """Return all but the evidence, as plain JSON values."""
        return {name: value for name, value in vars(self).items() if name != "evidence"} | {"share": self.share}


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Sequence[Finding]):
    """An audit's findings, faults first. A unit test is ``assert not audit(pipeline, dataset).faults``.

    `audited` names what was examined, and `runs` is how often the pipeline was called.
    """

    findings: tuple[Finding, ...]
    audited: tuple[str, ...]
    runs: int

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, index: Any) -> Any:
        return self.findings[index]

    @property
    def faults(self) -> list[Finding]:
        """The findings that are no mere notices."""
        return [finding for finding in self.findings if finding.fault]

    @property
    def summary(self) -> str:
        """One sentence on the whole audit."""
        faults = counted(len(self.faults), "fault") if self.faults else "No fault"
        notices = f" and {counted(len(self) - len(self.faults), 'notice')}" * (len(self) > len(self.faults))
        return f"{faults}{notices} found, after {counted(self.runs, 'run')}. Audited: {', '.join(self.audited)}."

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope audit --json`` prints."""
        return {"findings": [each.to_dict() for each in self], "audited": list(self.audited), "runs": self.runs}

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with a row for each finding."""
        import pandas as pd

        return pd.DataFrame([each.to_dict() for each in self], columns=list(Finding("", "", False).to_dict()))

    def lines(self) -> Iterator[str]:
        """Yield the report as text."""
        for finding in self:
            yield f"{'Fault' if finding.fault else 'Notice'}: {finding.kind}"
            for caption, text in (
                ("", finding.message),
                ("From: ", finding.transform),
                ("Likely cause: ", finding.cause),
            ):
                yield from textwrap.wrap(
                    caption + text if text else "", 110, initial_indent="  ", subsequent_indent="  "
                )
            yield ""
        yield self.summary

    def __repr__(self) -> str:
        return "\n".join(self.lines())
