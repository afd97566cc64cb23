"""TensorFlow code: the steps on one image with its boxes, and every form of NMS that TensorFlow has."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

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
    literal,
    turns,
)
from augscope.recipe import Recipe
from augscope.steps import Flip, Nms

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


def obstacle(step: Any) -> str | None:
    """Say why TensorFlow cannot express a step; None if it can."""
    if isinstance(step, Nms) and step.own_feature:
        return f"TensorFlow has no {step.own_feature}"
    if isinstance(step, Nms) and step.method == "linear":
        return "TensorFlow has Gaussian Soft-NMS, but not the linear one"
    if isinstance(step, Flip) and step.traits.uses_depth:
        return "augment takes flat images"
    if isinstance(step, Nms) or (is_built_in(step) and step.op in _CALLS):
        return None
    return "augment sees one sample at a time" if step.traits.partners else "TensorFlow has no such operator"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `augment` for the steps that change the image, and `suppress` for those on detections."""
    script = Script(TITLE, shown)
    picture: list[str] = []
    detections: list[str] = []
    for index, step, heading in script.steps(recipe, obstacle):
        if isinstance(step, Nms):
            heading += "\n" + _suppression(script, step)
        elif step is not None:
            heading += "\n" + _augmentation(script, recipe, index)
        (detections if isinstance(recipe.steps[index], Nms) else picture).append(indent(heading))
    functions, examples, head = [], [], constants(SEED=recipe.seed)
    if picture or not detections:
        limits = {name: literal(getattr(recipe, name)) for name in ("min_visible", "min_size", "max_aspect_ratio")}
        ending = indent(f"return {call('finish', 'sample', **limits)}")
        functions.append("\n\n".join([_AUGMENT, *picture, ending]))
        examples.append(_AUGMENT_EXAMPLE)
        head += "\n" + constants(NAME=shown.name, DRAW=shown.draw)
        script.note_labels(recipe)
        if shown.kind != "image":
            script.differs("It takes single images. The same name and draw give each frame or slice the same crop.")
    if detections:
        functions.append("\n\n".join([_SUPPRESS, *detections, "    return rows, scores"]))
        examples.append(_SUPPRESS_EXAMPLE)
    if picture and detections:
        script.differs("augment does not move detections. Call suppress on what your detector finds in its result.")
    return script.code("tensorflow", _IMPORTS, head, functions, "\n".join(examples))


class _StepWriter:
    """Writes the arguments of one step. Each drawn one gets a purpose of its own, from which its number is made."""

    def __init__(self, script: Script, recipe: Recipe, index: int) -> None:
        self.script, self.recipe, self.index = script, recipe, index
        self.step: Any = recipe.steps[index]
        self._purposes = itertools.count(2)

    def number(self, name: str, purpose: int | None = None) -> str:
        bounds = ends(getattr(self.step, name))
        purpose = next(self._purposes) if purpose is None else purpose
        if len(bounds) == 1:
            return literal(bounds[0])
        if isinstance(bounds[0], int):
            return f"tf.floor(uniform(seed, {purpose}, {bounds[0]}, {bounds[1] + 1}))"
        return f"uniform(seed, {purpose}, {', '.join(map(literal, bounds))})"

    def drawn(self, *names: str) -> dict[str, str]:
        return {name: self.number(name) for name in names}

    def fill(self) -> dict[str, str]:
        return {"fill": self.script.fill(self.step, grey='grey_of(sample["image"])')}

    def rounds(self) -> None:
        self.script.differs("Resized, warped, blurred and coloured pixels can differ from augscope's by rounding.")


Calls = dict[str, dict[str, str]]
"""The functions that a step calls on the sample, each with its further arguments."""


def _augmentation(script: Script, recipe: Recipe, index: int) -> str:
    writer, step = _StepWriter(script, recipe, index), recipe.steps[index]
    calls = _CALLS[step.op](writer)
    text = "\n".join(f"sample = {call(function, 'sample', **options)}" for function, options in calls.items())
    if ends(step.p) != (1,):
        text = f"if uniform(seed, 0, 0.0, 1.0) < {writer.number('p', 1)}:\n{indent(text)}"
    if "uniform(" in text:
        _draws_differ(script)
    earlier = sum(other.op == step.op for other in recipe.steps[:index])
    return f"seed = step_seed(name, {literal(step.op)}, {earlier}, draw)\n{text}" if "seed" in text else text


