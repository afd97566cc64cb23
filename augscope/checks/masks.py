"""Checks of one sample's mask, and of its boxes against their masks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.checks import kinds
from augscope.checks.boxes import corners_text
from augscope.checks.headers import size_text
from augscope.checks.places import rows_text
from augscope.core.boxes import area, clip
from augscope.core.errors import DataError
from augscope.core.findings import UNREADABLE, Finding, counted
from augscope.core.sample import Sample
from augscope.formats import FileDataset, label_counts
from augscope.formats.images.masks import Mask
from augscope.formats.labels.segments import Polygons, RunLengths

# A box may miss its mask's edge by this many pixels, or by this share of its side if that is more.
_PIXELS, _SHARE = 3.0, 0.05


def check_mask_file(
    dataset: FileDataset, index: int, sample: Sample, mask: Mask, counts: Mapping[int, int], *, cut: bool
) -> Iterator[Finding]:
    """Report a mask that has another size than its image, was saved lossily, is empty, or misses the boxes."""
    file, name, extents = dataset.mask_files(index)[0], sample.name, sample.image.shape[:-1]
    if mask.labels.shape != extents:
        message = f"The mask {file.name} has size {size_text(mask.labels.shape)}, but its image {size_text(extents)}."
        if mask.labels.shape != extents[::-1]:
            yield kinds.MASK_SIZE(message, sample=name, file=file.name)
        elif dataset.header(index).orientation >= 5:
            cause, facts = kinds.EXIF_ROTATION.cause, {"before_rotation": True}
            yield kinds.MASK_SIZE(message, sample=name, file=file.name, cause=cause, facts=facts)
        else:
            cause = "One of the two was rotated, or saved with its axes swapped."
            yield kinds.MASK_SIZE(message, sample=name, file=file.name, cause=cause)
    foreground = counts.keys() - {0, mask.ignore_label}
    if mask.note:
        yield kinds.PARTLY_READ(f"{file.name}: {mask.note}", sample=name, cause="A mask has one label a pixel.")
    if mask.stored_label:
        message = f"The {mask.stored_label} of the mask {file.name} is read as {max(counts)}, which most masks have."
        yield kinds.MASK_VALUES(message, sample=name, file=file.name)
    if len(counts) > 1 and mask.lossy:
        cause = "JPEG and lossy WebP invent values around edges. Save masks as PNG."
        yield kinds.MASK_LOSSY(f"The mask {file.name} was saved lossily.", sample=name, file=file.name, cause=cause)
    elif mask.smoothed or _is_smeared(mask.labels, counts):
        message = f"The mask {file.name} looks lossy: most of its values are specks along edges."
        yield kinds.MASK_LOSSY(message, sample=name, file=file.name)
    elif cut:
        return  # A crop may keep none of a mask, or only a bare corner of a box.
    elif not foreground and sample.boxes.is_object.any():
        message = f"The mask {file.name} is empty, but the image has {counted(len(sample.boxes), 'box')}."
        yield kinds.MASK_EMPTY(message, sample=name, file=file.name)
    elif not foreground and not dataset.labelled[index]:
        cause = "The image shows no object, or the mask's export failed."
        yield kinds.MASK_EMPTY(f"The mask {file.name} is empty.", sample=name, file=file.name, cause=cause, fault=False)
    elif foreground and mask.labels.shape == sample.size:
        yield from _boxes_off_mask(sample, mask, foreground)


def _is_smeared(labels: NDArray[Any], counts: Mapping[int, int]) -> bool:
    """Tell whether most labels are specks and fringes that lie against other labels, as blending leaves them."""
    if labels.ndim != 2 or len(counts) < 6:
        return False
    corner = labels[:-1, :-1]
    solid = (corner == labels[1:, :-1]) & (corner == labels[:-1, 1:]) & (corner == labels[1:, 1:])
    inner = label_counts(corner[solid])
    thin = [count for label, count in counts.items() if inner.get(label, 0) < 0.1 * count]
    if len(thin) < max(4, 0.6 * len(counts)):
        return False
    # Single marked points are thin too, but stand alone in the background.
    touching = sum(
        np.count_nonzero((corner != beside) & (corner != 0) & (beside != 0))
        for beside in (labels[1:, :-1], labels[:-1, 1:])
    )
    return bool(touching >= 0.5 * sum(thin))


def _boxes_off_mask(sample: Sample, mask: Mask, foreground: set[int]) -> Iterator[Finding]:
    boxes = sample.boxes
    inside = clip(boxes.xyxy, sample.bounds)
    judged = np.flatnonzero(~boxes.crowd & (area(inside) >= 9) & (boxes.scores == 1)).tolist()
    if len(boxes) == len(foreground) == len(judged) == 1 and boxes.segments[0] is None:
        own = mask.labels == next(iter(foreground))
        columns, rows = np.flatnonzero(own.any(axis=0)), np.flatnonzero(own.any(axis=1))
        yield from _disagreeing(sample, {0: np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])})
        return
    windows = np.hstack([np.floor(inside[:, :2]), np.ceil(inside[:, 2:])]).astype(int).tolist()
    bare = tuple(row for row in judged if _is_background(mask.labels, *windows[row]))
    if bare:
        message = f"The mask is all background under {rows_text(bare)}."
        yield kinds.BOX_MASK_MISMATCH(message, sample=sample.name, rows=bare)


def _is_background(labels: NDArray[Any], left: int, top: int, right: int, bottom: int) -> bool:
    return not (labels[(top + bottom) // 2, (left + right) // 2] or labels[top:bottom, left:right].any())


def check_segments(sample: Sample, *, cut: bool = False) -> Iterator[Finding]:
    """Report objects whose own mask is unreadable, empty, for another size, or not where their box is.

    Boxes that were `cut` by a recipe only have to hold what is left of their masks.
    """
    bounds: dict[int, NDArray[Any]] = {}
    for row, segment in enumerate(sample.boxes.segments):
        if isinstance(segment, Polygons) and (rings := segment.rings()):
            points = np.concatenate(rings)
            bounds[row] = np.concatenate([points.min(axis=0), points.max(axis=0)])
        elif isinstance(segment, RunLengths) and segment.size != sample.size:
            sizes = f"size {size_text(segment.size)}, but its image {size_text(sample.size)}"
            cause = "The image was resized, or the mask's size was written as width, height."
            yield kinds.MASK_SIZE(
                f"The mask of box {row + 1} has {sizes}.", sample=sample.name, cause=cause, rows=(row,)
            )
        elif segment is not None:
            try:
                bitmap, span = segment.patch()
            except DataError as error:
                cause = "Its counts were cut short or edited."
                yield UNREADABLE(f"Box {row + 1}: {error}", sample=sample.name, cause=cause, rows=(row,))
                continue
            if bitmap.any():
                bounds[row] = np.array(span)
            elif not cut:
                cause = "The object was erased or hidden, and its box kept."
                yield kinds.MASK_EMPTY(
                    f"The mask of box {row + 1} is empty.", sample=sample.name, cause=cause, rows=(row,)
                )
    yield from _disagreeing(sample, bounds, cut=cut)
    if (corners := sample.boxes.corners) is not None and not cut:
        around = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        alone = np.flatnonzero(np.isfinite(around).all(axis=1) & ~sample.boxes.segments.astype(bool)).tolist()
        yield from _disagreeing(sample, {row: around[row] for row in alone}, what="rotated box")


def _disagreeing(
    sample: Sample, bounds: dict[int, NDArray[Any]], *, cut: bool = False, what: str = ""
) -> Iterator[Finding]:
    if not bounds:
        return
    rows = np.array(list(bounds))
    boxes, masks = clip(sample.boxes.xyxy[rows], sample.bounds), clip(np.array(list(bounds.values())), sample.bounds)
    allowed = np.tile(np.maximum(_PIXELS, _SHARE * (masks[:, 2:] - masks[:, :2])), 2)
    gaps = (boxes - masks) * (1, 1, -1, -1) if cut else np.abs(boxes - masks)
    wrong = tuple(rows[(gaps > allowed).any(axis=1) & (sample.boxes.scores[rows] == 1)].tolist())
    if wrong:
        what = what or ("outline" if isinstance(sample.boxes.segments[wrong[0]], Polygons) else "mask")
        message = (
            f"Box and {what} disagree: {rows_text(wrong)}. Box {wrong[0] + 1} spans "
            f"{corners_text(sample.boxes.xyxy[wrong[0]])}, and its {what} {corners_text(bounds[wrong[0]])}."
        )
        yield kinds.BOX_MASK_MISMATCH(message, sample=sample.name, rows=wrong)
