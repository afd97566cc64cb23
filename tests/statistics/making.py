"""Bright squares on a dark ground, and models that find them by their brightness."""

import cv2
import numpy as np

from augscope import Boxes, Sample

NAMES = {1: "speck", 2: "slab"}


def squares(seed, size=160):
    """A speck of 6 pixels, a slab of 40 to 100, and their mask."""
    rng = np.random.default_rng(seed)
    image = np.full((size, size, 3), 40, np.uint8)
    mask = np.zeros((size, size), np.uint8)
    x, y, side = rng.integers(10, 25), rng.integers(10, 140), rng.integers(40, 100)
    corners = [[x, y, x + 6, y + 6], [50, 30, 50 + side, 30 + side]]
    for label, (x1, y1, x2, y2) in zip(NAMES, corners, strict=True):
        image[y1:y2, x1:x2] = 200
        mask[y1:y2, x1:x2] = label
    boxes = Boxes.of(corners, list(NAMES))
    return Sample(f"{seed}.png", image, mask, boxes, classes=NAMES, mask_classes=NAMES)


SQUARES = [squares(seed) for seed in range(8)]


def _regions(image):
    _, regions, stats, _ = cv2.connectedComponentsWithStats((image[..., 0] > 120).view(np.uint8))
    return regions, stats[1:]


def detector(image):
    stats = _regions(image)[1]
    boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
    return {"boxes": boxes, "scores": 0.3 + 0.6 * (stats[:, 4] % 97) / 97, "labels": 1 + (stats[:, 4] > 400)}


def segmenter(image):
    regions, stats = _regions(image)
    return {"mask": np.append(0, 1 + (stats[:, 4] > 400))[regions]}
