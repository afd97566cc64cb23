"""Ultralytics' settings as recipes, in and out. tests/peers holds them against its real loader."""

import json

import numpy as np
import pytest
import yaml

from augscope import Boxes, Recipe, Sample, Skeleton
from augscope.core.errors import RecipeError
from augscope.export import export_code
from augscope.recipe import PRESETS
from augscope.recipe.ultralytics.keys import keys_of, with_keys
from augscope.statistics import measure
from tests.commands import augscope
from tests.export.recipes import GRID
from tests.formats.making import JPEG, PIXELS, YOLO_ROW, folder

YOLO = PRESETS["YOLO's default"]


def opened(text, name="args.yaml"):
    return Recipe.from_file(name, text.encode())


def test_what_a_file_leaves_out_has_its_default_and_text_needs_no_suffix():
    assert opened("epochs: 3\nlr0: 1e-3") == opened("mosaic: 1.0", "pasted") == (YOLO, [])
    assert [step.op for step in YOLO.steps] == ["letterbox", "yolo_mosaic", "affine", "color", "flip"]


def test_each_setting_reaches_its_step():
    text = "imgsz: 300\nscale: 0.2\ndegrees: 10\nshear: 2\nperspective: 5e-4\nmosaic: 0.5\nmixup: 0.1\nflipud: 0.25"
    _, mosaic, affine, mixup, _, vertical, horizontal = opened(text)[0].steps
    assert (mosaic.size, mosaic.p, mixup.p, vertical.p, horizontal.p) == ((320, 320), 0.5, 0.1, 0.25, 0.5)
    assert (affine.scale, affine.degrees, affine.shear_y) == ((0.8, 1.2), (-10, 10), (-2, 2))
    assert affine.perspective == (-5e-4, 5e-4)


def test_partners_objects_are_not_pasted_on_a_background():
    recipe = opened("task: segment\nimgsz: 96\nmosaic: 0\nscale: 0\ncopy_paste: 1\ncopy_paste_mode: mixup")[0]
    outlined = Boxes.of([[30, 20, 60, 50]], outlines=[[[30, 20, 60, 20, 45, 50]]])
    samples = [Sample("a", PIXELS), Sample("b", PIXELS, boxes=outlined)]
    anywhere = recipe.but(steps=[*recipe.steps[:2], recipe.steps[2].but(skip_empty=False)])
    assert [len(each(samples[0], dataset=samples).boxes) for each in (recipe, anywhere)] == [0, 1]


def test_yolov5s_nested_settings_and_python_tags_are_read_as_text():
    recipe, notes = opened("save_dir: !!python/object/apply:pathlib.PosixPath [runs]\nhyp: {mosaic: 0}\nimgsz: 64")
    assert ([step.op for step in recipe.steps[:2]], recipe.steps[0].size, notes) == (
        ["letterbox", "affine"],
        (64, 64),
        [],
    )


@pytest.mark.parametrize(
    "line", ["bgr: 0.1", "close_mosaic: 10", "multi_scale: true", "classes: 0", "rect: true", "blur: 1"]
)
def test_a_setting_that_is_not_followed_is_named(line):
    (note,) = opened(f"mosaic: 1.0\nbgr: 0\nfraction: 1.0\n{line}")[1]
    assert line.partition(":")[0] in note and "not followed" in note


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mosaic: 2", "mosaic"),
        ("scale: much", "scale"),
        ("imgsz: [0]", "imgsz"),
        ("degrees: .nan", "degrees"),
        ("task: track", "task"),
        ("mosaic: [", "not valid YAML"),
        ("names: [cat]\ntrain: images", "describes a dataset"),
        ("", "none of them"),
    ],
)
def test_a_mistake_names_the_file_and_its_cause(text, cause):
    with pytest.raises(RecipeError, match=rf"^args\.yaml: .*{cause}"):
        opened(text)


@pytest.mark.parametrize(
    "text",
    [
        "mosaic: 1.0",
        "mosaic: 0\nhsv_h: 0\nhsv_s: 0\nhsv_v: 0\nfliplr: 0\nscale: 0\ntranslate: 0",
        "imgsz: 1280\nscale: 0.9\ndegrees: 15\nshear: 3\nperspective: 0.0005\nmixup: 0.15\nflipud: 0.5\nseed: 3",
        "scale: 1.0",
        "cutmix: 0.2\nperspective: 0.00001",
        "scale: [0.3, 2.5]",
        "task: segment\ncopy_paste: 0.3",
        "task: segment\ncopy_paste: 0.3\ncopy_paste_mode: mixup",
        "task: classify\nauto_augment: null",
    ],
)
def test_settings_come_back_from_an_export_as_the_same_recipe(text):
    recipe = opened(text)[0]
    code = export_code(Recipe.from_json(recipe.to_json()), "ultralytics")
    assert (code.complete, opened(code.text)[0]) == (True, recipe)
    assert not [note for note in code.notes if note.startswith(("Step", "The recipe"))]


def test_an_export_says_what_ultralytics_lacks_or_bends_and_switches_the_rest_off():
    steps = [{"op": "flip", "p": 0.3}, {"op": "affine", "degrees": [0, 20]}, GRID, {"op": "flip"}]
    code = export_code(Recipe(steps=steps), "ultralytics")
    settings, said = yaml.safe_load(code.text), " ".join(code.notes)
    assert [settings[name] for name in ("fliplr", "degrees", "mosaic", "hsv_s", "scale")] == [0.3, 20, 0, 0, 0]
    assert not code.complete
    for part in ("3 (grid_mask) is left out", "4 (flip) is left out", "degrees [-20.0, 20.0]", "order 2, 1"):
        assert part in said


