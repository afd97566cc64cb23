"""Ultralytics' settings. The nearest ones are read back as a recipe, and whatever then differs is said."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from augscope.core.parameters import parameters
from augscope.export.script import Code, Script, Shown, ends
from augscope.recipe import Recipe
from augscope.recipe.ultralytics import DEFAULTS, STRIDE, edited, parse, recipe_document
from augscope.recipe.ultralytics.file import spelled
from augscope.recipe.ultralytics.keys import recipe_of
from augscope.steps import Affine, Color, CopyPaste, Flip, Letterbox, MixUp, RecipeEntry, Step, YoloCutMix, YoloMosaic

TITLE = "Ultralytics"

NumberedSteps = dict[str, tuple[int, Step]]
"""A recipe's steps with their numbers, by the place that each has in Ultralytics' fixed order."""

_USAGE = "An augscope recipe, for: yolo train cfg=THIS_FILE model=MODEL data=DATA"
_MIXING = ("mosaic", "mixup", "cutmix", "copy_paste")
_OFF = {name: 0.0 for name, value in DEFAULTS.items() if isinstance(value, float)}


def obstacle(step: Step) -> str | None:
    """Say why Ultralytics has no setting for a step; None if it has."""
    if isinstance(step, Flip) and step.traits.uses_depth:
        return "Ultralytics takes flat images"
    if isinstance(step, Letterbox | YoloMosaic | CopyPaste | Affine | MixUp | YoloCutMix | Color | Flip):
        return None
    if step.op in ("mosaic", "cutmix"):
        return f"Ultralytics' {step.op} works in another way (see the step yolo_{step.op})"
    return "Ultralytics has no such setting for training a detector"


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write the recipe's own settings file with the keys that have changed, or else a new one."""
    script = Script(TITLE)
    steps = _numbered_steps(recipe, script)
    text = _new_file(recipe, steps) if recipe.settings_file is None else _own_file(recipe, recipe.settings_file, steps)
    settings = parse(text)
    if settings.get("task") != "classify":
        script.differences += _differences(recipe, steps, recipe_of(text))
    if "close_mosaic" not in settings and any(settings.get(name) for name in _MIXING):
        script.differs("Mixing stops for the last 10 epochs, unless you set close_mosaic.")
    script.differs("Ultralytics draws its own random numbers: the same distribution, but other draws.")
    code = script.commented(_USAGE, text)
    return code if recipe.settings_file is None else code._replace(text=text)


def _numbered_steps(recipe: Recipe, script: Script) -> NumberedSteps:
    """Return the steps that Ultralytics has a place for, and note the others."""
    steps: NumberedSteps = {}
    for index, step, _ in script.steps(recipe, _classify_obstacle if _classifies(recipe) else obstacle):
        if step is None:
            continue
        if _slot(step) in steps:
            script.omissions.append(f"Step {index + 1} ({step.op}) is left out: Ultralytics does that only once.")
        else:
            steps[_slot(step)] = (index + 1, step)
    return steps


def _classify_obstacle(step: Step) -> str | None:
    if step.op in ("distorted_crop", "resize", "flip", "color", "erase"):
        return None
    return "Ultralytics has no such setting for training a classifier"


def _new_file(recipe: Recipe, steps: NumberedSteps) -> str:
    """Write every setting of augmentation, since one that is left out would get its default."""
    settings = _nearest_settings(recipe, steps)
    if settings.get("task") is None and (recipe.visible_by, recipe.box_from) == ("bounds", "outline"):
        settings = {"task": "segment", **settings}
    return "".join(f"{name}: {spelled(value)}\n" for name, value in settings.items())


def _own_file(recipe: Recipe, text: str, steps: NumberedSteps) -> str:
    """Change only the keys whose steps are no longer as the file made them."""
    original = recipe_of(text)
    before = _nearest_settings(original, _numbered_steps(original, Script(TITLE)))
    after = _nearest_settings(recipe, steps)
    if after.get("task") == "classify" and any(after[name] != before[name] for name in ("hsv_h", "hsv_s", "hsv_v")):
        del before["auto_augment"]  # The policy would take the place of the colours that were chosen.
    return edited(text, {name: value for name, value in after.items() if name not in before or before[name] != value})


def _nearest_settings(recipe: Recipe, steps: NumberedSteps) -> dict[str, Any]:
    by_slot = {slot: step for slot, (_, step) in steps.items()}
    return _classifying(recipe, by_slot) if _classifies(recipe) else _detecting(recipe, by_slot)


def _classifies(recipe: Recipe) -> bool:
    """Tell whether a recipe's file has the task classify or, without a file, such settings give just its steps."""
    if recipe.settings_file is not None:
        return parse(recipe.settings_file).get("task") == "classify"
    steps = {_slot(step): step for step in recipe.active_steps}
    if not steps.keys() >= {"distorted_crop", "resize"}:
        return False
    return Recipe.from_dict(recipe_document(_classifying(recipe, steps))).active_steps == recipe.active_steps


def _slot(step: RecipeEntry) -> str:
    return step.axis if isinstance(step, Flip) else step.op


def _chance(step: RecipeEntry | None) -> float:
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
    settings = _shared(recipe, steps)
    del settings["erasing"]
    for name, op in (("mosaic", "yolo_mosaic"), ("mixup", "mixup"), ("cutmix", "yolo_cutmix")):
        settings[name] = _chance(steps.get(op))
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


def _classifying(recipe: Recipe, steps: Mapping[str, Any]) -> dict[str, Any]:
    settings = {"task": "classify", **_shared(recipe, steps), "auto_augment": None}
    settings["erasing"] = _chance(steps.get("erase"))
    if resize := steps.get("resize"):
        settings["imgsz"] = resize.size[0]
    if crop := steps.get("distorted_crop"):
        settings["scale"] = round(1 - crop.area_range[0], 12)
    return settings


def _differences(recipe: Recipe, steps: NumberedSteps, theirs: Recipe) -> Iterator[str]:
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


def _changes(ours: RecipeEntry | Recipe, theirs: RecipeEntry | Recipe) -> str:
    mine, other = ours.to_dict(), theirs.to_dict()
    return ", ".join(
        f"{name} {other[name]} for {mine[name]}"
        for name, kind in parameters(type(ours)).items()
        if mine[name] not in (other[name], [other[name]] * 2) and kind.applies(other)
    )
