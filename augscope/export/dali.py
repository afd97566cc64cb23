"""DALI code: the steps that need only an image and its mask."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augscope.export.script import (
    AFFINE_ARGUMENTS,
    GAIN_ARGUMENTS,
    JITTER_ARGUMENTS,
    Code,
    Script,
    Shown,
    block,
    call,
    constants,
    ends,
    indent,
    is_built_in,
    is_set,
    literal,
)
from augscope.recipe import Recipe
from augscope.steps import (
    Affine,
    Color,
    CopyPaste,
    CutMix,
    Erase,
    Flip,
    ForegroundCrop,
    GridMask,
    Letterbox,
    MixUp,
    Mosaic,
    Paste,
    RecipeEntry,
    Region,
    Resize,
    Step,
    YoloMosaic,
)
from augscope.steps.grid_mask import GRID_ARGUMENTS

TITLE = "DALI"

_FLAT = (
    *("grid_mask", "cutmix", "mosaic", "paste", "yolo_mosaic", "mixup"),
    *("affine", "letterbox", "rotate90", "color", "erase", "jpeg"),
)
_FLAT_OR_DEEP = ("foreground_crop", "resize", "flip", "gamma", "blur", "noise", "downscale")
_MOST_INPUTS = 64  # of multi_paste
_IMPORTS = [["import numpy as np", "from nvidia.dali import fn, math, pipeline_def, types"]]
_TYPES = {
    None: "None",
    "uint8": "types.UINT8",
    "int16": "types.INT16",
    "int32": "types.INT32",
    "float32": "types.FLOAT",
}

_PIPELINE = '''\
@pipeline_def(batch_size=4, num_threads=2, device_id=None, seed=SEED)
def pipeline(source):
    """Augment batches. `source` gives one sample a call, as `example` does."""
    image, mask = fn.external_source(source, 2, batch=False, layout=LAYOUT)
    mask = fn.cast(mask, dtype=types.INT32)'''

_MAIN = """\
batches = pipeline({example}).run()
for name, batch in zip(OUTPUTS, batches, strict=True):
    print(name, batch.shape())"""


def obstacle(step: RecipeEntry) -> str | None:
    """Say why DALI cannot express a step; None if it can."""
    if isinstance(step, Paste) and any(isinstance(region.source, str) for region in step.regions):
        return "DALI pastes from the batch, and cannot fetch a sample by its name"
    if isinstance(step, Paste) and len(step.regions) > _MOST_INPUTS:
        return f"DALI's multi_paste takes at most {_MOST_INPUTS} such regions"
    if step.op == "yolo_cutmix":
        return "the pipeline has no boxes to place the patch by"
    if isinstance(step, CopyPaste):
        return "the pipeline has no outlines to cut objects out by"
    if isinstance(step, Flip) and step.traits.uses_depth:
        return "this pipeline is for flat images"
    return None if is_built_in(step) and step.op in _FLAT + _FLAT_OR_DEEP else "DALI has no such operator"


def _obstacle_in_volumes(step: RecipeEntry) -> str | None:
    if step.op in _FLAT:
        return "DALI's operator is for flat images, and this pipeline is for volumes"
    return None if isinstance(step, Flip) else obstacle(step)


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write a pipeline over images and masks."""
    deep = shown.has_depth(recipe)
    writer = _Writer(Script(TITLE, shown), deep)
    blocks = [
        indent(heading if step is None else f"{heading}\n{writer.step(index + 1, step)}")
        for index, step, heading in writer.script.steps(recipe, _obstacle_in_volumes if deep else obstacle)
    ]
    if shown.kind != "image" and not deep:
        writer.script.differs("This pipeline takes single images, not whole clips or volumes.")
    outputs = ["image", "mask", *writer.outputs]
    ending = indent("return " + (block("(", outputs, ")") if writer.outputs else "image, mask"))
    function = "\n\n".join([_PIPELINE, *blocks, ending])
    head = constants(SEED=recipe.seed % 2**31, LAYOUT="FHWC" if deep else "HWC", OUTPUTS=outputs)
    writer.script.note_mirrors()
    main = _MAIN.format(example="example_volume" if deep else "example")
    return writer.script.code("dali", _IMPORTS, head, [function], main)


