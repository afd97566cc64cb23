"""Letting the samples of a batch share their launches on the GPU, whatever their sizes and settings.

`launched_together` runs a function for each sample. The operators on images take part in it, and so do the copies and
mixes here, which stand in for CuPy's own.
"""

from ._arrays import copied
from ._copying import MIXED_TYPES, assign, mix, replace_values, select
from ._launches import finish_queued, in_rounds, launched_together, launching_at_once

__all__ = [
    "MIXED_TYPES",
    "assign",
    "copied",
    "finish_queued",
    "in_rounds",
    "launched_together",
    "launching_at_once",
    "mix",
    "replace_values",
    "select",
]
