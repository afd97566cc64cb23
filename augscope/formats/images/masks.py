"""Masks as label arrays: from a mask file's pixels, or painted from the objects' own outlines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.shapes import Segment
from augscope.formats.images import VOLUME_SUFFIXES, read_header, read_pixels
from augscope.formats.images.header import Header
from augscope.formats.storage.files import File

IGNORE = 255

# The largest label sets that keep 255 for "ignore" (ADE20K, COCO-Stuff) stay below this.
_MOST_CLASSES = 200
_MOST_NAMED_COLOURS = 1024
_DEEP_WHITE = 65535
_ADE20K = re.compile(r"(?<![a-z])ade(?![a-z]).*\.png$", re.IGNORECASE)


Legend = Mapping[int, tuple[int, str]]
"""The label and the name of each colour ``0xRRGGBB``."""


class Mask(NamedTuple):
    """A mask's labels, their names where known, and the label to ignore."""

    labels: NDArray[Any]
    classes: Mapping[int, str]
    ignore_label: int | None = None
    note: str = ""
    """What was lost or guessed when the files became one label a pixel."""
    smoothed: bool = False
    """Whether the file has shades between its two classes, each of which was read as the nearer class."""
    lossy: bool = False
    """Whether a file of it was compressed lossily."""
    counts: Mapping[int, int] | None = None
    """The `label_counts`, where reading the mask took them."""
    stored_label: int | None = None
    """What the file has for its only class, where most masks have another value for it and that was taken."""

    def counted(self) -> Mapping[int, int]:
        """Return the number of pixels of each label."""
        return self.counts or label_counts(self.labels)


def label_counts(labels: NDArray[Any]) -> dict[int, int]:
    """Return the number of pixels of each label, by rising label."""
    flat = labels.reshape(-1)
    totals: dict[int, int] = {}
    # Masks are long runs of one label, so it is the runs that are sorted; in parts, to bound the memory.
    for start in range(0, flat.size, 2**22):
        part = flat[start : start + 2**22]
        firsts = np.concatenate([[0], np.flatnonzero(part[1:] != part[:-1]) + 1])
        lengths = np.append(firsts[1:], part.size) - firsts
        if part.dtype == np.uint8:
            counts = np.bincount(part[firsts], lengths)
            values = np.flatnonzero(counts)
            counts = counts[values]
        else:
            values, which = np.unique(part[firsts], return_inverse=True)
            counts = np.bincount(which, lengths)
        for value, count in zip(values.tolist(), counts.tolist(), strict=True):
            totals[value] = totals.get(value, 0) + int(count)
    return dict(sorted(totals.items()))


def read_mask(file: File, legend: Legend, *, as_colours: bool = False) -> Mask:
    """Read a mask file. With `as_colours`, grey levels and palette entries are colours too.

    A colour that the `legend` lacks is its own label, which keeps it the same in every mask of a dataset without all
    of them being read.
    """
    header = read_header(file)
    pixels = read_pixels(file, labels=not as_colours)
    clean = _without_shades(pixels, file, header, legend)
    mask = _mask_of(_whole_numbers(pixels if clean is None else clean, file.name), file, legend, as_colours)
    return mask._replace(
        classes=mask.classes or dict(header.label_names),
        note=f"{header.note} {mask.note}".strip(),
        smoothed=clean is not None,
        lossy=header.lossy,
    )


