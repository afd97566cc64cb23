"""Reading an output gives back what was rendered, for every kind of label."""

import json

import nibabel
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from augscope import Boxes, Recipe, load_dataset
from augscope.batch import apply_recipe
from augscope.core.shapes import Outline, Skeleton
from augscope.formats.writing import yolo
from augscope.formats.writing.polygons import single_ring
from tests.batch.datasets import OBJECTS, TURNED, own_masks, rendered, split_dataset
from tests.export.recipes import CROP, GRID
from tests.formats.making import HEIGHT, JPEG, WIDTH, coco, faults, folder, square, written

RECIPE = Recipe(steps=[{"op": "resize", "size": [120, 110]}, {"op": "cutmix"}, CROP])


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
@pytest.mark.parametrize("task", OBJECTS)
def test_objects_come_back_as_they_were_rendered(task, label_format, tmp_path):
    dataset, out = split_dataset(tmp_path / "set", task), tmp_path / "out"
    assert apply_recipe(RECIPE, dataset, out, draws=4, format=label_format) == (15, 0, [])
    output, expected = load_dataset(out), rendered(RECIPE, dataset, out)
    assert sorted(output.names) == sorted(expected)
    assert faults(output) == []
    for ours in output:
        made = expected[ours.name]
        assert list(map(ours.class_name, ours.boxes.labels)) == list(map(made.class_name, made.boxes.labels))
        assert ours.split == made.split
        np.testing.assert_array_equal(ours.image, made.image)
        if not len(made.boxes):
            continue
        if label_format == "coco" or task in ("detect", "pose"):
            np.testing.assert_allclose(ours.boxes.xyxy, made.boxes.xyxy, atol=1e-3)
        if task == "segment":
            assert (own_masks(ours) != own_masks(made)).sum(axis=(1, 2)).max() <= 12 * (label_format == "yolo")
            assert label_format == "yolo" or list(map(bool, ours.boxes.outlines)) == list(
                map(bool, made.boxes.outlines)
            )
            names = [[each.mask_classes.get(label) for label in each.mask.ravel().tolist()] for each in (ours, made)]
            assert names[0] == names[1]
        else:
            assert not any(ours.boxes.segments)
        if task == "pose":
            points = made.boxes.keypoints
            np.testing.assert_allclose(ours.boxes.keypoints, np.where(points[..., 2:], points, 0), atol=1e-3)
            skeleton = ours.skeletons[ours.boxes.labels[0]]
            assert (skeleton.names, skeleton.mirrored) == (made.skeletons[3].names, (1, 0, 2))
            assert label_format == "yolo" or skeleton == made.skeletons[3]
        if task == "obb":
            shares = made.boxes.corners / made.size[::-1]
            whole = (label_format == "coco") | ((shares >= 0) & (shares <= 1)).all(axis=(1, 2))
            np.testing.assert_allclose(ours.boxes.corners[whole], made.boxes.corners[whole], atol=1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_the_objects_written_are_those_that_the_recipe_keeps_and_frpyobjects_takes_them(tmp_path):
    dataset, out = split_dataset(tmp_path / "set", "segment"), tmp_path / "out"
    recipe = Recipe(steps=[{"op": "distorted_crop", "area_range": [0.02, 0.05], "min_object_covered": 0}, GRID])
    apply_recipe(recipe, dataset, out, draws=20, split="train")
    results = [recipe(dataset[at], draw=draw) for at in dataset.members["train"] for draw in range(20)]
    shown = np.concatenate([(own_masks(each) & ~each.blanked).any(axis=(1, 2)) for each in results])
    document = json.loads((out / "annotations/instances_train.json").read_text())
    assert 0 < len(document["annotations"]) == shown.sum() == len(shown) < 2 * len(results)
    for entry in document["annotations"]:
        image = next(each for each in document["images"] if each["id"] == entry["image_id"])
        assert coco_mask.decode(coco_mask.frPyObjects(entry["segmentation"], image["height"], image["width"])).any()


def test_overlapping_parts_become_one_polygon_without_a_hole():
    parts = Outline([[0, 0, 20, 0, 20, 20, 0, 20], [10, 10, 30, 10, 30, 30, 10, 30]])
    np.testing.assert_array_equal(Outline([single_ring(parts)]).patch()[0], parts.patch()[0])


def test_yolo_rows_stay_within_what_its_loader_takes():
    corners = [np.add(TURNED, (60, 0)), np.multiply(TURNED, 5) - 150]
    boxes = Boxes.of(
        [[82, 20, 130, 56], [-40, -50, 200, 130]], corners=corners, keypoints=[[[101, 5, 2]], [[50, 40, 1]]]
    )

    def rows(task):
        return np.loadtxt(yolo.RowLayout({0: 0}, task, 1).rows(boxes, (HEIGHT, WIDTH), cut=True).splitlines())[:, 1:]

    np.testing.assert_allclose(rows("pose"), [[0.91, 0.475, 0.18, 0.45, 0, 0, 0], [0.5, 0.5, 1, 1, 0.5, 0.5, 1]])
    rings = rows("obb").reshape(2, 4, 2)
    assert (np.ptp(rings, axis=1) <= 1).all() and (np.abs(rings.min(axis=1) + rings.max(axis=1) - 1) <= 1).all()
    along = (rings[0, 1] - rings[0, 0]) * (WIDTH, HEIGHT)
    assert along[0] == pytest.approx(2 * along[1])


@pytest.mark.parametrize(
    ("skeletons", "expected"),
    [
        ([Skeleton(("nose", "left", "right"))], [0, 2, 1]),
        ([Skeleton(flip_idx=(1, 0))], [1, 0, 2]),
        ([Skeleton(("a", "b", "c"))], None),
        ([Skeleton(("nose", "left", "right")), Skeleton(("left", "right", "nose"))], None),
    ],
)
def test_flip_idx_is_written_only_where_it_is_known_and_suits_every_class(skeletons, expected):
    assert yolo.flip_idx(dict(enumerate(skeletons)), 3) == expected


def test_what_yolo_cannot_hold_is_said_before_the_first_image(tmp_path):
    document = coco("a.jpg", "b.jpg", **OBJECTS["segment"][0], keypoints=[20, 30, 2])
    document["annotations"][1]["iscrowd"] = 1
    dataset = load_dataset(folder(tmp_path / "set", {"a.jpg": JPEG, "b.jpg": JPEG, "labels.json": document}))
    for task, lost, columns in ((None, "outlines", 8), ("segment", "keypoints", 27), ("detect", "keypoints", 5)):
        out, said = tmp_path / str(task), []
        notify = lambda notice: said.append(notice * (not (out / "images").exists()))  # noqa: B023, E731
        apply_recipe(Recipe(), dataset, out, format="yolo", task=task, notify=notify)
        assert "no crowd regions" in " ".join(said) and f"hold no {lost}, so those of 1 object" in " ".join(said)
        assert len((out / "labels/a.txt").read_text().split()) == columns


def test_masks_follow_the_boxes_to_yolos_numbers(tmp_path):
    document = coco("a.jpg", "b.jpg", category=(18, "=dog"))
    document["categories"].append({"id": 3, "name": "cat"})
    stray = square(18)
    stray[:5] = 2
    files = {"images/a.jpg": JPEG, "images/b.jpg": JPEG, "masks/a.png": square(18), "masks/b.png": stray}
    dataset = load_dataset(folder(tmp_path / "set", files | {"labels.json": document}))
    apply_recipe(Recipe(), dataset, tmp_path / "out", format="yolo")
    first, second = load_dataset(tmp_path / "out")
    assert (first.boxes.labels.tolist(), first.mask_classes) == ([1], {1: "cat", 2: "=dog"})
    assert (first.mask[30, 20], second.mask[30, 20], second.mask[0, 0]) == (2, 2, 18)


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
@pytest.mark.parametrize("channels", [2, 6])
def test_extra_channels_and_mask_class_names_are_kept(channels, label_format, tmp_path):
    import tifffile

    pixels = np.random.default_rng(0).integers(0, 2**16, (HEIGHT, WIDTH, channels), np.uint16)
    image = written(tifffile.imwrite, pixels, photometric="minisblack", planarconfig="contig")
    other = written(tifffile.imwrite, pixels[::-1], photometric="minisblack", planarconfig="contig")
    files = {"train/images/a.tif": image, "val/images/a.tif": other}
    files |= {f"{split}/masks/a.png": square(2) for split in ("train", "val")}
    dataset = load_dataset(
        folder(
            tmp_path / "set",
            files | {"_classes.csv": "1,field\n2,lake, frozen\n".replace("lake, frozen", '"lake, frozen"')},
        )
    )
    apply_recipe(Recipe(), dataset, tmp_path / "out", format=label_format)
    for sample, expected in zip(load_dataset(tmp_path / "out"), (pixels, pixels[::-1]), strict=True):
        np.testing.assert_array_equal(sample.image, expected, strict=True)
        assert sample.mask_classes.items() >= {1: "field", 2: "lake, frozen"}.items()


AFFINE = np.array([[0, -0.5, 0, 40], [0.75, 0, 0, -12], [0, 0, 3, 7], [0, 0, 0, 1]])
VOXELS = np.arange(10 * 12 * 14, dtype=np.int16).reshape(10, 12, 14)
PATCH = Recipe(steps=[{"op": "foreground_crop", "size": [4, 6, 5]}])


def nifti(voxels):
    return nibabel.Nifti1Image(voxels, AFFINE).to_bytes()


def assert_in_place(path, offset):
    """Each voxel holds its own index in the source, so it tells where in the world it belongs."""
    volume = nibabel.load(path)
    voxels = np.asarray(volume.dataobj).reshape(4, 6, 5, -1)
    for index in ((0, 0, 0), (3, 5, 4), (1, 0, 2)):
        source = np.unravel_index(voxels[index][0] - offset, VOXELS.shape)
        np.testing.assert_allclose(volume.affine @ (*index, 1), AFFINE @ (*source, 1), atol=1e-4)
    return voxels[..., 0] - offset


@pytest.mark.parametrize(
    ("images", "mask", "outputs"),
    [
        (["imagesTr/hip_0000.nii", "imagesTr/hip_0001.nii"], "labelsTr/hip.nii", ["hip_{}_0000", "hip_{}_0001"]),
        (["hip/hip_t1.nii", "hip/hip_t2.nii"], "hip/hip_seg.nii", ["hip_t1_{}", "hip_t2_{}"]),
    ],
    ids=["nnU-Net", "BraTS"],
)
def test_one_cases_modalities_get_one_draw_and_keep_their_place_in_the_world(images, mask, outputs, tmp_path):
    files = {name: nifti(VOXELS + 5000 * at) for at, name in enumerate(images)}
    described = {"channel_names": {"0": "CT", "1": "T2"}, "labels": {"background": 0, "lesion": 1}}
    files |= {mask: nifti((VOXELS % 3 == 0).astype(np.uint8))} | ({"dataset.json": described} if "Tr" in mask else {})
    dataset, out = load_dataset(folder(tmp_path / "set", files)), tmp_path / "out"
    assert apply_recipe(PATCH, dataset, out, draws=3).failures == []
    for draw in range(3):
        paths = [next(out.glob(f"images/**/{name.format(draw)}.nii.gz")) for name in outputs]
        np.testing.assert_array_equal(assert_in_place(paths[0], 0), assert_in_place(paths[1], 5000))
    output = load_dataset(out)
    assert (len(output), faults(output)) == (3 * len(dataset), [])
    for sample in output:
        assert (sample.spacing, sample.image.shape[-1]) == (dataset[0].spacing, dataset[0].image.shape[-1])
        np.testing.assert_array_equal(sample.mask, sample.image[..., 0] % 5000 % 3 == 0)
    if "Tr" in mask:
        assert json.loads((out / "dataset.json").read_text()).items() >= (described | {"numTraining": 3}).items()
        assert output[0].mask_classes[1] == "lesion"


@pytest.mark.parametrize(("suffix", "channels"), [(".nii", 1), (".nii", 3), (".png", 2)])
def test_every_channel_file_is_carried_over_and_watched(suffix, channels, tmp_path):
    def content(number):
        return nifti(VOXELS + number) if suffix == ".nii" else square(number + 1)

    files = {f"imagesTr/Tr_{at:04}{suffix}": content(at) for at in range(channels)}
    files |= {f"imagesTs/Ts_{at:04}{suffix}": content(at + 3) for at in range(channels)}
    described = {"channel_names": dict(enumerate("abc"[:channels])), "labels": {"background": 0, "lesion": 1}}
    mask = nifti((VOXELS % 2).astype(np.uint8)) if suffix == ".nii" else square()
    root = folder(tmp_path / "set", files | {f"labelsTr/Tr{suffix}": mask, "dataset.json": described})
    dataset, out = load_dataset(root), tmp_path / "out"
    apply_recipe(Recipe(), dataset, out, format="yolo")
    assert "labels_without_image" not in [finding.kind for finding in load_dataset(out).findings]
    for ours, source in zip(list(load_dataset(out))[::-1], dataset, strict=True):
        np.testing.assert_array_equal(ours.image, source.image, strict=True)
        np.testing.assert_array_equal(ours.mask, source.mask)
    case = json.loads((out / "dataset.json").read_text())["dataset"]["Tr"]
    assert len(case["images"]) == channels and all((out / name).exists() for name in [*case["images"], case["label"]])
    folder(root, {f"imagesTr/Tr_{channels - 1:04}{suffix}": content(7)})
    with pytest.raises(ValueError, match="made from another"):
        apply_recipe(Recipe(), load_dataset(root), out, format="yolo")


def test_a_four_dimensional_volume_stays_one(tmp_path):
    dataset = load_dataset(folder(tmp_path / "set", {"a.nii": nifti(np.stack([VOXELS] * 5, -1))}))
    apply_recipe(Recipe(), dataset, tmp_path / "out")
    volume = nibabel.load(tmp_path / "out/images/a.nii.gz")
    np.testing.assert_array_equal(volume.dataobj, np.stack([VOXELS] * 5, -1), strict=True)
    np.testing.assert_array_equal(volume.affine, AFFINE)
