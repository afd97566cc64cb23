"""Random version 1 recipes, and what their draws give. `released_draws.jsonl` has that for release ea81631."""

import hashlib
import random

import numpy as np

from augscope import Recipe, load_dataset
from tests.export.recipes import made_up_sample
from tests.formats.making import INPUTS

COUNT = 300


def _step(rng):
    def size():
        return [rng.randint(20, 150), rng.randint(20, 150)]

    def region():
        corners = {name: [rng.randint(0, 40), rng.randint(0, 40)] for name in ("in_anchor", "out_anchor")}
        return {"source": rng.choice([0, 0, 1, 2]), "shape": rng.choice([None, size()]), **corners}

    def flag():
        return rng.random() < 0.5

    steps = {
        "distorted_crop": {
            "min_object_covered": rng.choice([0, 0.1, 0.5, 1]),
            "area_range": [rng.uniform(0.1, 0.4), 1],
        },
        "foreground_crop": {"size": size(), "foreground_share": rng.random(), "pad": flag(), "balance": flag()},
        "grid_mask": {"tile": [5, 40], "ratio": [0.1, 0.7], "angle": rng.choice([0, [0, 6]]), "blank_mask": flag()},
        "cutmix": {},
        "mosaic": {"size": rng.choice([None, size()]), "fit": flag()},
        "paste": {"size": rng.choice([None, size()]), "regions": [region() for _ in range(rng.randint(1, 3))]},
        "resize": {"size": size()},
        "nms": {"iou_threshold": [0.3, 0.7], "method": rng.choice(["hard", "gaussian"])},
    }
    op = rng.choice(list(steps))
    return {"op": op, "p": rng.choice([1, 1, 1, 0.6]), **steps[op]}


def _weighted(values):
    """One number that changes with each value and with their order."""
    values = np.ravel(values)
    return round(float(values @ np.sqrt(np.arange(1, values.size + 1))), 5)


def described_draws():
    """Yield for each draw a digest of what is exact, and a number for each array of reals."""
    datasets = (
        [made_up_sample(seed, detections=20) for seed in range(5)],
        list(load_dataset(INPUTS / "coco_crowd.json")),
    )
    for number in range(COUNT):
        rng, dataset = random.Random(number), datasets[number % 3 == 0]
        options = {"min_visible": rng.choice([0, 0, 0.2]), "visible_by": rng.choice(["box", "box", "mask"])}
        recipe = Recipe(
            seed=number, box_from="corners", steps=[_step(rng) for _ in range(rng.randint(1, 4))], **options
        )
        result = recipe(dataset[number % len(dataset)], draw=number % 7, dataset=dataset)
        boxes, found = result.boxes, result.detections
        exact = result.image.shape, result.mask, result.blanked, boxes.labels, boxes.rows, boxes.piece, found.labels
        digest = hashlib.sha256(b"|".join(b"" if each is None else np.array(each, "<i4").tobytes() for each in exact))
        pieces = [value for piece in result.pieces for value in piece.rectangles.flat]
        reals = boxes.xyxy, boxes.visible, boxes.whole, boxes.origin, pieces, list(result.weights.values()), found.xyxy
        yield [digest.hexdigest()[:10], round(float(result.image.mean()), 2), *map(_weighted, reals)]
