"""What an audit reports."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from augscope.audit.kinds import KINDS, NOT_AUDITED
from augscope.core.findings import Finding, counted

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["kind", "message", "fault", "cause", "count", "draws", "transform", "sample", "draw", "share"]


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Sequence[Finding]):
    """An audit's findings, faults first. A unit test is ``assert not audit(pipeline, dataset).faults``.

    `audited` names what was examined, and `runs` is how often the user's code was asked for an item.
    """

    findings: tuple[Finding, ...]
    audited: tuple[str, ...]
    runs: int

    @classmethod
    def of(cls, findings: Iterable[Finding], audited: Iterable[str], runs: int) -> Findings:
        """Put findings in order."""
        ordered = sorted(findings, key=lambda each: (not each.fault, list(KINDS).index(each.kind)))
        return cls(tuple(ordered), tuple(audited), runs)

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
        found = counted(len(self.faults), "fault") if self.faults else "No fault"
        if notices := len(self) - len(self.faults):
            found += f" and {counted(notices, 'notice')}"
        return f"{found} found, after {counted(self.runs, 'run')}. Audited: {', '.join(self.audited)}."

    @property
    def verdict(self) -> str:
        """At most three sentences on what matters most, and where to change it."""
        if not self.faults:
            verdict = f"No fault found in {counted(self.runs, 'run')}, which covered {', '.join(self.audited)}."
            if any(finding.kind == NOT_AUDITED.key for finding in self):
                verdict += " Not everything could be examined: see the notices."
            return verdict
        first, *others = self.faults
        often = f", in {first.share:.0%} of draws" if first.share else ""
        sentences = [f"{counted(len(self.faults), 'fault')} found: {KINDS[first.kind].meaning}{often}."]
        if first.transform:
            sentences.append(f"Look at {first.transform}.")
        if others:
            sentences.append(f"Besides, {'; '.join(KINDS[each.kind].meaning for each in others)}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope audit --json`` prints."""
        findings = [each.to_dict() for each in self]
        return {"verdict": self.verdict, "findings": findings, "audited": list(self.audited), "runs": self.runs}

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with a row for each finding."""
        import pandas as pd

        return pd.DataFrame([each.to_dict() for each in self], columns=_COLUMNS)

    def lines(self) -> Iterator[str]:
        """Yield the report as text."""
        yield from textwrap.wrap(self.verdict, 110, break_long_words=False, break_on_hyphens=False)
        for finding in self:
            yield ""
            yield f"{'Fault' if finding.fault else 'Notice'}: {finding.kind}"
            texts = {"": finding.message, "From: ": finding.transform, "Likely cause: ": finding.cause}
            for caption, text in texts.items():
                if text:
                    wrapped = textwrap.wrap(caption + text, 108, break_long_words=False, break_on_hyphens=False)
                    yield from (f"  {line}" for line in wrapped)

    def __repr__(self) -> str:
        return "\n".join(self.lines())
