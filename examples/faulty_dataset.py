"""Write a small YOLO dataset with four planted mistakes, from the sample photos.

    python examples/faulty_dataset.py faulty
    augscope check faulty

The photos keep their licences: see sample_data/CREDITS.md.
"""

import shutil
import sys
from pathlib import Path

import yaml

import augscope

PHOTOS = Path(__file__).parents[1] / "sample_data" / "photos"
SPLITS = {"train": ["citrus", "coffee", "coins", "dogs", "living_room"], "val": ["bee", "fig", "rocket"]}


def yolo_rows(sample):
    """Return a row of class, centre and size for each box. The sample photos count their classes from 1."""
    corners = sample.boxes.xyxy / sample.bounds[[2, 3, 2, 3]]
    return [
        [label - 1, (left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        for label, (left, top, right, bottom) in zip(sample.boxes.labels, corners, strict=True)
    ]


def write(out):
    photos = augscope.load_dataset(PHOTOS)
    rows = {Path(sample.name).stem: yolo_rows(sample) for sample in photos}
    files = [(split, name, name) for split, names in SPLITS.items() for name in names]

    rows["dogs"][0][2] += 0.25  # A box has slipped past the image's edge.
    rows["coffee"].append(rows["coffee"][0])  # An object is labelled twice.
    rows["bee"][0][0] = 80  # A class has no name.
    files.append(("val", "living_room", "IMG_0412"))  # A training image is also in the validation split.

    out.mkdir()
    for split, source, name in files:
        for folder in ("images", "labels"):
            (out / folder / split).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PHOTOS / "images" / f"{source}.jpg", out / "images" / split / f"{name}.jpg")
        lines = ["{} {:.5f} {:.5f} {:.5f} {:.5f}\n".format(*row) for row in rows[source]]
        (out / "labels" / split / f"{name}.txt").write_text("".join(lines))
    names = {label - 1: name for label, name in photos.classes.items()}
    (out / "data.yaml").write_text(yaml.safe_dump({"train": "images/train", "val": "images/val", "names": names}))


if __name__ == "__main__":
    write(Path(sys.argv[1] if sys.argv[1:] else "faulty"))