def _mask_of(pixels: NDArray[Any], file: File, legend: Legend, as_colours: bool) -> Mask:
    channels = pixels.shape[-1]
    if channels not in (1, 3, 4) or (channels > 1 and file.suffix in VOLUME_SUFFIXES):
        return _from_channels(pixels)
    if channels > 1 and _is_ade20k(file, pixels):
        return Mask(pixels[..., 0].astype(np.uint16) // 10 * 256 + pixels[..., 1], {})
    if as_colours and channels == 1:
        pixels = pixels.repeat(3, axis=-1)
    return _labels_of(pixels, file.name, legend, as_colours)


def _is_ade20k(file: File, pixels: NDArray[Any]) -> bool:
    """ADE20K has a class in red, which counts in tens, and in green. Blue numbers the objects from 1."""
    if not _ADE20K.search(f"{file.source.path.name}/{file.name}") or (pixels[..., 0] % 10).any():
        return False
    if file.name.lower().endswith("_seg.png"):
        return True
    has_class = pixels[..., :2].any(axis=-1)
    return not _is_grey(pixels[..., :3]) and np.array_equal(has_class, pixels[..., 2] != 0)


def _without_shades(pixels: NDArray[Any], file: File, header: Header, legend: Legend) -> NDArray[Any] | None:
    """Return the pixels of a flat mask of two classes without the shades between them; None if it has none."""
    from augscope.formats.images import smoothed  # It brings OpenCV with it.

    if pixels.ndim != 3 or pixels.shape[-1] not in (1, 3, 4):
        return None
    if pixels.dtype.kind == "f":
        if pixels.shape[-1] > 1 or not 0 <= pixels.min() <= pixels.max() <= 1:
            return None
        labels = smoothed.two_classes(np.rint(pixels[..., 0] * 255).astype(np.uint8))
        return None if labels is None else (labels > 0).view(np.uint8)[..., None]
    if pixels.dtype == np.uint16 and pixels.shape[-1] == 1 and pixels.max() == _DEEP_WHITE:
        labels = smoothed.two_classes((pixels[..., 0] >> 8).astype(np.uint8))
        return None if labels is None else (labels > 0)[..., None] * np.uint16(_DEEP_WHITE)
    if pixels.dtype != np.uint8:
        return None
    if header.has_grey_palette and pixels.shape[-1] == 1 and pixels.max() > 2:
        pixels = read_pixels(file)  # The palette's entries may stand in any order.
    if pixels.shape[-1] == 4:
        pixels = _on_black(pixels)
    if _is_grey(pixels):
        labels = smoothed.two_classes(pixels[..., 0], lossy=header.lossy)
        return None if labels is None else labels[..., None]
    return smoothed.two_colours(pixels, legend, lossy=header.lossy)


def _on_black(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return what an RGBA mask shows. A shape drawn in black on a clear sheet is in the alpha channel alone."""
    colours = pixels[..., :3]
    alpha = pixels[..., 3:]
    if alpha.min() == alpha.max():
        return colours
    return colours * (alpha > 0) if colours[alpha[..., 0] > 0].any() else alpha


def _is_grey(pixels: NDArray[Any]) -> bool:
    return all(np.array_equal(pixels[..., 0], pixels[..., at]) for at in range(1, pixels.shape[-1]))


def join(files: Sequence[File], masks: Iterable[Mask], values: Sequence[int]) -> Mask:
    """Lay one image's masks over one another. A mask with a single label gets its value instead, unless that is 0."""
    joined = np.zeros(0, np.uint8)
    covered = 0
    smoothed = lossy = False
    for file, mask, value in zip(files, masks, values, strict=True):
        labels = mask.labels
        smoothed |= mask.smoothed
        lossy |= mask.lossy
        if file is files[0]:
            joined = np.zeros(labels.shape, np.min_scalar_type(max(values)))
        elif labels.shape != joined.shape:
            raise DataError(f"{file.name} has another size than {files[0].name}, a mask of the same image.")
        filled = labels != 0
        own = labels[filled]
        under = joined[filled]
        if value and (own == own[:1]).all():
            own = np.full(len(own), value, np.min_scalar_type(value))
        covered += int(np.count_nonzero((under != 0) & (under != own)))
        joined = joined.astype(np.result_type(joined, own), copy=False)
        joined[filled] = own
    note = f"{covered:,} of its pixels are in several of its {len(files)} files, and keep the last one's label."
    return Mask(joined, {}, note=note if covered else "", smoothed=smoothed, lossy=lossy)


def _from_channels(pixels: NDArray[Any]) -> Mask:
    """Read a mask with a channel for each class, the first of which may be the background."""
    count = pixels.shape[-1]
    filled = pixels != 0
    if pixels[filled].min(initial=pixels.max()) != pixels.max():
        return Mask(np.ascontiguousarray(pixels[..., 0]), {}, note=f"Only the first of its {count} channels is read.")
    first = 0 if (filled[..., 0] != filled[..., 1:].any(axis=-1)).all() else 1
    labels = np.where(filled.any(axis=-1), count - 1 + first - filled[..., ::-1].argmax(axis=-1), 0)
    note = f"Its {count} channels are read as the labels from {first}; a pixel that is in several gets the last."
    return Mask(labels.astype(np.min_scalar_type(count)), {}, note=note)


def _labels_of(pixels: NDArray[Any], name: str, legend: Legend, as_colours: bool) -> Mask:
    if pixels.shape[-1] == 4:
        pixels = _on_black(pixels)
    grey = _is_grey(pixels)
    if grey and pixels.shape[-1] == 3:
        is_listed = bool(legend) and all(level * 0x010101 in legend for level in label_counts(pixels[..., 0]))
        grey = not (is_listed or as_colours)
    if grey:
        return Mask(np.ascontiguousarray(pixels[..., 0]), {})
    if pixels.min() < 0 or pixels.max() > 255:
        raise DataError(f"{name} has three channels of more than 8 bits. Save it as one channel of labels.")
    red, green, blue = (pixels[..., at].astype(np.int32) for at in range(3))
    labels = red << 16 | green << 8 | blue
    colours = list(label_counts(labels))
    if legend:
        numbers = np.array([legend.get(colour, (colour,))[0] for colour in colours], np.int32)
        labels = numbers[np.searchsorted(colours, labels)]
    named = [legend.get(colour, (colour, f"#{colour:06x}")) for colour in colours[:_MOST_NAMED_COLOURS]]
    return Mask(labels, {label: text for label, text in named if label})


def _whole_numbers(pixels: NDArray[Any], name: str) -> NDArray[Any]:
    if pixels.dtype.kind == "b":
        return pixels.view(np.uint8)
    if pixels.dtype.kind != "f":
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    rounded = np.rint(pixels)
    if not -(2**31) <= low <= high < 2**31 or np.abs(rounded - pixels).max() > 1e-3:
        raise DataError(f"{name} holds values that are not whole numbers, so they are not labels. Threshold it first.")
    return rounded.astype(np.min_scalar_type(round(high)) if 0 <= low <= high <= 65535 else np.int32)


def suggests_ignore(counts: Mapping[int, int]) -> bool | None:
    """Tell whether 255 means "ignore" among these labels; None where they hold nothing else but background."""
    others = [label for label in counts if label not in (0, IGNORE)]
    if IGNORE not in counts:
        return False
    if not others:
        return None
    # Levels spread evenly up to white, such as 0, 128, 255, are classes that were made visible.
    step = IGNORE / (len(others) + 1)
    spread = all(abs(label - step * rank) <= 1.5 for rank, label in enumerate(others, 1))
    return max(others) <= _MOST_CLASSES and not spread


def paint(segments: Iterable[tuple[Segment, int]], size: tuple[int, int], top_label: int) -> NDArray[Any]:
    """Paint segments with their labels, one over another."""
    labels = np.zeros(size, np.int64 if top_label > 65535 else np.min_scalar_type(top_label))
    for segment, label in segments:
        bitmap, (left, top, right, bottom) = segment.patch()
        window = labels[int(top) : int(bottom), int(left) : int(right)]
        window[bitmap[: window.shape[0], : window.shape[1]]] = label
    return labels
