"""The report of A against B."""

from __future__ import annotations

from augscope.drawing.report import HtmlReport, ReportSection, ReportTable
from augscope.drawing.reports.stats import class_charts, recipe_parts
from augscope.statistics import Comparison, tables


def comparison_report(found: Comparison) -> HtmlReport:
    """Describe the verdict, with both settings' charts and the change in each metric."""
    scope = " ".join([*tables.scope_lines(found.a), "Changes are paired, with their 95% intervals."])
    sections = [
        ReportSection("What the model sees", list(class_charts({"A": found.a, "B": found.b}))),
        ReportSection("Metrics", [scope, ReportTable(*found.table())]),
        ReportSection("A", recipe_parts(found.a.recipe)),
        ReportSection("B", recipe_parts(found.b.recipe)),
    ]
    findings = list(dict.fromkeys([*found.a.remarks, *found.b.remarks]))
    return HtmlReport("A against B", found.verdict, findings, sections)
