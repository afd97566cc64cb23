"""Pipelines as plain functions: sound ones, and ones with a planted fault, each with the kind that it should give."""

import itertools
import os
import random

import cv2
import numpy as np

from tests.audit.sets import FLIP

SOUND, FAULTY = {}, {}
_RNG, _CALLS = np.random.default_rng(), itertools.count()


def sound(function):
    SOUND[function.__name__] = function
    return function


def faulty(kind):
    return lambda function: FAULTY.setdefault(function.__name__, (function, kind))[0]


def flipped(boxes, width):
    return np.column_stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]])


def cropped(image, boxes, share=0.6):
    height, width = (int(side * share) for side in image.shape[:2])
    y, x = random.randint(0, image.shape[0] - height), random.randint(0, image.shape[1] - width)
    boxes = (boxes - [x, y, x, y]).clip(0, [width, height] * 2)
    return np.s_[y : y + height, x : x + width], boxes, (boxes[:, 2:] > boxes[:, :2]).all(1)


def turned(image, boxes, degrees=30):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(
        (width / 2, height / 2), random.uniform(-degrees, degrees), random.uniform(0.8, 1.2)
    )
    corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) @ matrix[:, :2].T + matrix[:, 2]
    boxes = np.hstack([corners.min(1), corners.max(1)]).clip(0, [width, height] * 2)

    def warp(array, flags=cv2.INTER_LINEAR, **options):
        return cv2.warpAffine(array, matrix, (width, height), flags=flags, **options)

    return warp, boxes, (boxes[:, 2:] > boxes[:, :2]).all(1)


def elastic(shape, strength):
    field = cv2.resize(np.random.uniform(-strength, strength, (5, 5, 2)), shape[1::-1], interpolation=cv2.INTER_CUBIC)
    places = (np.moveaxis(np.indices(shape[:2])[::-1], 0, -1) + field).astype(np.float32)
    return lambda array, flags=cv2.INTER_LINEAR: cv2.remap(array, places, None, flags)


def tiled(image, boxes, labels, offsets):
    height, width = image.shape[:2]
    moved = np.concatenate([boxes + np.tile([x * width, y * height], 2) for x, y in offsets])
    labels = np.tile(labels, len(offsets))
    window, moved, kept = cropped(np.tile(image, (2, 2, 1)), moved, 0.8)
    return {"image": np.tile(image, (2, 2, 1))[window], "boxes": moved[kept], "labels": labels[kept]}


@sound
def crop_resize_flip_normalise(image, mask, boxes, labels):
    window, boxes, kept = cropped(image, boxes)
    boxes = boxes * np.tile(np.divide(128, image[window].shape[1::-1]), 2)
    image, mask = cv2.resize(image[window], (128, 128)), cv2.resize(mask[window], (128, 128), interpolation=0)
    if _RNG.random() < 0.5:
        image, mask, boxes = image[:, ::-1], mask[:, ::-1], flipped(boxes, 128)
    image = ((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    return {"image": image, "mask": mask, "boxes": boxes[kept].tolist(), "labels": labels[kept].tolist()}


@sound
def every_colour_change(image, mask, boxes, labels):
    rng = np.random.default_rng()
    changes = [
        lambda image: 255 - image,
        lambda image: image[..., rng.permutation(3)],
        lambda image: np.where(image < rng.uniform(0, 255), image, 255 - image),
        lambda image: image & 0xC0,
        lambda image: cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 3)),
        lambda image: image + rng.normal(0, 25, image.shape),
        lambda image: image * rng.uniform(0.4, 1.8) + rng.uniform(-40, 40),
        lambda image: 255 * (image / 255) ** rng.uniform(0.4, 2.5),
        lambda image: np.dstack([cv2.equalizeHist(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))] * 3),
        lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], 1),
    ]
    for change in rng.choice(changes, 2, replace=False):
        image = np.ascontiguousarray(change(image).clip(0, 255), np.uint8)
    return {"image": image, "mask": mask, "boxes": boxes, "labels": labels}


@sound
def zoom_pad_standardise(image, mask, boxes, labels):
    window, boxes, kept = cropped(image, boxes, 0.45)
    image = np.pad(image[window], ((9, 20), (14, 3), (0, 0)), constant_values=random.choice([0, 114, 255]))
    mask = np.pad(mask[window], ((9, 20), (14, 3)), constant_values=255)
    image = (image - image.mean()) / (image.std() + 1e-6)
    return {"image": image, "mask": mask, "boxes": boxes[kept] + [14, 9] * 2, "labels": labels[kept]}


