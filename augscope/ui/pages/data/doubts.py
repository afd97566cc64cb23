"""What the model saw, where it doubts a sample's labels."""

from __future__ import annotations

import numpy as np

from augscope.checks import Finding
from augscope.ui.viewer import palette
from augscope.ui.viewer.scene import Layer, Outlines


def doubt_marks(findings: list[Finding]) -> list[Layer]:
    """Outline the detections that findings are about."""
    seen = [finding.seen for finding in findings if finding.seen]
    return [Outlines(np.array(seen), palette.PINK, "bold", lambda _: "the model sees")] if seen else []
