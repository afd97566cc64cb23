"""Fusion, rotated NMS and `detect`, on one thread, beside ensemble-boxes, OpenCV and the model alone.

Run ``python -m benchmarks.models`` in the environment of ``requirements-peers.txt``.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from ensemble_boxes import weighted_boxes_fusion

from augscope import load_dataset
from augscope.interop.detectors import load_detector, write_candidates
from augscope_ops import explain, fuse_boxes, nms_overlaps, nms_rotated
from benchmarks import workloads
from benchmarks.timing import best_times, duration, processor, ratio, table, threads, verdict
from benchmarks.yolo_models import exported

PHOTOS = Path(__file__).parents[1] / "sample_data" / "photos"
MODELS, ROUNDS = 3, 7


def gain(work: str, times: dict[str, float], peer: str, target: int) -> list[str]:
    factor = times["peer"] / times["ours"]
    met = f"{target}x: {verdict(factor >= target)}"
    return [work, duration(times["ours"]), f"{peer} {duration(times['peer'])}", f"{ratio(factor)} as fast", met]


def fusion() -> list[str]:
    boxes, scores = workloads.detections(5000)
    boxes, sources = boxes / boxes.max(), np.arange(len(boxes)) % MODELS
    lists = ([column[model::MODELS] for model in range(MODELS)] for column in (boxes, scores, 0 * sources))
    ours, peer = partial(fuse_boxes, boxes, scores, sources=sources), partial(weighted_boxes_fusion, *lists)
    for found, expected in zip(ours()[:2], peer()[:2], strict=True):
        np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0), atol=1e-5)
    return gain("`fuse_boxes`, 5,000 boxes", best_times({"ours": ours, "peer": peer}), "ensemble-boxes", 20)


def rotated_pair(count: int) -> tuple[Callable[[], Any], Callable[[], Any]]:
    corners, scores = workloads.rotated_detections(count)
    rectangles = [cv2.minAreaRect(quad) for quad in corners]
    return partial(nms_rotated, corners, scores), partial(cv2.dnn.NMSBoxesRotated, rectangles, scores.tolist(), 0, 0.5)


def rotated() -> list[str]:
    # OpenCV takes a box that lies wholly inside another for an overlap of 1. With that added, the results agree.
    corners, scores = workloads.rotated_detections(1000)
    overlaps, areas = explain.rotated_overlaps(corners, corners), np.array([cv2.contourArea(quad) for quad in corners])
    overlaps[np.isclose(overlaps, np.minimum.outer(areas, areas) / np.maximum.outer(areas, areas), rtol=1e-5)] = 1
    assert np.array_equal(nms_overlaps(overlaps, scores), rotated_pair(1000)[1]()), "nms_rotated: the outputs differ"
    ours, peer = rotated_pair(10_000)
    return gain("`nms_rotated`, 10,000 boxes", best_times({"ours": ours, "peer": peer}), "OpenCV", 5)


def detection() -> list[str]:
    """CPU time of all threads, from image files to the results file, against as many runs of the model."""
    with tempfile.TemporaryDirectory() as folder:
        model, dataset = exported("yolov8n", Path(folder), size=640), load_dataset(PHOTOS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session, batch = onnxruntime.InferenceSession(model, options), np.full((1, 3, 640, 640), 0.5, np.float32)
        detector, ours, own = load_detector(model), [], []
        for _ in range(ROUNDS):
            start = time.process_time()
            done = write_candidates(detector, dataset, Path(folder) / "out.json")
            middle = time.process_time()
            for _ in dataset.names:
                session.run(None, {"images": batch})
            ours.append((middle - start) / len(dataset))
            own.append((time.process_time() - middle) / len(dataset))
    factor, each = float(np.median(np.divide(ours, own))), done.candidates // done.images
    work, met = f"`detect`, YOLOv8n at 640, a photo with {each:,} candidates", f"1.2x: {verdict(factor <= 1.2)}"
    return [work, duration(min(ours)), f"the model {duration(min(own))}", f"{ratio(factor)} as long", met]


def main() -> None:
    cv2.setNumThreads(1)
    with threads(1):
        rows = [fusion(), rotated(), detection()]
    print(f"{processor()}. One thread on each side.\n")
    print(table(["Work", "augscope", "Peer", "Ratio", "Target"], rows))


if __name__ == "__main__":
    main()
