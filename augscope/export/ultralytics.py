"""Ultralytics' settings. The nearest ones are read back as a recipe, and whatever then differs is said."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import yaml

from augscope.core.parameters import parameters
from augscope.export.script import Code, Script, Shown, ends
from augscope.recipe import Recipe
from augscope.recipe.ultralytics import DEFAULTS, STRIDE, recipe_document
from augscope.steps import Affine, Color, CopyPaste, Flip, Letterbox, MixUp, Step, YoloMosaic

TITLE = "Ultralytics"

_USAGE = "An augscope recipe, for: yolo train cfg=THIS_FILE model=MODEL data=DATA"
_OFF = {name: 0.0 for name, value in DEFAULTS.items() if isinstance(value, float)}


def obstacle(step: Step) -> str | None:
    """Say why Ultralytics has no setting for a step; None if it has."""
    if isinstance(step, Flip) and step.uses_depth:
        return "Ultralytics takes flat images"
    if isinstance(step, Letterbox | YoloMosaic | CopyPaste | Affine | MixUp | Color | Flip):
        return None
    if step.op in ("mosaic", "cutmix"):
        return f"Ultralytics' {step.op} works in another way" + " (see the step yolo_mosaic)" * (step.op == "mosaic")
    return "Ultralytics has no such setting for training a detector"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write every setting of augmentation, since one that is left out would get its default."""
    script, steps = Script(TITLE), dict[str, tuple[int, Step]]()
    settings = _classifying(recipe)
    if settings is None:
        for index, step, _ in script.steps(recipe, obstacle):
            if step is not None and steps.setdefault(_slot(step), (index + 1, step))[1] is not step:
                script.omissions.append(f"Step {index + 1} ({step.op}) is left out: Ultralytics does that only once.")
        settings = _detecting(recipe, {slot: step for slot, (_, step) in steps.items()})
        script.differences += _differences(recipe, steps, Recipe.from_dict(recipe_document(settings)))
        if any(settings[name] for name in ("mosaic", "mixup", "copy_paste")):
            script.differs("Mixing stops for the last 10 epochs, unless you set close_mosaic.")
    script.differs("Ultralytics draws its own random numbers: the same distribution, but other draws.")
    listed = {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()}
    return script.commented(_USAGE, "".join(_line(name, value) for name, value in listed.items()))


def _line(name: str, value: Any) -> str:
    return yaml.safe_dump({name: value}, default_flow_style=None if isinstance(value, list) else False)


def _slot(step: Step) -> str:
    return step.axis if isinstance(step, Flip) else step.op


def _chance(step: Step | None) -> float:
    return 0.0 if step is None else float(np.mean(step.p))


def _reach(middle: float, *values: Any) -> float:
    """Half the width of a range about the `middle`, or of the widest of several. A fixed value has none."""
    return round(max(abs(end - middle) if len(ends(value)) > 1 else 0.0 for value in values for end in ends(value)), 12)


def _shared(recipe: Recipe, steps: Mapping[str, Any]) -> dict[str, Any]:
    settings = {"imgsz": DEFAULTS["imgsz"], "seed": recipe.seed % 2**31, **_OFF}
    settings |= {"flipud": _chance(steps.get("vertical")), "fliplr": _chance(steps.get("horizontal"))}
    if color := steps.get("color"):
        reaches = _reach(0, color.hue), _reach(1, color.saturation), _reach(1, color.value)
        settings |= {f"hsv_{name}": min(reach, 1.0) for name, reach in zip("hsv", reaches, strict=True)}
    return settings


def _detecting(recipe: Recipe, steps: Mapping[str, Any]) -> dict[str, Any]:
    settings = ({"task": "segment"} if recipe.box_from == "outline" else {}) | _shared(recipe, steps)
    del settings["erasing"]
    settings |= {"mosaic": _chance(steps.get("yolo_mosaic")), "mixup": _chance(steps.get("mixup"))}
    if sizes := [steps[op].size for op in ("affine", "letterbox", "yolo_mosaic") if op in steps and steps[op].size]:
        settings["imgsz"] = -(-max(sizes[0]) // STRIDE) * STRIDE
    if affine := steps.get("affine"):
        low, high = min(ends(affine.scale)), max(ends(affine.scale))
        is_centred = high <= 2 and abs(low + high - 2) < (1.1e-3 if high == 2 else 1e-9)
        settings |= {
            "degrees": _reach(0, affine.degrees),
            "translate": min(_reach(0, affine.translate_x, affine.translate_y), 1.0),
            "scale": round(high - 1, 12) if is_centred else (low, high),
            "shear": _reach(0, affine.shear_x, affine.shear_y),
            "perspective": _reach(0, affine.perspective),
        }
    if pasting := steps.get("copy_paste"):
        settings["copy_paste"] = float(np.mean(pasting.share))
        settings["copy_paste_mode"] = "flip" if pasting.source == "mirror" else "mixup"
    return settings


def _classifying(recipe: Recipe) -> dict[str, Any] | None:
    """Return the settings of the task classify, if the recipe is just what some such settings give."""
    steps: dict[str, Any] = {_slot(step): step for step in recipe.active_steps}
    if not steps.keys() >= {"distorted_crop", "resize"}:
        return None
    settings = {"task": "classify", **_shared(recipe, steps), "imgsz": steps["resize"].size[0], "auto_augment": None}
    settings |= {"scale": round(1 - steps["distorted_crop"].area_range[0], 12), "erasing": _chance(steps.get("erase"))}
    return settings if Recipe.from_dict(recipe_document(settings)).active_steps == recipe.active_steps else None


def _differences(recipe: Recipe, steps: Mapping[str, tuple[int, Step]], theirs: Recipe) -> Iterator[str]:
    others = {_slot(step): step for step in theirs.steps}
    for slot, (number, step) in steps.items():
        if slot not in others:
            if _chance(step) and step != Color():
                yield f"Step {number} ({step.op}) has no effect: Ultralytics draws only from ranges around no change."
        elif changes := _changes(step, others[slot]):
            yield f"Step {number} ({step.op}) gets {changes}."
    size = theirs.steps[0].size[0]  # type: ignore[attr-defined]
    if "letterbox" not in steps and _chance(others.get("yolo_mosaic")) < 1:
        yield f"Ultralytics first scales each image's long side to {size}."
    if "affine" not in steps:
        yield f"Ultralytics then cuts or pads the image to {size} by {size}, about its centre."
    order = [slot for slot in others if slot in steps]
    if order != [slot for slot in steps if slot in others]:
        yield f"Ultralytics runs the steps in the order {', '.join(str(steps[slot][0]) for slot in order)}."
    if changes := _changes(recipe.but(steps=()), theirs.but(steps=())):
        yield f"The recipe gets {changes}."


def _changes(ours: Step | Recipe, theirs: Step | Recipe) -> str:
    mine, other = ours.to_dict(), theirs.to_dict()
    return ", ".join(
        f"{name} {other[name]} for {mine[name]}"
        for name, kind in parameters(type(ours)).items()
        if mine[name] not in (other[name], [other[name]] * 2) and kind.applies(other)
    )
