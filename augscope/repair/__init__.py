"""Mends the faults of a dataset that have one right answer, in a copy. See docs/find-faults.md."""

from augscope.repair.fixing import Fixed, fix
from augscope.repair.plan import FileChange

__all__ = ["FileChange", "Fixed", "fix"]
