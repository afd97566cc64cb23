"""Short benchmarks of every operator, on the CPU and on a user's GPU, for `augscope doctor --report`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import augscope_ops as ops
from augscope_ops.devices import synchronize, to_gpu, to_host

FRAMES = (8, 1080, 1920, 3)
VOLUME_SIDE = 256
BOX_COUNTS = (1000, 10_000, 100_000)
DRAWS = 100_000
SECONDS = 0.3
"""For each timing."""

_QUEUED = 4
"""Calls between two waits for the GPU, so that the wait itself counts for little."""


class Benchmark(NamedTuple):
    """An operator with its settings, and the arrays to call it on."""

    name: str
    operator: Callable[..., Any]
    arrays: tuple[np.ndarray, ...]


def benchmarks() -> Iterator[Benchmark]:
    """Yield the work to time. The first is a plain copy of the images, which no operator on them can beat."""
    rng = np.random.default_rng(0)
    images, (count, height, width, _) = rng.integers(0, 256, FRAMES, np.uint8), FRAMES
    size, corners = (height, width), [[y, x] for y in (0, height // 2) for x in (0, width // 2)]
    mosaic: dict[str, Any] = {
        "in_ids": (np.arange(count)[:, None] + np.arange(4)) % count,
        "shapes": [[[height // 2, width // 2]] * 4] * count,
        **dict.fromkeys(("in_anchors", "out_anchors"), [corners] * count),
    }
    on_images: dict[str, Callable[..., Any]] = {
        "copy": lambda batch: batch.copy(),
        "grid_mask": partial(ops.grid_mask, tile=96, angle=0.4),
        "multi_paste": partial(ops.multi_paste, **mosaic),
        "warp": partial(ops.warp, matrix=[[0.98, 0.17, -70], [-0.17, 0.98, 170]], size=size),
        "adjust_color": partial(ops.adjust_color, hue=0.02, saturation=1.3, value=0.8),
        "resize": partial(ops.resize, size=(height // 3, width // 4 + 1)),
        "displace": partial(ops.displace, field=rng.normal(0, 4, (35, 61, 2)), spacing=32),
        "gaussian_blur": partial(ops.gaussian_blur, sigma=2),
        "motion_blur": partial(ops.motion_blur, length=9, degrees=30),
        "add_noise": partial(ops.add_noise, sigma=0.05, seed=1),
        "adjust_gamma": partial(ops.adjust_gamma, gamma=1.5),
        "downscale": partial(ops.downscale, scale=0.5),
        "compress_jpeg": partial(ops.compress_jpeg, quality=50),
    }
    for name, operator in on_images.items():
        yield Benchmark(f"{name}, {count} images of {width} x {height}", operator, (images,))

    mask = rng.integers(0, 20, (VOLUME_SIDE,) * 3, np.uint8)
    draw = partial(ops.random_mask_pixel, foreground=True, value=1, seed=1)
    yield Benchmark(f"random_mask_pixel, a volume of side {VOLUME_SIDE}", draw, (mask,))
    crop = partial(ops.sample_distorted_bounding_box, [480, 640, 3], seed=1, count=DRAWS)
    yield Benchmark(
        f"sample_distorted_bounding_box, {DRAWS} draws", crop, (np.array([[[0.1, 0.1, 0.3, 0.3]]], np.float32),)
    )

    for count in BOX_COUNTS:
        yield Benchmark(f"nms, {count} boxes", ops.nms, _detections(count))
    boxes, scores = _detections(count := BOX_COUNTS[0])
    yield Benchmark(f"soft_nms, {count} boxes", ops.soft_nms, (boxes, scores))
    yield Benchmark(f"nms_overlaps, {count} boxes", ops.nms_overlaps, (rng.random((count, count), np.float32), scores))
    yield Benchmark(f"fuse_boxes, {count} boxes", ops.fuse_boxes, (boxes, scores))
    boxes, scores = _detections(count := BOX_COUNTS[1])
    turned = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ np.array([[0.8, 0.6], [-0.6, 0.8]], np.float32)
    yield Benchmark(f"nms_rotated, {count} boxes", ops.nms_rotated, (turned, scores))


def _detections(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty boxes around each object, at the same density whatever their number."""
    rng = np.random.default_rng(0)
    objects = rng.uniform(0, 14 * count**0.5, (count // 20 + 1, 2))
    centres = rng.choice(objects, count)
    boxes = np.hstack([centres - 24, centres + 24]) + rng.normal(0, 4, (count, 4))
    return boxes.astype(np.float32), rng.random(count, np.float32)


def measure(benchmark: Benchmark, gpu: bool) -> dict[str, Any]:
    """Return a benchmark's best times in milliseconds, and whether both devices agree."""
    _, operator, arrays = benchmark
    expected = _on_host(operator(*arrays))
    times: dict[str, Any] = {"cpu_ms": _best(lambda: operator(*arrays))}
    if not gpu:
        return times

    def host_to_host() -> list[np.ndarray]:
        return _on_host(operator(*map(to_gpu, arrays)))

    def queued() -> None:
        for _ in range(_QUEUED):
            operator(*uploaded)
        synchronize()

    try:
        uploaded, found = [to_gpu(array) for array in arrays], host_to_host()
        times["equal"] = all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))
        times["gpu_ms"], times["host_to_host_ms"] = _best(queued) / _QUEUED, _best(host_to_host)
    except Exception as error:  # What goes wrong on a card is just what the report is for.
        times["error"] = f"{type(error).__name__}: {error}"
    return times


def _on_host(result: Any) -> list[np.ndarray]:
    return [to_host(part) for part in (result if isinstance(result, tuple) else [result])]


def _best(call: Callable[[], object]) -> float:
    times: list[float] = []
    while not times or sum(times) < SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)
