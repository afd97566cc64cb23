"""Whole recipes beside the libraries that people train with: on decoded images and one thread, labels included."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import albumentations
import cv2
import numpy as np
import torch

from augscope import Recipe, Sample, load_dataset, render_batch
from augscope.launch.served import APP_FOLDER
from augscope.recipe import PRESETS
from augscope.statistics import measure
from benchmarks.timing import duration, mean_times, processor, ratio, table, threads, verdict
from benchmarks.ultralytics_loader import loader

YOLO = PRESETS["YOLO's default"]
BATCH = 16
"""The samples of a set, all of which one timed call draws."""

DENSE_BOXES = 30
SECONDS = 10

Row = tuple[str, str, str, str, str, str]
LabelRows = Callable[[Sample, np.random.Generator], list[np.ndarray]]


def dense_boxes(sample: Sample, rng: np.random.Generator) -> list[np.ndarray]:
    """Many small boxes, as a blood smear has, in place of a sample's objects."""
    return list(np.hstack([rng.uniform(0.1, 0.9, (DENSE_BOXES, 2)), rng.uniform(0.05, 0.2, (DENSE_BOXES, 2))]))


def outlines(sample: Sample, rng: np.random.Generator) -> list[np.ndarray]:
    """Each object's longest polygon, since a row holds only one."""
    return [(max(rings, key=len) / sample.size[::-1]).ravel() for rings in sample.boxes.outlines if rings]


def written_for_yolo(folder: Path, rows_of: LabelRows) -> list[Sample]:
    """Write a batch of the sample photos, at the size at which YOLO's cache holds them, and decode them."""
    fitted = Recipe(steps=[{"op": "letterbox", "size": 640, "pad": False}])
    photos, rng = load_dataset(APP_FOLDER / "sample_data/photos"), np.random.default_rng(0)
    for part in ("images", "labels"):
        (folder / part / "train").mkdir(parents=True)
    for number in range(BATCH):
        photo = fitted(photos[number % len(photos)])
        cv2.imwrite(str(folder / f"images/train/{number}.png"), photo.image[..., ::-1])
        lines = [f"0 {' '.join(map(str, row.round(6)))}\n" for row in rows_of(photo, rng)]
        (folder / f"labels/train/{number}.txt").write_text("".join(lines))
    (folder / "data.yaml").write_text("train: images/train\nval: images/train\nnames: [object]\n")
    return list(load_dataset(folder))


def _time_per_sample(calls: dict[str, Callable[[int], object]]) -> dict[str, float]:
    """Each call draws all samples, for the epoch that it is given."""
    counted = {name: map(call, itertools.count()).__next__ for name, call in calls.items()}
    return {name: seconds / BATCH for name, seconds in mean_times(counted, seconds=SECONDS).items()}


def _one_by_one(draw: Callable[[int, int], object]) -> Callable[[int], None]:
    def run(epoch: int) -> None:
        for index in range(BATCH):
            draw(index, epoch)

    return run


def _ours(recipe: Recipe, samples: Sequence[Sample]) -> Callable[[int], None]:
    return _one_by_one(lambda index, epoch: recipe(samples[index], draw=epoch, dataset=samples))


def _row(work: str, other: str, ours: float, theirs: float, target: float) -> Row:
    outcome = f"{target:g}x: {verdict(theirs >= target * ours)}"
    return work, duration(ours), other, duration(theirs), ratio(theirs / ours), outcome


def yolo_rows(labels: str, recipe: Recipe, rows_of: LabelRows) -> Iterator[Row]:
    """A recipe beside Ultralytics' loader on the same files, and its statistics beside rendering it.

    Both give an image and its boxes. Where the files have outlines, both fit the boxes to those.
    """
    with tempfile.TemporaryDirectory() as folder:
        samples = [sample.but(mask=None) for sample in written_for_yolo(Path(folder), rows_of)]
        theirs = loader(Path(folder) / "data.yaml", "train", cache="ram")
        calls = {
            "call": _ours(recipe, samples),
            "loader": _one_by_one(lambda index, _: theirs[index]),
            "batch": lambda epoch: render_batch(recipe, samples, draw=epoch, dataset=samples, device="cpu"),
            "collated": lambda _: theirs.collate_fn([theirs[index] for index in range(BATCH)]),
            "statistics": lambda _: measure(recipe, samples, draws=100),
        }
        times = _time_per_sample(calls)
    yield _row(
        f"YOLO's default at 640, {labels}", "Ultralytics, with its RAM cache", times["call"], times["loader"], 2.2
    )
    yield _row(
        f"The same in batches of {BATCH}", "Ultralytics, with its collate_fn", times["batch"], times["collated"], 3
    )
    yield _row("Its statistics, of 100 draws a sample", "rendering it", times["statistics"] / 100, times["call"], 50)


def crop_rows(samples: Sequence[Sample], side: int) -> Iterator[Row]:
    """A random crop that is resized, of image, mask and boxes, beside Albumentations with the same filter."""
    crop = {"op": "distorted_crop", "min_object_covered": 0, "area_range": [0.08, 1]}
    boxes = albumentations.BboxParams("pascal_voc", label_fields=["labels"], clip=True)
    arrays = [
        {"image": each.image, "mask": each.mask, "bboxes": each.boxes.xyxy, "labels": each.boxes.labels}
        for each in samples
    ]

    def calling(transform: Callable[..., object]) -> Callable[[int], object]:
        return _one_by_one(lambda index, _: transform(**arrays[index]))

    for name, options in (("linear", {}), ("area", {"area_for_downscale": "image"})):
        recipe = Recipe(steps=[crop, {"op": "resize", "size": side, "interpolation": name}])
        theirs = albumentations.Compose([albumentations.RandomResizedCrop((side, side), **options)], bbox_params=boxes)
        times = _time_per_sample({"ours": _ours(recipe, samples), "theirs": calling(theirs)})
        yield _row(f"Crop and resize to {side}, {name}", "Albumentations", times["ours"], times["theirs"], 1.2)


def main() -> None:
    """Print the table."""
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with threads(1), tempfile.TemporaryDirectory() as folder:
        photos = written_for_yolo(Path(folder), outlines)
        rows = [
            *yolo_rows("dense boxes", YOLO, dense_boxes),
            *yolo_rows("outlines", YOLO.but(box_from="outline"), outlines),
            *crop_rows(photos, 224),
            *crop_rows(photos, 512),
        ]
    print(f"Pipelines, for one image on one thread of {processor()}\n")
    print(table(["Work", "augscope", "Beside", "Its time", "Speed-up", "Target"], rows))


if __name__ == "__main__":
    main()
