"""A verdict names the class that suffers, and a change whose figure can be measured again."""

import json
import pickle
import re

import pytest

from augscope import Boxes, Recipe, RecipeError
from augscope.core.metrics import Metric
from augscope.drawing.reports.comparison import comparison_report
from augscope.drawing.reports.stats import stats_report
from augscope.recipe.ultralytics.keys import keys_of, recipe_of
from augscope.statistics import Axis, axes_of, compare, measure, sweep
from augscope.steps import Blur
from tests.commands import augscope
from tests.formats.making import SAMPLE_DATA
from tests.statistics.making import SQUARES

CELLS = [
    sample.but(
        mask=None, boxes=Boxes.of([[60, 60, 82, 82], [30, 30, 130, 130]], [1, 2]), classes={1: "<b>dot", 2: "slab"}
    )
    for sample in SQUARES
]
YOLO = recipe_of("imgsz: 160\nscale: 0.7\nhsv_h: 0\nhsv_s: 0\nhsv_v: 0\n")


def test_the_verdict_gives_a_key_to_change_and_what_that_gives():
    found = measure(YOLO, CELLS)
    setting, share = re.match(
        r"Objects of the class <b>dot shrink .*; `scale: (.*?)` brings that to (.*?)%", found.verdict
    ).groups()
    again = measure(recipe_of(YOLO.settings_file.replace("0.7", setting)), CELLS)
    assert float(share) == pytest.approx(100 * again["under_16[<b>dot]"], abs=0.05)
    assert again["under_16[<b>dot]"] < found["under_16[<b>dot]"] / 2
    assert (found.findings[0].kind, found.findings[0].facts["change"]["setting"]) == ("objects_tiny", float(setting))
    assert "<b>dot" not in stats_report(found).to_html()


def test_the_objects_that_a_mosaic_loses_are_no_harm():
    found = measure(
        recipe_of(YOLO.settings_file.replace("0.7", "0.1")), [each.but(boxes=each.boxes[1:]) for each in CELLS]
    )
    assert (found["lost"] > 0.3, found.findings) == (True, [])
    assert found.verdict.startswith("The model sees")


def test_objects_that_stay_in_view_without_their_labels_are_a_harm():
    found = measure(Recipe(steps=[{"op": "flip"}], min_size=30), CELLS, draws=2)
    assert "objects_unlabelled" in [finding.kind for finding in found.findings]
    assert (found["unlabelled[<b>dot]"], found["unlabelled[slab]"]) == (1, 0)


def test_the_remedy_for_a_rare_class_is_measured_on_the_images_that_have_it():
    others = [CELLS[0].but(name=f"other {at}", boxes=CELLS[0].boxes[1:]) for at in range(200)]
    found = measure(Recipe(steps=[{"op": "affine", "scale": [0.5, 1]}]), [*CELLS * 2, *others, *others], draws=20)
    assert (found.harms[0].metric.key, found.remedy.is_exact) == ("under_16[<b>dot]", False)
    again = measure(found.remedy.recipe, CELLS, draws=20)
    assert found.remedy.value == pytest.approx(again["under_16[<b>dot]"])


def test_the_remedy_for_faded_objects_is_a_milder_pixel_step():
    found = measure(Recipe(steps=[{"op": "flip"}, {"op": "blur", "sigma": 3}]), SQUARES, draws=2)
    assert (found.remedy.axis.name, found.harms[0].metric.class_name) == ("2.sigma", "speck")
    assert found.remedy.value == measure(found.remedy.recipe, SQUARES, draws=2)[found.harms[0].metric.key]
    assert pickle.loads(pickle.dumps(found)).verdict == found.verdict


def test_looking_for_a_remedy_can_be_stopped():
    def stop(done, total, what):
        raise KeyboardInterrupt(what)

    found = measure(YOLO, CELLS, draws=20)
    found.render()
    with pytest.raises(KeyboardInterrupt, match="milder"):
        found.complete(stop)


def test_a_sweep_recommends_the_strongest_setting_without_harm():
    found = sweep(Recipe(steps=[{"op": "affine"}]), CELLS, [Axis(0, "scale", [1, 0.8, 0.5, 0.3])])
    assert found.values_at(found.recommended()[0]) == (0.8,)
    assert found.verdict.startswith("At `affine.scale: 0.5`, objects of the class <b>dot shrink")
    assert found.values_at(found.recommended("slab")[0]) == (0.3,)


@pytest.mark.parametrize("axis", [Axis(None, "seed", [1, 2, 3]), Axis(1, "p", [0, 0.5])], ids=["seed", "flip"])
def test_settings_that_are_alike_are_said_to_be(axis):
    found = sweep(Recipe(steps=[{"op": "affine", "scale": [0.9, 1.1]}, {"op": "flip"}]), CELLS, [axis])
    assert (found.recommended()[0], "cannot be told apart" in found.verdict) == (None, True)


def test_a_comparison_ends_in_a_recommendation():
    found = compare(YOLO, Axis(None, "scale").applied(YOLO, 0.1), CELLS, draws=30)
    assert (found.recommended().setting, "Use B" in comparison_report(found).to_html()) == ("B", True)
    assert "The worst draws of A" in comparison_report(found, "slab").to_html()


def test_a_change_never_takes_a_share_past_its_ends():
    samples = [CELLS[0].but(name=str(at), boxes=Boxes.of([[x, 0, x + 20, 20]])) for at, x in enumerate([10, 100, 100])]
    a, b = (Recipe(steps=[{"op": "affine", "translate_x": shift}]) for shift in (-0.3, 0))
    gain, loss = (compare(a, b, samples).difference(key) for key in ("whole", "lost"))
    assert (gain.a.value, gain.a.value + gain.change.high) == pytest.approx((2 / 3, 1))
    assert (loss.a.value, loss.a.value + loss.change.low) == pytest.approx((1 / 3, 0))


def test_ultralytics_settings_are_varied_by_their_keys(tmp_path):
    assert {"imgsz", "scale", "mosaic"} < {axis.name for axis in axes_of(YOLO)}
    found = sweep(YOLO, CELLS, [Axis.parse("mosaic=0,1", YOLO), Axis.parse("flip.p=1", YOLO)], draws=2)
    assert [found.recipe_at(point).steps[-1].p for point in found.points] == [1, 1]
    assert keys_of(Axis(None, "imgsz").applied(YOLO, 320)).imgsz == 320
    with pytest.raises(RecipeError, match="erasing cannot be varied"):
        Axis.parse("erasing=0,1", YOLO)
    path = tmp_path / "args.yaml"
    path.write_text(YOLO.settings_file)
    ran = augscope(
        "sweep", path, SAMPLE_DATA / "photos", "--vary", "scale=0.2", "--vary", "imgsz=160,320", "--draws", 1, "--json"
    )
    small, large = json.loads(ran.out)["settings"]
    assert large["values"] == {"scale": 0.2, "imgsz": 320}
    assert large["median_size"] == pytest.approx(2 * small["median_size"], rel=0.1)


@pytest.mark.parametrize("sigma", [2, (1, 3)])
def test_a_step_of_ones_own_adds_a_metric_by_declaring_it(sigma):
    class CountedBlur(Blur):
        metrics = (Metric("sigma", "Blur radius", "The mean sigma."),)

        def facts(self, planned, evaluator):
            return {"sigma": planned.choices["sigma"]}

    found = measure(Recipe(steps=[CountedBlur(sigma=sigma)]), CELLS[:2], draws=500)
    assert (found["sigma"], found.metric("sigma") in found.applicable) == (pytest.approx(2, abs=0.1), True)