def test_the_commands_take_a_settings_file_and_name_what_they_do_not_follow(tmp_path, caplog):
    folder(tmp_path, {"set/images/a.jpg": JPEG, "set/labels/a.txt": YOLO_ROW, "args.yaml": "imgsz: 64\nbgr: 0.5"})
    ran = augscope("stats", tmp_path / "args.yaml", tmp_path / "set", "--json", "--draws", 5)
    assert (json.loads(ran.out)["objects"], "bgr: 0.5 is not followed" in ran.err + caplog.text) == (1, True)
    assert yaml.safe_load(augscope("export", tmp_path / "args.yaml", "--to", "ultralytics").out)["imgsz"] == 64


OWN_FILE = """\
# My run\r
task: obb   # ships\r
epochs: 300\r
lr0: 1e-3\r
scale: 0.5  # was 0.9\r
cutmix: 0.2\r
close_mosaic: 15\r
bgr: 0.1\r
rect: False\r
classes:\r
save_dir: !!python/object/apply:pathlib.PosixPath [runs]\r
"""


def exported(recipe):
    return export_code(recipe, "ultralytics").text


@pytest.mark.parametrize("text", [OWN_FILE, "rect: true\nmosaic: 1.0\nimgsz: 300", "task: classify\nscale: 0.3\n"])
def test_an_unchanged_recipe_is_exported_as_its_own_file(text):
    assert exported(opened(text)[0]) == text


def test_an_export_changes_only_the_changed_keys():
    recipe = opened(OWN_FILE)[0]
    steps = [step.but(scale=(0.8, 1.2)) if step.op == "affine" else step for step in recipe.steps]
    assert exported(recipe.but(steps=steps)) == OWN_FILE.replace("scale: 0.5", "scale: 0.2")
    without_flip = recipe.but(steps=[step for step in recipe.steps if step.op != "flip"])
    assert exported(without_flip) == OWN_FILE + "fliplr: 0.0\r\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("scale:\n- 0.3\n- 2\nmosaic: 1", "scale: 0.2\nmosaic: 1"),
        ("scale:\nmosaic: 1", "scale: 0.2\nmosaic: 1"),
        ("hyp:\n  scale: 0.9 # é\nimgsz: 64\n", "hyp:\n  scale: 0.2 # é\nimgsz: 64\n"),
        ("{mosaic: 1}", "{mosaic: 1, scale: 0.2}"),
        ("\ufeff---\nmosaic: 1\n...\n", "\ufeff---\nmosaic: 1\nscale: 0.2\n...\n"),
    ],
)
def test_a_key_is_changed_where_it_stands(text, expected):
    assert exported(with_keys(opened(text)[0], scale=0.2)) == expected


def test_a_value_that_another_key_shares_is_not_changed_behind_its_back():
    with pytest.raises(RecipeError, match="anchor"):
        with_keys(opened("mosaic: &half 0.5\nscale: *half")[0], scale=0.2)


def test_imgsz_changes_all_its_steps_and_added_steps_stay():
    recipe = with_keys(YOLO.but(steps=[*YOLO.steps, GRID]), imgsz=960, mixup=0.1)
    assert [step.size for step in recipe.steps[:3]] == [(960, 960)] * 3
    assert [step.op for step in recipe.steps[3:]] == ["mixup", "color", "flip", "grid_mask"]
    assert (keys_of(recipe).imgsz, keys_of(recipe.but(steps=recipe.steps[1:]))) == (960, None)


def test_an_object_a_hundred_times_as_long_as_wide_is_dropped():
    recipe = opened("mosaic: 0\nscale: 0\ntranslate: 0")[0]
    wires = Boxes.of([[20, 100, 620, 105], [20, 200, 620, 207]])
    assert measure(recipe, [Sample("a", np.zeros((640, 640, 3), np.uint8), boxes=wires)], draws=4)["dropped"] == 0.5


def test_keypoints_without_pairs_are_not_flipped():
    recipe = opened("task: pose\nimgsz: 64\nmosaic: 0\nscale: 0\ntranslate: 0\nfliplr: 1")[0]
    boxes = Boxes.of([[4, 4, 30, 30]], keypoints=[[[10, 10, 2], [20, 10, 2]]])
    sample = Sample("a", np.zeros((64, 64, 3), np.uint8), boxes=boxes, skeletons={0: Skeleton(("p1", "p2"))})
    assert recipe(sample).boxes.keypoints[0, :, 0].tolist() == [10, 20]


@pytest.mark.parametrize(("other_row", "follows_polygons"), [("", True), (YOLO_ROW, False)], ids=["polygons", "mixed"])
def test_commands_fit_boxes_to_polygon_rows_even_for_detection(tmp_path, other_row, follows_polygons):
    rod = "0 0.2 0.2 0.22 0.2 0.8 0.8 0.78 0.8"
    settings = "imgsz: 64\nmosaic: 0\ndegrees: 45\nhsv_h: 0\nhsv_s: 0\nhsv_v: 0\n"
    files = {"set/images/a.jpg": JPEG, "set/labels/a.txt": rod, "set/images/b.jpg": JPEG, "set/labels/b.txt": other_row}
    folder(tmp_path, files | {"detect.yaml": settings, "segment.yaml": f"{settings}task: segment"})
    detect, segment = (
        json.loads(augscope("stats", tmp_path / name, tmp_path / "set", "--json", "--draws", 9).out)["median_size"]
        for name in ("detect.yaml", "segment.yaml")
    )
    assert (detect == segment) == follows_polygons
