"""Checks of a detector's output: whether it can be about these images and classes at all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.checks import kinds
from augscope.checks.conventions import find_misread
from augscope.checks.misreadings import MISREADINGS
from augscope.checks.places import by_sample, first_located, located, rows_text
from augscope.core.boxes import area, clip
from augscope.core.findings import Finding, counted, some
from augscope.formats import BoxTable, FileDataset
from augscope.formats.labels.conventions import fits

_IMAGES_JUDGED, _BEST_OF_AN_IMAGE, _ROWS_JUDGED = 200, 10, 2000
_INPUT_SIDES = sorted({*range(128, 2049, 32), 300, 550, 1333})
_STRIDE = 32
# COCO's 80 classes have ids up to 90, with gaps.
_COCO_IDS = [label for label in range(1, 91) if label not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


class _ObjectPairs(NamedTuple):
    """The best detections of some labelled images, each with every labelled object of its image."""

    rows: NDArray[np.intp]
    """The detections."""
    which: NDArray[np.intp]
    """For each pair, its place among the `rows`."""
    objects: NDArray[np.intp]


def check_detections(dataset: FileDataset, sizes: NDArray[np.int64]) -> Iterator[Finding]:
    """Report unsound scores and boxes, and a file whose coordinates or classes follow another convention."""
    labels, table = dataset.box_table(), dataset.box_table(detections=True)
    scored, detections = (table, True) if len(table.sample) else (labels, False)
    for index, _, rows in by_sample(scored, ~np.isfinite(scored.scores)):
        message = f"The score is not a finite number: {rows_text(rows, 'detection')}."
        finding = kinds.SCORE_NOT_FINITE(message, sample=dataset.names[index])
        yield located(dataset, index, finding, rows, detections=detections)
    if len(odd := np.flatnonzero(np.isfinite(table.scores) & (np.abs(table.scores - 0.5) > 0.501))):
        message = f"{counted(len(odd), 'detection')} with a score outside 0 to 1, such as {table.scores[odd[0]]:g}."
        finding = kinds.SCORE_RANGE(message)
        yield first_located(dataset, finding, odd[0], detections=True)
    if np.array_equal(table.xyxy, labels.xyxy) and np.array_equal(table.labels, labels.labels):
        return  # The labels serve as detections too, and have been checked.
    extent, sources = sizes[table.sample, ::-1], dataset.rows(detections=True).extras.groups
    for source in np.unique(sources):
        if len(mine := np.flatnonzero((sources == source) & (extent[:, 0] > 0))):
            yield from _check_source(dataset, labels, table, extent, mine)
    for index, _, rows in by_sample(table, (table.xyxy[:, 2:] < table.xyxy[:, :2]).any(axis=1)):
        message = f"Flipped corners: {rows_text(rows, 'detection')}."
        finding = kinds.DETECTION_FLIPPED(message, sample=dataset.names[index])
        yield located(dataset, index, finding, rows, detections=True)


def _check_source(
    dataset: FileDataset, labels: BoxTable, table: BoxTable, extent: NDArray[np.int64], rows: NDArray[np.intp]
) -> Iterator[Finding]:
    pairs = _pairs(labels, table, rows)
    placing, xyxy = _against_labels(labels, table, extent, pairs) if len(pairs.rows) else (None, table.xyxy[:0])
    fit = _best_objects(labels, xyxy, pairs)
    if placing is None:
        misread = find_misread(dataset, table, extent, rows, detections=True)
        conventions = [each.finding(dataset, detections=True) for each in misread]
        is_borne_out = len(pairs.rows) and fit[1].mean() >= 0.3
        spread = rows[:: len(rows) // _ROWS_JUDGED + 1]
        placing = None if is_borne_out else _against_images(table.xyxy[spread], extent[spread])
        placing = None if conventions else placing
        yield from conventions
        gone = rows[((table.xyxy[rows, :2] > 1.1 * extent[rows]) | (table.xyxy[rows, 2:] < -0.1 * extent[rows])).any(1)]
        if not (placing or conventions) and len(gone) > 0.05 * len(rows):
            message = f"{len(gone):,} of {counted(len(rows), 'detection')} lie wholly outside their images."
            finding = kinds.DETECTION_OUTSIDE(message)
            yield first_located(dataset, finding, gone[0], detections=True)
    if placing:
        yield first_located(dataset, placing, rows[0], detections=True)
    hit = fit[1] >= 0.5
    known = {**{label: str(label) for label in np.unique(labels.labels).tolist()}, **dataset.classes}
    used = np.unique(table.labels[rows]).tolist()
    if numbering := _numbering(
        known, used, table.labels[pairs.rows[hit]], labels.labels[fit[0][hit]], bool(dataset.classes)
    ):
        yield first_located(dataset, numbering, rows[0], detections=True)


def _pairs(labels: BoxTable, table: BoxTable, rows: NDArray[np.intp]) -> _ObjectPairs:
    samples = np.intersect1d(table.sample[rows], labels.sample[~labels.crowd])
    chosen, which, objects = [rows[:0]], [rows[:0]], [rows[:0]]
    of_rows, count = table.sample[rows], 0
    for sample in samples[:: len(samples) // _IMAGES_JUDGED + 1].tolist():
        mine = rows[slice(*np.searchsorted(of_rows, [sample, sample + 1]))]
        own = np.arange(*np.searchsorted(labels.sample, [sample, sample + 1]))[:_ROWS_JUDGED]
        own = own[~labels.crowd[own]]
        best = mine[np.argsort(-table.scores[mine], kind="stable")[: min(_BEST_OF_AN_IMAGE, len(own))]]
        chosen.append(best)
        which.append(np.repeat(np.arange(count, count + len(best)), len(own)))
        objects.append(np.tile(own, len(best)))
        count += len(best)
    return _ObjectPairs(*map(np.concatenate, (chosen, which, objects)))


def _best_objects(
    labels: BoxTable, xyxy: NDArray[Any], pairs: _ObjectPairs
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return for each of the pairs' detections, at `xyxy`, the object that it overlaps most, and their IoU."""
    found, wanted = xyxy[pairs.which], labels.xyxy[pairs.objects]
    shared = area(clip(found, wanted))
    ious = shared / np.maximum(area(found) + area(wanted) - shared, 1e-12)
    best = np.maximum.reduceat(ious, np.searchsorted(pairs.which, np.arange(len(xyxy)))) if len(xyxy) else ious
    objects, winners = np.zeros(len(xyxy), np.intp), ious == best[pairs.which]
    objects[pairs.which[winners]] = pairs.objects[winners]
    return objects, best


