"""By default a box encloses what is left of its object's shape, and masks and partners teach nothing false."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest

from augscope import Boxes, Recipe, RecipeError, Sample, load_dataset, render_batch
from augscope.core.sample import SampleList
from augscope.plan import Node
from augscope.statistics import measure
from augscope.steps import Step
from tests.formats.making import SAMPLE_DATA

ROD = [(20, 22), (22, 20), (80, 78), (78, 80)]
BLANK = np.zeros((100, 100, 3), np.uint8)


@dataclass
class Bitmap:
    pixels: np.ndarray

    def patch(self):
        return self.pixels, (0, 0, *self.pixels.shape[::-1])


def rod(kind):
    pixels = cv2.fillPoly(np.zeros((100, 100), np.uint8), [np.array(ROD)], 1) > 0
    shapes = {"outline": {"outlines": [[ROD]]}, "rotated": {"corners": [ROD]}, "bitmap": {"segments": [Bitmap(pixels)]}}
    return Sample("rod", BLANK, boxes=Boxes.of([[20, 20, 80, 80]], **shapes[kind]))


def window(x1, y1, x2, y2):
    return {"op": "paste", "size": [y2 - y1, x2 - x1], "regions": [{"in_anchor": [y1, x1]}]}


KINDS = pytest.mark.parametrize("kind", ["outline", "rotated", "bitmap"])


@KINDS
def test_a_turned_rod_gets_a_thin_box(kind):
    ((x1, y1, x2, y2),) = Recipe(steps=[{"op": "affine", "degrees": 45}])(rod(kind)).boxes.xyxy
    assert (x2 - x1, y2 - y1) == pytest.approx((82, 3.5), abs=1.5)


@KINDS
def test_a_crop_of_an_empty_corner_of_a_box_loses_the_object(kind):
    recipe = Recipe(steps=[window(55, 0, 100, 45)])
    assert (len(recipe(rod(kind)).boxes), measure(recipe, [rod(kind)], draws=2)["lost"]) == (0, 1)


def test_a_hole_is_no_part_of_a_bitmap():
    ring = np.zeros((100, 100), bool)
    ring[10:90, 10:90], ring[20:80, 20:80] = True, False
    sample = Sample("ring", BLANK, boxes=Boxes.of([[10, 10, 90, 90]], segments=[Bitmap(ring)]))
    assert not len(Recipe(steps=[window(30, 30, 70, 70)])(sample).boxes)
    assert Recipe(steps=[window(0, 30, 70, 70)])(sample).boxes.xyxy.tolist() == [[10, 0, 20, 40]]


def test_an_object_whose_pixels_are_all_blanked_is_lost():
    bars = [[(x, 0), (x + 5, 0), (x + 5, 5), (x, 5)] for x in (0, 20)]
    sample = Sample("bars", BLANK, boxes=Boxes.of([[0, 0, 25, 5]], outlines=[bars]))
    assert not len(Recipe(steps=[{"op": "grid_mask", "tile": 20}])(sample).boxes)


@pytest.mark.parametrize("step", [{"op": "color", "value": 0.5}, {"op": "erase", "area_range": [0.01, 0.02]}])
def test_a_box_that_nothing_moves_stays_as_it_was_labelled(step):
    sample = Sample("rod", BLANK, boxes=Boxes.of([[15, 15, 85, 85]], outlines=[[ROD]]))
    assert Recipe(steps=[step])(sample).boxes.xyxy.tolist() == [[15, 15, 85, 85]]


@pytest.mark.parametrize(
    "step",
    [
        {"op": "affine", "degrees": [-45, 45], "scale": [0.05, 3]},
        {"op": "distorted_crop"},
        {"op": "erase", "count": 3},
        {"op": "elastic"},
    ],
    ids=lambda step: step["op"],
)
def test_statistics_count_the_objects_that_calls_keep_and_each_has_a_pixel(step):
    photos = load_dataset(SAMPLE_DATA / "photos")
    coins, recipe = photos[photos.positions["images/coins.jpg"]], Recipe(steps=[step, {"op": "resize", "size": 96}])
    results = [recipe(coins, draw=draw) for draw in range(12)]
    assert all(segment.patch()[0].any() for result in results for segment in result.boxes.segments)
    kept = np.mean([len(result.boxes) for result in results]) / len(coins.boxes)
    assert measure(recipe, [coins], draws=12)["lost"] == pytest.approx(1 - kept)


def test_long_thin_boxes_are_dropped_from_the_aspect_ratio_on():
    sample = Sample("a", BLANK, boxes=Boxes.of([[0, 0, 100, 1], [0, 0, 99, 1], [0, 0, 0.5, 60]]))
    assert Recipe(steps=[{"op": "flip"}], max_aspect_ratio=100)(sample).boxes.rows.tolist() == [1]


def pasted_over(ring, x1, y1, x2, y2):
    region = {"in_anchor": [0, 0], "shape": [y2 - y1, x2 - x1], "out_anchor": [y1, x1], "source": 1}
    sample = Sample("a", BLANK, boxes=Boxes.of([[*np.min(ring, 0), *np.max(ring, 0)]], outlines=[[ring]]))
    result = Recipe(steps=[{"op": "paste", "regions": [{}, region]}])(sample, dataset=[sample, Sample("b", BLANK)])
    return result.boxes.outlines[0]


def test_a_paste_leaves_a_far_outline_as_it_was():
    ring = [[70, 10], [90, 15], [85, 90], [72, 80]]
    assert [each.tolist() for each in pasted_over(ring, 5, 30, 40, 60)] == [ring]


def test_a_paste_bites_into_an_outline_and_does_not_divide_it():
    (ring,) = pasted_over([[20, 10], [90, 10], [90, 90], [20, 90]], 5, 30, 40, 60)
    assert cv2.contourArea(ring.astype(np.float32)) == 70 * 80 - 20 * 30


def test_an_outline_around_a_paste_keeps_its_area():
    rings = pasted_over([[10, 10], [90, 10], [90, 90], [10, 90]], 30, 30, 60, 60)
    assert sum(cv2.contourArea(ring.astype(np.float32)) for ring in rings) == 80 * 80 - 30 * 30


@pytest.mark.parametrize(
    "step",
    [
        {"op": "foreground_crop", "size": 300, "pad": True},
        {"op": "mosaic", "size": 400, "fit": False},
        {"op": "paste", "size": 300},
        {"op": "cutmix", "alpha": 100},
    ],
    ids=lambda step: step["op"],
)
def test_what_no_mask_covers_gets_the_ignore_label(step):
    sample = Sample("a", BLANK, np.ones((100, 100), np.uint8), ignore_label=255)
    result = Recipe(steps=[step])(sample, dataset=[sample, Sample("no mask", BLANK)])
    assert np.unique(result.mask).tolist() == [1, 255]


def test_slices_beyond_a_volume_get_the_ignore_label():
    ones = np.ones((4, 20, 20), np.uint8)
    sample = Sample("a", ones[..., None], ones, kind="volume", ignore_label=9)
    result = Recipe(steps=[{"op": "foreground_crop", "size": [12, 2, 2], "pad": True}])(sample)
    assert np.unique(result.mask).tolist() == [1, 9]


def test_an_image_that_no_label_file_mentions_is_never_a_partner():
    class PartlyLabelled(SampleList):
        unknown_labels = frozenset({1, 2, 4})

    dataset = PartlyLabelled([Sample(str(at), BLANK, split="test" if at == 4 else "train") for at in range(5)])
    recipe = Recipe(steps=[{"op": "mosaic"}])
    mixed = [
        {name for draw in range(8) for name in recipe(each, draw=draw, dataset=dataset).weights} for each in dataset
    ]
    assert mixed == [{"0", "3"}, {"1", "0", "3"}, {"2", "0", "3"}, {"0", "3"}, {"4"}]


CLASSES = {0: "cat", 1: "dog", 2: "bird"}
PETS = [Sample(f"{label}.png", BLANK + label, classes=CLASSES, image_labels=(label,)) for label in (0, 1)]


@pytest.mark.parametrize("op", ["mixup", "cutmix", "mosaic"])
def test_soft_targets_are_the_mixing_weights(op):
    batch = render_batch(Recipe(steps=[{"op": op}, {"op": "flip"}]), PETS, dataset=PETS, device="cpu")
    for target, result in zip(batch.targets, batch.samples, strict=True):
        assert target == pytest.approx([result.weights["0.png"], result.weights["1.png"], 0])
        assert result.image_labels == tuple(np.argsort(-target)[:2])
    if op != "mixup":
        assert batch.targets[:, 1] == pytest.approx(batch.images.mean((1, 2, 3)))


def test_without_mixing_a_target_is_the_images_own_class():
    recipe = Recipe(steps=[{"op": "letterbox", "size": [40, 90]}])
    assert render_batch(recipe, PETS, device="cpu").targets.tolist() == [[1, 0, 0], [0, 1, 0]]
    assert render_batch(recipe, [Sample("a", BLANK)], device="cpu").targets is None


def test_a_node_that_nothing_knows_is_refused():
    class Strange(Node):
        def __init__(self, child):
            self.children, self.size, self.depth, self.hides = [child], child.size, child.depth, False

    class Estrange(Step):
        def plan(self, source, choices, context):
            return Strange(source)

    with pytest.raises(RecipeError, match="Strange"):
        Recipe(steps=[Estrange()])(rod("outline"))


def test_yolos_cutmix_pastes_only_beside_the_objects():
    own = Sample("own", BLANK, boxes=Boxes.of([[40, 40, 60, 60]]))
    other = Sample("other", BLANK + 1, boxes=Boxes.of([[0, 0, 30, 30], [70, 70, 100, 100]], [1, 1]))
    results = [Recipe(steps=[{"op": "yolo_cutmix"}])(own, draw=draw, dataset=[own, other]) for draw in range(60)]
    assert 5 < sum(result.image.any() for result in results) < 40
    for result in results:
        assert not result.image[40:60, 40:60].any()
        assert result.image.any() == (len(result.boxes) > 1)
        assert result.boxes.visible.min() >= 0.1


@pytest.mark.parametrize(("dtype", "grey"), [("uint8", 114), ("uint16", 114 * 257), ("float32", 114 / 255)])
@pytest.mark.parametrize("step", [{"op": "letterbox", "size": [40, 90]}, {"op": "yolo_mosaic", "size": [40, 90]}])
def test_padding_is_grey_in_every_type(step, dtype, grey):
    sample = Sample("a", BLANK.astype(dtype))
    assert Recipe(steps=[step])(sample, dataset=[sample]).image.max() == pytest.approx(grey)


def test_a_list_of_samples_still_knows_which_no_label_file_mentions(tmp_path):
    for part in ("images", "labels"):
        (tmp_path / part).mkdir()
    for name in "abc":
        cv2.imwrite(str(tmp_path / f"images/{name}.png"), BLANK)
    for name in "ab":
        (tmp_path / f"labels/{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    samples, recipe = list(load_dataset(tmp_path)), Recipe(steps=[{"op": "mixup"}])
    partners = {name for draw in range(12) for name in recipe(samples[0], draw=draw, dataset=samples).weights}
    assert partners == {"images/a.png", "images/b.png"}


@pytest.mark.parametrize("source", [0, 1])
def test_a_result_shares_no_memory_with_its_sample_or_a_partner(source):
    samples = [Sample(name, BLANK.copy(), np.zeros((100, 100), np.uint8)) for name in "ab"]
    result = Recipe(steps=[{"op": "paste", "regions": [{"source": source}]}])(samples[0], dataset=samples)
    assert not np.shares_memory(result.image, samples[source].image)
    assert not np.shares_memory(result.mask, samples[source].mask)


def test_a_paste_bites_into_an_outline_of_very_many_points():
    angles = np.linspace(0, 2 * np.pi, 30_000, endpoint=False)
    (ring,) = pasted_over(50 + 40 * np.stack([np.cos(angles), np.sin(angles)], 1), 0, 0, 50, 50)
    assert cv2.contourArea(ring.astype(np.float32)) == pytest.approx(0.75 * np.pi * 40**2, rel=1e-4)
