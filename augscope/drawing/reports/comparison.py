"""The report of A against B."""

from __future__ import annotations

from augscope.drawing.report import HtmlReport, ReportSection
from augscope.drawing.reports.stats import class_charts, pictures_of, recipe_parts, worst_draws
from augscope.statistics import Comparison, tables


def comparison_report(found: Comparison, name: str | None = None) -> HtmlReport:
    """Describe the verdict, with both settings' charts, worst draws and changes; for one class or for all."""
    scope = " ".join([*tables.scope_lines(found.a), found.interval_words])
    dataset = found.a.sampling.dataset
    sections = [
        ReportSection("What the model sees", list(class_charts({"A": found.a, "B": found.b}))),
        ReportSection("Metrics", [scope, found.table(name)]),
        ReportSection("The worst draws of A", pictures_of(worst_draws(found.a, name), dataset)),
        ReportSection("The worst draws of B", pictures_of(worst_draws(found.b, name), dataset)),
        ReportSection("A", recipe_parts(found.a.recipe)),
        ReportSection("B", recipe_parts(found.b.recipe)),
    ]
    findings = list(dict.fromkeys([*found.a.remarks, *found.b.remarks]))
    return HtmlReport("A against B", found.recommended(name).verdict, findings, sections)
