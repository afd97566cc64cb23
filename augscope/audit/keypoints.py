"""Judging returned keypoints."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.audit import causes
from augscope.audit.complaints import OFTEN, Complaint, DrawObservation
from augscope.audit.kinds import BOXES_MISPLACED, KEYPOINTS_MISPLACED, KEYPOINTS_NOT_SWAPPED, KEYPOINTS_OUTSIDE
from augscope.audit.probes import Probe
from augscope.audit.reading import ProbeReading, grown, rim
from augscope.interop.pipelines import Returned

_LEFT_BEHIND = "Boxes are dropped or reordered, and their keypoints are not. Index both alike."
_DROPPED = (
    "Keypoints are dropped, and their boxes are not. Keep those that leave the image, with visibility 0; in "
    "Albumentations, set remove_invisible=False."
)
_NOT_MOVED = "The keypoints come back as they went in: the image is moved, and they are not."
_MOVED_APART = (
    "The keypoints are moved, but not as the image is: a scale or an offset is left out, x and y are exchanged, or "
    "points that left the image are clipped to its edge and keep their visibility."
)


def unmatched(returned: Returned) -> Complaint | None:
    """Complain of keypoints for another number of objects than there are boxes."""
    if returned.boxes is None or returned.keypoints is None or len(returned.boxes) == len(returned.keypoints):
        return None
    detail = f"In one, the boxes number {len(returned.boxes)} and the sets of keypoints {len(returned.keypoints)}."
    cause = _LEFT_BEHIND if len(returned.boxes) < len(returned.keypoints) else _DROPPED
    return Complaint(KEYPOINTS_MISPLACED, detail, cause, exact=True)


def judge_keypoints(probe: Probe, returned: Returned, reading: ProbeReading, observation: DrawObservation) -> None:
    """See that each keypoint lies on a spot, within its own box, and on its own side."""
    given = probe.sample.boxes.keypoints
    if returned.keypoints is None or given is None or not returned.keypoints.size:
        return
    places, labelled = np.nan_to_num(returned.keypoints[..., :2]) / reading.stride, returned.keypoints[..., 2] > 0
    size = np.array(reading.void.shape[::-1])
    inside = labelled & ((places >= -1) & (places <= size + 1)).all(-1)
    x, y = np.moveaxis(places.clip(0, size - 1).astype(np.int64), -1, 0)
    # Where blur has wiped the spots out, all that can be asked is that a keypoint lies on its object.
    target = reading.spots if reading.spots and reading.spots.sure.any() else reading.anything
    near = grown(target.trace, math.ceil(reading.slack))[y, x]
    wrong = inside & ~near & (reading.ground.sure | reading.anything.sure)[y, x]
    cause = _NOT_MOVED if np.array_equal(returned.keypoints[..., :2], given[..., :2]) else _MOVED_APART
    if places.shape[1] == given.shape[1]:
        observation.traits.add("keeps")
    else:
        detail = f"In one, an object has {places.shape[1]} keypoints in place of {given.shape[1]}."
        observation.add(Complaint(KEYPOINTS_MISPLACED, detail, _DROPPED, least=0.03, needs="keeps"))
    if wrong.any():
        detail = f"In the worst draw, {wrong.sum()} of {inside.sum()} are off their marks."
        observation.add(Complaint(KEYPOINTS_MISPLACED, detail, cause, wrong.sum(), least=0 if reading.named else OFTEN))
        return
    if reading.spots and target is reading.spots and (off := _off_centre(reading, places[inside & near])):
        detail = f"In the worst draw, they are {off * reading.stride:.0f} pixels off."
        observation.add(Complaint(KEYPOINTS_MISPLACED, detail, cause, least=OFTEN))
    if (labelled & ~inside).any():
        advice = "Give visibility 0 to the keypoints that leave the image."
        observation.add(Complaint(KEYPOINTS_OUTSIDE, "", advice, exact=True))
        if not inside.any() and reading.spots and reading.spots.sure.any():
            observation.add(Complaint(KEYPOINTS_MISPLACED, "They lie outside the image.", cause, least=0.15))
    boxes_are_right = not observation.has(BOXES_MISPLACED)
    if returned.boxes is not None and len(returned.boxes) == len(places) and boxes_are_right:
        boxes, reach = returned.boxes[:, None] / reading.stride, 2 * reading.slack
        astray = ((places < boxes[..., :2] - reach) | (places > boxes[..., 2:] + reach)).any(-1)
        if (inside & near & astray).any():
            detail = "They lie on another object than their box does."
            observation.add(Complaint(KEYPOINTS_MISPLACED, detail, _LEFT_BEHIND, least=0.03, doubted_by=("copies",)))
    if reading.named and places.shape[1] == given.shape[1]:
        for points, seen in zip(places, inside & near, strict=True):
            observation.add(_wrong_sides(probe, reading, points, seen))


def _off_centre(reading: ProbeReading, places: NDArray[np.float64]) -> float:
    """How far keypoints usually lie from the middles of their spots, or 0 if that is within what is tolerated."""
    assert reading.spots is not None
    _, pieces, facts, middles = cv2.connectedComponentsWithStats(reading.spots.trace.view(np.uint8))
    cut = np.unique(np.append(pieces[grown(reading.void, 1)], rim(pieces)))
    x, y = places.clip(0, np.array(pieces.shape[::-1]) - 1).astype(np.int64).T
    whole = (pieces[y, x] > 0) & ~np.isin(pieces[y, x], cut)
    if not whole.any():
        return 0
    spots = pieces[y, x][whole]
    off = float(np.median(np.abs(places[whole] - 0.5 - middles[spots]).max(1)))
    return off if off > reading.slack + 0.12 * np.median(facts[spots, 2:4]) else 0


def _wrong_sides(
    probe: Probe, reading: ProbeReading, points: NDArray[np.float64], seen: NDArray[np.bool_]
) -> Complaint | None:
    """In the probe, going from the first of a pair to the second has the object's middle on the right hand.

    No turn changes that, and neither does a mirror after which the two have changed places.
    """
    if not seen.any() or reading.spots is None:
        return None
    x, y = points[seen][0].clip(0, np.array(reading.void.shape[::-1]) - 1).astype(int)
    _, pieces, _, middles = cv2.connectedComponentsWithStats(reading.anything.trace.view(np.uint8))
    if not pieces[y, x]:
        return None
    piece = pieces == pieces[y, x]
    owner = int(np.argmax([np.count_nonzero(region.trace & piece) for region in reading.objects]))
    pairs = probe.pairs[owner][seen[probe.pairs[owner]].all(1)]
    across, inward = points[pairs[:, 1]] - points[pairs[:, 0]], middles[pieces[y, x]] - points[pairs[:, 0]]
    turns, spans = across[:, 0] * inward[:, 1] - across[:, 1] * inward[:, 0], (across**2).sum(1)
    # The middle of a cut object is off, but never this far on the wrong side.
    wrong = int(np.count_nonzero((turns < -0.28 * spans) | (spans == 0)))
    detail = f"In the worst draw, {wrong} of {len(pairs)} pairs are."
    return (
        Complaint(KEYPOINTS_NOT_SWAPPED, detail, causes.KEYPOINTS_NOT_SWAPPED, wrong, doubted_by=("copies",))
        if wrong
        else None
    )