@sound
def rotate(image, mask, boxes, labels):
    warp, boxes, kept = turned(image, boxes, 60)
    return {"image": warp(image), "mask": warp(mask, cv2.INTER_NEAREST), "boxes": boxes[kept], "labels": labels[kept]}


@sound
def rotate_with_a_reflected_border(image, mask, boxes, labels):
    warp, boxes, kept = turned(image, boxes)
    image, mask = (warp(each, flags, borderMode=cv2.BORDER_REFLECT) for each, flags in ((image, 1), (mask, 0)))
    return {"image": image, "mask": mask, "boxes": boxes[kept], "labels": labels[kept]}


@sound
def cutout(image, mask, boxes, labels):
    for _ in range(4):
        y, x, side = random.randrange(len(image)), random.randrange(image.shape[1]), len(image) // 4
        image[y : y + side, x : x + side] = random.choice([0, 255, np.random.randint(0, 255, 3)])
    return {"image": image, "mask": mask, "boxes": boxes, "labels": labels}


@sound
def elastic_warp(image, mask):
    warp = elastic(image.shape, 10)
    return {"image": warp(image), "mask": warp(mask, cv2.INTER_NEAREST)}


@sound
def mosaic(image, boxes, labels):
    return tiled(image, boxes, labels, [(0, 0), (1, 0), (0, 1), (1, 1)])


@sound
def mixup(image, boxes, labels):
    share, other = np.random.beta(0.5, 0.5), flipped(boxes, image.shape[1])
    image = (image * share + image[:, ::-1] * (1 - share)).astype(np.uint8)
    return {"image": image, "boxes": np.vstack([boxes, other]), "labels": np.tile(labels, 2)}


@sound
def paste_a_stored_object(image, mask, boxes, labels):
    y, x = random.randrange(len(image) - 14), random.randrange(image.shape[1] - 14)
    image[y : y + 14, x : x + 14], mask[y : y + 14, x : x + 14] = 200, 2
    return {"image": image, "mask": mask, "boxes": [*boxes, [x, y, x + 14, y + 14]], "labels": [*labels, 1]}


@sound
def shuffle_and_drop_slivers(image, boxes, labels):
    window, moved, _ = cropped(image, boxes)
    kept = np.flatnonzero((moved[:, 2:] - moved[:, :2]).prod(1) > 0.5 * (boxes[:, 2:] - boxes[:, :2]).prod(1))
    kept = np.random.permutation(kept)
    return {"image": image[window], "boxes": moved[kept].astype(int), "labels": labels[kept]}


@sound
def flip_by_the_system_clock(image, mask, boxes):
    if os.urandom(1)[0] < 128:
        image, mask, boxes = image[:, ::-1], mask[:, ::-1], flipped(boxes, image.shape[1])
    return {"image": image, "mask": mask, "boxes": boxes}


@sound
def pose_flips_and_crop(image, boxes, keypoints):
    for axis in (0, 1):
        if random.random() < 0.5:
            image, keypoints = np.flip(image, 1 - axis), keypoints[:, FLIP]
            keypoints[..., axis] = image.shape[1 - axis] - 1 - keypoints[..., axis]
            boxes[:, [axis, axis + 2]] = image.shape[1 - axis] - boxes[:, [axis + 2, axis]]
    window, boxes, kept = cropped(image, boxes, 0.7)
    keypoints -= [window[1].start, window[0].start, 0]
    return {"image": image[window], "boxes": boxes[kept], "keypoints": keypoints[kept]}


@sound
def volume_flips(image, mask):
    axes = [axis for axis in range(3) if random.random() < 0.5]
    return {"image": np.flip(image, axes).clip(-100, 200) / 200, "mask": np.flip(mask, axes)}


@sound
def shot_noise_and_then_a_flip(image, boxes):
    image = np.random.poisson(image[..., :1]).clip(0, 255).astype(np.uint8)
    if np.random.random() < 0.5:
        image, boxes = image[:, ::-1], flipped(boxes, image.shape[1])
    return {"image": image, "boxes": boxes}


@sound
def flip_in_every_other_call(image, boxes):
    if next(_CALLS) % 2:
        image, boxes = image[:, ::-1], flipped(boxes, image.shape[1])
    return {"image": image, "boxes": boxes}


