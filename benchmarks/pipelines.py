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

from augscope import Boxes, Recipe, Sample, load_dataset, render_batch
from augscope.batch import apply_recipe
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


def photos_at_640() -> list[Sample]:
    """Return a batch of the sample photos, at the size at which YOLO's cache holds them."""
    fitted = Recipe(steps=[{"op": "letterbox", "size": 640, "pad": False}])
    photos = itertools.cycle(map(fitted, load_dataset(APP_FOLDER / "sample_data/photos")))
    return [next(photos).but(name=f"{number}.png", detections=Boxes.of()) for number in range(BATCH)]


def with_dense_boxes(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Replace the objects by many small boxes, as a blood smear has."""
    rng = np.random.default_rng(0)
    for sample in samples:
        corners = rng.uniform(0, 0.8, (DENSE_BOXES, 2))
        xyxy = np.hstack([corners, corners + rng.uniform(0.05, 0.2, corners.shape)]) * np.tile(sample.size[::-1], 2)
        yield sample.but(boxes=Boxes.of(xyxy), classes={0: "cell"})


def _written_for_yolo(samples: Sequence[Sample], folder: Path, task: str) -> list[Sample]:
    apply_recipe(Recipe(), samples, folder, format="yolo", task=task, lossless=True, notify=lambda _: None)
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


def yolo_rows(labels: str, recipe: Recipe, samples: Sequence[Sample], task: str) -> Iterator[Row]:
    """A recipe beside Ultralytics' loader on the same files, and its statistics beside rendering it.

    Both give an image and its boxes. Where the files have outlines, both fit the boxes to those.
    """
    with tempfile.TemporaryDirectory() as folder:
        samples = _written_for_yolo([sample.but(mask=None) for sample in samples], Path(folder), task)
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
    for name, options in (("linear", {}), ("area", {"area_for_downscale": "image"})):
        recipe = Recipe(steps=[crop, {"op": "resize", "size": side, "interpolation": name}])
        theirs = albumentations.Compose([albumentations.RandomResizedCrop((side, side), **options)], bbox_params=boxes)
        calls = {
            "ours": _ours(recipe, samples),
            "theirs": _one_by_one(lambda index, _, theirs=theirs: theirs(**arrays[index])),
        }
        times = _time_per_sample(calls)
        yield _row(f"Crop and resize to {side}, {name}", "Albumentations", times["ours"], times["theirs"], 1.2)


def main() -> None:
    """Print the table."""
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with threads(1), tempfile.TemporaryDirectory() as folder:
        photos = photos_at_640()
        apply_recipe(Recipe(), photos, folder, format="coco", lossless=True, notify=lambda _: None)
        photos = list(load_dataset(folder))
        rows = [
            *yolo_rows("dense boxes", YOLO, list(with_dense_boxes(photos)), "detect"),
            *yolo_rows("outlines", YOLO.but(box_from="outline"), photos, "segment"),
            *crop_rows(photos, 224),
            *crop_rows(photos, 512),
        ]
    print(f"Pipelines, for one image on one thread of {processor()}\n")
    print(table(["Work", "augscope", "Beside", "Its time", "Speed-up", "Target"], rows))


if __name__ == "__main__":
    main()
