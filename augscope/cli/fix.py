"""`augscope fix`: write a copy of a dataset with its faults mended."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options
from augscope.cli.check import finding_lines
from augscope.cli.reports import ReportOption, save_report

if TYPE_CHECKING:
    from augscope.repair import Fixed


def fix(
    path: options.SetPath,
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="A new or empty folder, or a new .zip.", show_default=False)
    ],
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="KIND", help="Mend only this kind of fault. It may be given several times."),
    ] = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
    as_json: options.JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Copy PATH to OUT, mending the faults that have one right answer. The exit status is 1 if others are left."""
    from augscope import repair

    with options.progress_bar() as progress:
        fixed = repair.fix(
            path,
            out,
            only=[kind.strip().lower() for each in only for kind in each.split(",")] if only else None,
            progress=progress,
            labels=labels,
            masks=masks,
            box_format=box_format.value if box_format else None,
            normalized=normalized,
            ignore_label=options.parse_ignore_label(ignore_label),
        )
    if as_json:
        typer.echo(json.dumps(fixed.to_dict()))
    else:
        options.say(_lines(fixed, out))
    if report:
        from augscope.drawing.reports.fix import fix_report

        save_report(report, fix_report(fixed))
    if fixed.left:
        raise typer.Exit(1)


def _lines(fixed: Fixed, out: Path) -> list[str]:
    from augscope.repair.repairer import NOT_MENDED

    lines = [f"Wrote {out}. {fixed.verdict}"]
    for kind in dict.fromkeys(change.kind for change in fixed.changes):
        changes = [change for change in fixed.changes if change.kind == kind]
        lines += ["", f"Mended: {kind} ({len(changes):,})"]
        lines += (f"  {change.file}: {change.message}" for change in changes)
    left = [finding for finding in fixed.findings if finding.fault or finding.kind == NOT_MENDED.key]
    return [*lines, *finding_lines(left, fault_word="Left")]
