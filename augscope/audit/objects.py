"""Judging boxes, rotated boxes and objects' masks against a probe on real labels.

Not every object is painted, and objects overlap. So a shape is wrong only by what is surely seen: ground within it, or
a painted object that sticks out of all shapes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.audit import causes
from augscope.audit.complaints import OFTEN, ClassPair, Complaint, DrawObservation
from augscope.audit.kinds import BOXES_DROPPED, BOXES_EMPTY, BOXES_MISPLACED, LABELS_MISALIGNED, MASK_MISPLACED
from augscope.audit.label_reading import LabelReading, ObjectPiece
from augscope.audit.reading import PixelFlags, grown
from augscope.core.boxes import area, clip
from augscope.core.findings import counted
from augscope.interop.pipelines.object_masks import boxes_around

_WRONG_SHARE = 0.25
"""Of a draw's shapes, from which the draw is complained of."""

_LOOSE = {"masks": 0.08, "corners": 0.35}
"""The share of a shape that may lie on the ground. A sheared box is enclosed in a rectangle again."""


@dataclass(frozen=True, eq=False)
class _DrawnShapes:
    """One kind of shape of a draw's objects, drawn on the grid, with the boxes around them."""

    name: str
    planes: Sequence[PixelFlags]
    boxes: NDArray[np.float64]


def _drawn(corners: NDArray[np.float64], size: tuple[int, ...]) -> PixelFlags:
    points = np.round((corners.clip(-1e5, 1e5) - 0.5) * 16).astype(np.int32)
    plane: NDArray[Any] = cv2.fillPoly(np.zeros(size, np.uint8), [points], 1, shift=4)
    return plane.view(np.bool_)


def _filled(box: NDArray[np.float64], size: tuple[int, ...]) -> PixelFlags:
    plane = np.zeros(size, np.bool_)
    x1, y1, x2, y2 = np.round(box).astype(int).tolist()
    plane[y1:y2, x1:x2] = True
    return plane


def _shapes_of(reading: LabelReading) -> list[_DrawnShapes]:
    labels, size, found = reading.result.labels, reading.within.shape, []
    if labels.boxes is not None:
        boxes = clip(labels.boxes, [0, 0, *size[::-1]])
        found.append(_DrawnShapes("boxes", [_filled(box, size) for box in boxes], boxes))
    if labels.corners is not None:
        planes = [_drawn(corners, size) for corners in labels.corners]
        found.append(_DrawnShapes("corners", planes, boxes_around(np.array(planes))))
    if labels.masks is not None:
        masks = labels.masks if found else _without_background(labels.masks, reading.bare)
        found.append(_DrawnShapes("masks", list(masks), boxes_around(masks)))
    return found


def _without_background(masks: PixelFlags, ground: PixelFlags) -> PixelFlags:
    """Empty the one mask that holds the ground, as Mask2Former's processor makes of class 0."""
    holds_ground = (masks & ground).sum((1, 2)) > 0.9 * np.count_nonzero(ground)
    return masks & ~holds_ground[:, None, None] if np.count_nonzero(holds_ground) == 1 < len(masks) else masks


def _overlaps(boxes: NDArray[Any], box: NDArray[Any]) -> NDArray[np.float64]:
    shared = area(clip(boxes, box))
    return shared / np.maximum(area(boxes) + area(box) - shared, 1e-9)


def judge_objects(reading: LabelReading, observation: DrawObservation, transposed: bool = False) -> None:
    """Complain of shapes in the wrong place and of objects without any, and note which class each came back with."""
    if reading.within.ndim != 2:
        return
    every = _shapes_of(reading)
    if len(reading.shown) > 1 or any(len(each.boxes) > len(reading.shown[0].probe.objects) for each in every):
        observation.traits.add("copies")
    are_right = [_judge_places(shapes, reading, observation) for shapes in every]
    if not every or not all(are_right):
        return
    _judge_dropped(every[0], reading, observation)
    _note_classes(every[0], reading, observation, transposed)
    if len(every) > 1 and every[-1].name == "masks" and len(every[0].boxes) == len(every[-1].boxes):
        is_large = area(every[-1].boxes) > 40
        astray = (area(clip(every[-1].boxes, every[0].boxes)) < 0.3 * area(every[-1].boxes)) & is_large
        if astray.sum() > _WRONG_SHARE * is_large.sum():
            detail = "The masks are in another order than the boxes."
            observation.add(Complaint(LABELS_MISALIGNED, detail, causes.LABELS_LEFT, least=0.1))


