"""What `augscope apply` writes."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from augscope.batch.naming import output_stems
from augscope.formats.writing import writable
from augscope.formats.writing.images import PictureFile
from augscope.recipe import PRESETS
from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP, GRID
from tests.formats.making import INPUTS, JPEG, PNG, SAMPLE_DATA, YOLO_ROW, all_findings, folder, square, written

PHOTOS = SAMPLE_DATA / "photos"


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
@pytest.mark.parametrize("name", [name for name in PRESETS if not name.startswith(("torchvision", "Large"))])
def test_the_output_is_the_recipes_and_reopens_without_a_finding(name, label_format, tmp_path):
    recipe, photos = PRESETS[name], load_dataset(PHOTOS)
    options = {"format": label_format, "task": "detect" if label_format == "yolo" else None}
    assert apply_recipe(recipe, photos, tmp_path, draws=2, lossless=True, **options) == (20, 0, [])
    output = load_dataset(tmp_path)
    assert all_findings(output) == []
    assert Recipe.load(tmp_path / "recipe.json") == recipe
    for line in (tmp_path / "sources.jsonl").read_text().splitlines()[::3]:
        entry = json.loads(line)
        ours = output[output.positions[entry["file"]]]
        made = writable(recipe(photos[photos.positions[entry["source"]]], draw=entry["draw"], dataset=photos))
        np.testing.assert_equal((ours.image, ours.mask, entry["weights"]), (made.image, made.mask, made.weights))
        np.testing.assert_allclose(ours.boxes.xyxy, made.boxes.xyxy, atol=1e-3)
        assert list(map(ours.class_name, ours.boxes.labels)) == list(map(made.class_name, made.boxes.labels))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize("step", [GRID, CROP])
def test_pycocotools_reads_crowds_and_own_masks(step, tmp_path):
    dataset = load_dataset(INPUTS / "coco_crowd.json")
    apply_recipe(Recipe(steps=[step]), dataset, tmp_path, draws=12)
    coco, output = COCO(tmp_path / "annotations.json"), load_dataset(tmp_path)
    assert {entry["iscrowd"] for entry in coco.anns.values()} == {0, 1}
    for entry in coco.anns.values():
        mask = output[output.positions["images/" + coco.imgs[entry["image_id"]]["file_name"]]].mask
        np.testing.assert_array_equal(coco.annToMask(entry), mask == entry["category_id"])
        assert entry["area"] == (mask == entry["category_id"]).sum()


def test_an_nms_recipe_writes_results_for_the_original_labels(tmp_path):
    path = recipe_file(tmp_path, {"op": "nms", "score_threshold": 0.05})
    assert augscope("apply", path, PHOTOS, tmp_path / "out").status == 0
    results = COCO(PHOTOS / "instances.json").loadRes(str(tmp_path / "out/detections.json"))
    kept = [Recipe.load(path)(sample).detections for sample in load_dataset(PHOTOS)]
    assert len(results.anns) == sum(map(len, kept))
    for sample, found in zip(load_dataset(PHOTOS, detections=tmp_path / "out/detections.json"), kept, strict=True):
        np.testing.assert_array_equal(sample.detections.scores, found.scores)
        np.testing.assert_allclose(sample.detections.xyxy, found.xyxy, atol=1e-4)


RNG = np.random.default_rng(0)
DEEP = {
    "16 bits": (RNG.integers(0, 2**16, (80, 100, 3)).astype(np.uint16), square(26001, np.uint16)),
    "alpha": (RNG.integers(0, 256, (80, 100, 4)).astype(np.uint8), square(70_000, np.int32)),
    "float": (RNG.random((80, 100), np.float32), square(-3, np.int16)),
    "volume": (RNG.integers(-999, 999, (6, 80, 100)).astype(np.int16), np.stack([square(2)] * 6)),
    "clip": (RNG.integers(0, 256, (6, 80, 100, 3)).astype(np.uint8), np.stack([square(2)] * 6)),
    "colours": (RNG.random((80, 100, 3)), square()[..., None] * np.uint8([200, 0, 30])),
}


@pytest.mark.parametrize(("image", "mask"), DEEP.values(), ids=DEEP)
def test_images_keep_their_depth_and_masks_their_labels(image, mask, tmp_path):
    files = {"images/a.npy": written(np.save, image), "masks/a.npy": written(np.save, mask)}
    dataset, recipe = load_dataset(folder(tmp_path / "in", files)), Recipe(steps=[GRID])
    apply_recipe(recipe, dataset, tmp_path / "out")
    (ours,), made = load_dataset(tmp_path / "out"), recipe(dataset[0])
    np.testing.assert_array_equal(ours.image, made.image, strict=True)
    np.testing.assert_equal((ours.mask, ours.kind, ours.mask_classes), (made.mask, made.kind, made.mask_classes))


def test_names_never_collide_and_jpeg_stays_jpeg(tmp_path):
    files = {"猫 a.jpg": JPEG, "猫 a.png": PNG, "猫 A.JPEG": JPEG, "b.jpg": JPEG, "b.txt": "5" + YOLO_ROW[1:]}
    files["x.csv"] = "image,xmin,ymin,xmax,ymax\n" + "".join(f"{name},,,,\n" for name in list(files)[:3])
    apply_recipe(Recipe(), load_dataset(folder(tmp_path / "in", files)), tmp_path / "out", format="yolo")
    assert sorted(path.suffix for path in (tmp_path / "out/images").iterdir()) == [".jpg", ".jpg", ".jpg", ".png"]
    assert len(list((tmp_path / "out/labels").iterdir())) == 4
    assert (tmp_path / "out/labels/b.txt").read_text().startswith("5 0.2")
    assert output_stems(["x/train/images/1.jpg", "x/val/images/1.jpg"]) == ["train/1", "val/1"]


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 1), (3, 4), (700, 900)])
@pytest.mark.parametrize(("channels", "dtype"), [(1, np.uint8), (3, np.uint8), (4, np.uint16), (1, np.float32)])
def test_noise_of_any_shape_can_be_encoded(size, channels, dtype, tmp_path):
    pixels = RNG.integers(0, 2**16, (*size, channels)).astype(dtype)[::-1]
    for name, lossy in (("exact", False), ("lossy", True)):
        file = PictureFile(pixels, "image", lossy)
        folder(tmp_path, {name + file.suffix: file.content()})
    exact, lossy = load_dataset(tmp_path)
    np.testing.assert_array_equal(exact.image, pixels, strict=True)
    assert lossy.image.shape == pixels.shape


def test_objects_that_a_grid_hides_are_dropped_as_the_recipe_drops_them(tmp_path):
    dataset = load_dataset(INPUTS / "small_objects.txt")
    recipe = Recipe(steps=[{"op": "grid_mask", "tile": [16, 40], "ratio": 0.7, "shift_x": [0, 40], "angle": [0, 1]}])
    apply_recipe(recipe, dataset, tmp_path, draws=10, format="yolo")
    expected = [len(recipe(dataset[0], draw=draw).boxes) for draw in range(10)]
    assert [len(sample.boxes) for sample in load_dataset(tmp_path)] == expected
    assert min(expected) < max(expected) == 3
