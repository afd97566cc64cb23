"""Statistics beside the bare operator, a sweep beside a loop over pycocotools, and a report on many classes.

With ``--growth``, which takes minutes, it also shows how time and memory grow with the dataset.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import sys
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import augscope_ops
from augscope import Boxes, Dataset, Recipe, Sample, load_dataset
from augscope.core.boxes import ordered
from augscope.launch.served import APP_FOLDER
from augscope.statistics import Axis, measure, sweep
from augscope.steps import DistortedCrop
from benchmarks.timing import best_times, duration, processor, ratio, table, threads, verdict

CROP, NMS = Recipe(steps=[{"op": "distorted_crop"}]), Recipe(steps=[{"op": "nms"}])
Row = tuple[str, str, str, str, str]


def _entries(samples: Sequence[Sample], which: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for image, boxes in enumerate(getattr(sample, which) for sample in samples):
        columns = ordered(boxes.xyxy).tolist(), boxes.labels.tolist(), boxes.scores.tolist(), boxes.crowd.tolist()
        for (x1, y1, x2, y2), label, score, crowd in zip(*columns, strict=True):
            entry = {"image_id": image, "category_id": label, "score": score, "iscrowd": int(crowd)}
            entry |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
            entries.append(entry | {"id": len(entries) + 1})
    return entries


def coco_precision(samples: Sequence[Sample]) -> tuple[float, float]:
    """AP and AP50 of the samples' detections, by pycocotools."""
    scores = coco_scores(samples)
    return scores[0], scores[1]


def coco_scores(samples: Sequence[Sample]) -> list[float]:
    """The twelve figures of pycocotools' summary, of which the fourth to the sixth are AP by size."""
    truth, objects = COCO(), _entries(samples, "boxes")
    categories = [{"id": label} for label in {entry["category_id"] for entry in objects}]
    images = [{"id": image} for image in range(len(samples))]
    truth.dataset = {"info": {}, "images": images, "categories": categories, "annotations": objects}
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(_entries(samples, "detections")), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return scoring.stats.tolist()


class Repeated(Dataset):
    """Some samples over and over, under new names."""

    def __init__(self, samples: Sequence[Sample], count: int) -> None:
        self._samples, self._count = samples, count

    @cached_property
    def names(self) -> list[str]:
        return [f"{number}.jpg" for number in range(self._count)]

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        return self._samples[index % len(self._samples)].but(name=self.names[index])


def _crop_rows(samples: Sequence[Sample], draws: int = 4000) -> Iterator[Row]:
    inputs = [((*sample.size, 3), DistortedCrop.operator_boxes(sample)) for sample in samples]
    options: dict[str, Any] = {"use_image_if_no_bounding_boxes": True, "seed": 1, "count": draws}
    times = best_times(
        {
            "outlines": lambda: measure(CROP, samples, draws=draws),
            "boxes": lambda: measure(CROP.but(box_from="corners", visible_by="box"), samples, draws=draws),
            "bare": lambda: [augscope_ops.sample_distorted_bounding_box(*each, **options) for each in inputs],
        }
    )
    bare = times.pop("bare")
    for labels, ours in times.items():
        work = f"crop statistics of {labels}, 10 images, {draws:,} draws each"
        yield work, duration(ours), f"{ratio(ours / bare)} of sampling alone", "at most 3x", verdict(ours <= 3 * bare)


