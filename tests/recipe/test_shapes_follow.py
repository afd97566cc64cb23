"""Through every step, each kind of label lies where its pixels went."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope import Boxes, Recipe, RecipeError, Sample
from augscope.core.boxes import area
from augscope.core.shapes import Outline, Skeleton
from augscope.steps import STEPS, PixelStep

SIZE = 96, 128
SKELETON = Skeleton(("nose", "left_eye", "right_eye"))


def painted(number):
    """Two turned rectangles with keypoints. Each pixel holds its own x and y, its sample's number, and 1."""
    rng, mask, corners = np.random.default_rng(number), np.zeros(SIZE, np.uint8), []
    for column in range(2):
        centre = 32.0 + 64 * column, rng.uniform(32, 64)
        corners.append(cv2.boxPoints((centre, rng.uniform(26, 40, 2).tolist(), rng.uniform(0, 90))).astype(float))
        bitmap, (x1, y1, x2, y2) = Outline(corners[-1:]).patch()
        mask[int(y1) : int(y2), int(x1) : int(x2)][bitmap] = 10 * number + column
    corners, labels, (y, x) = np.array(corners), [10 * number, 10 * number + 1], np.indices(SIZE) + 0.5
    keypoints = np.dstack([corners.mean(1, keepdims=True) + np.array([(0, 6), (7, -4), (-7, -4)]), np.full((2, 3), 2)])
    xyxy, outlines = np.hstack([corners.min(1), corners.max(1)]), corners[:, None]
    boxes = Boxes.of(xyxy, labels, keypoints=keypoints, corners=corners, outlines=outlines)
    image = np.dstack([x, y, np.full(SIZE, number), np.ones(SIZE)]).astype(np.float32)
    return Sample(f"{number}.png", image, mask, boxes, skeletons=dict.fromkeys(labels, SKELETON), ignore_label=255)


PAINTED = [painted(number) for number in range(1, 7)]
ALONE = [
    {"op": "distorted_crop", "area_range": [0.4, 1]},
    {"op": "foreground_crop", "size": [80, 110], "pad": True},
    {"op": "grid_mask", "tile": [20, 40], "ratio": [0.2, 0.6], "angle": [0, 6]},
    {"op": "erase", "count": [1, 3], "area_range": [0.02, 0.15]},
    {"op": "resize", "size": [130, 110]},
    {"op": "flip", "p": 0.7},
    {"op": "flip", "axis": "vertical"},
    {"op": "affine", "degrees": [-180, 180], "scale": [0.8, 1.4], "shear_x": [-10, 10], "translate_x": [-0.2, 0.2]},
    {"op": "affine", "perspective": [-0.001, 0.001], "translate_y": [-0.2, 0.2], "size": [110, 120], "p": 0.8},
    {"op": "letterbox", "size": [140, 120], "fill": 0},
    {"op": "letterbox", "size": 120, "scale": [0.8, 1.5], "place": "random", "fill": 0},
    {"op": "color"},
    {"op": "rotate90", "turns": [0, 3]},
    {"op": "elastic", "strength": [0, 5], "smoothness": 16, "p": 0.9},
]
MIXING = [
    {"op": "cutmix"},
    {"op": "mosaic", "size": [200, 240]},
    {"op": "yolo_mosaic", "size": 120, "fill": 0},
    {"op": "copy_paste", "share": [0.5, 1]},
    {"op": "yolo_cutmix", "min_share": 0},
    {"op": "paste", "regions": [{}, {"source": 1, "in_anchor": [5, 9], "shape": [60, 60], "out_anchor": [10, 40]}]},
]
CHAINS = st.tuples(
    *(st.lists(st.sampled_from(steps), max_size=most) for steps, most in ((ALONE, 1), (MIXING, 1), (ALONE, 2)))
).map(lambda parts: [step for part in parts for step in part])


def test_every_step_is_tried():
    moving = {op for op, step in STEPS.items() if not issubclass(step, PixelStep)}
    assert {step["op"] for step in ALONE + MIXING} >= moving - {"nms", "mixup"}


def drawn(segment, size):
    canvas, (bitmap, (x1, y1, x2, y2)) = np.zeros(size, np.uint8), segment.patch()
    canvas[int(y1) : int(y2), int(x1) : int(x2)] = bitmap[: size[0] - int(y1), : size[1] - int(x1)]
    return canvas


