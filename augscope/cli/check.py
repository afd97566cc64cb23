"""`augscope check`: how a dataset was read, and what is wrong with it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import typer

from augscope.cli import options
from augscope.cli.reports import ReportOption, save_report

if TYPE_CHECKING:
    from augscope.checks import Finding
    from augscope.checks.pixels import Inspection
    from augscope.core.boxes import Boxes
    from augscope.formats import FileDataset

_SHOWN_OF_A_KIND = 10


def check(
    path: options.SetPath,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
    split: options.SplitOption = None,
    as_json: options.JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Say how PATH was read, and what is wrong with its labels. The exit status is 1 if there is a fault."""
    from augscope.checks import check_labels
    from augscope.checks.pixels import inspect_all
    from augscope.checks.verdict import verdict
    from augscope.core.errors import DataError
    from augscope.core.findings import UNREADABLE

    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label, split, quiet=True)
    samples: list[dict[str, Any]] = []
    decoded = 0
    with options.progress_bar() as progress:
        findings = check_labels(dataset, progress)
        for inspection in inspect_all(dataset, None, progress, painted=as_json):
            findings += inspection.findings
            decoded += inspection.channels is not None
            if as_json:
                samples.append(_describe(dataset, len(samples), inspection))
    if not decoded:
        reasons = [finding.message for finding in findings if finding.kind == UNREADABLE.key]
        raise DataError(" ".join(["No image can be read.", *reasons[:3]]) if len(dataset) > 1 else " ".join(reasons))
    findings.sort(key=lambda finding: not finding.fault)
    lead = verdict(findings, len(dataset))
    if as_json:
        result = {"verdict": lead, "summary": dataset.summary, "classes": dataset.classes, "samples": samples}
        typer.echo(json.dumps(result | {"findings": [finding.to_dict() for finding in findings]}))
    else:
        options.say([lead, "", *_lines(dataset, findings)])
    if report:
        from augscope.drawing.reports.check import check_report

        save_report(report, check_report(dataset, findings))
    if any(finding.fault for finding in findings):
        raise typer.Exit(1)


def _describe(dataset: FileDataset, index: int, inspection: Inspection) -> dict[str, Any]:
    sample, channels = inspection.sample, inspection.channels
    facts: dict[str, Any] = {"name": inspection.name, "shape": None, "dtype": None, "boxes": [], "labels": []}
    facts |= {"split": dataset.splits[index], "keypoints": [], "corners": [], "outlines": []}
    facts["image_labels"] = [dataset.classes.get(label, label) for label in dataset.image_labels[index]]
    if sample is not None:
        spacing = [round(each, 6) for each in sample.spacing[1 - sample.image.ndim :]]
        facts |= {
            "kind": sample.kind,
            "shape": [*sample.image.shape[:-1], *([] if channels in (1, None) else [channels])],
            "dtype": sample.image.dtype.name,
            "boxes": sample.boxes.xyxy.round(6).tolist(),
            "labels": [sample.classes.get(label, label) for label in sample.boxes.labels.tolist()],
            "crowd": sample.boxes.crowd.tolist(),
            "detections": len(sample.detections),
            "spacing": None if sample.affine is None else spacing,
        } | _shapes(dataset, index, sample.boxes)
    named = {label: name for label, name in inspection.mask_classes.items() if label in inspection.mask_labels}
    return facts | {
        "mask_labels": inspection.mask_labels,
        "mask_classes": named,
        "ignore_label": inspection.ignore_label,
    }


def _shapes(dataset: FileDataset, index: int, boxes: Boxes) -> dict[str, list[Any]]:
    """Return each object's keypoints, corners and outline, as a list that is empty where it has none."""
    rows = dataset.rows()
    keypoints, corners = [], []
    for row, detail in enumerate(rows.extras.details[rows.span(index)]):
        points = []
        if detail and detail.keypoints and boxes.keypoints is not None:
            skeleton = dataset.skeletons.get(boxes.labels[row])
            count = max(len(detail.keypoints) // 12, len(skeleton.names) if skeleton else 0)
            points = boxes.keypoints[row, :count].tolist()
        keypoints.append([[x, y, int(flag) if flag.is_integer() else flag] for x, y, flag in points])
        corners.append(
            boxes.corners[row].round(6).tolist() if detail and detail.corners and boxes.corners is not None else []
        )
    outlines = [[ring.tolist() for ring in rings] for rings in boxes.outlines]
    return {"keypoints": keypoints, "corners": corners, "outlines": outlines}


def _lines(dataset: FileDataset, findings: list[Finding]) -> list[str]:
    from augscope.core.findings import counted

    lines = [f"{heading:<11} {text}" for heading, text in dataset.summary.items()]
    faults = sum(finding.fault for finding in findings)
    totals = counted(faults, "fault"), counted(len(findings) - faults, "notice"), counted(len(dataset), "sample")
    return [*lines, *finding_lines(findings), "", "{} and {} in {}.".format(*totals)]


def finding_lines(findings: Sequence[Finding], fault_word: str = "Fault") -> Iterator[str]:
    """Yield the first findings of each kind, under a heading and with their likely causes."""
    groups: dict[tuple[bool, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.fault, finding.kind].append(finding)
    for (fault, kind), group in groups.items():
        shown = group[:_SHOWN_OF_A_KIND]
        yield ""
        yield f"{fault_word if fault else 'Notice'}: {kind} ({len(group):,})"
        yield from (f"  {each.sample}: {each.message}" if each.sample else f"  {each.message}" for each in shown)
        if len(group) > len(shown):
            yield f"  and {len(group) - len(shown):,} more, which --json lists"
        yield from (f"  Likely cause: {cause}" for cause in dict.fromkeys(each.cause for each in shown) if cause)
