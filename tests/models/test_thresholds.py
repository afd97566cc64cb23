"""Choosing thresholds on one part of a dataset, and scoring them on the rest."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from augscope import Boxes, DataError, Recipe, Sample
from augscope.core.sample import SampleList
from augscope.statistics import judge, measure
from augscope.statistics.scoring.confusion import cells_of
from augscope.statistics.thresholds import Goal, choose_thresholds, divide, tune_thresholds
from tests.commands import augscope

NMS = Recipe(steps=[{"op": "nms"}])


def samples(count=40, splits=(None,)):
    """Cats are found at high scores and dogs at low ones. Each class's false alarms score a little lower."""
    rng, made = np.random.default_rng(0), []
    places = np.array([[at, 0, at + 9, 9] for at in range(0, 80, 10)])
    for number in range(count):
        scores = rng.normal([0.8, 0.8, 0.35, 0.35, 0.6, 0.6, 0.2, 0.2], 0.06).round(2).clip(0.01)
        labels, found = Boxes.of(places[:4], [0, 0, 1, 1]), Boxes.of(places, [0, 0, 1, 1] * 2, scores)
        image, split = np.zeros((10, 80, 1), np.uint8), splits[number % len(splits)]
        made.append(Sample(f"{number}.png", image, None, labels, found, classes={0: "cat", 1: "dog"}, split=split))
    return made


@pytest.mark.parametrize("goal", [Goal(), Goal("precision", 1), Goal("recall", 1)])
def test_each_threshold_is_the_best_of_all_on_its_part(goal):
    dataset = SampleList(samples())
    tuning = choose_thresholds(NMS, dataset, goal)
    scores = np.array([dataset[index].detections.scores for index in tuning.parts.chosen_on])
    for result, columns in zip(tuning.classes, ([0, 1, 4, 5], [2, 3, 6, 7]), strict=True):
        bars = np.arange(0.005, 1, 0.01)[:, None, None]
        hits, kept = (scores[:, columns[:2]] > bars).sum((1, 2)), (scores[:, columns] > bars).sum((1, 2))
        if goal.metric == "f1":
            assert result.chosen_on.f1 == (2 * hits / (kept + 40)).max()
        elif goal.metric == "precision":
            assert result.chosen_on[:2] == (hits[hits == kept].max(),) * 2
        else:
            assert result.chosen_on[:2] == (40, kept[hits == 40].min())
    assert tuning.step.class_thresholds["cat"] > 0.55 > 0.4 > tuning.step.class_thresholds["dog"]


@pytest.mark.parametrize("method", ["hard", "gaussian", "fuse"])
def test_the_figure_is_what_the_recipe_scores_on_the_other_images(method):
    dataset = SampleList(samples())
    tuning = choose_thresholds(Recipe(steps=[{"op": "nms", "method": method}]), dataset)
    assert sorted([*tuning.parts.chosen_on, *tuning.parts.held_out]) == list(range(40))
    saved = Recipe.from_json(tuning.recipe.to_json())
    assert measure(saved, dataset, draws=1, indices=tuning.parts.held_out)["f1"] == pytest.approx(tuning.held_out.f1)
    assert tuning.held_out.f1 > 0.85 > tuning.before.f1


def test_the_held_out_images_have_no_say():
    made = samples()
    tuning = choose_thresholds(NMS, SampleList(made))
    for index in tuning.parts.held_out:
        made[index] = made[index].but(boxes=made[index].boxes[:1])
    again = choose_thresholds(NMS, SampleList(made))
    assert (again.recipe, again.chosen_on) == (tuning.recipe, tuning.chosen_on)
    assert again.held_out.precision < 0.4


def test_splits_are_respected():
    assert divide(SampleList(samples(6, ("train", "val", "test"))))[:2] == ([1, 4], [2, 5])
    assert sorted(np.ravel(divide(SampleList(samples(4, ("train", "val"))))[:2])) == [1, 3]
    with pytest.raises(DataError, match="two labelled images"):
        divide(SampleList(samples(1)))


def test_a_rare_class_shares_a_threshold():
    tuning = choose_thresholds(NMS, SampleList(samples(4)))
    assert tuning.step.class_thresholds is None
    assert "share one threshold: cat, dog" in tuning.findings[0].message


def test_the_cells_of_a_confusion_matrix():
    places = np.array([[at, 0, at + 9, 9] for at in range(0, 50, 10)])
    labels = Boxes.of(places[:4], [0, 0, 1, 1], crowd=[0, 0, 0, 1])
    kept = Boxes.of(places[[0, 0, 1, 3, 4]], [1, 0, 1, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5])
    cells = [cell for cell, _, _ in cells_of(labels, kept, judge(labels, kept, kept))]
    assert cells == [(None, 1), (0, 0), (0, 1), (None, 0), (1, None)]


def test_the_command_saves_a_recipe(tmp_path):
    photos, out = Path(__file__).parents[2] / "sample_data/photos", tmp_path / "best.json"
    found = json.loads(augscope("thresholds", photos, "--precision", 0.8, "--out", out, "--json").out)
    assert Recipe.load(out).to_dict() == found["recipe"]
    assert sum(cell["count"] for cell in found["confusion"] if cell["labelled"]) == found["held_out"]["objects"]
    assert "All, held out" in augscope("thresholds", photos).out
    assert augscope("thresholds", photos, "--out", out).status == 2


