"""torchvision code: v2 transforms for the steps on one image, and hard NMS by IoU."""

from __future__ import annotations

from typing import Any

import numpy as np

from augscope.export.script import (
    AFFINE_ARGUMENTS,
    NO_THRESHOLD,
    Code,
    Script,
    Shown,
    block,
    call,
    constants,
    ends,
    indent,
    literal,
    turns,
)
from augscope.recipe import Recipe
from augscope.steps import Affine, Color, Erase, Flip, Letterbox, Nms, Resize, Step

TITLE = "torchvision"

_SUPPRESS = '''\
def suppress(boxes, scores, labels):
    """Take x1, y1, x2, y2 boxes. Return the kept rows, best first, and their scores."""
    boxes, scores = boxes.float(), scores.float()
    rows = torch.arange(len(scores), device=scores.device)'''

_IMPORTS = [
    ["import math"],
    [
        "import torch",
        "import torchvision",
        "from torchvision import tv_tensors",
        "from torchvision.transforms import v2",
    ],
]
_OWN_DRAWS = "Ranges and p use PyTorch's random numbers: the same distribution, but other draws."

_TRANSFORM_EXAMPLE = """\
image = tv_tensors.Image(torch.zeros(3, 480, 640, dtype=torch.uint8))
layout = {"format": "XYXY", "canvas_size": (480, 640)}
boxes = tv_tensors.BoundingBoxes([[200.0, 100.0, 400.0, 300.0]], **layout)
image, target = transform(image, {"boxes": boxes, "labels": torch.tensor([1])})
print(image.shape, target["boxes"].data)"""

_SUPPRESS_EXAMPLE = """\
found = torch.tensor([[200, 100, 400, 300], [210, 110, 400, 300]])
print(*suppress(found, torch.tensor([0.9, 0.8]), torch.tensor([1, 1])), sep="\\n")"""