def _unmapped(xyxy: NDArray[Any], extent: NDArray[np.int64], sides: Any) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """Yield ways in which a model may have been given the images, each with where the boxes then lie in them."""
    for side in sides:
        scale = side / extent.max(axis=1, keepdims=True)
        spare = side - (extent * scale).round()
        for how, padding in (
            (f"letterboxed to {side} × {side}", spare / 2),
            (f"scaled to a long side of {side}, or letterboxed to it with padding at the right and below", 0 * spare),
            (f"letterboxed to a long side of {side}", spare % _STRIDE / 2),
        ):
            yield how, (xyxy - np.tile(padding, 2)) / scale
        yield f"resized to {side} × {side}", xyxy * np.tile(extent, 2) / side


def _likely_sides(xyxy: NDArray[Any]) -> list[int]:
    reach = np.quantile(xyxy.max(axis=1), 0.9)
    return [side for side in _INPUT_SIDES if 0.9 * reach <= side <= 6 * reach]


def _against_labels(
    labels: BoxTable, table: BoxTable, extent: NDArray[np.int64], pairs: _ObjectPairs
) -> tuple[Finding | None, NDArray[np.float64]]:
    """Look for a mistake whose undoing lays the detections on the labels. Also return them with it undone."""
    xyxy, extent = table.xyxy[pairs.rows], extent[pairs.rows]

    def overlap(boxes: NDArray[Any]) -> float:
        return float(_best_objects(labels, boxes, pairs)[1].mean())

    before = overlap(xyxy)
    if before >= 0.85:
        return None, xyxy
    conventions = {each.text: each.undo(xyxy, extent) for each in MISREADINGS}
    undone = dict(_unmapped(xyxy, extent, _likely_sides(xyxy))) | conventions
    overlaps = {how: overlap(boxes) for how, boxes in undone.items()}
    how = max(overlaps, key=overlaps.__getitem__)
    # Among so many ways, one moves a few poor boxes closer to their objects by chance.
    enough, gain = (0.5, 0.1) if len(xyxy) >= 20 else (0.7, 0.15) if len(xyxy) >= 5 else (0.9, 0.2)
    if overlaps[how] < max(enough, before + gain):
        return None, xyxy
    evidence = f"With that undone, their mean IoU with the labels rises from {before:.2f} to {overlaps[how]:.2f}."
    if how in conventions:
        message = f"The detections look like the wrong convention: {how}. {evidence}"
        return kinds.BOX_CONVENTION(message), undone[how]
    message = f"The detections are in the coordinates of images that were {how}. {evidence}"
    return kinds.DETECTION_COORDINATES(message), undone[how]


