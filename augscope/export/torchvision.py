"""torchvision code: v2 transforms for the steps on one image, and hard NMS by IoU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augscope.export.script import (
    AFFINE_ARGUMENTS,
    GAIN_ARGUMENTS,
    JITTER_ARGUMENTS,
    NO_THRESHOLD,
    Code,
    Script,
    Shown,
    block,
    call,
    constants,
    ends,
    given,
    indent,
    is_built_in,
    is_set,
    jitter_ranges,
    literal,
    span,
    turns,
)
from augscope.recipe import Recipe
from augscope.steps import Erase, Flip, Nms, RecipeEntry

TITLE = "torchvision"

_SUPPRESS = '''\
def suppress(boxes, scores, labels):
    """Take x1, y1, x2, y2 boxes. Return the kept rows, best first, and their scores."""
    boxes, scores = boxes.float(), scores.float()
    rows = torch.arange(len(scores), device=scores.device)'''

IMPORTS = [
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


def obstacle(step: Any) -> str | None:
    """Say why torchvision cannot express a step; None if it can."""
    if isinstance(step, Flip) and step.traits.uses_depth:
        return "torchvision takes flat images"
    if isinstance(step, Erase) and (len(ends(step.count)) > 1 or step.blank_mask):
        return "torchvision neither draws the number of rectangles nor erases in masks"
    if is_built_in(step) and step.op in _TRANSFORMS:
        return None
    if not isinstance(step, Nms):
        return "a transform sees one sample at a time" if step.traits.partners else "torchvision has no such transform"
    if step.own_feature:
        return f"torchvision has no {step.own_feature}"
    if step.method == "linear" or (step.method == "gaussian" and ends(step.soft_nms_sigma) != (0,)):
        return f"torchvision has no Soft-NMS ({step.method})"
    return None if step.metric == "iou" else f"torchvision suppresses by IoU alone, not by {step.metric}"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `transform` for the steps that change the image, and `suppress` for those on detections."""
    script = Script(TITLE, shown)
    transforms: list[str] = []
    detections: list[str] = []
    for index, step, heading in script.steps(recipe, obstacle):
        if isinstance(step, Nms):
            heading += "\n" + _suppression(script, step)
        elif step is not None:
            heading += "".join(f"\n{each}," for each in applied(script, step))
        (detections if isinstance(recipe.steps[index], Nms) else transforms).append(indent(heading))
    functions, examples, head = [], ["torch.manual_seed(SEED)"], constants(SEED=recipe.seed % 2**63)
    if transforms or not detections:
        listed = "\n".join(["[", *transforms, indent(_ending(script, recipe)), "]"])
        functions.append(f"transform = v2.Compose(\n{indent(listed)}\n)")
        examples.append(_TRANSFORM_EXAMPLE)
        if shown.kind != "image":
            script.differs("It takes single images, and clips with their frames first. A volume is not bent in depth.")
    if detections:
        functions.append("\n\n".join([_SUPPRESS, *detections, "    return rows, scores[rows]"]))
        examples.append(_SUPPRESS_EXAMPLE)
    if transforms and detections:
        script.differs("transform does not move detections. Call suppress on what your detector finds in its result.")
    return script.code("torchvision", IMPORTS, head, functions, "\n".join(examples))


def applied(script: Script, step: RecipeEntry) -> list[str]:
    """Write a step's transforms, under one chance of running."""
    if step.is_random:
        script.differs(_OWN_DRAWS)
    transforms, chance = _TRANSFORMS[step.op](script, step), float(np.mean(step.p))
    if chance == 1 or not transforms:
        return transforms
    if isinstance(step, Flip):
        return [transforms[0].replace("p=1.0", f"p={literal(chance)}")]
    return [call("v2.RandomApply", block("[", transforms, "]"), p=literal(chance))]


def _resamples(script: Script) -> None:
    script.differs("torchvision resamples with other filters, so pixels and the edges in masks differ a little.")


def _resize(script: Script, step: Any) -> list[str]:
    _resamples(script)
    return [call("v2.Resize", **given(step, "size"), antialias=literal(step.interpolation == "area"))]


def _affine(script: Script, step: Any) -> list[str]:
    _resamples(script)
    options = given(step, "size", *AFFINE_ARGUMENTS, "perspective")
    return [call("Affine", **options, fill=script.fill(step, grey="None"))]