def obstacle(step: Step) -> str | None:
    """Say why torchvision cannot express a step; None if it can."""
    if isinstance(step, Flip) and step.uses_depth:
        return "torchvision takes flat images"
    if isinstance(step, Erase) and (len(ends(step.count)) > 1 or step.blank_mask):
        return "torchvision neither draws the number of rectangles nor erases in masks"
    if isinstance(step, Flip | Resize | Letterbox | Affine | Color | Erase):
        return None
    if not isinstance(step, Nms):
        return "a transform sees one sample at a time" if step.partner_count else "torchvision has no such transform"
    if step.own_feature:
        return f"torchvision has no {step.own_feature}"
    if step.method == "linear" or (step.method == "gaussian" and ends(step.soft_nms_sigma) != (0,)):
        return f"torchvision has no Soft-NMS ({step.method})"
    return None if step.metric == "iou" else f"torchvision suppresses by IoU alone, not by {step.metric}"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `transform` for the steps that change the image, and `suppress` for those on detections."""
    script = Script(TITLE)
    transforms: list[str] = []
    detections: list[str] = []
    for index, step, heading in script.steps(recipe, obstacle):
        if isinstance(step, Nms):
            heading += "\n" + _suppression(script, step)
        elif step is not None:
            heading += "".join(f"\n{each}," for each in _applied(script, step))
        (transforms if recipe.steps[index].changes_picture else detections).append(indent(heading))
    functions, examples, head = [], ["torch.manual_seed(SEED)"], constants(SEED=recipe.seed % 2**63)
    if transforms or not detections:
        listed = "\n".join(["[", *transforms, indent(_ending(script, recipe)), "]"])
        functions.append(f"transform = v2.Compose(\n{indent(listed)}\n)")
        examples.append(_TRANSFORM_EXAMPLE)
        if any(isinstance(step, Affine | Letterbox) for step in recipe.active_steps):
            head += f"\n{constants(IGNORE_LABEL=shown.ignore_label)}  # fills a mask's padding"
    if detections:
        functions.append("\n\n".join([_SUPPRESS, *detections, "    return rows, scores[rows]"]))
        examples.append(_SUPPRESS_EXAMPLE)
    if transforms and detections:
        script.differs("transform does not move detections. Call suppress on what your detector finds in its result.")
    return script.code("torchvision", _IMPORTS, head, functions, "\n".join(examples))


def _applied(script: Script, step: Step) -> list[str]:
    if step.is_random:
        script.differs(_OWN_DRAWS)
    transforms, chance = _transforms(script, step), float(np.mean(step.p))
    if chance == 1 or not transforms:
        return transforms
    if isinstance(step, Flip):
        return [transforms[0].replace("p=1.0", f"p={literal(chance)}")]
    return [call("v2.RandomApply", block("[", transforms, "]"), p=literal(chance))]


def _transforms(script: Script, step: Step) -> list[str]:
    def given(*names: str) -> dict[str, str]:
        return {name: literal(getattr(step, name)) for name in names}

    if isinstance(step, Flip):
        script.differs("torchvision moves keypoints in a flip, but does not swap left and right.")
        return [f"v2.Random{step.axis.title()}Flip(p=1.0)"]
    if isinstance(step, Color):
        return [_jitter(script, step)]
    if isinstance(step, Erase):
        script.differs(
            "RandomErasing draws again where a rectangle does not fit, and erased objects keep their labels."
        )
        ratios = literal(tuple(1 / end for end in reversed(step.aspect_ratio_range)))
        options = {"p": "1.0", "scale": literal(step.area_range), "ratio": ratios, "value": script.fill(step)}
        return [call("v2.RandomErasing", **options)] * ends(step.count)[0]
    script.differs("torchvision resamples with other filters, so pixels and the edges in masks differ a little.")
    if isinstance(step, Affine):
        return [call("Affine", **given("size", *AFFINE_ARGUMENTS, "perspective"), fill=script.fill(step))]
    if isinstance(step, Letterbox):
        place = literal(step.place if step.pad else None)
        return [call("Letterbox", **given("size", "fit", "longest", "scale"), place=place, fill=script.fill(step))]
    return [call("v2.Resize", **given("size"))]


def _jitter(script: Script, step: Color) -> str:
    script.differs(
        "ColorJitter takes its four changes in a random order, and saturates by mixing with grey, not in HSV."
    )
    if max(map(abs, ends(step.hue))) > 0.5:
        script.differs("ColorJitter turns the hue by at most a half, so the range is cut to that.")
    names = {"brightness": step.value, "contrast": step.contrast, "saturation": step.saturation}
    ranges = {name: (min(ends(value)), max(ends(value))) for name, value in names.items()}
    hue = [min(max(end, -0.5), 0.5) for end in ends(step.hue)]
    return call(
        "v2.ColorJitter", **{name: literal(span) for name, span in (ranges | {"hue": (hue[0], hue[-1])}).items()}
    )


def _ending(script: Script, recipe: Recipe) -> str:
    if recipe.min_visible:
        script.differs("min_visible has no effect: torchvision does not know how much of an object is left.")
    if recipe.box_from == "outline":
        script.differs("A moved box encloses its own corners, not its object's outline.")
    if any(map(turns, recipe.active_steps)):
        script.differs("A turned box is enclosed first and cut to the image then, and grows with each turn.")
    if recipe.min_size < 1:
        script.differs("Boxes thinner than one pixel are dropped.")
    size = literal(max(recipe.min_size, 1.0))
    calls = f"v2.ClampBoundingBoxes(),\nv2.SanitizeBoundingBoxes(min_size={size}),"
    return f"# Leave these out where there are no boxes.\n{calls}"


def _suppression(script: Script, step: Nms) -> str:
    def drawn(value: Any, unset: str = "None") -> str:
        span = ends(value)
        if len(span) == 1:
            return unset if value is None else literal(span[0])
        script.differs(_OWN_DRAWS)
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
