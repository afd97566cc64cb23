"""torchvision code: hard NMS by IoU."""

from __future__ import annotations

from typing import Any

from augscope.export.script import NO_THRESHOLD, Code, Script, Shown, call, constants, ends, indent, literal
from augscope.recipe import Recipe
from augscope.steps import Nms, Step

TITLE = "torchvision"

_SUPPRESS = '''\
def suppress(boxes, scores, labels):
    """Take x1, y1, x2, y2 boxes. Return the kept rows, best first, and their scores."""
    boxes, scores = boxes.float(), scores.float()
    rows = torch.arange(len(scores), device=scores.device)'''

_MAIN = """\
torch.manual_seed(SEED)
found = torch.tensor([[200, 100, 400, 300], [210, 110, 400, 300]])
print(*suppress(found, torch.tensor([0.9, 0.8]), torch.tensor([1, 1])), sep="\\n")"""


def obstacle(step: Step) -> str | None:
    """Say why torchvision cannot express a step; None if it can."""
    if not isinstance(step, Nms):
        return "only nms is exported to torchvision"
    if step.method == "linear" or (step.method == "gaussian" and ends(step.soft_nms_sigma) != (0,)):
        return f"torchvision has no Soft-NMS ({step.method})"
    return None if step.metric == "iou" else f"torchvision suppresses by IoU alone, not by {step.metric}"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `suppress`, which runs the recipe's NMS steps on one picture's detections."""
    script = Script(TITLE)
    blocks = [
        indent(f"{heading}\n{_suppression(script, step)}" if isinstance(step, Nms) else heading)
        for _, step, heading in script.steps(recipe, obstacle)
    ]
    function = "\n\n".join([_SUPPRESS, *blocks, "    return rows, scores[rows]"])
    imports = [["import torch", "import torchvision"]]
    return script.code("torchvision", imports, constants(SEED=recipe.seed % 2**63), [function], _MAIN)


def _suppression(script: Script, step: Nms) -> str:
    def drawn(value: Any, unset: str = "None") -> str:
        span = ends(value)
        if len(span) == 1:
            return unset if value is None else literal(span[0])
        script.differs("Ranges and p use PyTorch's random numbers: the same distribution, but other draws.")
        if isinstance(span[0], int):
            return f"torch.randint({span[0]}, {span[1] + 1}, ()).item()"
        return f"torch.empty(()).uniform_({', '.join(map(literal, span))}).item()"

    script.differs("On a GPU, torchvision does not promise that the earlier of two equal scores wins.")
    kept = call(
        "hard_nms",
        "boxes[rows]",
        "scores[rows]",
        "labels[rows]" if step.per_class else "torch.zeros_like(rows)",
        iou_threshold=drawn(step.iou_threshold),
        score_threshold=drawn(step.score_threshold, NO_THRESHOLD),
        max_output_size=drawn(step.max_output_size),
    )
    text = f"kept = {kept}\nrows = rows[kept]"
    return (
        text if ends(step.p) == (1,) else f"chance = {drawn(step.p)}\nif {drawn((0.0, 1.0))} < chance:\n{indent(text)}"
    )
