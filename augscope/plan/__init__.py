"""Plans: what a recipe's steps have chosen to do, as a tree that labels and pixels both follow.

Steps add `nodes`. `pieces` walks them to find where each source still shows, and `labels` cuts the objects by that,
for many draws at once and without reading a pixel. `render` makes one draw's pixels, node by node.
"""

from augscope.plan.displacement import Displacement
from augscope.plan.labels import Labels
from augscope.plan.nodes import Bend, Blend, Move, Node, Pixels, Relabel, Source, Stack, Warp, When, per_draw
from augscope.plan.originals import Original
from augscope.plan.rules import LabelRules
from augscope.plan.samples import Evaluator
from augscope.plan.warps import mirrored, resized, turned, window

__all__ = [
    "Bend",
    "Blend",
    "Displacement",
    "Evaluator",
    "LabelRules",
    "Labels",
    "Move",
    "Node",
    "Original",
    "Pixels",
    "Relabel",
    "Source",
    "Stack",
    "Warp",
    "When",
    "mirrored",
    "per_draw",
    "resized",
    "turned",
    "window",
]