def _crop(writer: _StepWriter) -> Calls:
    attempts = ends(writer.step.max_attempts)
    if len(attempts) > 1:
        writer.script.differs(
            f"Step {writer.index + 1}: TensorFlow cannot draw max_attempts, so it is fixed at {attempts[1]}."
        )
    options = {"seed": "seed"} | writer.drawn("min_object_covered")
    options |= given(writer.step, "aspect_ratio_range", "area_range", "use_image_if_no_bounding_boxes")
    return {"crop": options | {"max_attempts": literal(attempts[-1])}}


def _resize(writer: _StepWriter) -> Calls:
    writer.rounds()
    return {"resize": given(writer.step, "size") | {"by_area": literal(writer.step.interpolation == "area")}}


def _affine(writer: _StepWriter) -> Calls:
    writer.rounds()
    step, recipe = writer.step, writer.recipe
    options = writer.fill() | given(step, "size") | writer.drawn(*AFFINE_ARGUMENTS)
    options["tilt"] = block("(", [writer.number("perspective"), writer.number("perspective")], ")")
    if turns(step) and recipe.visible_by != "bounds":
        writer.script.differs("A turned box is enclosed first and cut to the image then, as with visible_by bounds.")
    if turns(step) and sum(map(turns, recipe.augmentations)) > 1:
        writer.script.differs("A box grows with each turn; augscope encloses it only once, at the end.")
    return {"affine": options}


def _letterbox(writer: _StepWriter) -> Calls:
    writer.rounds()
    step = writer.step
    options = writer.fill() | given(step, "size", "fit", "longest") | writer.drawn("scale") | given(step, "pad")
    luck = block("(", ["uniform(seed, 20, 0.0, 1.0)", "uniform(seed, 21, 0.0, 1.0)"], ")")
    return {"letterbox": options | {"place": luck if step.pad and step.place == "random" else "None"}}


def _erase(writer: _StepWriter) -> Calls:
    writer.script.differs("Objects that are erased keep their labels and their visible shares; augscope drops them.")
    _draws_differ(writer.script)
    options = writer.fill() | given(writer.step, "area_range", "aspect_ratio_range", "blank_mask")
    return {"erase": options | writer.drawn("count") | {"seed": "seed"}}


def _color(writer: _StepWriter) -> Calls:
    writer.rounds()
    writer.script.differs("Colours are changed in RGB images of an integer type, or of floats from 0 to 1.")
    calls = {}
    if is_set(writer.step, *JITTER_ARGUMENTS) or not is_set(writer.step, *GAIN_ARGUMENTS):
        calls["color"] = writer.drawn(*JITTER_ARGUMENTS)
    if is_set(writer.step, *GAIN_ARGUMENTS):
        calls["scale_channels"] = writer.drawn(*GAIN_ARGUMENTS)
    return calls


def _painted(writer: _StepWriter, name: str) -> Calls:
    """A step on pixel values with one parameter."""
    writer.rounds()
    writer.script.differs("Float images must lie between 0 and 1, and an alpha channel is changed like any other.")
    return {writer.step.op: writer.drawn(name)}


def _noise(writer: _StepWriter) -> Calls:
    _draws_differ(writer.script)
    return {"noise": _painted(writer, "sigma")["noise"] | {"seed": "seed"}}


_CALLS: dict[str, Callable[[_StepWriter], Calls]] = {
    "distorted_crop": _crop,
    "resize": _resize,
    "flip": lambda writer: {"flip": given(writer.step, "axis")},
    "rotate90": lambda writer: {"rotate90": writer.drawn("turns")},
    "affine": _affine,
    "letterbox": _letterbox,
    "erase": _erase,
    "color": _color,
    "gamma": lambda writer: _painted(writer, "gamma"),
    "blur": lambda writer: _painted(writer, "sigma"),
    "noise": _noise,
    "jpeg": lambda writer: _painted(writer, "quality"),
    "downscale": lambda writer: _painted(writer, "scale"),
}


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