def _judge_places(shapes: _DrawnShapes, reading: LabelReading, observation: DrawObservation) -> bool:
    """Return whether the shapes lie where they should."""
    sightings, slack = reading.sightings, reading.slack
    covered = grown(np.logical_or.reduce([np.zeros_like(reading.within), *shapes.planes]), slack)
    uncovered = np.array([each.share_outside(covered) for each in sightings])
    places = np.array([each.box for each in sightings]).reshape(-1, 4)
    is_whole = np.array([each.is_whole for each in sightings], np.bool_)
    bare = reading.bare & ~grown(~reading.bare, slack)
    is_large = (shapes.boxes[:, 2:] - shapes.boxes[:, :2]).min(1) >= 5
    wrong, vacant = [], []
    for row in np.flatnonzero(is_large).tolist():
        plane, box = shapes.planes[row], shapes.boxes[row]
        on_ground = np.count_nonzero(plane & bare) / max(int(np.count_nonzero(plane)), 1)
        is_cut = bool((plane & reading.edges).any())
        overlaps = _overlaps(places, box)
        best = int(overlaps.argmax()) if overlaps.any() else None
        sticks_out = 0 if best is None or uncovered[best] > 0.97 else uncovered[best]
        is_matched = best is not None and is_whole[best] and overlaps[best] > 0.2
        if on_ground > 0.9 and not (uncovered > 0.5).any():
            vacant += [] if is_cut else [row]
        elif on_ground > 0.9:
            wrong += [row] if not is_cut or (is_whole & (uncovered > 0.5)).any() else []
        else:
            misses = sticks_out > (0.2 if on_ground > 0.08 else 0.3 if is_matched else 1)
            is_loose = _is_lopsided(box, reading) if shapes.name == "boxes" else on_ground > _LOOSE[shapes.name]
            if is_loose and is_cut and shapes.name != "masks":  # Its object may have left the image.
                is_loose = _outgrows(box, places[is_whole], shapes.boxes, slack)
            wrong += [row] if misses or is_loose else []
    # Shapes that have shrunk to nothing, or left the image, while the objects are still there.
    are_gone = len(is_large) and not is_large.any() and len(sightings) and uncovered.min() > 0.8
    if are_gone and (is_whole.any() or (area(shapes.boxes) < 1).all()):
        wrong = list(range(len(is_large)))
    if len(vacant) >= max(_WRONG_SHARE * is_large.sum(), 1) and shapes.name != "masks":
        observation.add(Complaint(BOXES_EMPTY, least=OFTEN, excused_by=("copies", "adds", "blends")))
    if len(wrong) < max(_WRONG_SHARE * is_large.sum(), 1):
        return True
    detail = f"In one, {len(wrong)} of the {len(is_large)} {shapes.name} are off."
    cause = _cause(shapes, wrong, reading)
    kind = MASK_MISPLACED if shapes.name == "masks" else BOXES_MISPLACED
    severity = len(wrong) / len(is_large) + uncovered.sum() / 100
    observation.add(Complaint(kind, detail, cause, severity, least=0.12, doubted_by=("copies", "adds", "blends")))
    return False


def _is_lopsided(box: NDArray[np.float64], reading: LabelReading) -> bool:
    """Whether more ground lies between the object and one edge than the opposite one. Turning adds to both alike."""
    x1, y1, x2, y2 = np.round(box).astype(int).tolist()
    labelled = ~reading.bare[y1:y2, x1:x2]
    if not labelled.any():
        return False
    x, y, width, height = cv2.boundingRect(labelled.view(np.uint8))
    sides = np.array([x2 - x1, y2 - y1])
    off = np.abs(2 * np.array([x, y]) + [width, height] - sides)
    return bool((off > reading.slack + 1 + 0.08 * sides).any() or width * height < 0.2 * sides.prod())


