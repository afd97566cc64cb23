"""What `augscope apply` writes, through the loaders that people train with."""

import json

import numpy as np
import pytest
import tifffile
import torch
import yaml
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.datasets import CocoDetection, ImageFolder, wrap_dataset_for_transforms_v2

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from benchmarks.ultralytics_loader import loader
from tests.batch.datasets import OBJECTS, own_masks, rendered, split_dataset
from tests.batch.test_trainers import BANDS, CLASSES
from tests.formats.making import HEIGHT, SAMPLE_DATA, WIDTH, YOLO_ROW, folder, noise, square, written

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

RECIPE = Recipe(
    steps=[
        {"op": "yolo_mosaic", "size": 96},
        {"op": "affine", "size": [128, 128], "degrees": [-40, 40], "scale": [0.6, 2.5]},
        {"op": "cutmix"},
        {"op": "flip", "p": 0.5},
    ]
)


def applied(root, task, label_format):
    dataset = split_dataset(root / "set", task)
    assert apply_recipe(RECIPE, dataset, root / "out", draws=10, format=label_format).failures == []
    return root / "out", rendered(RECIPE, dataset, root / "out")


@pytest.mark.parametrize("task", OBJECTS)
def test_ultralytics_takes_every_image_and_every_object(task, tmp_path):
    out, expected = applied(tmp_path, task, "yolo")
    for split, count in (("train", 30), ("val", 2)):
        theirs = loader(out / "data.yaml", split, task=task, imgsz=128)
        assert len(theirs) == count
        for index, label in enumerate(theirs.labels):
            made = expected[label["im_file"].removeprefix(f"{out}/")]
            assert [theirs.data["names"][number] for number in label["cls"].ravel()] == list(
                map(made.class_name, made.boxes.labels)
            )
            assert theirs[index]["img"].shape[0] == 3
            extent, xyxy = np.array(made.size[::-1]), made.boxes.xyxy
            if task in ("detect", "pose"):
                np.testing.assert_allclose(label["bboxes"][:, 2:] * extent, xyxy[:, 2:] - xyxy[:, :2], atol=1e-3)
            if task == "pose" and len(xyxy):
                seen = made.boxes.keypoints[..., 2] > 0
                np.testing.assert_allclose(
                    (label["keypoints"] * (*extent, 1))[seen], made.boxes.keypoints[seen], atol=1e-3
                )
                assert (theirs.data["flip_idx"], label["keypoints"][~seen].any()) == ([1, 0, 2], False)
            if task == "segment":
                assert_drawn_alike(label["segments"], made)
            if task == "obb":
                assert [len(ring) for ring in label["segments"]] == [4] * len(xyxy)


def yolos_default_applied(root, out):
    """Return what each file should hold, and Ultralytics' loaders of both splits."""
    recipe, dataset = Recipe.from_file("args.yaml", b"imgsz: 640")[0], load_dataset(root)
    assert apply_recipe(recipe, dataset, out, format="yolo", val_share=0.2).failures == []
    task = yaml.safe_load((out / "data.yaml").read_text())["task"]
    held_out = {json.loads(line)["source"] for line in (out / "sources.jsonl").open() if '"val"' in line}
    training = [sample for sample in dataset if sample.name not in held_out]
    return rendered(recipe, dataset, out, training), [
        loader(out / "data.yaml", each, task=task) for each in ("train", "val")
    ]


def test_yolos_default_on_photos_loads_with_the_right_labels(tmp_path, root=SAMPLE_DATA / "photos"):
    expected, loaders = yolos_default_applied(root, tmp_path)
    assert sum(map(len, loaders)) == len(expected) == len(load_dataset(root))
    for theirs in loaders:
        for label in theirs.labels:
            made = expected[label["im_file"].removeprefix(f"{tmp_path}/")]
            objects = made.boxes[~made.boxes.crowd]
            names = [theirs.data["names"][number] for number in label["cls"].ravel()]
            assert names == list(map(made.class_name, objects.labels))
            if names:
                assert_drawn_alike(label["segments"], made.but(boxes=objects))


def test_yolos_default_on_masks_loads_with_the_right_labels(tmp_path, root=None):
    nuclei = load_dataset(SAMPLE_DATA / "nuclei")[0]
    files = {f"images/{at}.png": np.roll(nuclei.image[..., 0], 50 * at, 0) for at in range(5)}
    files |= {f"masks/{at}.png": np.roll(nuclei.mask > 0, 50 * at, 0) * np.uint8(255) for at in range(5)}
    expected, loaders = yolos_default_applied(root or folder(tmp_path / "set", files), tmp_path / "out")
    assert sum(map(len, loaders)) == len(expected)
    for theirs in loaders:
        for index, file in enumerate(theirs.im_files):
            made = expected[file.removeprefix(f"{tmp_path}/out/")]
            np.testing.assert_array_equal(theirs.load_mask(index), made.mask > 0)


def assert_drawn_alike(rings, made):
    """Ultralytics fills whole pixels along the outline, so its mask may differ within a pixel of that."""
    import cv2
    from ultralytics.data.utils import polygon2mask

    for ring, ours in zip(rings, own_masks(made).astype(np.uint8), strict=True):
        theirs = polygon2mask(made.size, [(ring * made.size[::-1]).ravel()])
        core = cv2.erode(ours, np.ones((3, 3)), borderValue=0)
        assert (theirs >= core).all()
        assert cv2.erode(theirs & ~ours, np.ones((4, 4)), borderValue=0).sum() == 0


