"""Judging a mask and keypoints against a probe on real labels, whatever numbers the code gives the classes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit import causes
from augscope.audit.complaints import ClassPair, Complaint, DrawObservation
from augscope.audit.kinds import KEYPOINTS_MISPLACED, KEYPOINTS_NOT_SWAPPED, MASK_MISPLACED, MASK_NEW_LABELS
from augscope.audit.label_probes import SPOTS, keypoint_sides
from augscope.audit.label_reading import LabelReading, ShownProbe
from augscope.audit.reading import PixelFlags, SeenRegion, grown
from augscope.audit.survey import values_in
from augscope.core.findings import some

_IGNORED = (255, -1, -100)


def judge_classes(reading: LabelReading, observation: DrawObservation, transposed: bool = False) -> None:
    """See that the pixels of each class came back under one label, and note which."""
    mask = reading.result.labels.mask
    if mask is None:
        return
    regions = list(reading.regions("class"))
    has_255 = any(region.label == 255 for _, region, _ in regions)
    ignored = _IGNORED[1:] if has_255 else _IGNORED
    is_judged = _judged_pixels(mask, reading)
    worst, labels, pairs = 0.0, {}, []
    for shown, region, seen in regions:
        values, counts = np.unique(mask[is_judged & _inner(seen, reading)], return_counts=True)
        if counts.sum() < 20:
            continue
        first, *others = np.argsort(-counts, kind="stable")[:4].tolist()
        usual = labels[region.label] = values[first].item()
        for other in others:
            if counts[other] >= 12 and values[other] not in ignored:
                worst = max(worst, counts[other] / min(counts.sum(), np.count_nonzero(mask == values[other])))
        if region.label is not None and counts[first] > 0.9 * counts.sum() and usual not in ignored:
            pairs.append(_pair(reading, shown, region.label, usual, transposed))
    new = _new_labels(mask, reading)
    observation.add(new)
    if worst > 0.08 and not (new and new.severity > 0.5):
        detail = f"In the worst draw, {worst:.0%} of one class's pixels have another label than the rest."
        observation.add(Complaint(MASK_MISPLACED, detail, "", worst, least=0.12, excused_by=("blends", "adds")))
    elif len(labels) > 1 and len(set(labels.values())) == 1:
        detail = "Pixels of different classes all have one label."
        cause = "" if mask.any() else causes.MASK_EMPTIED
        observation.add(Complaint(MASK_MISPLACED, detail, cause, least=0.85))
        observation.pairs += pairs
    else:
        observation.pairs += pairs


def _inner(seen: SeenRegion, reading: LabelReading) -> PixelFlags:
    return seen.sure & ~grown(~seen.trace, reading.slack)


def _judged_pixels(mask: NDArray[Any], reading: LabelReading) -> PixelFlags:
    """Leave out thin things, which do not show as a gap in the class around them, unless each shows by itself."""
    traces = sum(grown(seen.trace, 1).astype(np.int8) for _, _, seen in reading.regions("class"))
    is_judged = np.broadcast_to(np.less(traces, 2), mask.shape)
    if reading.zoom > 0.5 and all(each.probe.paints_all_classes for each in reading.shown):
        return is_judged
    is_edge = np.zeros(mask.shape, np.bool_)
    for axis in range(mask.ndim):
        for step in (-1, 1):
            is_edge |= mask != np.roll(mask, step, axis)
    return is_judged & ~is_edge


def _pair(reading: LabelReading, shown: ShownProbe, label: int, returned: Hashable, transposed: bool) -> ClassPair:
    name = shown.probe.sample.mask_classes.get(label, str(label))
    opposite = shown.probe.mask_swaps.get(label, label)
    if shown.flags.ndim == 3 and opposite != label:
        pose, mirrored = reading.pose_of(shown)
        return ClassPair("mask", label, name, returned, opposite, mirrored, pose)
    return ClassPair("mask", label, name, returned, opposite, reading.is_mirrored(shown, transposed))


def _new_labels(mask: NDArray[Any], reading: LabelReading) -> Complaint | None:
    """Complain of fractions, and of more labels than there were. A new numbering gives neither."""
    had = {value for each in reading.shown if (own := each.probe.sample.mask) is not None for value in values_in(own)}
    is_fraction = np.isfinite(mask) & (mask % 1 != 0) if mask.dtype.kind == "f" else np.zeros(mask.shape, np.bool_)
    values = [value for value in values_in(mask[reading.within]) if value not in _IGNORED]
    if is_fraction.any():
        is_seam = np.count_nonzero(~grown(~is_fraction, 2)) < 0.3 * np.count_nonzero(is_fraction)
        detail = f"New values: {some([f'{value:.3g}' for value in values if value % 1], 5)}."
        cause = causes.MASK_INTERPOLATED if is_seam else causes.MASK_RECOLOURED
        return Complaint(MASK_NEW_LABELS, detail, cause, float(not is_seam), least=0.12, excused_by=("blends",))
    if len(values) > len(had) + (0 not in had) and len(reading.shown) == 1:
        thin = [value for value in values if grown(mask != value, 1).all()]
        if len(values) - len(thin) <= len(had):
            detail = f"It has {len(values)} labels where there were {len(had)}, and the new ones lie along edges."
            return Complaint(MASK_NEW_LABELS, detail, causes.MASK_INTERPOLATED, least=0.12, excused_by=("adds",))
    return _seams(mask, reading)


def _seams(mask: NDArray[Any], reading: LabelReading) -> Complaint | None:
    """Complain of thin lines of a class's label far from that class, along the edge between two others."""
    regions = [seen for _, _, seen in reading.regions("class") if seen.sure.any()]
    stray = np.zeros(mask.shape, np.bool_)
    for seen in regions if len(reading.shown) == 1 else ():
        inner = mask[_inner(seen, reading)]
        if len(inner) >= 20 and inner.min() == inner.max() and inner[0] not in _IGNORED:
            own = mask == inner[0]
            is_merged = np.count_nonzero(own & ~grown(~own, 1) & ~grown(seen.trace, reading.slack)) > 0
            others = [each.trace for each in regions if each is not seen and (mask[each.sure] == inner[0]).mean() < 0.2]
            between = sum(grown(each, 1).astype(np.int8) for each in others)
            if not is_merged and len(others) > 1:
                stray |= own & np.greater(between, 1) & ~grown(seen.trace, reading.slack + 2)
    if np.count_nonzero(stray) < 25:
        return None
    detail = "Lines of a third class lie along the edges between two."
    return Complaint(MASK_NEW_LABELS, detail, causes.MASK_INTERPOLATED, least=0.3, excused_by=("adds", "blends"))


