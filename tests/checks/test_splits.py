"""An image in two splits, and a class that one lacks."""

import pytest
from PIL import Image, ImageEnhance, ImageOps

from augscope.formats import load_dataset
from tests.formats.making import SAMPLE_DATA, YOLO_ROW, all_findings, encoded, folder, noise, square

PHOTOS = sorted((SAMPLE_DATA / "photos/images").iterdir())
COPIES = {
    "smaller": lambda image: image.reduce(2),
    "stretched": lambda image: image.resize((320, 320)),
    "mirrored": ImageOps.mirror,
    "grey": ImageOps.grayscale,
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "cropped": lambda image: ImageOps.crop(image, 8),
}


def test_copies_are_found_and_other_photos_are_not(tmp_path):
    files = {f"{'train' if at < 7 else 'val'}/{path.name}": path.read_bytes() for at, path in enumerate(PHOTOS)}
    expected = {"test/same.bmp": (f"train/{PHOTOS[6].name}", True)}
    with Image.open(PHOTOS[6]) as image:
        files["test/same.bmp"] = encoded(image, "BMP")
    for (name, change), path in zip(COPIES.items(), PHOTOS, strict=False):
        with Image.open(path) as image:
            files[f"val/{name}.jpg"] = encoded(change(image), "JPEG", quality=60)
        expected[f"val/{name}.jpg"] = f"train/{path.name}", False
    findings = all_findings(load_dataset(folder(tmp_path, files)))
    assert {each.kind for each in findings} == {"split_leak"}
    assert {each.sample: (each.message.split()[-3], each.fault) for each in findings} == expected


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"train/a.txt": YOLO_ROW + "1" + YOLO_ROW[1:], "val/b.txt": YOLO_ROW, "classes.txt": "cat\ndog"},
            "objects of val lack 1 class that another split has: dog",
        ),
        (
            {"train/a_mask.png": square(1), "val/b_mask.png": square(1) + square(2)[:, ::-1]},
            "masks of train lack 1 class that another split has: 2",
        ),
    ],
)
def test_a_class_that_a_split_lacks(files, words, tmp_path):
    (finding,) = all_findings(load_dataset(folder(tmp_path, {"train/a.png": noise(1), "val/b.png": noise(2)} | files)))
    assert finding.kind == "split_class_missing"
    assert words in finding.message


def test_an_image_that_two_lists_name(tmp_path):
    files = {"a.png": noise(1), "b.png": noise(2), "train.txt": "a.png\nb.png", "val.txt": "b.png"}
    dataset = load_dataset(folder(tmp_path, files))
    (finding,) = all_findings(dataset)
    assert (finding.kind, finding.fault, "b.png" in finding.message) == ("split_overlap", True, True)
    assert dataset.splits == ["train", "val"]
