"""What a lesson says is true of the image beside it, and its sums hold as they are printed."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from augscope import Boxes, Recipe, Sample
from augscope.core.device import Device
from augscope.drawing.numbers import hundredths
from augscope.steps import Nms
from augscope.ui.pages.crop.lesson import CropLesson, attempts_of
from augscope.ui.pages.grid_mask.lesson import GridMaskLesson
from augscope.ui.pages.mask_pixel.lesson import MaskPixelLesson
from augscope.ui.pages.nms.lesson import NmsLesson
from augscope.ui.pages.nms.reasons import SuppressionReasons
from augscope.ui.pages.paste.lesson import PasteLesson
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import bundled
from augscope.ui.tabs.lesson import CROWDED_PHOTO
from augscope_ops.explain import box_overlaps
from tests.ui.test_lessons import GRID, drawn, frames

LESSONS = {
    "distorted_crop": CropLesson(),
    "grid_mask": GridMaskLesson(),
    "foreground_crop": MaskPixelLesson(),
    "nms": NmsLesson(),
    "cutmix": PasteLesson(),
}


def work_of(step, name, draw=0, **rules):
    photos = bundled("photos")
    trace = Recipe(steps=[step], **rules).trace(photos[photos.positions[name]], draw=draw, dataset=photos)
    return ComputedDraw(SimpleNamespace(subject=""), photos, trace, Device())


def drawn_labels(work):
    """The share of 4,000 draws on each mask label, and its share of the pixels."""
    labels = work.step.choose(work.sample, work.recipe.dice(0, "", 0, 4000), Device())["label"]
    counts = np.bincount(work.sample.mask.ravel())
    return np.bincount(labels, minlength=len(counts)) / 4000, counts / counts.sum()


def most_overlap(work, metric="iou", *, same_class=True):
    found = work.trace.result.detections
    pairs = (found.labels[:, None] == found.labels) == same_class
    return np.triu(box_overlaps(found.xyxy, found.xyxy, metric=metric) * pairs, 1).max()


def usual(work):
    return work_of({"op": "nms", "score_threshold": 0.05}, work.sample.name)


def found_objects(work):
    found, boxes = work.trace.result.detections, work.sample.boxes
    return ((box_overlaps(boxes.xyxy, found.xyxy) >= 0.5) & (boxes.labels[:, None] == found.labels)).any(1).sum()


def black(work):
    return (work.trace.result.image == 0).all(2).mean()


def own_pixels(work):
    return (work.trace.result.image == work.sample.image).all(2).mean()


CLAIMS = {
    "TensorFlow's defaults": lambda w: len(w.trace.result.boxes) < len(w.sample.boxes),
    "One whole object": lambda w: w.trace.shares.max() == 1 > w.trace.shares.min() and not w.trace.fell_back,
    "Silent fallback": lambda w: w.trace.result.size == w.sample.size,
    "Shapes that cannot fit": lambda w: [each.covered for each in attempts_of(w)] == [None] * 10,
    "Too fine": lambda w: abs(black(w) - 0.25) < 0.03 and w.trace.shares.min() > 0.5,
    "Hides an object": lambda w: len(w.trace.result.boxes) < len(w.sample.boxes),
    "The paper's r = 0.6": lambda w: abs(black(w) - 0.16) < 0.025,
    "r taken for ratio": lambda w: abs(black(w) - 0.36) < 0.025,
    "Any pixel": lambda w: np.allclose(*drawn_labels(w), atol=0.03),
    "Forced foreground": lambda w: np.allclose((s := drawn_labels(w))[0][1:], s[1][1:] / s[1][1:].sum(), atol=0.03),
    "Balanced": lambda w: np.ptp((s := drawn_labels(w))[0][1:][s[1][1:] > 0]) < 0.05,
    "A label that is absent": lambda w: np.allclose(*drawn_labels(w), atol=0.03),
    "Too strict": lambda w: found_objects(w) < found_objects(usual(w)),
    "Too lax": lambda w: most_overlap(w) > 0.5,
    "Across classes": lambda w: most_overlap(w, same_class=False) <= 0.5 < most_overlap(usual(w), same_class=False),
    "Nested boxes": lambda w: most_overlap(w, "ios") <= 0.5 < most_overlap(usual(w), "ios"),
    "Soft-NMS": lambda w: (w.trace.result.detections.scores < w.sample.detections.scores[w.outcome.kept]).any(),
    "All or nothing": lambda w: not 0.11 < own_pixels(w) < 0.9,
    "About half": lambda w: w.choice["lam"] + 0.02 < own_pixels(w) < 0.66,
    "Lopsided mosaic": lambda w: w.trace.result.boxes[w.trace.result.boxes.piece == 0].xyxy.max() < 0.21 * 800,
    "Order matters": lambda w: (
        list(w.trace.result.weights.values())[1] * np.prod(w.sample.size)
        < np.prod(w.outcome.layout.placements[1].shape)
    ),
}


@pytest.mark.parametrize("name", ["images/citrus.jpg", "images/living_room.jpg", "images/mountain.jpg"])
@pytest.mark.parametrize("op", LESSONS)
def test_a_presets_moral_is_shown_only_where_it_is_true_and_the_crowded_photo_shows_them_all(op, name):
    lesson, first = LESSONS[op], work_of({"op": op}, name)
    for preset in lesson.presets(first):
        work = work_of(preset.step, name, lesson.telling_draw(first, preset))
        if preset.holds(work.trace):
            assert not len(work.sample.boxes) or CLAIMS[preset.label](work), preset.label
        else:
            assert name != CROWDED_PHOTO, preset.label


def assert_sums_hold(text):
    """Work out each `a × b = c`, `1 - a = b` and the like from its digits. Return how many there were."""
    for latex, plain in {r"\times": "*", "×": "*", "^2": "**2", r"\approx": "≈", r"\%": "%"}.items():
        text = text.replace(latex, plain)
    text = re.sub(r"\\frac\{([\d *]+)\}\{([\d *]+)\}", r"(\1)/(\2)", text)
    sums = re.findall(r"(\d[\d.]* ?[*-][\d.*/() ]+?) ([=≈]) (\d+(?:\.(\d+))?)(%?)", text)
    for left, sign, right, decimals, percent in sums:
        slack = 1e-7 if sign == "=" else 0.5001 * 10 ** -len(decimals)
        assert abs(eval(left) * (100 if percent else 1) - float(right)) <= slack, (left, right)
    return len(sums)


@pytest.mark.parametrize("seed", range(12))
def test_printed_sums_hold(seed):
    for step, count in ((GRID, 3), ({"op": "mosaic", "size": 800}, 2), ({"op": "cutmix"}, 1)):
        lesson, work = LESSONS.get(step["op"], PasteLesson()), drawn(step, seed)
        texts = [*lesson.explanation(work), frames(lesson, work)[0].remark]
        assert assert_sums_hold(" ".join(texts)) == count
    shares = np.random.default_rng(seed).dirichlet(np.ones(4))
    assert sum(hundredths(shares)) == 100 and np.abs(hundredths(shares) - 100 * shares).max() < 1


def test_small_areas_are_not_printed_as_nothing():
    work = drawn({"op": "distorted_crop", "area_range": [0.0001, 0.0005]}, 1)
    assert "0.01% to 0.05% of the area" in CropLesson().explanation(work)[0]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (Nms(metric="ios"), "IoS 0.900 > 0.5. They share 9,000 of the 10,000 pixels of the smaller box."),
        (Nms(iou_threshold=0.4285), "IoU 0.429 > 0.4285. They share 9,000 of the 21,000 pixels that they cover."),
        (
            Nms(iou_threshold=0.3, metric="diou"),
            "21,000 pixels that they cover: an IoU of 0.429, less 0.067",
        ),
    ],
)
def test_an_overlap_is_explained_by_its_own_areas(step, said):
    found = Boxes.of([[0, 0, 200, 100], [110, 0, 210, 100]], scores=[0.9, 0.8])
    sample = Sample("a", np.zeros((300, 300, 3), np.uint8), detections=found)
    stage = Recipe(steps=[step]).trace(sample).stages[0]
    assert said in SuppressionReasons.of_step(step, stage.choice, sample, stage.outcome.kept).about(1)[0]
