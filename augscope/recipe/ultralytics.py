"""Ultralytics' training settings, an args.yaml or a file of hyperparameters, as the content of a recipe file."""

from __future__ import annotations

import math
import re
import reprlib
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from augscope.core.errors import RecipeError
from augscope.core.parameters import Choice, Interval, Kind, Number

Entry = dict[str, Any]

SUFFIXES = (".yaml", ".yml")

DEFAULTS: Mapping[str, Any] = {
    "task": "detect",
    "imgsz": 640,
    "seed": 0,
    "mosaic": 1.0,
    "degrees": 0.0,
    "translate": 0.1,
    "scale": 0.5,
    "shear": 0.0,
    "perspective": 0.0,
    "copy_paste": 0.0,
    "copy_paste_mode": "flip",
    "mixup": 0.0,
    "cutmix": 0.0,
    "hsv_h": 0.015,
    "hsv_s": 0.7,
    "hsv_v": 0.4,
    "flipud": 0.0,
    "fliplr": 0.5,
    "erasing": 0.4,
    "auto_augment": "randaugment",
    "rect": False,
}
"""The settings that shape a recipe, with the values that Ultralytics gives those that a file leaves out."""

STRIDE, GREY = 32, 114
_SMALLEST_SCALE = 1e-3

_WORDS = {
    "task": ("detect", "segment", "pose", "obb", "semantic", "depth", "classify"),
    "copy_paste_mode": ("flip", "mixup"),
}
_HIGHEST = {"degrees": 3600, "shear": 89, "perspective": 0.1, "scale": 100, "translate": 100}

_NOT_FOLLOWED = {
    "cutmix": "Ultralytics pastes only where no object is, which augscope's cutmix step does not",
    "bgr": "channels are never swapped, which changes no label",
    "multi_scale": "whole batches are not resized, so sizes are those at imgsz",
    "close_mosaic": "that many last epochs have no mosaic, mixup or copy_paste, and this recipe is for the others",
    "augmentations": "open an Albumentations pipeline as FILE.py:NAME instead",
    "classes": "every class is kept",
    "single_cls": "classes stay apart",
    "fraction": "every image is used",
    "image_weights": "every image is drawn equally often",
    "quad": "images are not joined in fours",
    "paste_in": "YOLOv7's pasting of objects has no step",
    "hyp": "open that file for its settings",
}
_NO_EFFECT_ON_SAMPLES = frozenset(
    """
    mode model data epochs time patience batch save save_period cache device workers project name exist_ok pretrained
    cls_remap optimizer verbose deterministic cos_lr resume amp profile freeze compile channels_last overlap_mask
    mask_ratio dropout val split save_json save_hybrid conf iou max_det half int8 quantize dnn plots nms end2end source
    vid_stride stream_buffer visualize augment agnostic_nms retina_masks embed show save_frames save_txt save_conf
    save_crop show_labels show_conf show_boxes boxes hide_labels hide_conf line_width line_thickness format keras
    optimize dynamic simplify opset workspace lr0 lrf momentum weight_decay warmup_epochs warmup_momentum warmup_bias_lr
    distill_model dis box cls cls_pw dfl pose kobj rle angle dlog dgrad dlam nbs label_smoothing crop_fraction cfg
    tracker save_dir v5loader obj obj_pw iou_t anchor_t anchors fl_gamma loss_ota weights batch_size imgsz_val nosave
    noval noautoanchor noplots evolve evolve_population resume_evolve bucket sync_bn local_rank entity upload_dataset
    bbox_interval artifact_alias ndjson_console ndjson_file
    """.split()  # noqa: SIM905
)
_A_SETTING = re.compile(rf"^({'|'.join(DEFAULTS)}) *:".encode(), re.MULTILINE)


def recognises(name: str, content: bytes) -> bool:
    """Tell whether a file is meant as Ultralytics' settings."""
    return name.lower().endswith(SUFFIXES) or bool(_A_SETTING.search(content))


def holds_settings(content: bytes) -> bool:
    """Tell whether a YAML file has settings that shape a recipe, and does not describe a dataset."""
    return bool(_A_SETTING.search(content)) and not re.search(rb"^(names|nc|train) *:", content, re.MULTILINE)


