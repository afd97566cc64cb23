"""TensorFlow code: the steps on one image with its boxes, and every form of NMS that TensorFlow has."""

from __future__ import annotations

import itertools
from typing import Any

from augscope.export.script import (
    AFFINE_ARGUMENTS,
    COLOR_ARGUMENTS,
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
from augscope.steps import Affine, Color, DistortedCrop, Erase, Flip, Letterbox, Nms, Resize, Step

TITLE = "TensorFlow"
_IMPORTS = [["import hashlib", "import json", "import math"], ["import tensorflow as tf"]]

_AUGMENT = '''\
def augment(sample, name, draw):
    """Augment one sample, eagerly or in `tf.data.Dataset.map`.

    `sample` has an "image" (H, W, C), "boxes" as x1, y1, x2, y2 in pixels, their
    "labels", and optionally their "crowd" flags and a "mask" (H, W). `name` is the
    image's path within its dataset, and `draw` is the epoch.
    """
    sample = begin(sample)'''

_SUPPRESS = '''\
def suppress(boxes, scores, labels):
    """Take x1, y1, x2, y2 boxes. Return the kept rows, best first, and their scores."""
    boxes = tf.gather(tf.cast(boxes, tf.float32), [1, 0, 3, 2], axis=1)  # y first
    scores = tf.cast(scores, tf.float32)
    rows = tf.range(tf.size(scores))'''

_AUGMENT_EXAMPLE = """\
example = {
    "image": tf.zeros((480, 640, 3), tf.uint8),
    "boxes": [[200.0, 100.0, 400.0, 300.0]],
    "labels": [1],
}
result = augment(example, NAME, DRAW)
print(result["image"].shape, result["boxes"].numpy())"""

_SUPPRESS_EXAMPLE = """\
tf.random.set_seed(SEED % 2**31)
found = [[200.0, 100.0, 400.0, 300.0], [210.0, 110.0, 400.0, 300.0]]
print(*suppress(found, [0.9, 0.8], [1, 1]), sep="\\n")"""


def obstacle(step: Step) -> str | None:
    """Say why TensorFlow cannot express a step; None if it can."""
    if isinstance(step, Nms) and step.own_feature:
        return f"TensorFlow has no {step.own_feature}"
    if isinstance(step, Nms) and step.method == "linear":
        return "TensorFlow has Gaussian Soft-NMS, but not the linear one"
    if isinstance(step, Flip) and step.uses_depth:
        return "augment takes flat images"
    if isinstance(step, DistortedCrop | Resize | Flip | Affine | Letterbox | Color | Erase | Nms):
        return None
    return "augment sees one sample at a time" if step.partner_count else "TensorFlow has no such operator"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `augment` for the steps that change the image, and `suppress` for those on detections."""
    script = Script(TITLE)
    picture: list[str] = []
    detections: list[str] = []
    for index, step, heading in script.steps(recipe, obstacle):
        if isinstance(step, Nms):
            heading += "\n" + _suppression(script, step)
        elif step is not None:
            heading += "\n" + _augmentation(script, recipe, index, step)
        (picture if recipe.steps[index].changes_picture else detections).append(indent(heading))
    functions, examples, head = [], [], constants(SEED=recipe.seed)
    if picture or not detections:
        limits = {name: literal(getattr(recipe, name)) for name in ("min_visible", "min_size")}
        ending = indent(f"return {call('finish', 'sample', **limits)}")
        functions.append("\n\n".join([_AUGMENT, *picture, ending]))
        examples.append(_AUGMENT_EXAMPLE)
        head += "\n" + constants(NAME=shown.name, DRAW=shown.draw)
        if any(isinstance(step, Affine | Letterbox | Erase) for step in recipe.active_steps):
            head += f"\n{constants(IGNORE_LABEL=shown.ignore_label)}  # fills a mask's padding"
        if recipe.box_from == "outline":
            script.differs("A moved box encloses its own corners, not its object's outline.")
        if recipe.visible_by == "mask":
            script.differs("Visible shares are measured by box, not by each object's own mask.")
        if shown.kind != "image":
            script.differs("It takes single images. The same name and draw give each frame or slice the same crop.")
    if detections:
        functions.append("\n\n".join([_SUPPRESS, *detections, "    return rows, scores"]))
        examples.append(_SUPPRESS_EXAMPLE)
    if picture and detections:
        script.differs("augment does not move detections. Call suppress on what your detector finds in its result.")
    return script.code("tensorflow", _IMPORTS, head, functions, "\n".join(examples))


def _augmentation(script: Script, recipe: Recipe, index: int, step: Step) -> str:
    purposes = itertools.count(2)

    def drawn(name: str, purpose: int | None = None) -> str:
        span, purpose = ends(getattr(step, name)), next(purposes) if purpose is None else purpose
        if len(span) == 1:
            return literal(span[0])
        if isinstance(span[0], int):
            return f"tf.floor(uniform(seed, {purpose}, {span[0]}, {span[1] + 1}))"
        return f"uniform(seed, {purpose}, {', '.join(map(literal, span))})"

    def fixed(*names: str) -> dict[str, str]:
        return {name: literal(getattr(step, name)) for name in names}

    if isinstance(step, Resize | Letterbox | Affine | Color):
        script.differs("Resized, warped and coloured pixels can differ from augscope's by rounding.")
    if isinstance(step, Letterbox | Affine | Erase):
        options = {"fill": script.fill(step)}
    if isinstance(step, Resize):
        options = fixed("size")
    elif isinstance(step, Flip):
        options = fixed("axis")
    elif isinstance(step, Color):
        options = {name: drawn(name) for name in COLOR_ARGUMENTS}
        script.differs("Colours are changed in RGB images of an integer type, or of floats from 0 to 1.")
    elif isinstance(step, Affine):
        options |= fixed("size") | {name: drawn(name) for name in AFFINE_ARGUMENTS}
        options["tilt"] = block("(", [drawn("perspective"), drawn("perspective")], ")")
        if turns(step) and recipe.visible_by != "bounds":
            script.differs("A turned box is enclosed first and cut to the image then, as with visible_by bounds.")
        if turns(step) and sum(map(turns, recipe.active_steps)) > 1:
            script.differs("A box grows with each turn; augscope encloses it only once, at the end.")
    elif isinstance(step, Letterbox):
        options |= fixed("size", "fit", "longest") | {"scale": drawn("scale")}
        luck = block("(", ["uniform(seed, 20, 0.0, 1.0)", "uniform(seed, 21, 0.0, 1.0)"], ")")
        options |= {"pad": literal(step.pad), "place": luck if step.pad and step.place == "random" else "None"}
    elif isinstance(step, Erase):
        options |= fixed("area_range", "aspect_ratio_range", "blank_mask") | {"count": drawn("count"), "seed": "seed"}
        script.differs("Objects that are erased keep their labels and their visible shares; augscope drops them.")
        _draws_differ(script)
    else:
        assert isinstance(step, DistortedCrop)
        attempts = ends(step.max_attempts)
        if len(attempts) > 1:
            script.differs(f"Step {index + 1}: TensorFlow cannot draw max_attempts, so it is fixed at {attempts[1]}.")
        options = {"seed": "seed", "min_object_covered": drawn("min_object_covered")}
        options |= fixed("aspect_ratio_range", "area_range", "use_image_if_no_bounding_boxes")
        options["max_attempts"] = literal(attempts[-1])
    text = "sample = " + call(step.op.removeprefix("distorted_"), "sample", **options)
    if ends(step.p) != (1,):
        text = f"if uniform(seed, 0, 0.0, 1.0) < {drawn('p', 1)}:\n{indent(text)}"
    if "uniform(" in text:
        _draws_differ(script)
    earlier = sum(other.op == step.op for other in recipe.steps[:index])
    return f"seed = step_seed(name, {literal(step.op)}, {earlier}, draw)\n{text}" if "seed" in text else text


def _suppression(script: Script, step: Nms) -> str:
    def drawn(value: Any, unset: str = "") -> str:
        span = ends(value)
        if len(span) == 1:
            return unset if value is None else literal(span[0])
        _draws_differ(script)
        if isinstance(span[0], int):
            return f"tf.random.uniform([], {span[0] - 1}, {span[1]}, tf.int32) + 1"  # the upper end may be int32's
        return f"tf.random.uniform([], {', '.join(map(literal, span))})"

    options = {
        "max_output_size": drawn(step.max_output_size, "tf.size(scores)"),
        "iou_threshold" if step.metric == "iou" else "overlap_threshold": drawn(step.iou_threshold),
        "score_threshold": drawn(step.score_threshold, NO_THRESHOLD),
    }
    if step.method == "gaussian":
        script.differs("Soft-NMS scores can differ in the last digits, so boxes that all but tie may swap places.")
        function, options["soft_nms_sigma"] = "tf.image.non_max_suppression_with_scores", drawn(step.soft_nms_sigma)
    elif step.metric == "iou":
        function = "hard_nms"
    else:
        script.differs(f"TensorFlow suppresses by {step.metric} through an N by N matrix, which needs that memory.")
        function, options["measure"] = "matrix_nms", step.metric
    script.differs("augscope leaves out boxes with a corner that is not finite. Keep them from TensorFlow yourself.")
    arguments = ["tf.gather(boxes, rows)", "scores"]
    if step.per_class:
        function, arguments = "per_class", [function, "tf.gather(labels, rows)", *arguments]
    text = f"kept, scores = {call(function, *arguments, **options)}\nrows = tf.gather(rows, kept)"
    return text if ends(step.p) == (1,) else f"if {drawn((0.0, 1.0))} < {drawn(step.p)}:\n{indent(text)}"


def _draws_differ(script: Script) -> None:
    script.differs("Ranges and p use TensorFlow's random numbers: the same distribution, but other draws.")
