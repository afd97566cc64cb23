"""Judging returned boxes and their classes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.audit import causes
from augscope.audit.causes import Xyxy
from augscope.audit.complaints import OFTEN, ClassPair, Complaint, DrawObservation
from augscope.audit.kinds import (
    BOXES_DROPPED,
    BOXES_EMPTY,
    BOXES_ERASED,
    BOXES_LOOSENED,
    BOXES_MISPLACED,
    BOXES_UNCLIPPED,
    LABELS_MISALIGNED,
    SLIVERS,
)
from augscope.audit.probes import Probe
from augscope.audit.reading import PixelFlags, ProbeReading, grown, rim
from augscope.core.boxes import area, clip, ordered
from augscope.core.findings import FindingKind
from augscope.core.sides import class_swaps
from augscope.interop.pipelines import Returned


def miscounted(returned: Returned) -> Complaint | None:
    """Complain of classes, boxes and masks that differ in number."""
    counts = {name: len(column) for name, column in returned.columns().items() if name != "keypoints"}
    if len(set(counts.values())) < 2:
        return None
    detail = f"In one, there are {' and '.join(f'{count} {name}' for name, count in counts.items())}."
    return Complaint(LABELS_MISALIGNED, detail, causes.LABELS_LEFT, 1, exact=True)


def outlived(returned: Returned) -> Complaint | None:
    """Complain of a box that has no area within the image, and lies at its edge or beyond."""
    if returned.boxes is None:
        return None
    ends = np.array(returned.image.shape[1::-1])
    boxes = clip(ordered(returned.boxes), [0, 0, *ends])
    if not ((boxes[:, :2] == boxes[:, 2:]) & ((boxes[:, 2:] <= 0) | (boxes[:, :2] >= ends - 1))).any():
        return None
    return Complaint(BOXES_EMPTY, "It has no area within the image.", causes.NOT_FILTERED, exact=True)


def _window(box: Xyxy, reach: float = 0) -> tuple[slice, slice]:
    """The grid's pixels that a box touches."""
    x1, y1, x2, y2 = box.tolist()
    return tuple(slice(max(math.floor(a - reach), 0), max(math.ceil(b + reach), 0)) for a, b in ((y1, y2), (x1, x2)))  # type: ignore[return-value]


def _extent(flags: PixelFlags, corner: Any = (0, 0)) -> Xyxy:
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(flags).view(np.uint8))
    return np.array([x, y, x + width, y + height], np.float64) + np.tile(corner, 2)


@dataclass(eq=False)
class _BlockPiece:
    """One connected piece of an object. `sure` marks its pixels within `box`."""

    number: int
    box: Xyxy
    sure: PixelFlags
    reading: ProbeReading

    def outside(self, boxes: list[Xyxy], reach: float) -> float:
        """The share of it that none of `boxes` holds."""
        left = self.sure.copy()
        for box in boxes:
            left[_window(box - np.tile(self.box[:2], 2), reach)] = False
        return np.count_nonzero(left) / self.pixels

    @cached_property
    def pixels(self) -> int:
        """Its area."""
        return int(np.count_nonzero(self.sure))

    @cached_property
    def least_sides(self) -> NDArray[np.float64]:
        """The width and height of the ellipse within it, which follow from its moments however it is turned."""
        moments = cv2.moments(self.sure.view(np.uint8))
        return np.sqrt(12 * np.array([moments["mu20"], moments["mu02"]]) / moments["m00"])

    @cached_property
    def is_turned(self) -> bool:
        """Whether its outline is no upright rectangle."""
        inner = self.reading.ground.trace[_window(self.box)] & ~self.sure
        return bool(np.count_nonzero(inner) > 0.03 * inner.size)

    @property
    def has_bare_corners(self) -> bool:
        """Whether there is ground in the corners of its box."""
        return bool(self.reading.bare[_window(self.box)][[0, 0, -1, -1], [0, -1, 0, -1]].sum() >= 2)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it is clear of the image's edge, of padding and of erased parts."""
        height, width = self.reading.void.shape
        if self.box[:2].min() < 2 or self.box[2] > width - 2 or self.box[3] > height - 2:
            return False
        near = grown(np.pad(self.sure, 2), 2)
        return bool(np.count_nonzero(near & self.reading.void[_window(self.box, 2)]) < 0.01 * near.sum())


