"""The report of an audit."""

from __future__ import annotations

from augscope.audit import Findings
from augscope.audit.kinds import INPUT_CHANGED, KINDS, VAL_AUGMENTED
from augscope.core.findings import Finding
from augscope.drawing.draw_scenes import labelled_pane
from augscope.drawing.report import HtmlReport, ReportPart, ReportPictures, ReportSection
from augscope.drawing.scene import Pane


def evidence_panes(finding: Finding, prefix: str = "") -> list[Pane]:
    """Return the two pictures of a finding's worst draw, or none."""
    is_asked_twice = finding.kind in (INPUT_CHANGED.key, VAL_AUGMENTED.key)
    captions = ("The first time", "The second time") if is_asked_twice else ("What went in", "What came out")
    return [
        labelled_pane(prefix + each, sample) for each, sample in zip(captions, finding.evidence or (), strict=False)
    ]


def audit_report(findings: Findings, name: str) -> HtmlReport:
    """Describe an audit of the code `name`, with the worst draw of each finding."""
    sections = []
    for finding in findings:
        if finding.evidence:
            parts: list[ReportPart] = [f"From: {finding.transform}"] if finding.transform else []
            parts.append(ReportPictures(evidence_panes(finding), finding.sample or ""))
            sections.append(ReportSection(KINDS[finding.kind].meaning.capitalize(), parts))
    sections.append(ReportSection("What was audited", [findings.summary]))
    return HtmlReport(f"Audit of {name}", findings.verdict, list(findings), sections)