def _sweep_row(samples: Sequence[Sample]) -> Row:
    overlaps, scores = np.linspace(0.1, 1, 10).tolist(), np.linspace(0, 0.18, 10).tolist()
    axes = [Axis(0, "iou_threshold", overlaps), Axis(0, "score_threshold", scores)]

    def looped() -> list[float]:
        found = []
        for overlap, score in itertools.product(overlaps, scores):
            kept = [
                each.but(detections=d[augscope_ops.nms(d.xyxy, d.scores, labels=d.labels, **options)])
                for each in samples
                for d, options in [(each.detections, dict[str, Any](iou_threshold=overlap, score_threshold=score))]
            ]
            found.append(coco_precision(kept)[0])
        return found

    np.testing.assert_allclose(sweep(NMS, samples, axes).grid("ap").value.ravel(), looped(), atol=1e-9)
    ours, loop = best_times({"ours": lambda: sweep(NMS, samples, axes).grid("ap"), "loop": looped}).values()
    against = f"{ratio(loop / ours)} as fast as NMS and pycocotools"
    return "10 × 10 NMS sweep, 10 images", duration(ours), against, "10x", verdict(loop >= 10 * ours)


def _growth_rows(name: str, recipe: Recipe, samples: Sequence[Sample]) -> Iterator[Row]:
    sets = {count: Repeated(samples, count) for count in (1000, 10_000)}
    small, large = best_times({str(n): lambda s=s: measure(recipe, s) for n, s in sets.items()}, rounds=2).values()
    yield (
        f"{name}, 10,000 images",
        duration(large),
        f"{ratio(large / small)} of 1,000",
        "linear",
        verdict(large < 12 * small),
    )
    peaks = []
    for dataset in sets.values():
        tracemalloc.start()
        measure(recipe, dataset)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    yield (
        "its peak memory",
        f"{peaks[1]:.1f} MiB",
        f"{peaks[0]:.1f} MiB for 1,000",
        "flat",
        verdict(peaks[1] < 1.5 * peaks[0]),
    )


def _many_classes(classes: int) -> list[Sample]:
    """Images with a dozen boxes each, whose classes have a long tail as LVIS's do."""
    rng = np.random.default_rng(0)
    names = {label: f"class {label}" for label in range(classes)}
    chances = 1 / np.arange(1, classes + 1)
    samples = []
    for number in range(classes):
        corners = rng.uniform(0, 400, (12, 2))
        labels = [number, *rng.choice(classes, 11, p=chances / chances.sum())]
        boxes = Boxes.of(np.hstack([corners, corners + rng.uniform(8, 200, (12, 2))]), labels)
        samples.append(Sample(f"{number}.jpg", np.zeros((640, 640, 0), np.uint8), boxes=boxes, classes=names))
    return samples


def _class_rows() -> Iterator[Row]:
    def timed(samples: Sequence[Sample]) -> tuple[float, float]:
        """A result keeps what it has worked out, so each round measures anew."""
        start = time.process_time()
        found = measure(CROP, samples)
        middle = time.process_time()
        assert len(found.to_dict()["by_class"]) == len(samples[0].classes)
        return middle - start, time.process_time() - middle

    few, many = _many_classes(300), _many_classes(1200)
    (_, with_few), (measuring, with_many) = np.min([[timed(few), timed(many)] for _ in range(3)], 0)
    work, share = "to_dict, 1,200 classes in 1,200 images", with_many / measuring
    yield work, duration(with_many), f"{ratio(share)} of measuring", "below 1x", verdict(share < 1)
    growth = with_many / with_few
    yield "its growth", duration(with_many), f"{ratio(growth)} of 300 classes", "linear", verdict(growth < 5)


def main() -> None:
    """Print the table."""
    photos = load_dataset(APP_FOLDER / "sample_data/photos")
    samples = [photos.read(index, image=False, mask=False) for index in range(len(photos))]
    with threads(1):
        rows = [*_crop_rows(samples), _sweep_row(samples), *_class_rows()]
        if "--growth" in sys.argv:
            rows += _growth_rows("crop statistics", CROP, samples)
            rows += _growth_rows("NMS statistics", Recipe(steps=[{"op": "nms", "score_threshold": 0.05}]), samples)
    print(f"Statistics, on one thread of {processor()}\n")
    print(table(["Work", "Ours", "Ratio", "Target", ""], rows))


if __name__ == "__main__":
    main()
