"""Small datasets with splits and one kind of label each, and how to compare an output with what was rendered."""

import json

import numpy as np

from augscope import load_dataset
from augscope.formats.writing import writable
from tests.formats.making import HEIGHT, PIXELS, WIDTH, folder

NAMES = {"train": "abc", "val": "ad"}
STAR = [[20, 10], [45, 30], [80, 12], [60, 40], [78, 70], [45, 50], [15, 68], [30, 40]]
ISLAND = [[84, 60], [96, 60], [90, 76]]
TURNED = [[30, 20], [70, 40], [62, 56], [22, 36]]
PERSON = {"keypoints": ["left_eye", "right_eye", "nose"], "skeleton": [[1, 3], [2, 3]]}


def run_lengths():
    """A frame with a hole in it, and a speck apart."""
    bitmap = np.zeros((HEIGHT, WIDTH), bool)
    bitmap[10:60, 20:70], bitmap[25:40, 35:50], bitmap[62:70, 72:80] = True, False, True
    edges = np.flatnonzero(np.diff(bitmap.T.ravel()))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff(edges + 1, prepend=0, append=bitmap.size).tolist()}


def flat(points):
    return np.ravel(points).tolist()


OBJECTS = {
    "detect": [{"bbox": [10, 20, 20, 40]}, {"bbox": [50.5, 5, 30, 22.25]}],
    "segment": [
        {"bbox": [15, 10, 81, 66], "segmentation": [flat(STAR), flat(ISLAND)]},
        {"bbox": [20, 10, 60, 60], "segmentation": run_lengths()},
    ],
    "pose": [
        {"bbox": [10, 20, 50, 40], "keypoints": [50, 30, 2, 20, 31, 1, 35, 50, 2]},
        {"bbox": [60, 5, 30, 30], "keypoints": [80, 10, 2, 0, 0, 0, 75, 30, 2]},
    ],
    "obb": [
        {"bbox": [22, 20, 48, 36], "corners": flat(TURNED)},
        {"bbox": [47, 40, 48, 36], "corners": flat(np.add(TURNED, (25, 20)))},
    ],
}


def split_dataset(root, task):
    """COCO files for train and val, which both have an a.png, and a test image without labels."""
    files = {"test/e.png": PIXELS}
    classes = [{"id": 3, "name": "cat"}, {"id": 18, "name": "dog"}]
    for number, (split, stems) in enumerate(NAMES.items()):
        ids = {stem: 100 * number + at + 7 for at, stem in enumerate(stems)}
        files |= {f"{split}/{stem}.png": np.roll(PIXELS, at, 0) for stem, at in ids.items()}
        objects = [
            {"image_id": at, "category_id": label["id"], "iscrowd": 0, **shape}
            for at in ids.values()
            for label, shape in zip(classes, OBJECTS[task], strict=True)
        ]
        files[f"annotations/instances_{split}.json"] = {
            "images": [{"id": ids[stem], "file_name": f"{stem}.png", "height": HEIGHT, "width": WIDTH} for stem in ids],
            "annotations": [{"id": at, **entry} for at, entry in enumerate(objects, 1)],
            "categories": [label | (PERSON if task == "pose" else {}) for label in classes],
        }
    return load_dataset(folder(root, files))


def rendered(recipe, dataset, out, partners=None):
    """What each file of an output should hold, by its name."""
    samples = {}
    for line in (out / "sources.jsonl").read_text().splitlines():
        entry = json.loads(line)
        sample = dataset[dataset.positions[entry["source"]]]
        if entry["draw"] is not None:
            sample = writable(recipe(sample, draw=entry["draw"], dataset=partners or dataset))
        samples[entry["file"]] = sample
    return samples


def own_masks(sample):
    """Each object's own mask over the whole image."""
    masks = np.zeros((len(sample.boxes), *sample.size), bool)
    for mask, segment in zip(masks, sample.boxes.segments, strict=True):
        bitmap, (left, top, right, bottom) = segment.patch()
        window = mask[int(top) : int(bottom), int(left) : int(right)]
        window[:] = bitmap[: window.shape[0], : window.shape[1]]
    return masks
