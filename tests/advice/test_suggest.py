"""`suggest` finds shifts that were made without augscope's steps. benchmarks/advice.py proves them by training."""

import json

import cv2
import numpy as np
import pytest

from augscope import Boxes, DataError, Recipe, Sample, suggest
from augscope.advice.scale import ObjectSizes
from tests.advice.scenes import SIDE, blurred, field, saved, scene, training
from tests.commands import augscope

TRAIN = training()
RANDOM = np.random.default_rng(0)


def steps_of(suggestion):
    return {step.op: step for step in suggestion.recipe.steps}


def kinds_of(suggestion):
    return [finding.kind for finding in suggestion.findings]


def gap(suggestion, name):
    return next(each for each in suggestion.gaps if each.property == name)


def jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 25])[1], cv2.IMREAD_COLOR)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda image: image + RANDOM.normal(0, 12.75, image.shape), {"noise.sigma": 0.05}),
        (jpeg, {"jpeg.quality": 25}),
        (lambda image: image * [0.8, 1, 1], {"color.red": 0.8}),
        (lambda image: blurred(2)(image) * 0.5, {"color.value": 0.5, "blur.sigma": 2}),
    ],
    ids=["noise", "jpeg", "cast", "dark and blurred"],
)
def test_the_true_strength_lies_in_the_range_and_no_other_step_is_added(change, expected):
    found = suggest(TRAIN, field(change))
    assert list(steps_of(found)) == [name.partition(".")[0] for name in expected]
    for name, value in expected.items():
        op, _, parameter = name.partition(".")
        low, high = getattr(steps_of(found)[op], parameter)
        assert low < value < high and high / low < 4
        assert steps_of(found)[op].p < 1  # so that the originals stay covered
    assert found.gaps[0].covered_before < 0.3 and found.gaps[0].covered_after > 0.85


def test_a_second_sample_of_the_same_set_gets_nothing():
    start = Recipe(steps=[{"op": "flip", "p": 0.5}])
    found = suggest(TRAIN, field(), recipe=start)
    assert (found.recipe, found.findings) == (start, ())
    assert found.verdict.startswith("The field does not differ")


def test_a_field_that_is_both_darker_and_brighter_gets_a_range_on_both_sides():
    factors = iter(np.linspace(0.6, 1.3, 20))
    found = suggest(TRAIN, field(lambda image: image * next(factors)))
    assert gap(found, "brightness").covered_before < 0.5 < 0.85 < gap(found, "brightness").covered_after


def test_twelve_bit_images_get_noise_as_a_share_of_their_type():
    def deep(samples):
        return [Sample(each.name, each.image[..., :1].astype(np.uint16) * 16) for each in samples]

    found = suggest(deep(TRAIN), deep(field(lambda image: image + RANDOM.normal(0, 10, image.shape))))
    low, high = steps_of(found)["noise"].sigma
    assert low < 160 / 65535 < high < 3 * 160 / 65535


@pytest.mark.parametrize("channels", [1, 3])
def test_a_grey_camera_gets_no_saturation_at_all_and_no_other_step(channels):
    found = suggest(TRAIN, field(lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None].repeat(channels, 2)))
    (step,) = found.recipe.steps
    assert (step.op, step.saturation) == ("color", 0)


def test_dead_pixels_get_noise_and_no_blur():
    found = suggest(TRAIN, field(lambda image: image * (RANDOM.random((SIDE, SIDE, 1)) > 0.02)))
    assert "noise" in steps_of(found) and steps_of(found).keys().isdisjoint({"blur", "motion_blur", "downscale"})


def test_a_coarse_camera_gets_no_streaks():
    def coarse(image):
        return cv2.resize(cv2.resize(image, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA), (SIDE, SIDE))

    assert set(steps_of(suggest(TRAIN, field(coarse)))) in ({"downscale"}, {"blur"})


def test_other_content_is_named_with_its_images():
    stripes = [np.sin(np.arange(SIDE) / (3 + at / 10))[:, None, None] * np.full((1, SIDE, 3), 60) for at in range(20)]
    found = suggest(TRAIN, [Sample(f"fence{at}", (each + 150).astype(np.uint8)) for at, each in enumerate(stripes)])
    (finding,) = [each for each in found.findings if each.kind == "other_content"]
    assert finding.facts["images"][0].startswith("fence") and "other content" in found.verdict


def test_a_sharper_field_is_a_gap_that_no_step_closes():
    found = suggest([each.but(image=blurred(2)(each.image)) for each in TRAIN], field())
    assert "gap_left" in kinds_of(found) and "blur" not in steps_of(found)


def test_a_few_images_still_show_a_plain_shift_and_the_doubt_is_said():
    found = suggest(TRAIN, field(lambda image: image * 0.4, count=2))
    assert (list(steps_of(found)), "few_images" in kinds_of(found)) == (["color"], True)


