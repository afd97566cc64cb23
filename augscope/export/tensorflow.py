"""TensorFlow code: the distorted crop, resizing, and every form of NMS that TensorFlow has."""

from __future__ import annotations

from typing import Any

from augscope.export.script import NO_THRESHOLD, Code, Script, Shown, call, constants, ends, indent, literal
from augscope.recipe import Recipe
from augscope.steps import DistortedCrop, Nms, Resize, Step

TITLE = "TensorFlow"
_IMPORTS = [["import hashlib", "import json"], ["import tensorflow as tf"]]

_AUGMENT = '''\
def augment(sample, name, draw):
    """Augment one sample, eagerly or in `tf.data.Dataset.map`.

    `sample` has an "image" (H, W, C), "boxes" as x1, y1, x2, y2 in pixels, their
    "labels", and optionally their "crowd" flags and a "mask" (H, W). `name` is the
    image's path within its set, and `draw` is the epoch.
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
    if isinstance(step, Nms) and step.method == "linear":
        return "TensorFlow has Gaussian Soft-NMS, but not the linear one"
    return None if isinstance(step, DistortedCrop | Resize | Nms) else "TensorFlow has no such operator"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `augment` for the steps that change the picture, and `suppress` for those on detections."""
    script = Script(TITLE)
    picture: list[str] = []
    detections: list[str] = []
    for index, step, heading in script.steps(recipe, obstacle):
        if isinstance(step, Nms):
            heading += "\n" + _suppression(script, step)
        elif isinstance(step, DistortedCrop | Resize):
            heading += "\n" + _augmentation(script, recipe, index, step)
        (picture if recipe.steps[index].changes_picture else detections).append(indent(heading))
    functions, examples, head = [], [], constants(SEED=recipe.seed)
    if picture or not detections:
        ending = f"    return finish(sample, min_visible={literal(recipe.min_visible)})"
        functions.append("\n\n".join([_AUGMENT, *picture, ending]))
        examples.append(_AUGMENT_EXAMPLE)
        head += "\n" + constants(NAME=shown.name, DRAW=shown.draw)
        if recipe.visible_by == "mask":
            script.differs("Visible shares are measured by box, not by each object's own mask.")
        if shown.kind != "image":
            script.differs("It takes single pictures. The same name and draw give each frame or slice the same crop.")
    if detections:
        functions.append("\n\n".join([_SUPPRESS, *detections, "    return rows, scores"]))
        examples.append(_SUPPRESS_EXAMPLE)
    if picture and detections:
        script.differs("augment does not move detections. Call suppress on what your detector finds in its result.")
    return script.code("tensorflow", _IMPORTS, head, functions, "\n".join(examples))


def _augmentation(script: Script, recipe: Recipe, index: int, step: DistortedCrop | Resize) -> str:
    def drawn(name: str, purpose: int) -> str:
        span = ends(getattr(step, name))
        return literal(span[0]) if len(span) == 1 else f"uniform(seed, {purpose}, {', '.join(map(literal, span))})"

    if isinstance(step, Resize):
        script.differs("Resized pixels can differ from augscope's by rounding. Masks and boxes do not.")
        text = f"sample = resize(sample, {literal(step.size)})"
    else:
        attempts = ends(step.max_attempts)
        if len(attempts) > 1:
            script.differs(f"Step {index + 1}: TensorFlow cannot draw max_attempts, so it is fixed at {attempts[1]}.")
        text = "sample = " + call(
            "crop",
            "sample",
            seed="seed",
            min_object_covered=drawn("min_object_covered", 2),
            aspect_ratio_range=literal(step.aspect_ratio_range),
            area_range=literal(step.area_range),
            max_attempts=literal(attempts[-1]),
            use_image_if_no_bounding_boxes=literal(step.use_image_if_no_bounding_boxes),
        )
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