def test_the_command_keeps_to_the_split_that_was_detected_and_to_its_rotated_boxes(tmp_path):
    corners, rows = [0, 2, 2, 0, 20, 18, 18, 20], []
    for name in ("val/a", "val/b", "test/c"):
        for kind in ("images", "labels"):
            (tmp_path / "set" / kind / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / f"set/images/{name}.png"), np.zeros((40, 40), np.uint8))
        (tmp_path / f"set/labels/{name}.txt").write_text("0 0.25 0.25 0.5 0.5")
        rows.append({"image_id": name[-1], "category_id": 0, "bbox": [0, 0, 20, 20], "corners": corners, "score": 0.9})
    (tmp_path / "found.json").write_text(json.dumps(rows[:2]))
    found = json.loads(augscope("thresholds", tmp_path / "set", "--detections", tmp_path / "found.json", "--json").out)
    assert (found["held_out"]["f1"], found["recipe"]["steps"][0]["overlap"]) == (1, "rotated")


def test_rotated_boxes_are_matched_by_their_own_overlap():
    rising, falling = [[0, 2], [2, 0], [20, 18], [18, 20]], [[0, 18], [18, 0], [20, 2], [2, 20]]
    labels = Boxes.of([[0, 0, 20, 20]], corners=[rising])
    kept = Boxes.of([[0, 0, 20, 20]] * 2, scores=[0.5, 0.9], corners=[rising, falling])
    assert judge(labels, kept, kept).detections.tolist() == ["hit", "false_alarm"]
    assert judge(labels, kept[1:], kept).objects.tolist() == ["removed"]
    assert judge(labels.but(corners=None), kept, kept).detections.tolist() == ["duplicate", "hit"]
    assert judge(labels[:0], kept, kept[:0]).detections.tolist() == ["false_alarm"] * 2


def test_the_function_takes_samples_and_leads_with_what_to_use():
    choice = tune_thresholds(samples(), precision=0.9)
    assert choice.recipe == choose_thresholds(NMS, SampleList(samples()), Goal("precision", 0.9)).recipe
    assert choice.verdict.startswith("For a precision of at least 0.9, use an overlap threshold of 0.5 and score thr")
    assert f"a recall of {choice.held_out.recall:.2f}" in choice.verdict
    assert choice.ap == pytest.approx(measure(NMS, samples(), draws=1, indices=choice.parts.held_out)["ap"])
    with pytest.raises(ValueError, match="not both"):
        tune_thresholds(samples(), precision=0.9, recall=0.9)


def voc_set(folder, detect):
    """Six images with a boat, a bird and a difficult bird. `detect` gives a result's bbox for an object's corners."""
    results = []
    for number in range(6):
        objects = [("boat", 0, [70, 60 + number, 90, 80]), ("bird", 0, [50, 40, 60 + number, 50])]
        objects.append(("bird", 1, [20, 20, 30, 30]))
        text = ""
        for name, difficult, xyxy in objects:
            edges = "".join(map("<{0}>{1}</{0}>".format, ("xmin", "ymin", "xmax", "ymax"), xyxy))
            text += f"<object><name>{name}</name><difficult>{difficult}</difficult><bndbox>{edges}</bndbox></object>"
            if not difficult or number % 3 == 0:
                category = {"category_id": ["bird", "boat"].index(name), "category_name": name}
                results.append({"image_id": f"{number}.png", "bbox": detect(*xyxy), "score": 0.9, **category})
        (folder / "set").mkdir(exist_ok=True)
        cv2.imwrite(str(folder / f"set/{number}.png"), np.zeros((200, 200), np.uint8))
        (folder / f"set/{number}.xml").write_text(f"<annotation><filename>{number}.png</filename>{text}</annotation>")
    (folder / "found.json").write_text(json.dumps(results))
    return "thresholds", folder / "set", "--detections", folder / "found.json"


def test_difficult_objects_are_neither_misses_nor_false_alarms(tmp_path):
    command = voc_set(tmp_path, lambda x1, y1, x2, y2: [x1, y1, x2 - x1, y2 - y1])
    found = json.loads(augscope(*command, "--json", "--report", tmp_path / "r.html").out)
    assert (found["held_out"]["objects"], found["held_out"]["f1"], found["ap50"]) == (6, 1, 1)
    assert all(cell["labelled"] == cell["detected"] for cell in found["confusion"])
    page = (tmp_path / "r.html").read_text()
    assert found["verdict"] in page and page.count("<svg") == 2


@pytest.mark.parametrize(
    "detect",
    [
        lambda x1, y1, x2, y2: [x1, y1, x2, y2],
        lambda x1, y1, x2, y2: [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1],
        lambda x1, y1, x2, y2: [x1 / 200, y1 / 200, (x2 - x1) / 200, (y2 - y1) / 200],
    ],
)
def test_a_wrong_convention_is_named_and_no_recipe_is_saved(tmp_path, detect):
    ran = augscope(*voc_set(tmp_path, detect), "--json", "--out", tmp_path / "best.json")
    found = json.loads(ran.out)
    assert (ran.status, found["findings"][0]["kind"], found["findings"][0]["fault"]) == (1, "box_convention", True)
    assert "wrong convention" in found["verdict"] and not (tmp_path / "best.json").exists()
