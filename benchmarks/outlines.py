"""One image with thousands of outlines, as in pathology: how a draw's time grows, and painting beside OpenCV."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from augscope import Recipe, Sample, load_dataset
from augscope.core.shapes import paint_segments
from benchmarks.timing import best_times, duration, processor, ratio, table, threads, verdict

FEW, MANY = 500, 5000
VERTICES = 32
CELL = 28
"""The side of the square in which each nucleus lies, in pixels."""

SECONDS = 3

TURN = {"op": "affine", "degrees": [-45, 45], "scale": [0.8, 1.2]}
RECIPES = {
    "Crop, turn and flip": [{"op": "distorted_crop", "area_range": [0.5, 0.6]}, TURN, {"op": "flip"}],
    "GridMask": [{"op": "grid_mask", "tile": 64}],
    "Elastic": [{"op": "elastic"}],
    "CutMix": [{"op": "cutmix"}],
    "Copy-Paste": [{"op": "copy_paste", "source": "mirror"}],
}

Row = tuple[str, str, str, str, str, str]


def nuclei(count: int) -> Sample:
    """Read an image with that many round outlines from a COCO file. Its area grows with their number."""
    across, rng = math.ceil(math.sqrt(count)), np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    objects = []
    for number in range(count):
        centre = (np.array(divmod(number, across)) + 0.5) * CELL
        ring = (centre + circle * rng.uniform(8, 11, (VERTICES, 1))).round(2)
        box = [*ring.min(0), *np.ptp(ring, axis=0)]
        objects.append({"id": number, "image_id": 1, "category_id": 1, "bbox": box, "segmentation": [[*ring.flat]]})
    side = across * CELL
    document = {
        "images": [{"id": 1, "file_name": "slide.png", "height": side, "width": side}],
        "categories": [{"id": 1, "name": "nucleus"}],
        "annotations": objects,
    }
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(f"{folder}/slide.png", np.zeros((side, side, 3), np.uint8))
        Path(folder, "labels.json").write_text(json.dumps(document))
        return load_dataset(folder)[0]


def draw(recipe: Recipe, sample: Sample) -> object:
    """Make a draw with its moved outlines. The boxes are copied, so that nothing is kept from an earlier draw."""
    fresh = sample.but(boxes=sample.boxes[:])
    return recipe(fresh, dataset=[fresh]).boxes.outlines


def growth_rows(few: Sample, many: Sample) -> Iterator[Row]:
    """Ten times the outlines should take ten times as long, and not a hundred times."""
    for name, steps in RECIPES.items():
        recipe = Recipe(steps=steps)
        calls = {"few": partial(draw, recipe, few), "many": partial(draw, recipe, many)}
        short, long = best_times(calls, seconds=SECONDS, rounds=1).values()
        is_linear = long < 1.5 * short * MANY / FEW
        yield (
            name,
            duration(long),
            f"{FEW} outlines",
            duration(short),
            ratio(long / short),
            f"10x: {verdict(is_linear)}",
        )


def painting_row(sample: Sample) -> Row:
    """Painting every outline into a mask with its own value."""
    segments, values = sample.boxes.segments.tolist(), np.arange(1, len(sample.boxes) + 1)
    rings = [[ring.round().astype(np.int32) for ring in rings] for rings in sample.boxes.outlines]
    canvas = np.zeros(sample.size, np.uint16)
    calls = {
        "ours": lambda: paint_segments(canvas, segments, values),
        "theirs": lambda: [cv2.fillPoly(canvas, own, value) for value, own in enumerate(rings, 1)],
    }
    ours, theirs = best_times(calls, seconds=SECONDS).values()
    outcome = f"2x: {verdict(ours <= 2 * theirs)}"
    return "Painting the mask", duration(ours), "cv2.fillPoly", duration(theirs), ratio(ours / theirs), outcome


def main() -> None:
    """Print the table."""
    cv2.setNumThreads(1)
    with threads(1):
        few, many = nuclei(FEW), nuclei(MANY)
        rows = [*growth_rows(few, many), painting_row(many)]
    print(f"{MANY:,} outlines of {VERTICES} vertices, on one thread of {processor()}\n")
    print(table(["Work", "augscope", "Beside", "Its time", "As long", "Target"], rows))


if __name__ == "__main__":
    main()
