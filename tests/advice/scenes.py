"""Small made-up photographs of one kind: discs of two classes on an uneven ground."""

import cv2
import numpy as np

from augscope import Boxes, Sample

SIDE = 128
CLASSES = {0: "disc", 1: "speck"}


def scene(seed, *, zoom=1.0, specks=0):
    random = np.random.default_rng(seed)
    ground = cv2.resize(random.uniform(140, 180, (4, 4, 1)) + random.uniform(-6, 6, (4, 4, 3)), (SIDE, SIDE))
    boxes, labels = [], []
    for label, count, radii in ((0, 5, (9, 13)), (1, specks, (1, 2))):
        for _ in range(count):
            radius = max(round(zoom * random.uniform(*radii)), 1)
            x, y = random.integers(radius, SIDE - radius, 2).tolist()
            cv2.circle(ground, (x, y), radius, (np.array([120, 60, 70]) + random.uniform(-15, 15, 3)).tolist(), -1)
            boxes.append([x - radius, y - radius, x + radius + 1, y + radius + 1])
            labels.append(label)
    image = np.rint(ground + random.normal(0, 1, ground.shape)).astype(np.uint8)
    return Sample(f"{seed}.png", image, boxes=Boxes.of(boxes, labels), classes=CLASSES)


def training(count=24, **options):
    return [scene(seed, **options) for seed in range(count)]


def field(change=lambda image: image, count=20):
    """Other scenes of the same kind, without labels."""
    changed = (change(scene(seed).image) for seed in range(100, 100 + count))
    return [Sample(f"{at}.png", np.rint(image).clip(0, 255).astype(np.uint8)) for at, image in enumerate(changed)]


def blurred(sigma):
    return lambda image: cv2.GaussianBlur(image, (0, 0), sigma)


def saved(samples, folder):
    folder.mkdir(parents=True)
    for sample in samples:
        cv2.imwrite(str(folder / sample.name), sample.image[..., ::-1])
    return folder