def _outgrows(box: NDArray[np.float64], places: NDArray[Any], boxes: NDArray[np.float64], slack: float) -> bool:
    """Whether a box starts at a corner of a much smaller object, which none of the `boxes` fits."""
    is_near = np.abs(places - box) <= slack + 1
    shares_corner = is_near[:, 0::2].any(1) & is_near[:, 1::2].any(1)
    outgrown = places[shares_corner & (2 * area(places) < area(box))]
    return any(_overlaps(boxes, place).max() < 0.5 for place in outgrown)


def _cause(shapes: _DrawnShapes, wrong: Sequence[int], reading: LabelReading) -> str:
    labels, stride = reading.result.labels, reading.result.stride
    if shapes.name != "boxes" or labels.boxes is None or not reading.sightings:
        return ""
    truths = np.array([each.box for each in reading.sightings], np.float64) * stride
    given = reading.shown[0].probe.sample
    named = [causes.of_box(labels.boxes[row] * stride, truths, given, reading.result.shape[:2]) for row in wrong]
    return max(named, key=lambda cause: named.count(cause) if cause else 0)


def _has_shape(sighting: ObjectPiece, shapes: _DrawnShapes) -> bool:
    """Whether some box holds most of a piece, and is not so much larger that it must be another object's."""
    own = sighting.region.flags
    holds = area(clip(shapes.boxes, sighting.box)) > 0.5 * area(sighting.box)
    # A piece may be a small part of its object, which something else cuts in two.
    is_part = np.count_nonzero(sighting.flags) / sighting.shown.flags.sum() < 0.4 * own.mean() / sighting.region.count
    return bool((holds & (is_part | (area(shapes.boxes) < 8 * area(sighting.box)))).any())


def _judge_dropped(shapes: _DrawnShapes, reading: LabelReading, observation: DrawObservation) -> None:
    stride = reading.result.stride
    for each in reading.sightings:
        width, height = (each.box[2:] - each.box[:2]) * stride
        # A filter of small boxes may measure them before they are enlarged.
        zoom = max((np.count_nonzero(each.shown.flags) * stride**2 / np.prod(each.shown.probe.sample.size)) ** 0.5, 1)
        is_small = min(width, height) < 18 * zoom or width * height < (34 * zoom) ** 2
        if each.is_whole and not is_small and not _has_shape(each, shapes):
            objects = counted(len(each.shown.probe.objects), "object")
            detail = f"One measured {width} × {height} pixels, in an image with {objects}."
            weight: dict[str, Any] = {"doubted_by": ("copies",), "label": each.region.label}
            observation.add(Complaint(BOXES_DROPPED, detail, causes.DROPPED, width * height, **weight))


def _note_classes(shapes: _DrawnShapes, reading: LabelReading, observation: DrawObservation, transposed: bool) -> None:
    labels = reading.result.labels.labels
    if labels is None or len(labels) != len(shapes.boxes) or not len(labels):
        return
    for each in reading.sightings:
        overlaps, label, probe = _overlaps(shapes.boxes, each.box), each.region.label, each.shown.probe
        is_alone = overlaps.max() > 0.5 and len(set(labels[overlaps > 0.3].tolist())) == 1
        if label is not None and each.is_whole and is_alone:
            returned, mirrored = labels[overlaps.argmax()].item(), reading.is_mirrored(each.shown, transposed)
            opposite = probe.object_swaps.get(label, label)
            name = probe.sample.class_name(label)
            observation.pairs.append(ClassPair("object", label, name, returned, opposite, mirrored))


def judge_blended_objects(reading: LabelReading, observation: DrawObservation) -> None:
    """In a blend, all that can be asked is that the objects which show have boxes."""
    every = _shapes_of(reading) if reading.within.ndim == 2 else []
    changes = [change for mark, change in reading.changes.items() if mark.kind == "object"]
    if not every or not changes:
        return
    objects = np.maximum.reduce(changes) > 0.25 * np.maximum(reading.strength, np.median(reading.strength))
    covered = grown(np.logical_or.reduce([np.zeros_like(objects), *every[0].planes]), reading.slack)
    if np.count_nonzero(objects & ~covered) > max(0.2 * np.count_nonzero(objects), 200):
        cause = "Two images are blended, and only one's boxes are kept."
        observation.add(Complaint(BOXES_DROPPED, "It shows in a blend.", cause, least=OFTEN))
