"""`augscope audit`: whether the labels that a pipeline or a loader gives are right for its pixels."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from augscope.cli import options
from augscope.cli.reports import ReportOption, save_report
from augscope.core import limits


class BoxLayout(StrEnum):
    """How a loader writes a box. Those that end in n are fractions of the image."""

    xyxy = "xyxy"
    xywh = "xywh"
    cxcywh = "cxcywh"
    xyxyn = "xyxyn"
    cxcywhn = "cxcywhn"


ReturnsOption = Annotated[
    BoxLayout | None,
    typer.Option("--returns", case_sensitive=False, help="How a loader writes its boxes. An n means fractions."),
]


def audit(
    code: Annotated[
        Path,
        typer.Argument(
            metavar="RECIPE",
            help="Your own pipeline or loader as FILE.py:NAME, a recipe file, or an Ultralytics settings file.",
            show_default=False,
        ),
    ],
    path: options.SetPath,
    returns: ReturnsOption = None,
    runs: Annotated[
        int,
        typer.Option(min=limits.LEAST_AUDIT_RUNS, help="The most calls of a pipeline. More find rarer faults."),
    ] = limits.AUDIT_RUNS,
    timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long your code may go without returning.")
    ] = 60,
    images: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each finding's worst draw there, as KIND.png.")
    ] = None,
    report: ReportOption = None,
    as_json: options.JsonOption = False,
    split: options.SplitOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
) -> None:
    """Find out whether RECIPE keeps the labels of PATH right. A fault is exit status 1."""
    from augscope.audit import audit as run_audit

    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
    with options.progress_bar() as progress:
        findings = run_audit(
            code,
            dataset,
            runs=runs,
            indices=dataset.indices_of(split.value) if split else None,
            returns=returns and returns.value,
            timeout=timeout,
            progress=progress,
        )
    shown = [finding for finding in findings if finding.evidence]
    if images and shown:
        from augscope.drawing.notebook import show

        images.mkdir(parents=True, exist_ok=True)
        for finding in shown:
            show(finding).save(images / f"{finding.kind}.png")
    if report:
        from augscope.drawing.reports.audit import audit_report

        save_report(report, audit_report(findings, code.name))
    if as_json:
        typer.echo(json.dumps(findings.to_dict()))
    else:
        options.say(findings.lines())
        if shown and not report:
            where = f"The worst draws are in {images}." if images else "--report FILE.html shows the worst draws."
            options.say(["", where])
    if findings.faults:
        raise typer.Exit(1)