def _letterbox(script: Script, step: Any) -> list[str]:
    _resamples(script)
    options = given(step, "size", "fit", "longest", "scale") | {"place": literal(step.place if step.pad else None)}
    return [call("Letterbox", **options, fill=script.fill(step, grey="None"))]


def _elastic(script: Script, step: Any) -> list[str]:
    script.note_elastic()
    script.differs("torchvision bends a box by its corners alone, so its sides may cut into the object.")
    return [call("Elastic", **given(step, "strength", "smoothness"))]


def _erase(script: Script, step: Any) -> list[str]:
    script.differs("RandomErasing draws again where a rectangle does not fit, and erased objects keep their labels.")
    ratios = literal(tuple(1 / end for end in reversed(step.aspect_ratio_range)))
    options = {"p": "1.0", "scale": literal(step.area_range), "ratio": ratios, "value": script.fill(step)}
    return [call("v2.RandomErasing", **options) for _ in range(ends(step.count)[0])]


def _color(script: Script, step: Any) -> list[str]:
    transforms = []
    if is_set(step, *JITTER_ARGUMENTS) or not is_set(step, *GAIN_ARGUMENTS):
        transforms.append(call("v2.ColorJitter", **jitter_ranges(script, step)))
    if is_set(step, *GAIN_ARGUMENTS):
        transforms.append(call("Paint", "scale_channels", **given(step, *GAIN_ARGUMENTS)))
    return transforms


def _blur(script: Script, step: Any) -> list[str]:
    sigmas = span(step.sigma, least=0.01)
    return [call("v2.GaussianBlur", kernel_size=literal(2 * round(3.5 * sigmas[1]) + 1), sigma=literal(sigmas))]


def _noise(script: Script, step: Any) -> list[str]:
    script.differs("torchvision adds noise only to uint8 and float images.")
    if isinstance(step.sigma, tuple):
        return [call("Paint", "v2.functional.gaussian_noise", **given(step, "sigma"))]
    return [call("v2.GaussianNoise", **given(step, "sigma"))]


def _jpeg(script: Script, step: Any) -> list[str]:
    script.differs("torchvision compresses only uint8 images on the CPU.")
    return [call("v2.JPEG", quality=literal(span(step.quality)))]


def _downscale(script: Script, step: Any) -> list[str]:
    _resamples(script)
    return [call("Paint", "downscale", **given(step, "scale"))]


_TRANSFORMS: dict[str, Callable[[Script, Any], list[str]]] = {
    "flip": lambda script, step: [f"v2.Random{step.axis.title()}Flip(p=1.0)"],
    "resize": _resize,
    "affine": _affine,
    "letterbox": _letterbox,
    "rotate90": lambda script, step: [call("QuarterTurns", turns=literal(span(step.turns)))],
    "elastic": _elastic,
    "erase": _erase,
    "color": _color,
    "gamma": lambda script, step: [call("Paint", "adjust_gamma", **given(step, "gamma"))],
    "blur": _blur,
    "noise": _noise,
    "jpeg": _jpeg,
    "downscale": _downscale,
}


def _ending(script: Script, recipe: Recipe) -> str:
    if recipe.min_visible:
        script.differs("min_visible has no effect: torchvision does not know how much of an object is left.")
    if recipe.max_aspect_ratio:
        script.differs("max_aspect_ratio has no effect: torchvision has no such filter.")
    script.note_labels(recipe)
    if any(map(turns, script.written)):
        script.differs("A turned box is enclosed first and cut to the image then, and grows with each turn.")
    if recipe.min_size < 1:
        script.differs("Boxes thinner than one pixel are dropped.")
    size = literal(max(recipe.min_size, 1.0))
    calls = f"v2.ClampBoundingBoxes(),\nv2.SanitizeBoundingBoxes(min_size={size}),"
    return f"# Leave these out where there are no boxes.\n{calls}"


def _suppression(script: Script, step: Nms) -> str:
    def drawn(value: Any, unset: str = "None") -> str:
        bounds = ends(value)
        if len(bounds) == 1:
            return unset if value is None else literal(bounds[0])
        script.differs(_OWN_DRAWS)
        if isinstance(bounds[0], int):
            return f"torch.randint({bounds[0]}, {bounds[1] + 1}, ()).item()"
        return f"torch.empty(()).uniform_({', '.join(map(literal, bounds))}).item()"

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
