"""A mirror exchanges left and right, among keypoints and among classes, or is refused."""

import numpy as np
import pytest

from augscope import Boxes, Recipe, RecipeError, Sample, Skeleton
from augscope.core.sides import class_swaps

FLIP = {"op": "flip"}
BLANK = np.zeros((20, 40, 3), np.uint8)


def posed(*names, **skeleton):
    keypoints = [[(4, 2, 2), (10, 4, 2), (20, 6, 2)]]
    boxes = Boxes.of([[0, 0, 30, 10]], keypoints=keypoints)
    return Sample("a", BLANK, boxes=boxes, classes={0: "mouse"}, skeletons={0: Skeleton(names, **skeleton)})


def order(sample):
    return (sample.boxes.keypoints[0, :, 1] / 2 - 1).tolist()


@pytest.mark.parametrize(
    "pair",
    [
        *("LF_paw RF_paw", "lwrist rwrist", "wrist_l wrist_r", "LeftEye RightEye", "eyeL eyeR", "LHip RHip"),
        *("LHIP RHIP", "paw_FL paw_FR", "paw_RL paw_RR", "LR_paw RR_paw", "leftear rightear", "L1 R1", "lt.hip rt.hip"),
        *("left_rear_paw right_rear_paw", "l_upper_lid r_upper_lid", "Left-Eye right_eye", "左肩 右肩"),
    ],
)
def test_sided_keypoints_change_places(pair):
    sample = posed("tail", *pair.split())
    assert order(Recipe(steps=[FLIP])(sample)) == [0, 2, 1]
    assert [sample.skeletons[0].side(at) for at in range(3)] == ["", "left", "right"]


def test_all_four_paws_find_their_partners():
    assert Skeleton(("FL", "FR", "RL", "RR")).mirrored == (1, 0, 3, 2)
    assert Skeleton(("LF_paw", "RF_paw", "LR_paw", "RR_paw")).mirrored == (1, 0, 3, 2)


@pytest.mark.parametrize("names", [(), ("a", "b", "c"), ("left_eye", "right_eye", "left_ear")])
@pytest.mark.parametrize("step", [FLIP | {"p": 1e-9}, {"op": "copy_paste", "source": "mirror"}])
def test_keypoints_that_cannot_be_paired_refuse_a_mirror_in_every_draw(names, step):
    with pytest.raises(RecipeError, match=r"step 1 .* mouse .* flip_idx .*keypoint_pairs"):
        Recipe(steps=[step])(posed(*names))


@pytest.mark.parametrize(("pairs", "expected"), [([], [0, 1, 2]), ([[0, 2]], [2, 1, 0]), ([["a", "b"]], [1, 0, 2])])
def test_a_recipe_can_give_the_pairs(pairs, expected):
    recipe = Recipe(steps=[FLIP], keypoint_pairs=pairs)
    result = Recipe.from_json(recipe.to_json())(posed("a", "b", "c"))
    assert order(result) == list(result.skeletons[0].flip_idx) == expected


@pytest.mark.parametrize("pairs", [[["a", "z"]], [[0, 3]], [[0, 1], [1, 2]], [0, 1], [[0.5, 1]]])
def test_wrong_pairs_are_refused(pairs):
    with pytest.raises(RecipeError, match="keypoint_pairs"):
        Recipe(steps=[FLIP], keypoint_pairs=pairs)(posed("a", "b", "c"))


def test_as_in_yolo_a_recipe_can_leave_the_flip_out():
    recipe = Recipe(steps=[FLIP], unpaired_keypoints="skip")
    assert recipe(posed()).boxes.xyxy.tolist() == [[0, 0, 30, 10]]
    assert [finding.kind for finding in recipe.findings(posed())] == ["unpaired_keypoints"]
    assert recipe(posed(flip_idx=(0, 1, 2))).boxes.xyxy.tolist() == [[10, 0, 40, 10]]


NAMES = {0: "skin", 1: "left_eye", 2: "right_eye"}


def face(dtype=np.uint8):
    mask = np.zeros((20, 40), dtype)
    mask[:5, :5], mask[:5, 35:] = 1, 2
    boxes = Boxes.of([[0, 0, 5, 5], [35, 0, 40, 5]], [1, 2])
    return Sample("a", BLANK, mask, boxes, boxes, classes=NAMES, mask_classes=NAMES, image_labels=(1,))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
@pytest.mark.parametrize("steps", [[FLIP], [{"op": "elastic", "strength": 0}, FLIP], [FLIP] * 3])
def test_sided_classes_change_places(steps, dtype):
    result = Recipe(steps=steps)(face(dtype))
    np.testing.assert_array_equal(result.mask, face(dtype).mask, strict=True)
    assert (result.boxes.labels.tolist(), result.detections.labels.tolist()) == ([2, 1], [2, 1])
    assert result.image_labels == (2,)


@pytest.mark.parametrize(
    "recipe", [Recipe(steps=[FLIP], swap_classes=False), Recipe(steps=[{"op": "rotate90", "turns": 2}])]
)
def test_classes_stay_in_a_turn_and_where_the_recipe_says_so(recipe):
    result = recipe(face())
    assert (result.boxes.labels.tolist(), result.mask[:, 0].max()) == ([1, 2], 2)


def test_names_that_only_look_sided_are_no_pairs():
    names = ["lamp", "ramp", "light", "right", "LV", "RV", "L", "R", *(f"letter_{letter}" for letter in "ABCDLR")]
    assert class_swaps(dict(enumerate(names))) == {}
    assert class_swaps({3: "kidney_left", 7: "kidney_right", 8: "llung", 9: "rlung"}) == {3: 7, 7: 3, 8: 9, 9: 8}


@pytest.mark.parametrize("sideways", ["horizontal", "vertical", "depth"])
def test_a_volume_swaps_along_its_left_right_axis_alone(sideways):
    axes = ["horizontal", "vertical", "depth"]
    affine = np.eye(4)
    affine[:3, :3] = np.roll(np.eye(3), axes.index(sideways), 1) * (0.7, 0.7, 5)
    mask = np.ones((3, 4, 5), np.uint8)
    volume = Sample("a", mask[..., None], mask, kind="volume", mask_classes=NAMES, affine=affine)
    found = [Recipe(steps=[FLIP | {"axis": axis}])(volume).mask.max() for axis in axes]
    assert found == [2 if axis == sideways else 1 for axis in axes]


@pytest.mark.parametrize(
    "pair",
    ["ctx-lh-insula ctx-rh-insula", "left_kidney kidney_right", "Left-Lateral-Ventricle Right-Lateral-Ventricle"],
)
def test_further_ways_to_name_sided_classes(pair):
    assert class_swaps(dict(enumerate(pair.split()))) == {0: 1, 1: 0}


def test_the_chambers_of_the_heart_are_no_mirror_images():
    assert class_swaps(dict(enumerate(["left ventricle", "right ventricle", "atrium_left", "atrium_right"]))) == {}


def test_one_sided_keypoint_without_a_partner_leaves_a_mirror_unknown():
    assert not Skeleton(("elbow_l", "elbow_r", "wrist_l", "hand")).can_mirror
    assert Skeleton(("elbow_l", "elbow_r", "lip", "rib")).can_mirror
