"""A pipeline with one planted mistake, which raises no error. It needs only NumPy and OpenCV.

Find the mistake by reading, or let the audit point at it:

    augscope audit examples/planted_fault.py:augment sample_data/photos
    augscope --pipeline examples/planted_fault.py:augment

Mend it and save this file, and the app loads it again.
"""

import cv2
import numpy as np


def augment(image, mask, boxes, labels, crop=0.8, flip_chance=0.5, size=384):
    """Crop, flip and resize. The app makes a slider of each argument that has a default."""
    rng = np.random.default_rng()

    height, width = (max(round(side * min(crop, 1)), 1) for side in image.shape[:2])
    top, left = rng.integers(image.shape[0] - height + 1), rng.integers(image.shape[1] - width + 1)
    window = np.s_[top : top + height, left : left + width]
    image, mask = image[window], mask[window]
    boxes = (boxes - [left, top, left, top]).clip(0, [width, height, width, height])
    kept = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 4
    boxes, labels = boxes[kept], labels[kept]

    if rng.random() < flip_chance:
        image, mask = image[:, ::-1], mask[:, ::-1]
        boxes[:, [0, 2]] = height - boxes[:, [2, 0]]

    image = cv2.resize(image, (size, size), interpolation=cv2.INTER_LINEAR)
    mask = cv2.resize(mask, (size, size), interpolation=cv2.INTER_NEAREST)
    boxes = boxes * size / [width, height, width, height]
    return {"image": image, "mask": mask, "boxes": boxes, "labels": labels}
