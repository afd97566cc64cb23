"""Ultralytics' settings as recipes, in and out. tests/peers holds them against its real loader."""

import json

import pytest
import yaml

from augscope import Boxes, Recipe, Sample
from augscope.core.errors import RecipeError
from augscope.export import export_code
from augscope.recipe import PRESETS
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
    "line", ["cutmix: 0.3", "bgr: 0.1", "close_mosaic: 10", "multi_scale: true", "classes: 0", "rect: true", "blur: 1"]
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
        "scale: [0.3, 2.5]",
        "task: segment\ncopy_paste: 0.3",
        "task: segment\ncopy_paste: 0.3\ncopy_paste_mode: mixup",
        "task: classify\nauto_augment: null",
    ],
)
def test_settings_come_back_from_an_export_as_the_same_recipe(text):
    recipe = opened(text)[0]
    code = export_code(recipe, "ultralytics")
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
    folder(tmp_path, {"set/images/a.jpg": JPEG, "set/labels/a.txt": YOLO_ROW, "args.yaml": "imgsz: 64\ncutmix: 0.5"})
    ran = augscope("stats", tmp_path / "args.yaml", tmp_path / "set", "--json", "--draws", 5)
    assert (json.loads(ran.out)["objects"], "cutmix: 0.5 is not followed" in ran.err + caplog.text) == (1, True)
    assert yaml.safe_load(augscope("export", tmp_path / "args.yaml", "--to", "ultralytics").out)["imgsz"] == 64
