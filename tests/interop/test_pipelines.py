"""A pipeline stands wherever a recipe does."""

import json
import pickle
import random

import numpy as np
import pytest

import augscope
from augscope import Pipeline
from augscope.interop.pipelines import Tuning, changed_calls
from augscope.launch.served import APP_FOLDER, EXAMPLE_PIPELINE
from augscope.statistics import Axis, compare, measure, sweep
from tests.audit.functions import crop_resize_flip_normalise
from tests.audit.sets import scenes
from tests.commands import augscope as command

EXAMPLE, PHOTOS = f"{EXAMPLE_PIPELINE}:augment", APP_FOLDER / "sample_data/photos"


def left_part(image, boxes, labels, share=0.5):
    width = int(image.shape[1] * share)
    boxes[:, ::2] = boxes[:, ::2].clip(0, width)
    kept = boxes[:, 2] > boxes[:, 0]
    return {"image": image[:, :width], "boxes": boxes[kept], "labels": labels[kept]}


def lost_by_left_part(samples, share):
    return np.mean([x1 >= int(160 * share) for sample in samples for x1 in sample.boxes.xyxy[:, 0]])


def test_draws_repeat_by_seed_and_leave_the_global_generators_alone():
    pipeline, sample = Pipeline.of(crop_resize_flip_normalise), scenes()[0]
    state = random.getstate()
    first, again, other = (pipeline(sample, draw=draw) for draw in (3, 3, 4))
    assert np.array_equal(first.image, again.image) and not np.array_equal(first.image, other.image)
    assert not np.array_equal(first.image, pipeline.but(seed=1)(sample, draw=3).image)
    assert random.getstate() == state


