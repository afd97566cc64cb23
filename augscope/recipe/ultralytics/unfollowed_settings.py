"""The settings that change what the model sees, and that a recipe does not follow."""

from __future__ import annotations

import reprlib
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from augscope.recipe.ultralytics.settings import DEFAULTS, in_effect

NOT_FOLLOWED = {
    "bgr": "channels are never swapped, which changes no label",
    "multi_scale": "whole batches are not resized, so sizes are those at imgsz",
    "close_mosaic": "that many last epochs have no mosaic, mixup, cutmix or copy_paste; this recipe is for the others",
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


def unfollowed(given: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each setting that changes what the model sees, and that the recipe does not follow."""
    settings = in_effect(given)
    classifies = settings["task"] == "classify"
    reasons = dict(NOT_FOLLOWED)
    if not any(settings[name] for name in ("mosaic", "mixup", "cutmix", "copy_paste")) or classifies:
        del reasons["close_mosaic"]
    if classifies:
        reasons["auto_augment"] = "the recipe has no step for that policy, which takes the place of colour jitter"
        reasons["task"] = "crops and colours come from torchvision there, and are drawn a little differently here"
    else:
        reasons["rect"] = "mosaic and mixup are off as there, but each image keeps its own shape and not its batch's"
    if "rtdetr" in str(settings.get("model")).lower():
        reasons["model"] = "the recipe is that of YOLO's loader, and RT-DETR has its own"
    if "mosaic" not in given:  # an args.yaml has that file's settings in it
        reasons["cfg"] = NOT_FOLLOWED["hyp"]
    for name, reason in reasons.items():
        value = settings.get(name)
        if (value or (name == "classes" and value is not None)) and (name, value) != ("fraction", 1):
            yield f"{name}: {reprlib.repr(value)} is not followed: {reason}."
    if not classifies and not isinstance(settings["scale"], tuple) and settings["scale"] > 1:
        yield f"scale: {settings['scale']:g} reaches below a factor of 0, which is not followed."
    if unknown := sorted(given.keys() - {*DEFAULTS, *NOT_FOLLOWED, *_NO_EFFECT_ON_SAMPLES}):
        yield f"Not known, and so not followed: {textwrap.shorten(', '.join(unknown), 1000)}."