def test_ultralytics_takes_extra_channels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 6), np.uint8)
    image = written(tifffile.imwrite, pixels, photometric="minisblack", planarconfig="contig")
    dataset = load_dataset(folder(tmp_path / "set", {"images/a.tif": image, "labels/a.txt": YOLO_ROW}))
    apply_recipe(Recipe(), dataset, tmp_path / "out", format="yolo")
    np.testing.assert_array_equal(loader(tmp_path / "out/data.yaml", "train", imgsz=WIDTH).load_image(0)[0], pixels)


@pytest.mark.parametrize("storage", ["png", "pages", "colour"])
def test_ultralytics_reads_four_bands_alike_in_train_and_val(storage, tmp_path):
    files = {"data.yaml": "names: [cat]\nchannels: 4"}
    for split, width in (("train", WIDTH), ("val", WIDTH + 1)):
        pixels = np.full((HEIGHT, width, 4), (20, 70, 130, 200), np.uint8)
        files[f"images/{split}/a.{'png' if storage == 'png' else 'tif'}"] = BANDS[storage](pixels)
        files[f"labels/{split}/a.txt"] = YOLO_ROW
    apply_recipe(Recipe(), load_dataset(folder(tmp_path / "set", files)), tmp_path / "out", format="yolo")
    read = [loader(tmp_path / "out/data.yaml", split).load_image(0)[0][0, 0].tolist() for split in ("train", "val")]
    assert read == [[20, 70, 130, 200] if storage == "pages" else [130, 70, 20, 200]] * 2


def test_ultralytics_takes_every_mask_of_a_semantic_set(tmp_path):
    files = {f"images/{at}.png": noise(at) for at in range(5)}
    files |= {f"masks/{at}.png": square(255) + square(128)[:, ::-1] for at in range(5)}
    dataset = load_dataset(folder(tmp_path / "set", files))
    apply_recipe(RECIPE, dataset, tmp_path / "out", draws=3, format="yolo", val_share=0.2)
    for split, count in (("train", 12), ("val", 1)):
        theirs = loader(tmp_path / "out/data.yaml", split, task="semantic", imgsz=128)
        assert (len(theirs), theirs.data["names"]) == (count, {0: "0", 1: "128", 2: "255"})
    np.testing.assert_array_equal(theirs.load_mask(0), square(2) + square(1)[:, ::-1])


def test_torchvision_takes_class_folders(tmp_path):
    apply_recipe(RECIPE, load_dataset(folder(tmp_path / "set", CLASSES)), tmp_path / "out", draws=2)
    theirs = ImageFolder(tmp_path / "out/train")
    assert (theirs.classes, len(theirs)) == (["cat", "horse"], 16)


@pytest.mark.parametrize(("task", "measure"), [("detect", "bbox"), ("segment", "segm"), ("pose", "keypoints")])
def test_pycocotools_scores_the_labels_against_themselves_as_perfect(task, measure, tmp_path):
    out, _ = applied(tmp_path, task, "coco")
    path = out / "annotations/instances_train.json"
    labels, guesses = COCO(path), json.loads(path.read_text())["annotations"]
    guesses = [entry | {"score": 1} for entry in guesses if entry.get("num_keypoints", 1)]
    evaluation = COCOeval(labels, labels.loadRes(guesses), measure)
    evaluation.params.areaRng[0][0] = 1  # The outline of an object's last pixel may cover no pixel's centre.
    evaluation.params.kpt_oks_sigmas = np.full(3, 0.05)
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def test_torchvision_takes_boxes_and_masks(tmp_path):
    out, expected = applied(tmp_path, "segment", "coco")
    for split in ("train", "val"):
        plain = CocoDetection(out / "images" / split, out / f"annotations/instances_{split}.json")
        wrapped = wrap_dataset_for_transforms_v2(plain, ["boxes", "masks", "labels"])
        for index, image_id in enumerate(plain.ids):
            made = expected[f"images/{split}/{plain.coco.imgs[image_id]['file_name']}"]
            (image, entries), (_, target) = plain[index], wrapped[index]
            np.testing.assert_array_equal(image, made.image)
            if entries:
                np.testing.assert_allclose(target["boxes"], made.boxes.xyxy, atol=1e-3)
                np.testing.assert_array_equal(target["masks"], own_masks(made))
            # The reference script hands each segmentation to frPyObjects, whatever its form.
            for entry, ours in zip(entries, own_masks(made), strict=True):
                theirs = coco_mask.decode(coco_mask.frPyObjects(entry["segmentation"], *made.size))
                np.testing.assert_array_equal(np.atleast_3d(theirs).any(axis=2), ours)


def test_an_images_keypoints_stack_as_the_reference_script_stacks_them(tmp_path):
    out, _ = applied(tmp_path, "pose", "coco")
    for _, entries in CocoDetection(out / "images/train", out / "annotations/instances_train.json"):
        assert torch.tensor([entry["keypoints"] for entry in entries]).numel() == 9 * len(entries)