def _against_images(xyxy: NDArray[np.float64], extent: NDArray[np.int64]) -> Finding | None:
    """Look for an input that the detections fill, where they stick out of their images or keep to a corner of them."""

    def reach(boxes: NDArray[Any]) -> float:
        """Return the least share of the images' width or height that the boxes span together."""
        shares = (boxes / np.tile(extent, 2)).clip(0, 1)
        return float((shares[:, 2:].max(axis=0) - shares[:, :2].min(axis=0)).min())

    if len(xyxy) < 5 or (area(xyxy) > 0).mean() < 0.9:
        return None
    outside = float(np.mean(~fits(xyxy, extent, 0.05)))
    is_cornered = len(xyxy) >= 30 and (xyxy[:, 2:] / extent).max(axis=0).min() < 0.6
    if outside < 0.1 and not is_cornered:
        return None
    fitting = {
        how: reach(boxes) - 10 * misfits
        for how, boxes in _unmapped(xyxy, extent, _likely_sides(xyxy))
        if (misfits := np.mean(~fits(boxes, extent, 0.05))) <= max(0.01, 0.1 * outside)
    }
    # Of those that fit about equally well, the usual ones come first.
    how = max(
        fitting, key=lambda how: fitting[how] + 0.05 * ("640" in how) + 0.1 * how.startswith("letter"), default=""
    )
    if not how or fitting[how] < (0.5 if outside >= 0.1 else 0.85):
        return None
    seen = f"{outside:.0%} of the detections stick out of" if outside >= 0.1 else "All detections lie in a corner of"
    message = f"{seen} their images. They would fit in a model's input, as if the images had been {how}."
    return kinds.DETECTION_COORDINATES(message, fault=outside >= 0.1)


def _numbering(
    known: Mapping[int, str], used: list[int], found: NDArray[np.int64], wanted: NDArray[np.int64], is_named: bool
) -> Finding | None:
    """Judge the classes that are `used`. Detections of the classes `found` lie on objects of those `wanted`."""
    ids = sorted(known)
    coco, listed = dict(enumerate(_COCO_IDS)), dict(enumerate(ids))
    mappings = {
        "numbered 0 to 79, and the labels with COCO's ids from 1 to 90": coco if set(ids) <= {*_COCO_IDS} else {},
        "numbered from 0, and the labels from 1": {label - 1: label for label in ids if 0 not in known},
        f"numbered 0 to {len(ids) - 1}, by their places in the list, and the labels by their ids": listed,
        "one higher than the labels', as when they are numbered from 1": {label + 1: label for label in ids},
        "numbered 1 to 80, and the labels with COCO's ids from 1 to 90": dict(enumerate(_COCO_IDS, 1)),
        "numbered with COCO's ids from 1 to 90, and the labels 0 to 79": {b: a for a, b in coco.items()},
    }
    cause = kinds.DETECTION_CLASSES.cause
    strange = [label for label in used if label not in known]
    if len(found):
        pairs, same = list(zip(found.tolist(), wanted.tolist(), strict=True)), float(np.mean(found == wanted))
        shares = {how: np.mean([mapping.get(a) == b for a, b in pairs]) for how, mapping in mappings.items()}
        how = max(shares, key=lambda how: (shares[how], set(used) <= mappings[how].keys()))
        wrong = [pair for pair in pairs if pair[0] != pair[1]]
        if shares[how] >= max(0.6, same + 0.1) and (len(wrong) >= 5 or (strange and same == 0)):
            said = f"The detections' classes are {how}."
        elif len(set(found)) > 1 and len(pairs) >= 10 and same < 0.2:
            said, cause = "The detections' classes do not match the labels'.", "The model has another list of classes."
        elif len(pairs) >= 5 or not strange:
            return _unknown(strange, is_named)
        else:
            said = ""
        if said:
            a, b = max(wrong, key=wrong.count)
            example = f"{known[b]} ({b}) is detected as {known.get(a, 'the unknown class')} ({a})"
            message = f"{said} Of {len(pairs):,} that lie on an object, {len(wrong):,} have another class: {example}."
            return kinds.DETECTION_CLASSES(message, cause=cause)
    # With no objects to go by, only numbers that the labels do not have can tell.
    for how in list(mappings)[:3] if strange and len(used) > 1 and is_named else ():
        if all(mappings[how].get(label) in known for label in used):
            message = f"The detections' classes seem to be {how}: the labels have no class {some(strange, 8)}."
            return kinds.DETECTION_CLASSES(message, cause=cause)
    return _unknown(strange, is_named)


def _unknown(strange: list[int], is_named: bool) -> Finding | None:
    if not (strange and is_named):
        return None
    message = f"The detections have classes that the labels do not name: {some(strange, 8)}."
    cause = "The model knows more classes, or numbers them otherwise."
    return kinds.DETECTION_CLASSES(message, cause=cause, fault=False)
