"""Exercises: those that are shipped, those that a lecturer makes, and what a check cannot be talked into."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from augscope import load_dataset
from augscope.statistics import measure
from augscope.ui.pages.exercises import EXERCISES
from augscope.ui.pages.home.page import OPERATORS
from tests.formats.making import SAMPLE_DATA
from tests.ui import driving as ui
from tests.ui.test_pages import TITLES

PATHS = {title: path for path, title in TITLES.items()}
SOLUTIONS = {
    "Mask pixel": {"balance": True, "foreground_share": 0.7},
    "GridMask": {"tile": 100},
    "Paste": {"centre": [0.4, 0.6], "size": [800, 800]},
    "Crop": {"area_range": [0.2, 0.3], "min_object_covered": 1},
    "Warp": {"scale": 0.85},
    "Pixels": {"sigma": 4},
    "NMS": {"iou_threshold": 0.1, "score_threshold": 0.1},
}
ARGS = b"task: detect\nimgsz: 320\nmosaic: 0.0\nscale: 0.9\nlr0: 0.02\n"


def opened(title, **changes):
    parts = {f"exercise.{name}": json.dumps(value) for name, value in changes.items()}
    return ui.finish_jobs(ui.open_page(PATHS[title], EXERCISES[title].link_parts(title) | parts | {"tab.open": "Code"}))


def is_solved(app):
    solved = any(each.value.startswith("Solved") for each in ui.finish_jobs(app).success)
    assert solved != any(each.value.startswith("Not solved yet") for each in app.caption), ui.alerts(app)
    return solved


def unlocked(app):
    return {field["name"] for field in ui.shown(app, "controls")["fields"] if not field["locked"]}


@pytest.mark.parametrize("title", OPERATORS)
def test_each_operators_exercise_is_unsolved_at_first_and_is_solved_by_its_free_controls(title):
    shipped, app = EXERCISES[title], opened(title)
    assert not is_solved(app)
    assert SOLUTIONS[title].keys() <= unlocked(app) & set(ui.in_view(app).work.step.to_dict()) == set(shipped.free)
    assert is_solved(ui.edit(app, shipped.step["op"], **SOLUTIONS[title]))


def test_a_reload_keeps_the_students_values_and_start_again_does_not():
    app = ui.open_page("warp", ui.link(ui.edit(opened("Warp"), "affine", scale=0.85)))
    assert is_solved(app)
    assert not is_solved(ui.press(app, "Start again"))
    assert ui.in_view(app).work.step.scale == 1.2
    ui.press(app, "Leave")
    assert "degrees" in unlocked(app) and not any(name.startswith("exercise.") for name in ui.link(app))


def test_nothing_but_the_free_controls_changes_the_check():
    def values():
        return next(each.value for each in ui.finish_jobs(app).markdown if "Objects whole at least" in each.value)

    app = opened("Crop")
    before = values()
    assert ui.in_view(ui.edit(app, "distorted_crop", max_attempts=1)).work.step.max_attempts == 100
    ui.gesture(ui.edit(app, "at", seed=5), "drag", pane=0, xyxy=[5, 6, 70, 80])
    ui.choose(app, "Sample", "images/coins.jpg")
    assert values() == before
    ui.press(ui.open_tab(app, "Crop", "How it works"), "preset Silent fallback")
    assert "does not let you change Attempts" in ui.alerts(app)[0]
    assert "is about" in ui.alerts(ui.choose(app, "Dataset", "nuclei"))[0]
    assert not is_solved(ui.press(app, "Start again"))


@pytest.mark.parametrize(
    "changes",
    [
        {"goals": [{"metric": "lots", "at_least": True, "bound": 1}]},
        {"goals": "all"},
        {"start": {"steps": [{"op": "sharpen"}]}},
        {"start": 7},
        {"start": {"tuning": {}}},
        {"start": {"steps": [], "ultralytics": {"imgsz": "large"}}},
    ],
)
def test_a_malformed_exercise_gives_a_notice_and_the_plain_page(changes):
    app = opened("Crop", **changes)
    assert "malformed" in ui.alerts(app)[0]
    assert "max_attempts" in unlocked(app)


def test_a_goal_that_cannot_be_measured_is_not_met():
    goals = [{"metric": metric, "at_least": False, "bound": 1} for metric in ("lost[unicorn]", "dice")]
    assert not is_solved(opened("Crop", goals=goals))


def made_link(app, metric, bound, free, task=""):
    ui.choose(ui.finish_jobs(app), "Goal 1", metric)
    next(each for each in app.number_input if each.label.startswith("Bound")).set_value(bound)
    next(each for each in app.text_input if each.label.startswith("Task")).set_value(task)
    next(each for each in app.multiselect if each.label.startswith("Controls")).set_value(free)
    links = [each.value for each in ui.run(app).code if "exercise." in each.value]
    return dict(parse_qsl(urlsplit(links[0]).query)) if links else None


def test_a_lecturer_makes_a_link_from_the_view_and_a_student_solves_it():
    view = {"sample": "images/coins.jpg", "grid_mask.ratio": "0.9", "grid_mask.tile": "60", "tab.open": "Exercise"}
    lecturer = ui.open_page("grid-mask", view)
    assert made_link(lecturer, "blanked", 95, ["grid_mask.ratio"]) is None
    assert "is a solution" in ui.alerts(lecturer)[0]
    link = made_link(lecturer, "blanked", 30, ["grid_mask.ratio"], "Blank *less* <b>now</b>")
    student = ui.open_page("grid-mask", link)
    assert r"Blank \*less\* \<b\>now\<\/b\>" in [each.value for each in student.markdown]
    work = ui.in_view(student).work
    assert (work.sample.name, work.step.tile, is_solved(student)) == ("images/coins.jpg", 60, False)
    blanked = measure(work.recipe, load_dataset(SAMPLE_DATA / "photos"))["blanked"]
    assert any(f"{blanked:.1%}" in each.value.replace("\\", "") for each in student.markdown)
    assert is_solved(ui.edit(student, "grid_mask", ratio=0.5))


def test_an_exercise_on_ultralytics_settings_frees_keys_and_holds_nothing_private():
    lecturer = ui.upload(ui.open_page("recipe", {"tab.open": "Exercise"}), ("args.yaml", ARGS))
    link = made_link(lecturer, "under_32", 20, ["imgsz"])
    assert "lr0" not in str(link)
    student = ui.open_page("recipe", link)
    assert (unlocked(student) - {"seed", "draw"}, is_solved(student)) == ({"imgsz"}, False)
    assert is_solved(ui.edit(student, "ultralytics", imgsz=1280))
