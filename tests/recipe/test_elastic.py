"""Quarter turns and elastic bends. `test_shapes_follow` has them in chains with other steps."""

import cv2
import numpy as np
import pytest

from augscope import Boxes, Recipe, RecipeError, Sample
from augscope.plan.render import Renderer
from augscope.statistics import measure
from tests.recipe.test_one_rule import Bitmap
from tests.recipe.test_shapes_follow import PAINTED, drawn


def ramps(*extents):
    """Each pixel holds its own coordinates, x first."""
    image = np.stack(np.indices(extents)[::-1], -1).astype(np.float32) + 0.5
    return Sample("ramps", image, kind="image" if len(extents) == 2 else "volume")


def elastic(**fields):
    return Recipe(steps=[{"op": "elastic", **fields}])


@pytest.mark.parametrize("turns", range(-1, 5))
def test_quarter_turns_are_numpys(turns):
    sample = PAINTED[0]
    result = Recipe(steps=[{"op": "rotate90", "turns": turns}])(sample)
    np.testing.assert_equal((result.image, result.mask), (np.rot90(sample.image, turns), np.rot90(sample.mask, turns)))
    outline = drawn(sample.boxes.segments[0], sample.size)
    np.testing.assert_equal(drawn(result.boxes.segments[0], result.size), np.rot90(outline, turns))


def test_a_turned_volume_stays_where_it_was_in_the_world():
    volume = ramps(3, 4, 5).but(affine=np.diag([2.0, 3, 4, 1]))
    result = Recipe(steps=[{"op": "rotate90"}])(volume)
    assert result.affine @ (3, 1, 2, 1) == pytest.approx(volume.affine @ (*result.image[2, 1, 3] - 0.5, 1))


@pytest.mark.parametrize("extents", [(200, 300), (40, 64, 80)])
@pytest.mark.parametrize("strength", [0, 1, 3])
def test_strength_is_the_root_mean_square_displacement(extents, strength):
    sample = ramps(*extents)
    shifts = elastic(strength=strength, smoothness=10)(sample).image - sample.image
    squares = (shifts**2).reshape(-1, len(extents)).mean(0)
    assert np.sqrt(squares.sum()) == pytest.approx(strength, rel=0.05)
    assert squares.min() >= 0.1 * strength**2


@pytest.mark.parametrize("extents", [(90, 120), (3, 200), (12, 30, 40)])
@pytest.mark.parametrize(("strength", "smoothness"), [(0.5, 1), (6, 2), (20, 8), (500, 30)])
def test_nothing_folds_and_nothing_is_padded(extents, strength, smoothness):
    for draw in range(3):
        places = elastic(strength=strength, smoothness=smoothness)(ramps(*extents), draw=draw).image
        jacobians = np.stack(np.gradient(places, axis=tuple(range(len(extents))))[::-1], -1)
        assert np.linalg.det(jacobians).min() > 0
        assert places.min() > 0.499


def test_a_strength_that_would_fold_is_lowered_and_reported():
    trace = elastic(strength=100).trace(ramps(40, 40))
    assert (trace.fell_back, [finding.kind for finding in trace.findings]) == (True, ["fell_back"])


