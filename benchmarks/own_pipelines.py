"""Statistics and audits of a user's own pipeline, against that pipeline's own time. It needs the peers."""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np

import augscope
from augscope import Sample
from augscope.launch.served import APP_FOLDER, EXAMPLE_PIPELINE
from augscope.statistics import measure
from benchmarks.timing import duration, processor, ratio, table, verdict

DRAWS, ROUNDS = 40, 1

Case = tuple[str, Any, Callable[[Sample], object], Sequence[Sample]]
"""A name, the pipeline, a call of it as a training loop would make it, and the samples."""


def cases() -> Iterator[Case]:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as A
    import torch
    from monai import transforms
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    every = augscope.load_dataset(APP_FOLDER / "sample_data/photos")
    photos = [every[index] for index in range(4)]

    detection = A.Compose(
        [
            A.RandomResizedCrop((640, 640)),
            A.HorizontalFlip(),
            A.Affine(rotate=(-10, 10), p=0.5),
            A.ColorJitter(),
            A.Normalize(),
            A.ToTensorV2(),
        ],
        bbox_params=A.BboxParams("pascal_voc", label_fields=["classes"], clip=True),
    )
    yield (
        "Albumentations: crop to 640, flip, affine, jitter, normalise",
        detection,
        lambda each: detection(image=each.image, mask=each.mask, bboxes=each.boxes.xyxy, classes=each.boxes.labels),
        photos,
    )

    ssd = v2.Compose(
        [
            v2.RandomPhotometricDistort(),
            v2.RandomIoUCrop(),
            v2.Resize((512, 512)),
            v2.RandomHorizontalFlip(),
            v2.SanitizeBoundingBoxes(),
            v2.ToDtype(torch.float32, scale=True),
        ]
    )

    def call_ssd(sample: Sample) -> object:
        boxes = tv_tensors.BoundingBoxes(sample.boxes.xyxy.astype(np.float32), format="XYXY", canvas_size=sample.size)
        mask = tv_tensors.Mask(np.array(sample.mask))
        image = tv_tensors.Image(torch.tensor(sample.image).permute(2, 0, 1))
        return ssd(image, {"boxes": boxes, "labels": torch.tensor(sample.boxes.labels), "masks": mask})

    yield "torchvision: distort, IoU crop, resize to 512, flip", ssd, call_ssd, photos

    both = ["image", "label"]
    patches = transforms.Compose(
        [
            transforms.NormalizeIntensityd("image"),
            transforms.RandSpatialCropd(both, 64),
            transforms.RandAffined(both, prob=0.5, rotate_range=0.3, mode=("bilinear", "nearest")),
        ]
    )

    def call_patches(sample: Sample) -> object:
        label = np.array(sample.mask, np.float32).T[None]
        return patches({"image": sample.image.T.astype(np.float32), "label": label})

    volume = [augscope.load_dataset(APP_FOLDER / "sample_data/volume")[0]]
    yield "MONAI: normalise, a patch of 64³, affine", patches, call_patches, volume

    function = augscope.Pipeline.of(f"{EXAMPLE_PIPELINE}:augment").source.adapter.code
    yield (
        "A function: crop, flip, resize to 384",
        function,
        lambda each: function(each.image, each.mask, each.boxes.xyxy.astype(np.float32), each.boxes.labels),
        photos,
    )


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def row(name: str, code: Any, call: Callable[[Sample], object], samples: Sequence[Sample]) -> list[str]:
    pipeline, count = augscope.Pipeline.of(code), len(samples) * DRAWS

    def alone() -> None:
        for sample in samples:
            for _ in range(DRAWS):
                call(sample)

    measure(pipeline, samples, draws=2)
    rounds = [(cpu_seconds(alone), cpu_seconds(lambda: measure(pipeline, samples, draws=DRAWS))) for _ in range(ROUNDS)]
    own, statistics = np.median(rounds, 0) / count
    found = []
    audit = cpu_seconds(lambda: found.append(augscope.audit(pipeline, samples))) / own
    return [
        name,
        duration(own),
        f"{ratio(statistics / own)}, {verdict(statistics <= 1.5 * own)}",
        f"{found[0].runs}, {verdict(found[0].runs <= 500)}",
        f"{audit:,.0f}, {verdict(audit <= 500)}",
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    header = ["Pipeline", "One run", "Statistics (1.5x)", "Audit: calls (500)", "Audit: time, in runs (500)"]
    print(f"CPU time on one thread, with the samples in memory. {processor()}\n")
    print(table(header, [row(*case) for case in cases()]))


if __name__ == "__main__":
    main()