def _sightings(reading: ProbeReading) -> list[_BlockPiece]:
    found = []
    for number, region in enumerate(reading.objects):
        count, pieces, facts, _ = cv2.connectedComponentsWithStats(region.sure.view(np.uint8), connectivity=8)
        for piece in sorted(range(1, count), key=lambda piece: -facts[piece, 4])[:32]:
            x, y, width, height, pixels = facts[piece].tolist()
            if pixels >= 9 and min(width, height) >= 3:
                box = np.array([x, y, x + width, y + height], np.float64)
                found.append(_BlockPiece(number, box, pieces[_window(box)] == piece, reading))
    return found


class BoxJudge:
    """Finds the object in each box, and then what is left over on either side."""

    def __init__(self, probe: Probe, returned: Returned, reading: ProbeReading, observation: DrawObservation) -> None:
        assert returned.boxes is not None
        self.given, self.returned, self.reading, self.observation = probe.sample, returned, reading, observation
        self.raw = np.nan_to_num(returned.boxes, posinf=0, neginf=0)
        self.bounds = np.array([0, 0, *returned.image.shape[1::-1]]) / reading.stride
        self.boxes = clip(self.raw / reading.stride, self.bounds)
        aligned = returned.labels is not None and len(returned.labels) == len(self.boxes) and reading.named
        self.labels = returned.labels if aligned else None
        self.sightings = _sightings(reading)
        self.owners = [self._owner(row) for row in range(len(self.boxes))]

    def _owner(self, row: int) -> int | None:
        """The object that a box is on. One of its own class goes first, as objects overlap in a blend."""
        if area(self.boxes[row]) <= 0:
            return None
        window = _window(self.boxes[row], 0.5)
        held = np.array([np.count_nonzero(region.trace[window]) for region in self.reading.objects], np.float64)
        if self.labels is not None:
            held[: len(self.given.boxes)] *= np.where(self.given.boxes.labels == self.labels[row], 8, 1)
        return int(held.argmax()) if held.any() else None

    def _boxes_of(self, number: int) -> list[Xyxy]:
        return [box for box, owner in zip(self.boxes, self.owners, strict=True) if owner == number]

    def _reach(self, box: Xyxy) -> float:
        return self.reading.slack + 0.02 * float((box[2:] - box[:2]).max())

    def _complain(self, kind: FindingKind, detail: str, cause: str, severity: float = 0, **weight: Any) -> None:
        if not self.reading.named:
            weight["least"] = max(weight.get("least", 0), OFTEN)
        self.observation.add(Complaint(kind, detail, cause, severity, **weight))

    def judge(self) -> None:
        """Add the draw's complaints and traits to the observation."""
        reading, traits = self.reading, self.observation.traits
        unboxed = [each for each in self.sightings if each.outside(list(self.boxes), reading.slack) > 0.95]
        if len(self.boxes) > len(self.given.boxes) or (
            reading.ground_is_known and reading.named and self._has_copies()
        ):
            traits.add("copies")
        if reading.ground_is_known and any(each.is_turned for each in self.sightings):
            traits.add("turns")
        if self.labels is not None and not np.isin(self.labels, self.given.boxes.labels).all():
            traits.add("adds")
        if np.abs(self.raw / reading.stride - self.boxes).max(initial=0) > 2:
            self._complain(BOXES_UNCLIPPED, "", causes.UNCLIPPED, least=0.02)
        for row, owner in enumerate(self.owners):
            if owner is None:
                self._judge_vacant(row, unboxed)
            else:
                self._judge_place(row, owner)
        if reading.named and None not in self.owners:
            self._judge_unboxed(unboxed)

    def _has_copies(self) -> bool:
        """Whether ground lies between two pieces of one object, and not merely an erased strip."""
        for number in range(len(self.reading.objects)):
            pieces = np.array([each.box for each in self.sightings if each.number == number])
            if len(pieces) > 1 and self.reading.bare[_window(np.r_[pieces.min(0)[:2], pieces.max(0)[2:]])].mean() > 0.1:
                return True
        return False

    def _misplaced(self, row: int, truth: Xyxy, **weight: Any) -> None:
        box, truth = self.raw[row], truth * self.reading.stride
        off = float(np.abs(box - truth).max())
        truths = np.array([truth, *(each.box * self.reading.stride for each in self.sightings)])
        cause = causes.of_box(box, truths, self.given, self.returned.image.shape[:2])
        # A box that has left the image makes a poor example.
        severity = off * float(area(self.boxes[row])) * self.reading.stride**2 / max(float(area(box)), 1)
        self._complain(BOXES_MISPLACED, f"In one, an edge is {off:.0f} pixels off.", cause, severity, **weight)

    def _judge_vacant(self, row: int, unboxed: list[_BlockPiece]) -> None:
        """A box with no object in it has missed its object, or has outlived it."""
        box, raw = self.boxes[row], self.raw[row]
        orphans = [each for each in unboxed if not self.reading.named or each.number not in self.owners]
        if self.labels is not None and self.labels[row] in self.given.boxes.labels:
            orphans = [each for each in orphans if self.given.boxes.labels[each.number] == self.labels[row]]
        inside = self.reading.bare[_window(box)]
        is_thin = (box[2:] - box[:2]).min() <= self.reading.slack
        on_edge = (box[:2] < 1).any() or (box[2:] > self.bounds[2:] - 1).any()
        large = [each for each in orphans if min(each.sure.shape) > 3 * self.reading.slack]
        if self.reading.named and not is_thin and self._has_ghost(box):
            self.observation.traits.add("blends")
        elif large and (not inside.size or inside.mean() > 0.2 or not is_thin):
            self._misplaced(row, large[0].box)
        elif (raw[2:] < raw[:2] - 1).any() and area(clip(np.sort(raw.reshape(2, 2), 0).ravel(), self.bounds)) > 0:
            self._complain(BOXES_MISPLACED, "A box's second corner lies before its first.", causes.CORNERS, exact=True)
        elif area(box) <= 0:
            self._complain(BOXES_EMPTY, "It has no area within the image.", causes.NOT_FILTERED, 1, exact=True)
        elif is_thin:
            self._complain(SLIVERS, "", causes.SLIVERS, least=0.02)
            self._complain(BOXES_EMPTY, "It is a line.", causes.NOT_FILTERED, least=0.15, excused_by=("turns",))
        elif inside.mean() < 0.5 and self.reading.void[_window(box)].any():
            if len(self.boxes) > len(self.given.boxes):
                self.observation.traits.add("adds")
            self._complain(BOXES_ERASED, "", causes.ERASED, least=0.04, excused_by=("adds",))
            detail = "It lies on padding or an erased part."
            self._complain(BOXES_EMPTY, detail, causes.ERASED, least=0.5, excused_by=("adds",))
        elif unboxed and not on_edge:
            self._misplaced(row, unboxed[0].box, least=0.15, excused_by=("blends", "adds"))
        else:
            # The corner of a turned box may stay in the image when its object has left.
            excuses = ("blends", "adds", *["turns"] * bool(on_edge or self.reading.void[_window(box, 2)].any()))
            self._complain(
                BOXES_EMPTY, "", causes.NOT_FILTERED, 2, least=0.05, excused_by=excuses, doubted_by=("copies",)
            )

    def _is_lopsided(self, box: Xyxy, piece: _BlockPiece) -> bool:
        """Whether a box that nothing has cut is off its object's centre. Turning loosens one on all sides alike."""
        on_edge = (box[:2] < 1).any() or (box[2:] > self.bounds[2:] - 1).any()
        is_cut = on_edge or rim(self.reading.void[_window(box, 2)]).mean() > 0.08
        off = np.abs((box - piece.box).reshape(2, 2).mean(0)).max()
        return bool(not is_cut and off > self._reach(box) + 0.08 * max(piece.sure.shape))

    def _has_ghost(self, box: Xyxy) -> bool:
        """Whether an object shows faintly in a box, as in a blend with a small weight."""
        strength = self.reading.strength
        within = strength[_window(box)][self.reading.bare[_window(box)]]
        return bool(within.size and np.median(within) > 0.004 + 2 * np.percentile(strength[::3, ::3], 40))

    def _judge_place(self, row: int, owner: int) -> None:
        box, reading, reach = self.boxes[row], self.reading, self._reach(self.boxes[row])
        window = _window(box, 0.5)
        held = _extent(reading.objects[owner].trace[window], (window[1].start, window[0].start))
        pieces = [each for each in self.sightings if each.number == owner and each.outside([box], 0) < 1]
        piece = max(pieces, key=lambda each: each.pixels * (1 - each.outside([box], 0)), default=None)
        loose = self._looseness(box, held)
        is_loose, spilt = loose > reach, piece.outside(self._boxes_of(owner), reach) if piece else 0
        if piece and piece.is_turned:
            # A box around the ellipse within a turned object cuts off its corners, but stays centred on it.
            off_centre = np.abs((box - piece.box).reshape(2, 2).mean(0)).max() > reach + 0.08 * max(piece.sure.shape)
            too_narrow = (box[2:] - box[:2] < 0.95 * piece.least_sides - reach).any()
            spilt = spilt if spilt > 0.25 or (piece.is_whole and (off_centre or too_narrow)) else 0
        truth = piece.box if piece else held
        if is_loose and reading.named and self._has_ghost(box):
            self.observation.traits.add("blends")
        elif spilt > 0.02 and is_loose:
            self._misplaced(row, truth, doubted_by=("copies",))
        elif spilt > 0.02 and reading.named:
            self._misplaced(row, truth, least=0.15, doubted_by=("copies",))
        elif is_loose:
            self._misplaced(row, truth, least=0.15, excused_by=("turns",), doubted_by=("copies",))
            if piece and piece.is_whole and (area(piece.box) < 0.12 * area(box) or self._is_lopsided(box, piece)):
                self._misplaced(row, truth, least=0.15, doubted_by=("copies",))
        elif self.labels is not None and piece:
            label = int(self.given.boxes.labels[owner])
            opposite = class_swaps(self.given.classes).get(label, label)
            pair = ClassPair("object", label, self.given.class_name(label), self.labels[row].item(), opposite)
            self.observation.pairs.append(pair)
        is_sure = reading.ground_is_known and reading.named
        if piece and is_sure and piece.pixels < 0.75 * area(box) and piece.has_bare_corners:
            self._complain(BOXES_LOOSENED, "", causes.LOOSENED, loose, least=0.04)
        sides, own = box[2:] - box[:2], np.diff(self.given.boxes.xyxy[owner].reshape(2, 2), axis=0)[0]
        if reading.named and sides.min() / sides.max() < 0.15 * own.min() / own.max():
            self._complain(SLIVERS, "", causes.SLIVERS, -sides.min(), least=0.02)

    def _looseness(self, box: Xyxy, held: Xyxy) -> float:
        """The widest strip of ground between an edge of a box and the object in it."""
        widest = 0.0
        for edge in range(4):
            strip = held.copy()
            strip[edge], strip[(edge + 2) % 4] = box[edge], held[edge]
            width, bare = strip[edge % 2 + 2] - strip[edge % 2], self.reading.bare[_window(strip)]
            # An erased part that touches the object may hide the rest of it.
            if width > widest and bare.size and bare.mean() > 0.5 and self.reading.void[_window(strip)].mean() < 0.1:
                widest = width
        return widest

    def _is_too_small(self, sighting: _BlockPiece) -> bool:
        """Whether a usual filter of small boxes may have dropped its own: none does that keeps a smaller one."""
        stride, sides = self.reading.stride, self.boxes[:, 2:] - self.boxes[:, :2]
        side, pixels = min(sighting.sure.shape) * stride, sighting.pixels * stride**2
        if side < 10 or pixels < 300:
            return True
        is_smaller = (sides.min(1) * stride <= side + 1) & (sides.prod(1) <= 1.05 * sighting.pixels)
        return pixels < 0.03 * self.reading.pixels and (side < 18 or pixels < 34**2) and not is_smaller.any()

    def _judge_unboxed(self, unboxed: list[_BlockPiece]) -> None:
        stride = self.reading.stride
        plain = [each for each in unboxed if not self._is_too_small(each) and each.is_whole]
        labels_copies = len(set(self.owners)) < len(self.owners)
        for each in plain:
            detail = "One measured {} × {} pixels.".format(*(side * stride for side in each.sure.shape[::-1]))
            if each.number not in self.owners or labels_copies:
                self._complain(BOXES_DROPPED, detail, causes.DROPPED, each.sure.size, doubted_by=("copies",))
            elif len({other.number for other in plain}) == len(self.reading.objects) > 1:
                # A reflected border shows a copy of an object now and then, and a tile shows all of them.
                self._complain(BOXES_DROPPED, detail, causes.COPY_DROPPED, each.sure.size, least=0.5)
