"""The ``--report`` option, which several commands share."""

from __future__ import annotations

import shlex
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.core.errors import AugscopeError

if TYPE_CHECKING:
    from augscope.drawing.report import HtmlReport

COMMAND_WORDS: ContextVar[list[str]] = ContextVar("COMMAND_WORDS")
"""The command that is running, as it was typed."""


def _checked(path: Path | None) -> Path | None:
    """Refuse a name before the work begins. Only an earlier report is ever replaced."""
    if path is None:
        return None
    from augscope.drawing.report import SIGNATURE

    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise AugscopeError(f"--report takes the name of an .html file, got {path}")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(1024)
        if start and SIGNATURE.encode() not in start:
            raise AugscopeError(f"{path} exists, and is not a report of augscope's. Choose another name.")
    return path


ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Also write the result as one HTML file.", callback=_checked),
]


def save_report(path: Path, report: HtmlReport) -> None:
    """Write a report with the command that made it, and say so on standard error."""
    page = replace(report, command=shlex.join(COMMAND_WORDS.get())).to_html()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    typer.echo(f"Wrote the report to {path}.", err=True)
