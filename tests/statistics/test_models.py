"""A model in the loop, held to pycocotools and to counting by hand."""

import json

import cv2
import numpy as np
import pytest

from augscope import Boxes, DataError, Recipe, Sample
from augscope.statistics import Axis, compare, measure, sweep
from benchmarks.statistics import coco_scores
from tests.commands import augscope, recipe_file
from tests.export.recipes import made_up_sample
from tests.statistics.making import SQUARES, detector, segmenter

BLUR = Recipe(steps=[{"op": "blur"}])


def test_ap_is_pycocotools_on_the_augmented_images():
    recipe = Recipe(steps=[{"op": "affine", "scale": [0.7, 1.6], "degrees": [-9, 9]}, {"op": "blur", "sigma": [0, 3]}])
    passes = []
    for draw in range(3):
        results = [recipe(sample, draw=draw) for sample in SQUARES]
        answers = [detector(result.image) for result in results]
        detections = [Boxes.of(each["boxes"], each["labels"], each["scores"]) for each in answers]
        passes.append(
            coco_scores([each.but(detections=found) for each, found in zip(results, detections, strict=True)])
        )
    found = measure(recipe, SQUARES, draws=3, model=detector)
    assert (found["ap"], found["ap50"]) == pytest.approx(np.mean(passes, 0)[:2], abs=1e-9)
    assert found["ap"] < found["ap_before"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_ap_by_size_is_pycocotools(seed):
    samples = [made_up_sample(10 * seed + at, (260, 300), boxes=12, detections=0) for at in range(4)]
    rng = np.random.default_rng(seed)
    guesses = {}
    for sample in samples:
        near = np.tile(sample.boxes.xyxy, (3, 1)) + rng.normal(0, 4, (36, 4)) + [-4, -4, 4, 4]
        guesses[sample.image.tobytes()] = Boxes.of(near, np.tile(sample.boxes.labels, 3), rng.uniform(0.1, 1, 36))

    def model(image):
        found = guesses[image.tobytes()]
        return {"boxes": found.xyxy, "scores": found.scores, "labels": found.labels}

    expected = coco_scores([each.but(detections=guesses[each.image.tobytes()]) for each in samples])
    by_size = {part.name: part.estimate.value for part in measure(Recipe(), samples, model=model).by_size("ap")}
    sizes = {size: score for size, score in zip(("small", "medium", "large"), expected[3:6], strict=True) if score >= 0}
    assert len(sizes) > 1
    assert by_size == pytest.approx(sizes, abs=1e-9)


def test_dice_is_pooled_by_class_and_by_size():
    recipe = BLUR.but(steps=[{"op": "blur", "sigma": 2.5}])
    truth = np.array([sample.mask for sample in SQUARES])
    predicted = np.array([segmenter(recipe(sample).image)["mask"] for sample in SQUARES])
    speck, slab = (
        2 * ((truth == n) & (predicted == n)).sum() / ((truth == n).sum() + (predicted == n).sum()) for n in (1, 2)
    )
    found = measure(recipe, SQUARES, model=segmenter)
    assert (found["dice[speck]"], found["dice"], found["dice_before"]) == pytest.approx((speck, (speck + slab) / 2, 1))
    assert found.worst(name="speck")[0].value == pytest.approx(speck, abs=0.1) and slab > speck + 0.2
    assert found.by_size("dice")[0].estimate.value == pytest.approx(speck)


def test_accuracy_is_by_whole_image_class():
    samples = [
        Sample(
            f"{level}.png", np.full((8, 8, 3), level, np.uint8), classes={0: "dark", 1: "light"}, image_labels=(label,)
        )
        for level, label in [(20, 0), (60, 0), (140, 1), (250, 1)]
    ]
    found = measure(Recipe(steps=[{"op": "color", "value": 0.6}]), samples, model=lambda image: int(image.mean() > 100))
    assert (found["accuracy"], found["accuracy[light]"], found["accuracy_before"]) == (0.75, 0.5, 1)
    assert [one.name for one in found.worst()] == ["140.png"]
    assert (len(found.worst(name="light")), found.worst(name="dark")) == (1, [])


def test_a_sweep_gives_the_curve_of_robustness_and_the_first_images_to_fail():
    faint = SQUARES[3].but(image=np.minimum(SQUARES[3].image, 150))
    samples = [*SQUARES[:3], faint, *SQUARES[4:]]
    found = sweep(Recipe(steps=[{"op": "color"}]), samples, [Axis(0, "value", [1, 0.9, 0.7, 0.3])], model=detector)
    assert found.grid("ap").value == pytest.approx([1, 1, 7 / 8, 0], abs=0.01)
    report = found.to_dict()
    assert report["first_to_fail"][0] == {
        "sample": "3.png",
        "draw": 0,
        "values": {"1.value": 0.7},
        "ap50": 0,
        "before": 1,
    }
    assert report["recommended"] == {"1.value": 0.3}
    assert "falls from 1.0000 at `color.value: 1` to 0.0000" in report["verdict"]


def test_settings_that_cost_the_model_nothing_cannot_be_told_apart():
    assert "cannot be told apart" in compare(Recipe(), Recipe(steps=[{"op": "flip"}]), SQUARES, model=detector).verdict


def test_the_recipes_nms_acts_on_the_models_answer_which_is_computed_once():
    calls = []

    def twice(image):
        calls.append(1)
        return {name: np.concatenate([values, values]) for name, values in detector(image).items()}

    found = sweep(Recipe(steps=[{"op": "nms"}]), SQUARES, [Axis(0, "iou_threshold", [0.5, 1])], model=twice)
    assert (found.grid("duplicates").value.tolist(), len(calls)) == ([0, 2], 2 * len(SQUARES))


def test_a_model_that_cannot_be_scored_is_refused():
    with pytest.raises(DataError, match="a class needs whole-image classes"):
        measure(BLUR, SQUARES, model=lambda image: 1)


def test_a_model_that_takes_only_the_recipes_size_is_scored_without_a_baseline():
    def fixed(image):
        assert image.shape[:2] == (320, 320)
        return detector(image)

    found = measure(Recipe(steps=[{"op": "resize", "size": 320}]), SQUARES, model=fixed)
    assert (found["ap50"], np.isnan(found["ap_before"]), "without augmentation" in found.verdict) == (1, True, False)


def test_the_commands_take_a_model_and_write_a_report(tmp_path):
    for sample in SQUARES[:4]:
        for folder, array in (("images", sample.image), ("masks", sample.mask)):
            (tmp_path / "set" / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(tmp_path / "set" / folder / sample.name), array)
    (tmp_path / "net.py").write_text(
        "from tests.statistics.making import segmenter\n"
        "def run(image):\n    print('thinking')\n    return segmenter(image)\n"
    )
    words = recipe_file(tmp_path, {"op": "blur", "sigma": 5}), tmp_path / "set", "--model", f"{tmp_path}/net.py:run"
    page = tmp_path / "report.html"
    stats = json.loads(augscope("stats", *words, "--json", "--report", page).out)
    assert (stats["by_class"]["1"]["dice"]["value"], stats["dice_before"], "<svg" in page.read_text()) == (0, 1, True)
    swept = json.loads(augscope("sweep", *words, "--vary", "blur.sigma=0,5", "--json", "--report", page).out)
    assert [row["dice"] for row in swept["settings"]] == [1, stats["dice"]]
    assert ("Dice by size" in page.read_text(), "The first images to fail" in page.read_text()) == (True, True)


def test_a_verdict_says_whether_the_model_withstands_the_augmentation():
    mild, strong = (measure(Recipe(steps=[{"op": "blur", "sigma": s}]), SQUARES, model=detector) for s in (0.3, 5))
    assert ("train with this" in mild.verdict, "falls most" in mild.verdict) == (False, False)
    assert ("train with this" in strong.verdict, "the class speck falls most" in strong.verdict) == (True, True)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda answer: {"boxes": answer["boxes"] / 160}, "Multiply them by the image's width"),
        (lambda answer: {"labels": answer["labels"] - 1}, "matched by their numbers"),
        (lambda answer: {"labels": ["square"] * len(answer["labels"])}, "no class named square"),
    ],
    ids=["relative boxes", "classes from 0", "other names"],
)
def test_a_model_whose_answers_are_misread_gets_no_advice(changed, cause):
    def model(image):
        answer = detector(image)
        return answer | changed(answer)

    swept = sweep(BLUR, SQUARES[:2], [Axis(0, "sigma", [0, 0.5])], model=model)
    assert swept.verdict == swept.first.verdict
    assert ("even without augmentation" in swept.verdict, cause in swept.verdict) == (True, True)