@sound
def mixup_with_a_stored_image(image, mask, boxes, labels):
    mask[10:60, 20:70] = 1
    image = image * 0.5 + np.linspace(0, 127, image.shape[1])[:, None]
    return {"image": image, "mask": mask, "boxes": [*boxes, [20, 10, 70, 60]], "labels": [*labels, 0]}


@sound
def deep_image_cropped_to_its_brightest(image, mask):
    rows = np.flatnonzero((image > 3000).any((1, 2)))
    return {"image": image[rows[0] : rows[-1] + 1], "mask": mask[rows[0] : rows[-1] + 1]}


@sound
def tiny_patch(image, mask):
    window = cropped(image, np.zeros((0, 4)), 0.05)[0]
    return {"image": image[window] / 255, "mask": mask[window]}


@sound
def shrink_and_drop_small_boxes(image, boxes, labels):
    kept = (boxes[:, 2:] - boxes[:, :2] >= 32).all(1)
    image = np.pad(cv2.resize(image, None, fx=0.5, fy=0.5), ((0, 80), (0, 80), (0, 0)))
    return {"image": image, "boxes": boxes[kept] / 2, "labels": labels[kept]}


@faulty("boxes_misplaced")
def rotation_moves_two_corners(image, boxes):
    matrix = cv2.getRotationMatrix2D((80, 60), random.uniform(-20, 20), 0.7)
    corners = boxes.reshape(-1, 2, 2) @ matrix[:, :2].T + matrix[:, 2]
    return {"image": cv2.warpAffine(image, matrix, (160, 120)), "boxes": np.sort(corners, 1).reshape(-1, 4)}


@faulty("boxes_misplaced")
def flip_under_shot_noise_forgets_boxes(image, boxes):
    image = image[:, ::-1] if random.random() < 0.25 else image
    return {"image": np.random.poisson(image[..., :1]).clip(0, 255).astype(np.uint8), "boxes": boxes}


@faulty("mask_new_labels")
def three_labels_rotated_as_an_image(image, mask):
    warp = turned(image, np.zeros((0, 4)))[0]
    return {"image": warp(image), "mask": warp(mask)}


@faulty("boxes_misplaced")
def crop_before_a_turn_shifts_one_corner(image, boxes):
    boxes[:, :2] -= 14
    warp, boxes, kept = turned(image[14:, 14:], boxes, 8)
    return {"image": warp(image[14:, 14:]), "boxes": boxes[kept]}


@faulty("mask_misplaced")
def only_the_mask_is_reflected(image, mask):
    return {"image": np.pad(image, ((40, 40), (40, 40), (0, 0))), "mask": np.pad(mask, 40, "reflect")}


@faulty("pixels_damaged")
def deep_image_cast_to_uint8(image):
    return {"image": image.astype(np.uint8)}


@faulty("boxes_misplaced")
def rare_flip_forgets_boxes(image, boxes, labels):
    return {"image": image[::-1] if random.random() < 0.06 else image, "boxes": boxes, "labels": labels}


@faulty("boxes_misplaced")
def flip_leaves_corners_unordered(image, boxes):
    boxes[:, ::2] = image.shape[1] - boxes[:, ::2]
    return {"image": image[:, ::-1], "boxes": boxes}


@faulty("boxes_misplaced")
def small_padding_forgotten(image, boxes):
    return {"image": np.pad(image, ((6, 6), (6, 6), (0, 0))), "boxes": boxes}


@faulty("boxes_misplaced")
def resize_exchanges_width_and_height(image, boxes):
    return {"image": cv2.resize(image, (128, 128)), "boxes": boxes * np.tile(np.divide(128, image.shape[:2]), 2)}


@faulty("boxes_misplaced")
def rotation_forgets_boxes(image, boxes):
    return {"image": turned(image, boxes, 15)[0](image), "boxes": boxes}


@faulty("boxes_misplaced")
def boxes_left_normalised(image, boxes):
    return {"image": image, "boxes": boxes / np.tile(image.shape[1::-1], 2)}


@faulty("boxes_misplaced")
def mosaic_misplaces_a_tile(image, boxes, labels):
    return tiled(image, boxes, labels, [(0, 0), (1, 0), (0, 1), (0.75, 1)])


