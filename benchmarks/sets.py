"""Sets on disk for the benchmarks, made from the sample photos."""

from __future__ import annotations

import json
from pathlib import Path

import cv2
import numpy as np

from augscope import Recipe, Sample, load_dataset
from augscope.formats.writing import coco
from augscope.formats.writing.images import PictureFile
from augscope.launch.served import APP_FOLDER
from benchmarks import workloads


def enlarged(folder: Path, size: tuple[int, int], count: int = 2, *, masks: bool = True, candidates: int = 0) -> Path:
    """Write `count` photos at another size, with grain so that they are as hard to encode as real ones of that size."""
    photos, rng = load_dataset(APP_FOLDER / "sample_data/photos"), np.random.default_rng(0)
    samples: list[Sample] = []
    for index in range(min(count, len(photos))):
        sample = Recipe(steps=[{"op": "resize", "size": size}])(photos[(index + 2) % len(photos)])
        grainy = cv2.add(sample.image, rng.integers(0, 12, sample.image.shape, np.uint8))
        boxes = sample.boxes.but(segments=np.full(len(sample.boxes), None))
        samples.append(sample.but(image=grainy, boxes=boxes))
    files = [(PictureFile.of_image(each, lossy=True).content(), PictureFile.of_mask(each)) for each in samples]
    images, objects, results = [], [], []
    for index in range(count):
        sample, (image, mask) = samples[index % len(samples)], files[index % len(samples)]
        _write(folder / f"images/{index}.jpg", image)
        if masks and mask:
            _write(folder / f"masks/{index}.png", mask.content())
        images.append({"id": index, "file_name": f"{index}.jpg", "height": size[0], "width": size[1]})
        objects += [{"image_id": index, **entry} for entry in coco.objects_of(sample)]
        found = sample.detections
        if candidates:
            xyxy, scores = workloads.detections(candidates)[:2]
            found = found.of(xyxy / xyxy.max() * np.tile(size[::-1], 2), scores=scores)
        results += (
            [{"image_id": index, **entry} for entry in coco.results(sample.but(detections=found))] if index < 2 else []
        )
    classes = coco.categories(photos.classes, {})
    _write(folder / "labels.json", "".join(coco.document(images, objects, classes)).encode())
    _write(folder / "candidates.json", json.dumps(results).encode())
    return folder


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