@pytest.mark.parametrize("draw", range(4))
def test_every_kind_of_label_stays_within_a_pixel_of_its_pixels(draw):
    mask, corners = np.zeros((160, 200), np.uint8), np.array([(130, 90), (180, 110), (168, 140), (118, 120)], float)
    mask[10:70, 10:90], mask[90:150, 20:80], mask[15:60, 120:190] = 1, 2, 3
    mask[110:130, 40:60] = 0
    turned = Boxes.of([[118, 90, 180, 140]], outlines=[[corners]])
    mask[drawn(turned.segments[0], mask.shape) > 0] = 4
    outline = Boxes.of([[0, 0, 1, 1]], outlines=[[[(120, 15), (190, 15), (190, 60), (120, 60)]]]).segments[0]
    keypoints = np.dstack([np.random.default_rng(draw).uniform(5, 150, (4, 5, 2)), np.full((4, 5), 2)])
    boxes = Boxes.of(
        [[10, 10, 90, 70], [20, 90, 80, 150], [120, 15, 190, 60], [118, 90, 180, 140]],
        segments=[None, Bitmap(mask == 2), outline, None],
        keypoints=keypoints,
        corners=[*np.full((3, 4, 2), np.nan), corners],
    )
    sample = ramps(160, 200).but(mask=mask, boxes=boxes, detections=boxes)
    result = elastic(strength=6, smoothness=12)(sample, draw=draw)

    for label, box in enumerate(result.boxes.xyxy, 1):
        pixels = np.argwhere(result.mask == label)[:, ::-1]
        assert box == pytest.approx([*pixels.min(0), *pixels.max(0) + 1], abs=1.5 if label == 4 else 1)
    assert result.detections.xyxy[0] == pytest.approx(result.boxes.xyxy[0])
    np.testing.assert_equal(drawn(result.boxes.segments[1], mask.shape), result.mask == 2)
    (ring,) = result.boxes.outlines[2]
    for y, x in np.argwhere(
        (result.mask == 3) != drawn(Boxes.of([[0] * 4], outlines=[[ring]]).segments[0], mask.shape)
    ):
        assert abs(cv2.pointPolygonTest(ring.astype(np.float32), (x + 0.5, y + 0.5), True)) < 1
    rotated = result.boxes.corners[3].astype(np.float32)
    assert min(cv2.pointPolygonTest(rotated, (x + 0.5, y + 0.5), True) for y, x in np.argwhere(result.mask == 4)) > -1
    x, y = (result.boxes.keypoints[..., axis].astype(np.float32) - 0.5 for axis in range(2))
    assert cv2.remap(result.image, x, y, cv2.INTER_LINEAR) == pytest.approx(keypoints[..., :2], abs=0.1)


def test_a_volumes_boxes_enclose_all_slices_and_its_keypoints_are_refused():
    mask = np.zeros((16, 48, 48), np.uint8)
    mask[:, 10:30, 15:35] = 1
    volume = ramps(16, 48, 48).but(mask=mask, boxes=Boxes.of([[15, 10, 35, 30]]))
    result = elastic(strength=2)(volume)
    pixels = np.argwhere(result.mask)[:, :0:-1]
    assert result.boxes.xyxy[0] == pytest.approx([*pixels.min(0), *pixels.max(0) + 1], abs=1)
    with pytest.raises(RecipeError, match=r"elastic.*keypoints"):
        elastic()(volume.but(boxes=Boxes.of([[15, 10, 35, 30]], keypoints=[[(20, 20, 2)]])))


def test_mixing_weights_and_pieces_outlast_a_bend():
    steps = [{"op": "mosaic"}, {"op": "elastic"}, {"op": "elastic"}, {"op": "distorted_crop", "area_range": [0.5, 0.7]}]
    result = Recipe(steps=steps)(PAINTED[0], dataset=PAINTED)
    for name, weight in result.weights.items():
        assert weight == pytest.approx(np.mean(np.rint(result.image[..., 2]) == int(name[0])), abs=0.08)
    assert len(result.pieces) == 4
    assert [result.pieces[at].name for at in result.boxes.piece] == [
        f"{each // 10}.png" for each in result.boxes.labels
    ]


def test_its_statistics_read_no_pixel(monkeypatch):
    monkeypatch.delattr(Renderer, "image")
    monkeypatch.delattr(Renderer, "mask")
    assert measure(elastic(p=0.5), PAINTED, draws=6)["lost"] == 0


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize("extents", [(30, 40), (8, 12, 16)])
def test_the_gpu_gives_the_same_result(extents):
    image = np.random.default_rng(0).integers(0, 256, (*extents, 3), np.uint8)
    sample = ramps(*extents).but(image=image, mask=image[..., 0] % 3, mask_classes={1: "left", 2: "right"})
    recipe = Recipe(steps=[{"op": "elastic", "strength": 2}, {"op": "rotate90"}, {"op": "flip"}, {"op": "elastic"}])
    cpu, gpu = recipe(sample), recipe(sample, device="gpu")
    np.testing.assert_equal((cpu.image, cpu.mask), (gpu.image, gpu.mask))
