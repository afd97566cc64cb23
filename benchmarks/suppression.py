"""Suppression on the CPU, beside lsnms, powerboxes, torchvision and TensorFlow.

Run ``python -m benchmarks.suppression`` in the environment of ``requirements-peers.txt``. No time is reported for a
peer before its output has been found to agree with ours.
"""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lsnms
import numpy as np
import powerboxes
import tensorflow as tf
import torch
import torchvision

from augscope_ops import nms, soft_nms
from benchmarks import workloads
from benchmarks.timing import best_times, duration, processor, ratio, table, verdict

CANDIDATES = Path(__file__).parents[1] / "sample_data" / "photos" / "candidates.json"
HARD_COUNT = 10_000
PEERS = ("lsnms", "powerboxes", "powerboxes R-tree", "torchvision")

START = """
import json, time, timeit
from augscope_ops import {0}
from benchmarks.workloads import detections
boxes, scores = detections(10)
start = time.perf_counter()
{0}(boxes, scores)
print(json.dumps([time.perf_counter() - start, min(timeit.repeat(lambda: {0}(boxes, scores), number=1, repeat=2000))]))
"""


@dataclass
class Image:
    """The detections of one call."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray | None = None


@dataclass
class Case:
    """Calls that are timed together. With no `target`, the aim is only to lose to no peer."""

    work: str
    images: list[Image]
    threshold: float = 0.5
    target: float = 1


def cases() -> Iterator[Case]:
    for count, target in ((10, 1), (100, 1), (1000, 2), (10_000, 3), (100_000, 3)):
        yield Case(f"{count:,} boxes", [Image(*workloads.detections(count))], target=target)

    boxes, scores = workloads.detections(HARD_COUNT)
    rng = np.random.default_rng(0)
    for threshold in (0.1, 0.9):
        yield Case(f"{HARD_COUNT:,} boxes, threshold {threshold}", [Image(boxes, scores)], threshold)
    corners = 20 * np.argwhere(np.ones((100, HARD_COUNT // 100)))
    layouts = {
        "all disjoint": np.hstack([corners, corners + 16]),
        "all identical": np.tile(boxes[0], (HARD_COUNT, 1)),
        "in 20 heaps": boxes[np.arange(HARD_COUNT) % 20],
        "20 huge among tiny": np.hstack([corners, corners + rng.uniform(2, 30, corners.shape)]),
        "of any size, anywhere": np.sort(rng.uniform(0, 1000, (HARD_COUNT, 2, 2)), axis=1).reshape(-1, 4),
    }
    layouts["20 huge among tiny"][:20] = np.hstack([rng.uniform(0, 800, (20, 2)), rng.uniform(1200, 2000, (20, 2))])
    for name, layout in layouts.items():
        yield Case(f"{HARD_COUNT:,} boxes, {name}", [Image(layout.astype(np.float32, order="C"), scores)])
    for count in (100, 1000, HARD_COUNT):
        ranked = Image(np.tile(boxes[0], (count, 1)), np.linspace(1, 0.1, count, dtype=np.float32))
        yield Case(f"{count:,} boxes, all identical, best first", [ranked])
    yield Case(f"{HARD_COUNT:,} boxes, 80 classes", [Image(boxes, scores, rng.integers(0, 80, HARD_COUNT))])

    photos = list(real_candidates())
    total = sum(len(photo.boxes) for photo in photos)
    yield Case(f"{total:,} real candidates in {len(photos)} photos", [Image(p.boxes, p.scores) for p in photos])
    yield Case("the same, by class", photos)


def real_candidates() -> Iterator[Image]:
    rows = json.loads(CANDIDATES.read_text())
    for photo in sorted({row["image_id"] for row in rows}):
        own = [row for row in rows if row["image_id"] == photo]
        xywh = np.array([row["bbox"] for row in own], np.float32)
        boxes = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
        boxes -= min(0, boxes.min())  # lsnms refuses negative coordinates.
        # Ranks stand in for the scores, as the peers break ties in different ways.
        ranks = np.argsort(np.argsort([row["score"] for row in own])) + 1
        yield Image(boxes, (ranks / len(own)).astype(np.float32), np.array([row["category_id"] for row in own]))


def prepare(image: Image, threshold: float) -> dict[str, Callable[[], Any]]:
    """Each library's call, with its input already in the form that it likes best."""
    boxes, scores, labels = image.boxes, image.scores, image.labels
    tensors, wide_scores = [torch.from_numpy(a) for a in (boxes, scores, labels) if a is not None], np.float64(scores)
    calls: dict[str, Callable[[], Any]] = {
        "augscope": partial(nms, boxes, scores, iou_threshold=threshold, labels=labels),
        "lsnms": partial(lsnms.nms, np.float64(boxes), wide_scores, threshold, class_ids=labels),
        "torchvision": partial(
            torchvision.ops.nms if labels is None else torchvision.ops.batched_nms, *tensors, threshold
        ),
    }
    if labels is None:
        calls["powerboxes R-tree"] = partial(powerboxes.rtree_nms, boxes, wide_scores, threshold, 0.0)
        if len(boxes) <= HARD_COUNT:  # Beyond this it takes seconds, and its R-tree is far ahead.
            calls["powerboxes"] = partial(powerboxes.nms, boxes, wide_scores, threshold, 0.0)
    return calls