@dataclass
class _Writer:
    """Writes the steps, and gathers the names of the outputs that they add."""

    script: Script
    deep: bool
    outputs: list[str] = field(default_factory=list)

    def step(self, number: int, step: Step) -> str:
        if step.is_random and not isinstance(step, GridMask):
            self._own_draws()
        if step.traits.effect in ("moves", "mixes") and not isinstance(step, Resize):
            self.script.differs(
                "Boxes are not moved, and min_visible has no effect. The further outputs say where each crop and "
                "paste went, as y, x in pixels, and give each warp's matrix, so that your labels can follow."
            )
        if step.traits.partners:
            self.script.differs(
                "Partners come from the same batch, not the dataset, and one may be drawn twice. A batch needs at "
                "least 2 samples, all with the same type and number of channels."
            )
        if isinstance(step, GridMask | CutMix | Mosaic | Paste):
            self.script.differs("DALI blanks and pastes only uint8, int16, int32 and float32. Cast other images first.")
        runs = "1"
        if ends(step.p) != (1,):
            self._own_draws()
            runs = f"fn.random.coin_flip(probability={self._drawn(step.p)})"
        return getattr(self, f"_{step.op}")(number, step, runs)

    def _own_draws(self) -> None:
        self.script.differs("Random choices use DALI's random numbers: the same distribution, but other draws.")

    def _drawn(self, value: Any) -> str:
        span = ends(value)
        if len(span) == 1:
            return literal(span[0])
        self._own_draws()
        return f"{'whole' if isinstance(span[0], int) else 'uniform'}({', '.join(map(literal, span))})"

    def _resizes(self) -> None:
        self.script.differs("DALI resizes with another filter, so resized pixels differ a little from augscope's.")

    def _changed(self, number: int, step: Step, runs: str, extra: list[str], **options: str) -> str:
        """Call the step's function, whose results after image and mask become outputs of the pipeline."""
        extra = [f"{name}_{number}" for name in extra]
        self.outputs += extra
        text = f"{', '.join(['image', 'mask', *extra])} = {call(step.op, 'image', 'mask', **options)}"
        if runs == "1":
            return text
        self.outputs.append(f"ran_{number}")
        choice = f"image, mask = either(ran_{number}, (image, mask), before)"
        return "\n".join(["before = image, mask", text, f"ran_{number} = {runs}", choice])

    def _grid_mask(self, number: int, step: GridMask, runs: str) -> str:
        self.script.differs("DALI's GPU kernel rounds differently, so pixels on a square's edge can differ there.")
        self.script.differs("Objects that the grid hides keep their labels; augscope drops them.")
        grid = {name: self._drawn(getattr(step, name)) for name in GRID_ARGUMENTS}
        lines = [] if runs == "1" else [f"runs = {runs}"]
        grid["ratio"] += "" if runs == "1" else " * runs"
        if not step.blank_mask:
            return "\n".join([*lines, f"image = {call('fn.grid_mask', 'image', **grid)}"])
        lines += [
            "grid = " + block("{", [f'"{name}": {value}' for name, value in grid.items()], "}"),
            "image = fn.grid_mask(image, **grid)",
            "fill = IGNORE_LABEL or 0",
            "mask = fn.grid_mask(mask - fill, **grid) + fill",
        ]
        return "\n".join(lines)

    def _foreground_crop(self, number: int, step: ForegroundCrop, runs: str) -> str:
        size = (step.size,) * (3 if self.deep else 2) if isinstance(step.size, int) else step.size
        forced = f"fn.random.coin_flip(probability={self._drawn(step.foreground_share)})"
        if step.value is not None:
            search = call(
                "fn.segmentation.random_mask_pixel", "mask", foreground="forced", value=self._drawn(step.value)
            )
        else:
            function = "balanced_pixel" if step.balance else "fn.segmentation.random_mask_pixel"
            threshold = self._drawn(step.threshold or 0.0)
            search = call(function, "without(mask, IGNORE_LABEL)", foreground="forced", threshold=threshold)
        options = {"pixel": "pixel", "size": literal(size), "pad": literal(step.pad)}
        return f"forced = {forced}\npixel = {search}\n{self._changed(number, step, runs, ['begin'], **options)}"

    def _resize(self, number: int, step: Resize, runs: str) -> str:
        self._resizes()
        options = {"size": f"np.int32({literal(step.size)})", "antialias": literal(step.interpolation == "area")}
        return self._changed(number, step, runs, [], **options)

    def _flip(self, number: int, step: Flip, runs: str) -> str:
        return self._changed(number, step, runs, [], axis=literal(step.axis))

    def _affine(self, number: int, step: Affine, runs: str) -> str:
        options = {name: self._drawn(getattr(step, name)) for name in AFFINE_ARGUMENTS}
        tilt = "None" if ends(step.perspective) == (0,) else block("(", [self._drawn(step.perspective)] * 2, ")")
        options |= {"tilt": tilt, "size": literal(step.size), "fill": self.script.fill(step)}
        self.script.differs("Warped pixels can differ by rounding, and along the edge of the padding.")
        return self._changed(number, step, runs, ["matrix"], **options)

    def _letterbox(self, number: int, step: Letterbox, runs: str) -> str:
        self._resizes()
        options = {name: literal(getattr(step, name)) for name in ("size", "fit", "longest")}
        options |= {"scale": self._drawn(step.scale), "place": literal(step.place if step.pad else None)}
        return self._changed(number, step, runs, ["scaled", "corner"], **options, fill=self.script.fill(step))

    def _painted(self, number: int, step: Step, runs: str, *names: str) -> str:
        """Call the function of a step on pixel values, with these parameters drawn."""
        return self._changed(number, step, runs, [], **{name: self._drawn(getattr(step, name)) for name in names})

    def _rotate90(self, number: int, step: Any, runs: str) -> str:
        return self._changed(number, step, runs, ["turns"], turns=self._drawn(step.turns))

    def _color(self, number: int, step: Color, runs: str) -> str:
        self.script.differs("DALI takes only RGB, and changes hue and saturation in YIQ, not HSV: colours differ.")
        options = {name: self._drawn(getattr(step, name)) for name in JITTER_ARGUMENTS}
        if is_set(step, *GAIN_ARGUMENTS):
            *gains, brightness = (self._drawn(getattr(step, name)) for name in GAIN_ARGUMENTS)
            options |= {"gains": block("(", gains, ")"), "added": brightness}
        return self._changed(number, step, runs, [], **options)

    def _gamma(self, number: int, step: Step, runs: str) -> str:
        return self._painted(number, step, runs, "gamma")

    def _blur(self, number: int, step: Step, runs: str) -> str:
        self.script.differs("DALI cuts a Gaussian off at 3 sigmas, and augscope at 3.5.")
        return self._painted(number, step, runs, "sigma")

    def _noise(self, number: int, step: Step, runs: str) -> str:
        return self._painted(number, step, runs, "sigma")

    def _jpeg(self, number: int, step: Step, runs: str) -> str:
        self.script.differs("DALI compresses only RGB images of uint8.")
        return self._painted(number, step, runs, "quality")

    def _downscale(self, number: int, step: Step, runs: str) -> str:
        self._resizes()
        return self._painted(number, step, runs, "scale")

    def _erase(self, number: int, step: Erase, runs: str) -> str:
        self.script.differs("Objects that are erased keep their labels; augscope drops them.")
        options = {name: literal(getattr(step, name)) for name in ("area_range", "aspect_ratio_range", "blank_mask")}
        options |= {"count": self._drawn(step.count), "most": literal(max(int(np.max(step.count)), 1))}
        return self._changed(number, step, runs, [], **options, fill=self.script.fill(step))

    def _mixup(self, number: int, step: MixUp, runs: str) -> str:
        self._resizes()
        return self._changed(number, step, runs, ["partner", "weight"], alpha=self._drawn(step.alpha))

    def _yolo_mosaic(self, number: int, step: YoloMosaic, runs: str) -> str:
        self._resizes()
        centre = block("(", [self._drawn(step.centre)] * 2, ")")
        options = {
            "centre": centre,
            "size": literal(step.size),
            "fit": literal(step.fit),
            "fill": self.script.fill(step),
        }
        return self._changed(number, step, runs, ["partners", "regions"], **options)

    def _cutmix(self, number: int, step: CutMix, runs: str) -> str:
        self._resizes()
        return self._changed(number, step, runs, ["partner", "weight", "regions"], alpha=self._drawn(step.alpha))

    def _mosaic(self, number: int, step: Mosaic, runs: str) -> str:
        if step.fit:
            self._resizes()
        centre = block("(", [self._drawn(step.centre)] * 2, ")")
        options = {"centre": centre, "size": literal(step.size), "fit": literal(step.fit)}
        return self._changed(number, step, runs, ["partners", "regions"], **options)

    def _paste(self, number: int, step: Paste, runs: str) -> str:
        if step.dtype and runs != "1":
            self.script.differs(f"Step {number}: a batch has one type, so skipped images become {step.dtype} too.")
        # DALI needs at least one region, so a black canvas gets an empty one.
        regions = [dict(region) for region in step.regions or [Region(shape=(0, 0))]]
        options = {
            "regions": literal([(region.pop("source"), region) for region in regions]),
            "size": literal(step.size),
        }
        return self._changed(number, step, runs, ["partners", "regions"], **options, dtype=_TYPES[step.dtype])
