"""Single steps against Albumentations' matching transforms: one thread, 640 by 640 pixels, a mask and boxes.

Run ``python -m benchmarks.steps [OP ...]`` in the peers' environment. Times are the least CPU time of a call, so that a
busy machine favours neither side.
"""

import itertools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cv2

import augscope
from augscope import Boxes, Recipe, Sample
from augscope.launch.served import APP_FOLDER
from augscope.steps import STEPS
from benchmarks.timing import duration, processor, ratio, table, threads, verdict

SIDE, ROUNDS, DRAWS = 640, 15, 4
AT_LEAST = {"noise": 2, "elastic": 2}


def cases() -> Iterator[tuple[dict[str, Any], Any]]:
    """Each step, and the transform that does the same work."""
    import albumentations as A

    for sigma in (0.6, 2, 5):
        yield {"op": "blur", "sigma": sigma}, A.GaussianBlur(sigma_limit=(sigma, sigma), p=1)
    for length in (3, 9, 21):
        theirs = A.MotionBlur((length, length), False, (30, 30), (0, 0), p=1)
        yield {"op": "motion_blur", "length": length, "degrees": 30}, theirs
    yield {"op": "noise", "sigma": 0.05}, A.GaussNoise((0.05, 0.05), p=1)
    for quality in (30, 90):
        yield {"op": "jpeg", "quality": quality}, A.ImageCompression(quality_range=(quality, quality), p=1)
    filters = {"downscale": cv2.INTER_AREA, "upscale": cv2.INTER_LINEAR}
    for scale in (0.25, 0.43, 0.5):
        yield {"op": "downscale", "scale": scale}, A.Downscale((scale, scale), filters, p=1)
    yield {"op": "gamma", "gamma": [0.7, 1.5]}, A.RandomGamma((70, 150), p=1)
    yield {"op": "color", "brightness": [-0.2, 0.2]}, A.RandomBrightnessContrast(0.2, 0, p=1)
    gains = dict.fromkeys(("red", "green", "blue"), (0.8, 1.2))
    yield {"op": "color", **gains}, A.MultiplicativeNoise((0.8, 1.2), per_channel=True, p=1)
    yield {"op": "rotate90", "turns": [0, 3]}, A.RandomRotate90(p=1)
    yield (
        {"op": "elastic", "strength": 4, "smoothness": 32},
        A.ElasticTransform(alpha=2000, sigma=32, approximate=True, p=1),
    )


def photo() -> Sample:
    """A bundled photograph with its mask and plain boxes, which is what Albumentations can take."""
    sample = Recipe(steps=[{"op": "resize", "size": SIDE}])(augscope.load_dataset(APP_FOLDER / "sample_data/photos")[0])
    return Sample(sample.name, sample.image, sample.mask, Boxes.of(sample.boxes.xyxy, sample.boxes.labels))


def least_cpu_times(*calls: Callable[[], object], repeats: int) -> list[float]:
    """The calls take turns. A turn has `repeats` calls, so that it evens out the draws."""
    least = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for number, call in enumerate(calls):
            start = time.process_time()
            for _ in range(repeats):
                call()
            least[number] = min(least[number], (time.process_time() - start) / repeats)
    return least


def compared(step: dict[str, Any], transform: Any, sample: Sample) -> list[str]:
    import albumentations as A

    recipe = Recipe(steps=[step])
    is_turn = step["op"] == "rotate90"  # Its time depends on the draw, so both sides make the same number of each.
    repeats = 8 if is_turn else DRAWS
    pipeline = A.Compose([transform], bbox_params=A.BboxParams("pascal_voc", ["labels"], clip=True))
    labels = {"mask": sample.mask, "bboxes": sample.boxes.xyxy, "labels": sample.boxes.labels}
    our_draws, their_draws = itertools.cycle(range(repeats)), itertools.cycle(range(repeats))

    def theirs() -> object:
        if is_turn:
            transform.set_random_seed(next(their_draws))
        return pipeline(image=sample.image, **labels)

    own, other = least_cpu_times(lambda: recipe(sample, draw=next(our_draws), device="cpu"), theirs, repeats=repeats)
    target = AT_LEAST.get(step["op"], 1)
    setting = ", ".join(f"{name} {value}" for name, value in step.items() if name != "op")
    times = [duration(own), duration(other), ratio(other / own)]
    return [
        f"`{step['op']}`",
        setting,
        type(transform).__name__,
        *times,
        f"{target}x: {verdict(other >= target * own)}",
    ]


def main() -> None:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    warnings.filterwarnings("ignore", "Got processor for")
    cv2.setNumThreads(1)
    sample, ops = photo(), sys.argv[1:] or STEPS
    with threads(1):
        rows = [compared(step, transform, sample) for step, transform in cases() if step["op"] in ops]
    print(f"{processor()}; {len(sample.boxes)} boxes\n")
    print(table(["Step", "Setting", "Transform", "augscope", "Albumentations", "Faster by", "Target"], rows))


if __name__ == "__main__":
    main()