def check_agreement(work: str, calls: dict[str, Callable[[], Any]]) -> None:
    ours = calls["augscope"]()
    assert np.array_equal(ours, calls["torchvision"]()), f"{work}: torchvision's output differs"
    for name in calls.keys() - {"augscope", "torchvision"}:
        # These compute in float64, which decides a pair at the very threshold differently now and then.
        different = len(np.setxor1d(ours, calls[name]()))
        assert different <= len(ours) / 1000, f"{work}: {name} differs in {different} of {len(ours)} boxes"


def measure(case: Case) -> list[str]:
    prepared = [prepare(image, case.threshold) for image in case.images]
    for calls in prepared:
        check_agreement(case.work, calls)

    def all_images(name: str) -> None:
        for calls in prepared:
            calls[name]()

    times = best_times({name: partial(all_images, name) for name in prepared[0]}, seconds=1, rounds=2)
    ours = times.pop("augscope")
    gain = min(times.values()) / ours
    peers = [duration(times[name]) if name in times else "" for name in PEERS]
    return [case.work, duration(ours), *peers, ratio(gain), f"{case.target}x: {verdict(gain >= case.target)}"]


def measure_soft() -> list[str]:
    boxes, scores = workloads.detections(HARD_COUNT)
    settings: dict[str, Any] = {"soft_nms_sigma": 0.5, "score_threshold": 0.001}
    ours = partial(soft_nms, boxes, scores, **settings)
    peer = partial(
        tf.image.non_max_suppression_with_scores, tf.constant(boxes), tf.constant(scores), HARD_COUNT, **settings
    )
    (kept, kept_scores), (peer_kept, peer_scores) = ours(), map(np.asarray, peer())
    # Scores that are within rounding of each other may be selected in either order.
    order, peer_order = np.argsort(kept), np.argsort(peer_kept)
    assert np.array_equal(kept[order], peer_kept[peer_order]), "soft_nms: the boxes differ"
    assert np.allclose(kept_scores[order], peer_scores[peer_order], rtol=1e-5, atol=0), "soft_nms: the scores differ"
    times = best_times({"ours": ours, "peer": peer}, seconds=4)
    gain = times["peer"] / times["ours"]
    work = f"`soft_nms`, {HARD_COUNT:,} boxes, sigma 0.5, score threshold 0.001"
    return [
        work,
        duration(times["ours"]),
        f"TensorFlow {duration(times['peer'])}",
        ratio(gain),
        f"10x: {verdict(gain >= 10)}",
    ]


def scaling() -> str:
    calls = {f"{count:,}": partial(nms, *workloads.detections(count)) for count in (100_000, 1_000_000)}
    small, large = best_times(calls, seconds=5).values()
    peaks = []
    for call in calls.values():
        tracemalloc.start()
        call()
        peaks.append(tracemalloc.get_traced_memory()[1] / len(call.args[0]))
        tracemalloc.stop()
    return (
        f"A million boxes take {duration(large)}, {ratio(large / small)} the time of 100,000 (at most 25x: "
        f"{verdict(large <= 25 * small)}). Memory peaks at {peaks[1]:.0f} bytes a box, against {peaks[0]:.0f}."
    )


def second_thread() -> str:
    images = [workloads.detections(HARD_COUNT, seed) for seed in range(32)]
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:

        def run(pool: ThreadPoolExecutor) -> object:
            return list(pool.map(lambda image: nms(*image), images))

        times = best_times({"one": partial(run, one), "two": partial(run, two)})
    gain = ratio(times["one"] / times["two"])
    return f"One call uses one thread. Calls on {HARD_COUNT:,} boxes from two threads at once gain {gain}."


def start_costs(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(subprocess.check_output, [sys.executable, "-c", START.format(name)])
        cold, cached = (json.loads(run(env=os.environ | {"NUMBA_CACHE_DIR": cache})) for _ in range(2))
    return [f"`{name}`", *map(duration, (cold[0], *cached))]


def main() -> None:
    torch.set_num_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    print(
        f"{processor()}. One thread on each side.",
        table(["`nms`", "augscope", *PEERS, "Gain over the fastest", "Target"], map(measure, cases())),
        table(["Work", "augscope", "Peer", "Gain", "Target"], [measure_soft()]),
        f"{scaling()} {second_thread()}",
        "Starting up, on 10 boxes:",
        table(
            ["Operator", "First call, compiling", "First call, cached", "Later calls"],
            map(start_costs, ["nms", "soft_nms"]),
        ),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
