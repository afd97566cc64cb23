"""Looks for what is wrong with a dataset's labels. docs/findings.md lists the findings."""

from augscope.checks.labels import check_labels
from augscope.checks.pixels import check_pixels
from augscope.checks.splits import SplitComparison
from augscope.core.findings import Finding

__all__ = ["Finding", "SplitComparison", "check_labels", "check_pixels"]
