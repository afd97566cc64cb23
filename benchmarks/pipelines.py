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
from torchvision import tv_tensors
from torchvision.transforms import v2

from augscope import Recipe, Sample, load_dataset
from augscope.batch import apply_recipe
from augscope.launch.served import APP_FOLDER
from augscope.recipe import PRESETS
from augscope.statistics import measure
from benchmarks.timing import duration, mean_times, processor, ratio, table, threads, verdict
from benchmarks.ultralytics_loader import loader

YOLO = PRESETS["YOLO's default"]
EPOCHS = 4
"""Draws of each sample in one timed call, so that it averages over what the draws choose."""

Row = tuple[str, str, str, str, str, str]


def photos_at_640(folder: Path) -> list[Sample]:
    """Write the sample photos with their boxes for YOLO, at the size at which its cache holds them, and decode them."""
    fitted = Recipe(steps=[{"op": "letterbox", "size": 640, "pad": False}])
    photos = load_dataset(APP_FOLDER / "sample_data/photos")
    apply_recipe(fitted, photos, folder, format="yolo", task="detect", lossless=True, notify=lambda _: None)
    return list(load_dataset(folder))


def _epochs(samples: Sequence[Sample], draw: Callable[[int, int], object]) -> Callable[[], None]:
    counter = itertools.count()

    def run() -> None:
        for epoch in itertools.islice(counter, EPOCHS):
            for index in range(len(samples)):
                draw(index, epoch)

    return run


def _ours(recipe: Recipe, samples: Sequence[Sample]) -> Callable[[], None]:
    return _epochs(samples, lambda index, epoch: recipe(samples[index], draw=epoch, dataset=samples).boxes.xyxy)


def _row(work: str, other: str, ours: float, theirs: float, target: float) -> Row:
    return (
        work,
        duration(ours),
        other,
        duration(theirs),
        ratio(theirs / ours),
        f"{target:g}x: {verdict(theirs >= target * ours)}",
    )


def yolo_rows(folder: Path, samples: Sequence[Sample]) -> Iterator[Row]:
    """YOLO's default beside Ultralytics' loader, and its statistics beside rendering it."""
    samples, theirs = [sample.but(mask=None) for sample in samples], loader(folder / "data.yaml", "train", cache="ram")
    calls = {
        "ours": _ours(YOLO, samples),
        "theirs": _epochs(samples, lambda index, _: theirs[index]),
        "statistics": lambda: measure(YOLO, samples, draws=100),
    }
    ours, ultralytics, statistics = mean_times(calls, seconds=15).values()
    ours, ultralytics = ours / EPOCHS / len(samples), ultralytics / EPOCHS / len(samples)
    yield _row("YOLO's default at 640", "Ultralytics, with its RAM cache", ours, ultralytics, 1.5)
    yield _row("Its statistics, of 100 draws a sample", "rendering it", statistics / 100 / len(samples), ours, 50)


def crop_row(samples: Sequence[Sample], side: int) -> Row:
    """A random crop that is resized, of image, mask and boxes, beside the faster of two libraries."""
    crop = {"op": "distorted_crop", "min_object_covered": 0, "area_range": [0.08, 1]}
    recipe = Recipe(steps=[crop, {"op": "resize", "size": side}])
    boxes = albumentations.BboxParams("pascal_voc", label_fields=["labels"], clip=True)
    first = albumentations.Compose([albumentations.RandomResizedCrop((side, side))], bbox_params=boxes)
    second = v2.Compose([v2.RandomResizedCrop(side), v2.SanitizeBoundingBoxes()])
    arrays = [
        {"image": each.image, "mask": each.mask, "bboxes": each.boxes.xyxy, "labels": each.boxes.labels}
        for each in samples
    ]
    tensors = [
        {
            "image": tv_tensors.Image(torch.from_numpy(np.array(each.image)).permute(2, 0, 1)),
            "mask": tv_tensors.Mask(np.array(each.mask)),
            "boxes": tv_tensors.BoundingBoxes(np.float32(each.boxes.xyxy), format="xyxy", canvas_size=each.size),
            "labels": torch.tensor(each.boxes.labels),
        }
        for each in samples
    ]
    calls = {
        "ours": _ours(recipe, samples),
        "Albumentations": _epochs(samples, lambda index, _: first(**arrays[index])),
        "torchvision v2": _epochs(samples, lambda index, _: second(tensors[index])),
    }
    times = {name: each / EPOCHS / len(samples) for name, each in mean_times(calls, seconds=15).items()}
    ours, faster = times.pop("ours"), min(times, key=times.__getitem__)
    return _row(f"Crop and resize to {side}", faster, ours, times[faster], 1)


def main() -> None:
    """Print the table."""
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, threads(1):
        samples = photos_at_640(Path(folder))
        rows = [*yolo_rows(Path(folder), samples), crop_row(samples, 224), crop_row(samples, 512)]
    print(f"Pipelines, for one image on one thread of {processor()}\n")
    print(table(["Work", "augscope", "Beside", "Its time", "Speed-up", "Target"], rows))


if __name__ == "__main__":
    main()
