"""The four augmentation operators on the CPU, beside DALI, TensorFlow and a plain copy.

Run ``python -m benchmarks.operators`` in the environment of ``requirements-peers.txt``. No time is reported for a pair
of calls before their outputs have been found to agree.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from nvidia.dali import fn

import augscope_ops as ops
from benchmarks import dali, workloads
from benchmarks.timing import best_times, duration, processor, ratio, table, threads, verdict

DRAWS = 100_000
COPY_TARGET = 1.7

SMALL_CALLS = {
    "random_mask_pixel": "ops.random_mask_pixel(image, foreground=True, seed=1)",
    "grid_mask": "ops.grid_mask(image, tile=8)",
    "multi_paste": "ops.multi_paste([image], [image], shapes=[[[32, 32], [9, 9]]])",
    "sample_distorted_bounding_box": "ops.sample_distorted_bounding_box(image.shape, [[[0, 0, 1, 1]]], seed=1)",
}

START = """
import json, time, timeit
start = time.perf_counter()
import numpy as np, augscope_ops as ops
imported = time.perf_counter()
image = np.ones((32, 32, 3), np.uint8)
{call}
called = time.perf_counter()
print(json.dumps([imported - start, called - imported, min(timeit.repeat(lambda: {call}, number=1, repeat=2000))]))
"""


@dataclass
class Race:
    """One piece of work, done by us and by a peer."""

    work: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    target: float | None = None
    copy: Callable[[], object] | None = None


def image_races() -> Iterator[Race]:
    frames = workloads.frames()
    out = np.empty_like(frames)

    def race(work: str, ours: Callable[[], Any], peer: Callable[[], Any], target: float | None = None) -> Race:
        out.fill(1)
        for found, expected in zip(ours(), peer(), strict=True):
            assert np.array_equal(found, expected), f"{work}: the outputs differ"
        return Race(work, ours, "DALI", peer, target, lambda: np.copyto(out, frames))

    grid: dict[str, Any] = workloads.GRID
    yield race(
        "`grid_mask`, 16 frames of 1080p",
        lambda: ops.grid_mask(frames, **grid, out=out),
        dali.prepare(fn.grid_mask, frames, **grid),
        target=12,
    )
    angles = np.linspace(0, 3, len(frames), dtype=np.float32)
    yield race(
        "the same, with an angle for each frame",
        lambda: ops.grid_mask(frames, tile=96, angle=angles, out=out),
        dali.prepare(fn.grid_mask, frames, per_sample={"angle": angles}, tile=96),
    )
    mosaic: dict[str, Any] = workloads.mosaic()
    yield race(
        "`multi_paste`, a mosaic of the frames",
        lambda: ops.multi_paste(frames, **mosaic, out=out),
        dali.prepare(fn.multi_paste, frames, per_sample=mosaic, layout="HWC"),
        target=1.5,
    )
    corners = np.tile(np.array([[0, 0], [201, 333]], np.int32), (len(frames), 1, 1))
    cutmix: dict[str, Any] = {
        "in_ids": np.ascontiguousarray(mosaic["in_ids"][:, :2]),
        "in_anchors": corners,
        "out_anchors": corners,
        "shapes": np.tile(np.array([[1080, 1920], [611, 1087]], np.int32), (len(frames), 1, 1)),
    }
    yield race(
        "the same as CutMix, at odd offsets",
        lambda: ops.multi_paste(frames, **cutmix, out=out),
        dali.prepare(fn.multi_paste, frames, per_sample=cutmix, layout="HWC"),
    )


def pixel_race() -> Race:
    ball = workloads.ball()
    peer = dali.prepare(fn.segmentation.random_mask_pixel, ball[None], foreground=1)
    # The two have different random streams, so they can only agree on where a draw may fall.
    for position in (*ops.random_mask_pixel(ball, foreground=True, count=1000), *dali.samples(peer())):
        assert ball[tuple(position)], "random_mask_pixel: a draw fell on the background"
    work = "`random_mask_pixel`, one foreground draw from 256³"
    return Race(work, lambda: ops.random_mask_pixel(ball, foreground=True, seed=1), "DALI", peer, target=15)


def crop_race() -> Race:
    size, boxes = workloads.CROP_IMAGE_SIZE, workloads.CROP_BOXES
    settings: dict[str, Any] = {**workloads.CROP, "seed": 1, "seed2": 2}

    @tf.function(autograph=False)
    def peer() -> Any:
        def draw(number: Any, *_: Any) -> Any:
            crop = tf.raw_ops.SampleDistortedBoundingBoxV2(image_size=size, bounding_boxes=boxes, **settings)
            return number + 1, crop.begin, crop.size

        # Only the last crop is kept, which spares TensorFlow the cost of gathering them all.
        nothing = tf.zeros(3, tf.int32)
        return tf.while_loop(lambda number, *_: number < DRAWS, draw, (0, nothing, nothing), parallel_iterations=1)

    def ours() -> ops.Crop:
        return ops.sample_distorted_bounding_box(size, boxes, **settings, count=DRAWS)

    crops, (_, begin, extent) = ours(), peer()
    assert np.array_equal([crops.begin[-1], crops.size[-1]], [begin, extent]), "crop: the last draws differ"
    return Race(f"`sample_distorted_bounding_box`, {DRAWS:,} draws", ours, "TensorFlow graph", peer, target=10)


def measure(race: Race) -> list[str]:
    def on_two_threads() -> None:
        os.environ["AUGSCOPE_THREADS"] = "2"
        race.ours()
        os.environ["AUGSCOPE_THREADS"] = "1"

    calls = {"ours": race.ours, "two": on_two_threads, "peer": race.peer} | ({"copy": race.copy} if race.copy else {})
    with threads(1):
        times = best_times(calls, seconds=6)
    gain, of_copy = times["peer"] / times["ours"], times["ours"] / times.get("copy", np.inf)
    target = "none"
    if race.target:
        within = f", within {COPY_TARGET}x of the copy" if race.copy else ""
        target = f"{race.target}x{within}: {verdict(gain >= race.target and of_copy <= COPY_TARGET)}"
    return [
        race.work,
        duration(times["ours"]),
        f"{race.peer_name} {duration(times['peer'])}",
        ratio(gain),
        f"{ratio(of_copy)} of {duration(times['copy'])}" if race.copy else "",
        target,
        ratio(times["ours"] / times["two"]),
    ]


def start_costs(name: str) -> list[str]:
    """Two fresh processes: one finds Numba's cache empty, and the next finds what the first left there."""
    with tempfile.TemporaryDirectory() as cache:
        command, environment = [sys.executable, "-c", START.format(call=SMALL_CALLS[name])], {"NUMBA_CACHE_DIR": cache}
        cold, cached = (json.loads(subprocess.check_output(command, env=os.environ | environment)) for _ in range(2))
    return [f"`{name}`", *map(duration, (cached[0], cold[1], cached[1], cached[2]))]


def main() -> None:
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    rows = [*map(measure, image_races()), measure(pixel_race()), measure(crop_race())]
    print(f"{processor()}. One thread on each side; images are written into `out`.\n")
    print(
        table(["Work", "augscope", "Peer", "Gain", "Time against a copy", "Target", "Gain from a second thread"], rows)
    )
    print("\nStarting up, on an image of 32 × 32:\n")
    header = ["Operator", "Import", "First call, compiling", "First call, cached", "Later calls"]
    print(table(header, map(start_costs, SMALL_CALLS)))


if __name__ == "__main__":
    main()