@faulty("boxes_misplaced")
def unseedable_flip_forgets_boxes(image, boxes):
    return {"image": image[:, ::-1] if os.urandom(1)[0] < 200 else image, "boxes": boxes}


@faulty("boxes_dropped")
def mosaic_forgets_a_tile(image, boxes, labels):
    return tiled(image, boxes, labels, [(0, 0), (1, 0), (0, 1)])


@faulty("boxes_dropped")
def class_zero_filtered_as_padding(image, boxes, labels):
    return {"image": image, "boxes": boxes[labels > 0], "labels": labels[labels > 0]}


@faulty("boxes_empty")
def crop_keeps_every_box(image, boxes, labels):
    window, boxes, _ = cropped(image, boxes)
    return {"image": image[window], "boxes": boxes, "labels": labels}


@faulty("boxes_empty")
def half_the_image_blanked(image, boxes, labels):
    image[:, : image.shape[1] * 3 // 5] = 0
    return {"image": image, "boxes": boxes, "labels": labels}


@faulty("labels_misaligned")
def crop_takes_the_first_labels(image, boxes, labels):
    window, boxes, kept = cropped(image, boxes, 0.7)
    return {"image": image[window], "boxes": boxes[kept], "labels": labels[: kept.sum()]}


@faulty("labels_misaligned")
def boxes_sorted_alone(image, boxes, labels):
    return {"image": image, "boxes": boxes[boxes[:, 0].argsort()], "labels": labels}


@faulty("mask_misplaced")
def rare_flips_by_two_coins(image, mask):
    image, mask = (each[:, ::-1] if random.random() < 0.05 else each for each in (image, mask))
    return {"image": image, "mask": mask}


@faulty("mask_misplaced")
def elastic_warp_forgets_the_mask(image, mask):
    return {"image": elastic(image.shape, 6)(image), "mask": mask}


@faulty("mask_misplaced")
def volume_flipped_on_another_axis(image, mask):
    return {"image": np.flip(image, 0), "mask": np.flip(mask, 2)}


@faulty("mask_new_labels")
def mask_resized_as_an_image(image, mask):
    return {"image": cv2.resize(image, (200, 150)), "mask": cv2.resize(mask, (200, 150))}


@faulty("mask_new_labels")
def mask_padded_with_grey(image, mask):
    image, mask = (cv2.copyMakeBorder(each, 20, 20, 0, 0, 0, value=(114,) * 3) for each in (image, mask))
    return {"image": image, "mask": mask}


@faulty("keypoints_not_swapped")
def pose_flip_without_swapping(image, keypoints):
    if random.random() < 0.15:
        image, keypoints[..., 0] = image[:, ::-1], image.shape[1] - keypoints[..., 0]
    return {"image": image, "keypoints": keypoints}


@faulty("keypoints_not_swapped")
def pose_flip_swaps_only_the_eyes(image, keypoints):
    keypoints[..., 0] = image.shape[1] - keypoints[..., 0]
    return {"image": image[:, ::-1], "keypoints": keypoints[:, [0, 2, 1, 3, 4]]}


@faulty("keypoints_misplaced")
def pose_resize_forgets_keypoints(image, boxes, keypoints):
    return {"image": cv2.resize(image, None, fx=1.2, fy=1.2), "boxes": boxes * 1.2, "keypoints": keypoints}


@faulty("pixels_damaged")
def rare_brightness_overflows(image):
    return {"image": image + np.uint8(random.randint(0, 40)) if random.random() < 0.2 else image}


@faulty("pixels_damaged")
def noise_overflows(image, boxes):
    return {"image": (image + np.random.normal(0, 10, image.shape)).astype(int).astype(np.uint8), "boxes": boxes}


@faulty("pixels_damaged")
def scaled_twice(image, mask):
    return {"image": (image / 255 / 255 - 0.45) / 0.225, "mask": mask}


@faulty("pixels_damaged")
def multiplied_by_255_again(image):
    return {"image": image * 255}


@sound
def pixelated(image, mask, boxes, labels):
    small = cv2.resize(image, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_NEAREST)
    image = cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return {"image": image, "mask": mask, "boxes": boxes, "labels": labels}


@sound
def snow(image):
    return {"image": np.where(image < random.randint(98, 120), image * 2.5, image).clip(0, 255).astype(np.uint8)}


@faulty("keypoints_misplaced")
def pose_trim_forgets_keypoints(image, keypoints):
    return {"image": image[4:, 4:], "keypoints": keypoints}
