"""The public names, arguments, flags, keys and paths. More may be added; none of these may change."""

import inspect
import json
import math

import pytest
import typer

import augscope as package
import augscope_ops
from augscope.cli import app
from augscope.steps import STEPS
from tests.commands import augscope, recipe_file
from tests.formats.making import JPEG, SAMPLE_DATA, folder
from tests.ui import driving as ui
from tests.ui.test_pages import TITLES

LIMITS = {"score_threshold": -math.inf, "max_output_size": None}
REGIONS = ["in_ids", "in_anchors", "in_anchors_rel", "shapes", "shapes_rel", "out_anchors", "out_anchors_rel"]
CROP = {"min_object_covered": 0.1, "aspect_ratio_range": (0.75, 1.33), "area_range": (0.05, 1.0), "max_attempts": 100}
GRID = {"tile": 100, "ratio": 0.5, "angle": 0.0, "shift_x": 0.0, "shift_y": 0.0}
SIGNATURES = {
    augscope_ops.random_mask_pixel: (
        "mask",
        {"foreground": False} | dict.fromkeys(["threshold", "value", "count", "seed"]),
    ),
    augscope_ops.grid_mask: ("image", GRID | {"out": None}),
    augscope_ops.multi_paste: ("batches", dict.fromkeys([*REGIONS, "output_size", "dtype", "out"])),
    augscope_ops.sample_distorted_bounding_box: (
        "image_size bounding_boxes",
        CROP | {"use_image_if_no_bounding_boxes": False, "seed": None, "seed2": 0, "count": None},
    ),
    augscope_ops.nms: ("boxes scores", LIMITS | {"iou_threshold": 0.5, "labels": None, "metric": "iou"}),
    augscope_ops.nms_overlaps: ("overlaps scores", LIMITS | {"overlap_threshold": 0.5}),
    augscope_ops.soft_nms: (
        "boxes scores",
        LIMITS | {"soft_nms_sigma": 0.5, "method": "gaussian", "iou_threshold": 0.5, "labels": None},
    ),
    package.load_dataset: ("path", dict.fromkeys(["labels", "masks", "detections", "box_format", "normalized"])),
    package.Recipe.load: ("path", {}),
    package.Recipe.__call__: ("self sample", {"draw": 0, "dataset": None}),
}
FIELDS = {
    "distorted_crop": CROP,
    "foreground_crop": {
        "size": 128,
        "foreground_share": 1,
        "threshold": None,
        "value": None,
        "balance": False,
        "pad": False,
    },
    "grid_mask": GRID,
    "cutmix": {"alpha": 1},
    "mosaic": {"size": None, "centre": (0.25, 0.75)},
    "paste": {"size": None},
    "resize": {"size": (512, 512)},
    "nms": {"iou_threshold": 0.5, "score_threshold": None, "per_class": True, "method": "hard", "soft_nms_sigma": 0.5},
}
READING = "--labels --masks --detections --box-format --normalized --ignore-label"
RUNNING = f"recipe path --draws --device --workers --scheduler {READING}"
FLAGS = {
    "app": f"paths --port --host --no-browser {READING}",
    "check": f"path --json {READING}",
    "stats": f"--json {RUNNING}",
    "apply": f"out --format --lossless {RUNNING}",
    "export": "recipe --to",
}


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__name__)
def test_signatures(function):
    (positional, keywords), found = SIGNATURES[function], inspect.signature(function).parameters
    assert [name for name, each in found.items() if each.kind != each.KEYWORD_ONLY] == positional.split()
    assert {name: found[name].default for name in keywords} == keywords


@pytest.mark.parametrize("op", FIELDS)
def test_steps_and_their_defaults(op):
    assert dict(STEPS[op]()).items() >= (FIELDS[op] | {"p": 1, "enabled": True}).items()


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    found = {name for each in typer.main.get_command(app).commands[command].params for name in each.opts}
    assert found >= set(FLAGS[command].split())


def test_json_keys_and_exit_statuses(tmp_path):
    ran = augscope("check", folder(tmp_path / "set", {"a.jpg": JPEG, "a.txt": "0 0.5 0.5 0 0"}), "--json")
    report = json.loads(ran.out)
    assert report["samples"][0].keys() >= {"name", "shape", "dtype", "mask_labels", "ignore_label", "boxes", "labels"}
    assert (ran.status, report["findings"][0].keys() >= {"sample", "kind", "message"}) == (1, True)
    ran = augscope("stats", recipe_file(tmp_path, {"op": "nms"}), SAMPLE_DATA / "photos", "--json")
    assert (ran.status, json.loads(ran.out).keys() >= {"objects", "lost", "fallback", "detections", "ap", "ap50"}) == (
        0,
        True,
    )
    for words in (
        ["check", "missing"],
        ["missing"],
        ["export", "missing.json"],
        ["stats", tmp_path / "set/a.txt", tmp_path],
    ):
        ran = augscope(*words)
        assert (ran.status, ran.out, ran.err.startswith("augscope: ")) == (2, "", True)
    assert "self-check" in augscope("doctor").out


@pytest.mark.parametrize(
    ("path", "title"),
    [("data", "Data"), *TITLES.items()],
)
def test_page_paths(path, title):
    assert ui.open_page(path).subheader[0].value == title