def test_normalised_output_is_an_image_again():
    def normalise(image):
        return {"image": ((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)}

    sample = scenes()[0]
    assert np.array_equal(Pipeline.of(normalise)(sample).image, sample.image)


def test_statistics_count_the_draws_that_the_pipeline_makes():
    samples, pipeline = scenes(), Pipeline.of(crop_resize_flip_normalise)
    found = measure(crop_resize_flip_normalise, samples, draws=10)
    results = [pipeline(sample, draw=draw) for sample in samples for draw in range(10)]
    kept = np.mean([len(result.boxes) for result in results])
    assert (found["objects_per_image"], found["lost"]) == pytest.approx((kept, 1 - kept / 3))
    assert found["foreground"] == pytest.approx(np.mean([result.mask > 0 for result in results]), abs=1e-6)
    assert "padding" not in found.to_dict()


def test_labels_that_are_not_taken_are_named_and_not_counted_as_lost():
    found = measure(lambda image, mask: {"image": image, "mask": mask}, scenes(), draws=2).to_dict()
    assert (found["objects"], found["lost"]) == (0, 0) and "takes no boxes" in found["notices"][0]


def test_sweeps_and_comparisons_vary_its_arguments_print_short_and_convert():
    samples, pipeline = scenes(), Pipeline.of(left_part)
    expected = [lost_by_left_part(samples, share) for share in (0.2, 0.5, 1)]
    swept = sweep(left_part, samples, [Axis(0, "share", (0.2, 0.5, 1))], draws=2)
    assert swept.to_pandas().set_index("1.share")["lost"].tolist() == pytest.approx(expected)
    compared = compare(pipeline, Axis(0, "share").applied(pipeline, 0.2), samples, draws=2)
    assert compared.to_pandas().loc["lost", "change"] == pytest.approx(expected[0] - expected[1])
    assert compared.a.to_pandas().loc["lost", "value"] == pytest.approx(expected[1])
    assert compared.a.to_pandas("class")["lost"].mean() == pytest.approx(expected[1])
    for result in (swept, compared, compared.a):
        assert "Objects lost" in str(result) and f"{expected[1]:.1%}" in str(result) and len(str(result)) < 2500


def test_a_tuned_pipeline_pickles_and_gives_its_changed_call():
    tuned = Axis(0, "size").applied(Pipeline.of(EXAMPLE), 64)
    assert pickle.loads(pickle.dumps(tuned))(scenes()[0]).size == (64, 64)
    assert "functools.partial(augment, size=64)" in changed_calls(tuned)


def test_tuning_outlasts_a_saved_file_unless_that_sets_the_same_argument(tmp_path):
    path, code = tmp_path / "own.py", "def augment(image, gain={}, bias=0):\n    return image * gain + bias\n"
    path.write_text(code.format(1))
    pipeline = Pipeline.of(f"{path}:augment")
    tuning = Tuning.of(pipeline.but(steps=[pipeline.steps[0].but(gain=3, bias=5)]))
    path.write_text(code.format(20))
    (step,) = tuning.applied(Pipeline.of(f"{path}:augment")).steps
    assert (step.gain, step.bias) == (20, 5)


def test_the_commands_take_a_pipeline(tmp_path):
    ran = command("stats", EXAMPLE, PHOTOS, "--draws", 1, "--json")
    found = json.loads(ran.out)
    assert ran.status == 0 and 0 < found["lost"] < 0.5 and "outlines" in found["notices"][0]

    ran = command("apply", EXAMPLE, PHOTOS, tmp_path / "out", "--format", "yolo")
    written = augscope.load_dataset(tmp_path / "out")
    assert ran.status == 0 and "takes no outlines" in ran.err
    assert len(written) == found["samples"] and written[0].size == written[0].mask.shape == (384, 384)
    assert sum(len(each.boxes) for each in written) == round(found["objects_per_image"] * len(written))

    ran = command("export", EXAMPLE)
    assert ran.status == 2 and "is code already" in ran.err


def test_boxes_keep_their_classes_in_a_function_that_takes_none():
    def boxes_only(image, boxes):
        return {**left_part(image, boxes, np.zeros(len(boxes))), "labels": None}

    results = [[Pipeline.of(code)(each).boxes.labels.tolist() for each in scenes()] for code in (boxes_only, left_part)]
    assert results[0] == results[1] != [[0, 1, 2]] * 3


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("boxes", lambda boxes: boxes[:, [2, 1, 0, 3]], "second corner"),
        ("boxes", lambda boxes: boxes * np.nan, "not a number"),
        ("labels", lambda labels: labels + 0.5, "fractions"),
        ("mask", lambda mask: mask / 255, "divided by 255"),
    ],
)
def test_labels_that_would_be_lost_on_the_way_back_are_an_error(name, change, message):
    def spoil(image, mask, boxes, labels):
        given = {"image": image, "mask": mask, "boxes": boxes, "labels": labels}
        return given | {name: change(given[name])}

    with pytest.raises(augscope.AugscopeError, match=message):
        Pipeline.of(spoil)(scenes()[0])


def test_renumbered_classes_and_filler_rows_change_no_count():
    def for_torchvision(image, boxes, labels):
        kept = left_part(image, boxes, labels + 1)
        boxes, labels = np.pad(kept["boxes"], [(0, 3), (0, 0)]), np.append(kept["labels"], [-1] * 3)
        return kept | {"boxes": boxes, "labels": labels}

    samples = [sample.but(boxes=sample.boxes.but(labels=sample.boxes.labels * 2)) for sample in scenes()]
    plain, found = (measure(each, samples, draws=1) for each in (left_part, for_torchvision))
    assert 0 < found["lost"] == plain["lost"] and found["objects_per_image"] == plain["objects_per_image"]


def test_values_a_little_past_the_range_are_clipped_and_not_taken_for_normalised():
    sample = scenes()[0]
    result = Pipeline.of(lambda image: image / 255 * 1.4 - 0.1)(sample)
    assert np.abs(result.image - (sample.image * 1.4 - 25.5).clip(0, 255)).max() <= 1


@pytest.mark.parametrize("given", [PHOTOS, scenes()[0]])
def test_what_is_no_dataset_is_named(given):
    with pytest.raises(augscope.DataError, match="expected a dataset"):
        augscope.audit(left_part, given)
    assert len(repr(given)) < 200