def core(bitmap, depth=3):
    """A bitmap without its rim, which each resampling may move by half a pixel."""
    return cv2.erode(bitmap.astype(np.uint8), np.ones((2 * depth + 1,) * 2), borderValue=0) > 0


@settings(max_examples=150)
@given(CHAINS, st.integers(0, 99), st.sampled_from(["corners", "outline", "shape"]))
def test_labels_lie_on_their_pixels(steps, draw, box_from):
    result = Recipe(steps=steps, box_from=box_from)(PAINTED[0], draw=draw, dataset=PAINTED)
    boxes, shows = result.boxes, result.image[..., 3] > 0.999
    assert {label for label in range(10, 62) if core((result.mask == label) & shows).any()} <= set(boxes.labels)
    for row, label in enumerate(boxes.labels):
        own, outline, source = result.mask == label, drawn(boxes.segments[row], result.size), PAINTED[label // 10 - 1]
        assert not (core(own) & (outline == 0)).any()
        assert not (core(outline) & ~own).any()
        for ring in boxes.outlines[row]:
            assert not (core(drawn(Outline([ring]), result.size)) & ~own).any()
        if not core(own).any():
            continue
        inside = np.argwhere(core(own))[:, ::-1] + 0.5
        assert (boxes.xyxy[row, :2] <= inside).all() & (inside <= boxes.xyxy[row, 2:]).all()
        assert not (core(own) & (drawn(Outline([boxes.corners[row]]), result.size) == 0)).any()
        if box_from != "corners" and boxes.visible[row] == 1:
            pixels = np.argwhere(own)[:, ::-1]
            assert boxes.xyxy[row] == pytest.approx([*pixels.min(0), *pixels.max(0) + 1], abs=4)
        (ax, ay), (bx, by) = boxes.corners[row, 1:3] - boxes.corners[row, :2]
        order = [0, 2, 1] if ax * by - ay * bx < 0 else [0, 1, 2]
        for (x, y, visibility), was in zip(
            boxes.keypoints[row], source.boxes.keypoints[label % 10, order], strict=True
        ):
            if visibility and core(own & shows)[int(y) : int(y) + 1, int(x) : int(x) + 1].any():
                assert result.image[int(y), int(x), :3] == pytest.approx([*was[:2], label // 10], abs=1.5)
            elif not visibility:
                assert not (core(own & shows) & (np.abs(result.image[..., :2] - was[:2]).max(2) < 0.7)).any()


@settings(max_examples=60)
@given(
    CHAINS.filter(lambda steps: not any({"perspective", "strength"} & step.keys() for step in steps)),
    st.integers(0, 99),
)
def test_a_share_by_mask_is_that_of_the_pixels_which_show(steps, draw):
    result = Recipe(steps=steps, visible_by="mask")(PAINTED[0], draw=draw, dataset=PAINTED)
    for label, corners, visible in zip(result.boxes.labels, result.boxes.corners, result.boxes.visible, strict=True):
        shown = np.count_nonzero((result.mask == label) & (result.image[..., 3] > 0.5))
        assert visible == pytest.approx(shown / cv2.contourArea(corners.astype(np.float32)), abs=0.12)


def test_a_turned_box_encloses_its_corners_or_its_outline():
    diamond = [[40, 20], [60, 40], [40, 60], [20, 40]]
    sample = Sample("a", np.zeros((80, 80, 3), np.uint8), boxes=Boxes.of([[20, 20, 60, 60]], outlines=[[diamond]]))
    turn = [{"op": "affine", "degrees": 45}]
    areas = [area(Recipe(steps=turn, box_from=by)(sample).boxes.xyxy)[0] for by in ("corners", "outline")]
    assert areas == pytest.approx([3200, 800])


@pytest.mark.parametrize("draw", range(6))
def test_a_paste_beside_an_outline_leaves_its_box_around_it(draw):
    steps = [{"op": "copy_paste"}, {"op": "affine", "degrees": [-30, 30], "size": 600, "scale": 4}]
    boxes = Recipe(steps=steps, box_from="outline")(PAINTED[0], draw=draw, dataset=PAINTED).boxes
    outlined = [(box, np.vstack(rings)) for box, rings in zip(boxes.xyxy, boxes.outlines, strict=True) if rings]
    assert outlined
    for box, points in outlined:
        assert box == pytest.approx([*points.min(0), *points.max(0)], abs=0.5)


def test_a_quarter_turn_is_counter_clockwise_and_exact():
    result = Recipe(steps=[{"op": "affine", "degrees": 90, "size": SIZE[::-1]}])(PAINTED[0])
    np.testing.assert_equal((result.image, result.mask), (np.rot90(PAINTED[0].image), np.rot90(PAINTED[0].mask)))


@pytest.mark.parametrize(
    "step", [{"op": "affine", "scale": 0.5, "fill": 7}, {"op": "letterbox", "size": 99, "fill": 7}]
)
def test_padding_is_the_fill_and_the_ignore_label(step):
    result = Recipe(steps=[step])(PAINTED[0])
    assert (result.image[0, 0].tolist(), result.mask[0, 0]) == ([7] * 4, 255)


def test_mixup_blends_by_its_weights_and_keeps_the_objects_of_both():
    result = Recipe(steps=[{"op": "mixup"}])(PAINTED[0], draw=3, dataset=PAINTED)
    blend = sum(int(name[0]) * weight for name, weight in result.weights.items())
    assert (result.image[5, 5, 2], len(result.boxes), sum(result.weights.values())) == pytest.approx((blend, 4, 1))


def test_colour_after_a_blend_is_no_blend_of_colours():
    pair = [Sample(str(at), np.full((4, 4, 3), rgb, np.uint8)) for at, rgb in enumerate([(200, 0, 0), (0, 200, 0)])]
    mixup, grey = {"op": "mixup", "alpha": 100}, {"op": "color", "saturation": 0}
    after, before = (Recipe(steps=steps)(pair[0], dataset=pair).image for steps in ([mixup, grey], [grey, mixup]))
    assert (after.max() < 130, before.min()) == (True, 200)


@pytest.mark.parametrize("step", [*ALONE, *MIXING, {"op": "mixup"}], ids=lambda step: step["op"])
def test_each_frame_of_a_clip_is_treated_as_an_image_is(step):
    if step["op"] == "foreground_crop":
        step = step | {"op": "foreground_crop", "foreground_share": 0, "size": 200, "pad": False}
    clips = [
        each.but(image=np.stack([each.image] * 2), mask=np.stack([each.mask] * 2), kind="clip") for each in PAINTED
    ]
    clip, still = (Recipe(steps=[step])(each[0], draw=1, dataset=each) for each in (clips, PAINTED))
    np.testing.assert_equal((clip.image[1], clip.mask[1], clip.boxes.xyxy), (still.image, still.mask, still.boxes.xyxy))


def test_depth_is_flipped_in_a_volume_and_refused_in_an_image():
    recipe, voxels = Recipe(steps=[{"op": "flip", "axis": "depth"}]), np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    result = recipe(Sample("a", voxels[..., None], voxels, kind="volume"))
    np.testing.assert_equal((result.image[..., 0], result.mask), (voxels[::-1], voxels[::-1]))
    with pytest.raises(RecipeError, match="depth"):
        recipe(PAINTED[0])


@pytest.mark.parametrize("op", ["cutmix", "mosaic", "yolo_mosaic", "mixup"])
def test_white_stays_white_when_8_and_16_bits_are_mixed(op):
    pair = [Sample(kind, np.full((40, 40, 3), np.iinfo(kind).max, kind)) for kind in ("uint16", "uint8")]
    recipe = Recipe(steps=[{"op": op} | ({"size": 40, "centre": 0.5} if "mosaic" in op else {})])
    assert {value for sample in pair for value in np.unique(recipe(sample, dataset=pair).image)} == {65535}


def test_partners_come_from_the_samples_own_split():
    samples = [each.but(split="val" if at % 2 else "train") for at, each in enumerate(PAINTED)]
    for at, sample in enumerate(samples):
        result = Recipe(steps=[MIXING[1]])(sample, dataset=samples)
        assert set(result.weights) == {each.name for each in samples[at % 2 :: 2]}
