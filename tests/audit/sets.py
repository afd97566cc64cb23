"""Small sets with each kind of label."""

import numpy as np

from augscope import Boxes, Sample, Skeleton

FLIP = [0, 2, 1, 4, 3]
SKELETON = Skeleton(names=("nose", "left_eye", "right_eye", "left_hand", "right_hand"))
_POSE = np.array([[0.5, 0.3], [0.6, 0.2], [0.4, 0.2], [0.9, 0.6], [0.1, 0.6]])


def scenes(*, mask=True, boxes=True, keypoints=False, size=(120, 160), count=3):
    rng, samples = np.random.default_rng(5), []
    for number in range(count):
        image = rng.integers(30, 220, (*size, 3), np.uint8)
        sides = rng.uniform(0.15, 0.35, (3, 2)) * size[::-1]
        start = rng.uniform(0, 1, (3, 2)) * (size[::-1] - sides)
        xyxy, plane = np.hstack([start, start + sides]).round(), np.zeros(size, np.uint8)
        for value, (x1, y1, x2, y2) in zip((1, 2, 5), xyxy.astype(int), strict=True):
            plane[y1:y2, x1:x2] = value
        points = np.dstack([start[:, None] + _POSE * sides[:, None], np.full((3, 5), 2)]) if keypoints else None
        labels = [0, 0, 0] if keypoints else [0, 1, 2]
        objects = Boxes.of(xyxy, labels, keypoints=points) if boxes else Boxes.of()
        samples.append(Sample(f"{number}.png", image, plane if mask else None, objects, skeletons={0: SKELETON}))
    return samples


def volumes(shape=(20, 36, 44)):
    rng, mask = np.random.default_rng(5), np.zeros(shape, np.uint8)
    mask[4:12, 6:20, 8:20], mask[10:16, 22:30, 25:38] = 1, 3
    image = rng.normal(-200, 300, (*shape, 1)) + 300 * (mask[..., None] > 0)
    return [Sample("ct.nii.gz", image.astype(np.int16), mask, kind="volume", affine=np.diag([1.0, 1, 2, 1]))]


def set_for(name):
    """The dataset that a pipeline of the tests is audited on, which its name says."""
    if "three_labels" in name:
        return [sample.but(mask=np.minimum(sample.mask, 2)) for sample in scenes(boxes=False)]
    if "deep" in name:
        return [sample.but(image=sample.image.astype(np.uint16) * 16) for sample in scenes(boxes=False)]
    return volumes() if "volume" in name else scenes(keypoints="pose" in name)
