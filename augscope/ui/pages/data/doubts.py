"""What the model saw, where it doubts a sample's labels."""

from __future__ import annotations

import numpy as np

from augscope.checks import Finding
from augscope.drawing import palette
from augscope.drawing.scene import Layer, Outlines


def doubt_marks(findings: list[Finding]) -> list[Layer]:
    """Outline the detections that findings are about."""
    doubts = [finding for finding in findings if finding.seen]
    boxes = np.array([doubt.seen for doubt in doubts])
    return [Outlines(boxes, palette.MAGENTA, "bold", lambda at: doubts[at].seen_as)] if doubts else []