def judge_spots(reading: LabelReading, observation: DrawObservation, transposed: bool = False) -> None:
    """See that each keypoint lies on a spot, and on one of its own side."""
    points = reading.result.labels.keypoints
    if points is None or not points.size or SPOTS[0] not in reading.changes:
        return
    spots = [reading.seen(mark) for mark in SPOTS]
    if not any(each.sure.any() for each in spots):
        return
    size, is_labelled = np.array(reading.within.shape[::-1]), points[..., 2] > 0
    x, y = np.moveaxis(points[..., :2].clip(0, size - 1).astype(np.int64), -1, 0)
    inside = is_labelled & ((points[..., :2] >= 0) & (points[..., :2] <= size)).all(-1)
    # A point that has left the image is often clipped to its edge.
    judged = inside & ~reading.edges[y, x]
    on_first, on_second = (grown(each.trace, reading.slack - 1)[y, x] for each in spots)
    off = int(np.count_nonzero(judged & ~on_first & ~on_second))
    if off and off >= 0.25 * np.count_nonzero(judged):
        detail = f"In the worst draw, {off} of {np.count_nonzero(judged)} are off their marks."
        observation.add(Complaint(KEYPOINTS_MISPLACED, detail, "", off, least=0.12, doubted_by=("copies",)))
        return
    if is_labelled.any() and not inside.any():
        observation.add(Complaint(KEYPOINTS_MISPLACED, "They lie outside the image.", least=0.5))
    for shown in reading.shown:
        sample, mirrored = shown.probe.sample, reading.is_mirrored(shown, transposed)
        layouts = {tuple(keypoint_sides(sample, label, points.shape[1])) for label in sample.skeletons}
        if mirrored is None or len(layouts) != 1:
            continue
        sides = np.array(layouts.pop())
        is_telling = judged & shown.flags[y, x] & (sides >= 0) & (on_first != on_second)
        wrong = int(np.count_nonzero(is_telling & (on_second != ((sides == 1) != mirrored))))
        if wrong and wrong >= 0.2 * np.count_nonzero(is_telling):
            detail = f"In the worst draw, {wrong} of {np.count_nonzero(is_telling)} are."
            cause = causes.KEYPOINTS_NOT_SWAPPED if mirrored else ""
            observation.add(Complaint(KEYPOINTS_NOT_SWAPPED, detail, cause, wrong, least=0.08))