def test_a_blur_that_would_wipe_out_a_class_is_weakened():
    found = suggest(training(specks=3), field(blurred(5)))
    (finding,) = [each for each in found.findings if each.kind == "strength_limited"]
    assert finding.facts["class"] == "speck"
    assert np.max(steps_of(found)["blur"].sigma) < 4
    assert "wipe out the class speck" in found.verdict and "gap_left" not in kinds_of(found)


@pytest.mark.parametrize("as_detections", [False, True])
def test_smaller_objects_get_a_scale(as_detections):
    far = [scene(seed, zoom=0.5) for seed in range(100, 120)]
    if as_detections:
        far = [each.but(boxes=Boxes.of(), detections=each.boxes) for each in far]
    found = suggest(TRAIN, far)
    low, high = steps_of(found)["affine"].scale
    assert low < 0.53 < high and gap(found, "object_size").covered_after > 0.85


def test_classes_that_all_shrink_alike_differ_even_where_the_images_vary_too_much_to_show_it():
    sizes = np.geomspace(0.02, 0.8, 14)
    assert not ObjectSizes(sizes, sizes * 0.6, np.geomspace(0.5, 2, 20)).differ()
    assert ObjectSizes(sizes, sizes * 0.6, np.geomspace(0.5, 0.7, 20)).differ()


def test_a_start_is_kept_and_gets_only_what_it_lacks_at_its_own_size():
    start = Recipe(seed=3, steps=[{"op": "resize", "size": 2 * SIDE}, {"op": "color", "value": [0.4, 1.2]}])
    found = suggest(TRAIN, field(lambda image: blurred(2)(image) * 0.6), recipe=start)
    *kept, added = found.recipe.steps
    assert (tuple(kept), found.recipe.seed, added.op) == (start.steps, 3, "blur")
    assert added.sigma[0] < 4 < added.sigma[1]


def test_an_ultralytics_file_gets_its_own_keys():
    start = Recipe.from_file("args.yaml", b"imgsz: 128\nhsv_v: 0.1  # mine\n")[0]
    found = suggest(TRAIN, field(lambda image: image * 0.5), recipe=start)
    name, value = found.lines.text.split(": ")
    assert (name, 0.5 < float(value) < 0.7) == ("hsv_v", True)
    assert found.recipe.settings_file == f"imgsz: 128\nhsv_v: {value}  # mine\n"


def test_a_model_ranks_the_gaps_by_their_cost():
    def model(image):
        """Finds the discs by a fixed grey level, which darkness defeats and noise does not."""
        grey = cv2.blur(image[..., 1], (3, 3))
        return {"mask": (grey < 110).astype(np.uint8)}

    masked = [Sample(each.name, each.image, (each.image[..., 1] < 110).astype(np.uint8)) for each in TRAIN]
    found = suggest(masked, field(lambda image: image * 0.6 + RANDOM.normal(0, 8, image.shape)), model=model)
    curves = {curve.op: curve for curve in found.curves}
    assert curves["color"].cost > 0.4 > 0.05 > curves["noise"].cost
    assert (found.gaps[0].property, curves["noise"].field_value) == ("brightness", pytest.approx(8 / 255, rel=0.3))


def test_the_command_takes_a_split_and_saves_the_recipe_and_a_report(tmp_path):
    saved(TRAIN, tmp_path / "set/train")
    saved(field(lambda image: image * 0.5), tmp_path / "set/val")
    out, report = tmp_path / "recipe.json", tmp_path / "report.html"
    ran = augscope("suggest", tmp_path / "set", "--like", "val", "--json", "--out", out, "--report", report)
    printed = json.loads(ran.out)
    assert (ran.status, Recipe.load(out)) == (0, Recipe.from_dict(printed["recipe"]))
    assert printed["images"] == {"train": 24, "field": 20}
    assert printed["gaps"][0].items() >= {"property": "brightness", "covered_before": 0, "covered_after": 1}.items()
    assert "darker" in report.read_text()
    assert augscope("suggest", tmp_path / "set", "--like", "val", "--out", out).status == 2


def test_a_field_inside_the_dataset_is_no_part_of_the_training_images_and_a_broken_file_is_named(tmp_path):
    saved(TRAIN, tmp_path / "images")
    folder = saved(field(), tmp_path / "new camera")
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:200])
    ran = augscope("suggest", tmp_path, "--like", folder, "--json")
    printed = json.loads(ran.out)
    assert (ran.status, printed["images"]) == (1, {"train": 24, "field": 20})
    assert [each["kind"] for each in printed["findings"] if "cut.png" in each["message"]] == ["unreadable"]


def test_a_split_that_is_missing_is_refused():
    with pytest.raises(DataError, match="no split 'val'"):
        suggest(TRAIN, "val")
