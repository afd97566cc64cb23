"""Code for suppression by a matrix of the user's own, which no recipe can hold."""

from __future__ import annotations

import math

from augscope.core.errors import AugscopeError
from augscope.core.settings import unknown
from augscope.export.script import NO_THRESHOLD, Code, Script, call, indent, literal

_SUPPRESS = '''\
def suppress(overlaps, scores):
    """Return the kept rows, best first. The matrix is read as [candidate, kept]."""'''

_MAIN = """\
# For your own data: np.load("overlaps.npy"), np.load("scores.npy")
overlaps = np.array([[1.0, 0.8, 0.1], [0.8, 1.0, 0.2], [0.1, 0.2, 1.0]])
print(suppress(overlaps, np.array([0.9, 0.8, 0.7])))"""

# Title, function, arguments, and the value for "no limit".
_TARGETS = {
    "python": ("Python", "augscope_ops.nms_overlaps", ["overlaps", "scores"], "None"),
    "tensorflow": (
        "TensorFlow",
        "tf.image.non_max_suppression_overlaps",
        ["tf.cast(overlaps, tf.float32)", "tf.cast(scores, tf.float32)"],
        "tf.size(scores)",
    ),
}


def export_overlaps_code(
    target: str,
    *,
    overlap_threshold: float = 0.5,
    score_threshold: float | None = None,
    max_output_size: int | None = None,
) -> Code:
    """Write a call of `augscope_ops.nms_overlaps` for the target "python" or "tensorflow". None is no limit."""
    if target not in _TARGETS:
        raise AugscopeError(unknown("target", target, _TARGETS))
    title, function, arguments, no_limit = _TARGETS[target]
    script = Script(title)
    if target == "tensorflow":
        script.differs("augscope refuses a matrix with NaN or infinity in it. TensorFlow goes on, with odd results.")
    selected = call(
        function,
        *arguments,
        overlap_threshold=_number(overlap_threshold),
        score_threshold=NO_THRESHOLD if score_threshold is None else _number(score_threshold),
        max_output_size=no_limit if max_output_size is None else literal(int(max_output_size)),
    )
    imports = [["import augscope_ops", "import numpy as np", "import tensorflow as tf"]]
    return script.code(target, imports, "", [f"{_SUPPRESS}\n{indent(f'return {selected}')}"], _MAIN)


def _number(value: float) -> str:
    return literal(float(value)) if math.isfinite(value) else f'float("{float(value)}")'
