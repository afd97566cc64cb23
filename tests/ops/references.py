"""Slow and obvious versions of the four augmentation operators. They share no code with the real ones."""

import itertools
import math

import numpy as np

f32 = np.float32

DTYPES = [np.dtype(code) for code in ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]]


def philox(key, counter):
    """Four 32-bit words, from a 64-bit key and a 128-bit counter."""
    k = [key >> shift & 0xFFFFFFFF for shift in (0, 32)]
    c = [counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]
    for _ in range(10):
        (a_high, a_low), (b_high, b_low) = divmod(0xD2511F53 * c[0], 2**32), divmod(0xCD9E8D57 * c[2], 2**32)
        c = [b_high ^ c[1] ^ k[0], b_low, a_high ^ c[3] ^ k[1], a_low]
        k = [(k[0] + 0x9E3779B9) % 2**32, (k[1] + 0xBB67AE85) % 2**32]
    return c


def eligible(mask, foreground=False, threshold=None, value=None):
    """Which elements pass the test; all do without `foreground`."""
    if not foreground:
        return np.ones(mask.shape, bool)
    if value is not None:
        return np.reshape([element == value for element in mask.ravel().tolist()], mask.shape)
    with np.errstate(all="ignore"):
        return mask.astype(f32) > f32(threshold or 0)


def rank(seed, draw, choices):
    for retry in itertools.count():
        words = philox(seed, draw + (retry << 64))
        number = words[0] + (words[1] << 32)
        if number >= 2**64 % choices:
            return number % choices


def random_mask_pixel(mask, *, count, seed, first=0, **test):
    passing = eligible(mask, **test)
    positions = np.argwhere(passing if passing.any() else ~passing)
    return positions[[rank(seed, first + row, len(positions)) for row in range(count)]]


def grid_mask(image, tile=100, ratio=0.5, angle=0.0, shift_x=0.0, shift_y=0.0):
    """For one HW or HWC image."""
    c, s = f32(math.cos(f32(angle))) / f32(tile), f32(math.sin(f32(angle))) / f32(tile)
    p, q = f32(shift_x) / f32(tile), f32(shift_y) / f32(tile)
    y, x = np.indices(image.shape[:2]).astype(f32)
    u, v = (-p - y * s) + x * c, (-q + y * c) + x * s
    masked = image.copy()
    masked[(u - np.floor(u) < f32(ratio)) & (v - np.floor(v) < f32(ratio))] = 0
    return masked


def convert(values, dtype):
    if values.dtype == dtype or np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    with np.errstate(invalid="ignore"):
        exact = np.nan_to_num(values.astype(np.float64), nan=0, posinf=1e99, neginf=-1e99)
    return np.clip(np.sign(exact) * np.floor(np.abs(exact) + 0.5), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(
        dtype
    )


def paste(sources, canvas_shape, dtype, in_anchors, shapes, out_anchors):
    """One HWC output, from absolute regions."""
    canvas = np.zeros(canvas_shape, dtype)
    for source, (y, x), (h, w), (top, left) in zip(sources, in_anchors, shapes, out_anchors, strict=True):
        canvas[top : top + h, left : left + w] = convert(source[y : y + h, x : x + w], dtype)
    return canvas


def crop_words(seed, seed2, call, max_attempts):
    """The random words of one call of TensorFlow's op."""
    if isinstance(seed, int):
        key, counter = seed, (seed2 << 64) + call * max_attempts
    else:
        mixed = philox(0x02461E29_3EC8F720, seed[0] % 2**64 + (seed[1] << 64))
        key, counter = mixed[0] + (mixed[1] << 32), (mixed[2] << 64) + (mixed[3] << 96)
    for block in itertools.count(counter):
        yield from philox(key, block)


def uniform(words, n):
    skip_below = 0 if n.bit_count() == 1 else (2**32 - 1) % n + 1
    return next(word for word in words if word >= skip_below) % n


def crop_window(words, height, width, aspect, area_range):
    def to_f32(integer):
        return np.int64(integer).astype(f32) if integer < 2**63 else f32(integer)

    def width_of(h):
        return round(float(to_f32(h) * aspect))

    least, most = (f32(share) * f32(width) * f32(height) for share in area_range)
    h, top = round(float(np.sqrt(least / aspect))), round(float(np.sqrt(most / aspect)))
    if width_of(top) > width:
        top = int((width + 0.5 - float(f32(1e-7))) / float(aspect))
        top -= width_of(top) > width
    top = min(top, height)
    h = h + uniform(words, top - h + 1) if h < top else top
    h += bool(to_f32(h * width_of(h)) < least)
    h -= bool(to_f32(h * width_of(h)) > most)
    w = width_of(h)
    if not (least <= to_f32(h * w) <= most and 0 < h <= height and 0 < w <= width):
        return None
    y = uniform(words, height - h) if h < height else 0
    return y, uniform(words, width - w) if w < width else 0, h, w


def covered_shares(window, image_size, boxes):
    """None for a box of less than a pixel."""
    y, x, h, w = window
    extents = [*image_size[:2], *image_size[:2]]
    corners = [[int(f32(c) * f32(e)) for c, e in zip(box, extents, strict=True)] for box in np.reshape(boxes, (-1, 4))]
    for top, left, bottom, right in corners or [(0, 0, *image_size[:2])]:
        area = (bottom - top) * (right - left)
        shared = max(min(bottom, y + h) - max(top, y), 0) * max(min(right, x + w) - max(left, x), 0)
        yield np.int64(shared).astype(f32) / np.int64(area).astype(f32) if area >= 1 else None


def crop(
    image_size, boxes, *, min_object_covered, aspect_ratio_range, area_range, max_attempts, seed, seed2=0, first=0
):
    """The window (y, x, height, width), the attempts made, and whether none was accepted."""
    words = crop_words(seed, seed2, first, max_attempts)
    narrowest, widest = map(f32, aspect_ratio_range)
    for attempt in range(1, max_attempts + 1):
        aspect = f32(next(words) % 2**23) / f32(2**23) * (widest - narrowest) + narrowest
        if aspect <= 0 or f32(area_range[0]) > f32(area_range[1]):
            continue
        window = crop_window(words, *image_size[:2], aspect, area_range)
        shares = covered_shares(window, image_size, boxes) if window else ()
        if any(share is not None and share >= f32(min_object_covered) for share in shares):
            return window, attempt, False
    return (0, 0, *image_size[:2]), max_attempts, True