def parse(content: bytes) -> Entry:
    """Return a file's settings. Those that shape a recipe are checked; of the others nothing is kept but their text."""
    import yaml

    try:
        document = yaml.load(content, yaml.BaseLoader)  # all is text, so the Python tags of old files do nothing
    except (yaml.YAMLError, RecursionError) as error:
        raise RecipeError(f"not valid YAML: {' '.join(str(error).split())}") from None
    given = document if isinstance(document, dict) else {}
    if isinstance(given.get("hyp"), dict):  # YOLOv5's opt.yaml
        given = {name: value for name, value in given.items() if name != "hyp"} | given["hyp"]
    if not given.keys() & {*DEFAULTS, *_NOT_FOLLOWED, "lr0", "epochs"}:
        what = "describes a dataset" if given.keys() & {"names", "nc", "train"} else "has none of them"
        raise RecipeError(f"expected Ultralytics' settings, such as mosaic and scale in an args.yaml; this file {what}")
    settings = {name: _plain(value) for name, value in given.items()}
    for name in DEFAULTS.keys() & settings.keys():
        try:
            settings[name] = _checked(name, settings[name])
        except ValueError as error:
            raise RecipeError(f"{name} {error}") from None
    return settings


def _plain(value: Any, nested: bool = False) -> Any:
    if isinstance(value, list) and not nested:
        return [_plain(each, nested=True) for each in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[-+]?\d{1,30}", value):
        return int(value)
    try:
        return float(value)
    except ValueError:
        return {"": None, "~": None, "null": None, "none": None, "true": True, "false": False}.get(value.lower(), value)


def _checked(name: str, value: Any) -> Any:
    kind: Kind = Number(label="", help="", low=0, high=_HIGHEST.get(name, 1), drawn=False)
    if name in ("auto_augment", "rect"):
        return value
    if value is None:
        return DEFAULTS[name]
    if name in _WORDS:
        kind = Choice(label="", help="", options=dict.fromkeys(_WORDS[name], ""))
    elif name == "seed":
        kind = Number(label="", help="", low=-(2**63), high=2**64, integer=True, drawn=False)
    elif name == "imgsz":
        side = Number(label="", help="", low=1, high=32_000, integer=True, drawn=False)
        return max(map(side.check, value if isinstance(value, list) and value else [value]))
    elif name == "scale" and isinstance(value, list):
        kind = Interval(label="", help="", low=0, high=_HIGHEST[name])
    return kind.check(value)


def recipe_document(given: Mapping[str, Any]) -> Entry:
    """Return the recipe that does to a sample what Ultralytics' training loader does with some settings."""
    settings = _in_effect(given)
    if settings["task"] == "classify":
        return {"seed": settings["seed"], "steps": list(_classifying(settings))}
    outlined = settings["task"] in ("segment", "obb")
    return {
        "seed": settings["seed"],
        "min_visible": 0.01 if outlined else 0.1,
        "visible_by": "bounds",
        "min_size": 2,
        "box_from": "outline" if outlined else "corners",
        "steps": [*_placing(settings), *_colouring(settings), *_flipping(settings)],
    }


def unfollowed(given: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each setting that changes what the model sees, and that the recipe does not follow."""
    settings = _in_effect(given)
    classifies, reasons = settings["task"] == "classify", dict(_NOT_FOLLOWED)
    if not any(settings[name] for name in ("mosaic", "mixup", "copy_paste")) or classifies:
        del reasons["close_mosaic"]
    if classifies:
        reasons["auto_augment"] = "the recipe has no step for that policy, which takes the place of colour jitter"
        reasons["task"] = "crops and colours come from torchvision there, and are drawn a little differently here"
    else:
        reasons["rect"] = "mosaic and mixup are off as there, but each image keeps its own shape and not its batch's"
    if "rtdetr" in str(settings.get("model")).lower():
        reasons["model"] = "the recipe is that of YOLO's loader, and RT-DETR has its own"
    if "mosaic" not in given:  # an args.yaml has that file's settings in it
        reasons["cfg"] = _NOT_FOLLOWED["hyp"]
    for name, reason in reasons.items():
        value = settings.get(name)
        if (value or (name == "classes" and value is not None)) and (name, value) != ("fraction", 1):
            yield f"{name}: {reprlib.repr(value)} is not followed: {reason}."
    if not classifies and not isinstance(settings["scale"], tuple) and settings["scale"] > 1:
        yield f"scale: {settings['scale']:g} reaches below a factor of 0, which is not followed."
    if unknown := sorted(given.keys() - {*DEFAULTS, *_NOT_FOLLOWED, *_NO_EFFECT_ON_SAMPLES}):
        yield f"Not known, and so not followed: {textwrap.shorten(', '.join(unknown), 1000)}."


def _in_effect(given: Mapping[str, Any]) -> Entry:
    task = given.get("task", DEFAULTS["task"])
    settings = {**DEFAULTS, **({"imgsz": 224} if task == "classify" else {}), **given}
    settings["imgsz"] = math.ceil(settings["imgsz"] / STRIDE) * STRIDE
    if settings["rect"] or task in ("depth", "classify"):
        settings |= {"mosaic": 0, "mixup": 0, "cutmix": 0}
    return settings | ({"copy_paste": 0} if task == "depth" else {})


def _around(middle: float, reach: float, least: float = -math.inf) -> float | list[float]:
    return [max(round(middle - reach, 12), least), round(middle + reach, 12)] if reach else middle


def _placing(settings: Entry) -> Iterator[Entry]:
    size, scale, share = [settings["imgsz"]] * 2, settings["scale"], settings["copy_paste"]
    fitted = {"size": size, "fit": "cover" if settings["task"] == "semantic" else "inside"}
    pasting = {"op": "copy_paste", "share": share, "max_overlap": 0.3}
    yield {"op": "letterbox", **fitted, "pad": False}
    if settings["mosaic"]:
        yield {"op": "yolo_mosaic", **fitted, "p": settings["mosaic"]}
    if share and settings["copy_paste_mode"] == "flip":
        yield pasting | {"source": "mirror"}
    yield {
        "op": "affine",
        "size": None if settings["rect"] else size,
        "fill": GREY,
        "scale": [max(end, _SMALLEST_SCALE) for end in scale]
        if isinstance(scale, tuple)
        else _around(1, scale, _SMALLEST_SCALE),
        **{name: _around(0, settings[name]) for name in ("degrees", "perspective")},
        **{f"{name}_{axis}": _around(0, settings[name]) for name in ("translate", "shear") for axis in "xy"},
    }
    if share and settings["copy_paste_mode"] == "mixup":
        yield pasting | {"p": share, "skip_empty": True}
    if settings["mixup"]:
        yield {"op": "mixup", "alpha": 32, "p": settings["mixup"]}


def _colouring(settings: Entry) -> Iterator[Entry]:
    hue, saturation, value = (settings[f"hsv_{name}"] for name in "hsv")
    if hue or saturation or value:
        yield {"op": "color", "hue": _around(0, hue), "saturation": _around(1, saturation), "value": _around(1, value)}


def _flipping(settings: Entry) -> Iterator[Entry]:
    for name, axis in (("flipud", "vertical"), ("fliplr", "horizontal")):
        if settings[name]:
            yield {"op": "flip", "axis": axis, "p": settings[name]}


def _classifying(settings: Entry) -> Iterator[Entry]:
    if isinstance(settings["scale"], tuple) or settings["scale"] > 1:
        raise RecipeError("scale must be one number from 0 to 1 for the task classify")
    areas = [max(round(1 - settings["scale"], 12), 1e-6), 1]
    yield {"op": "distorted_crop", "min_object_covered": 0, "area_range": areas, "aspect_ratio_range": [3 / 4, 4 / 3]}
    yield {"op": "resize", "size": [settings["imgsz"]] * 2}
    yield from _flipping(settings)
    if not settings["auto_augment"]:
        yield from (step | {"contrast": step["value"]} for step in _colouring(settings))
    if settings["erasing"]:
        yield {"op": "erase", "p": settings["erasing"]}
