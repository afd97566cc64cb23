"""Repairs of boxes: first those of a whole file or image, and then those of single boxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from augscope.checks import kinds
from augscope.checks.boxes import box_faults, corners_text, misread_boxes
from augscope.checks.conventions import MisreadRows, RowNumbers
from augscope.checks.misreadings import PIXELS_AS_SHARES, SHARES_AS_PIXELS, Corners
from augscope.checks.places import by_sample, rows_text
from augscope.core.boxes import area, clip, ordered
from augscope.core.errors import DataError
from augscope.core.findings import Finding, FindingKind, counted
from augscope.core.shapes import rings_of
from augscope.formats.labels.conventions import fits
from augscope.repair.plan import FileChange, Repair, RepairKey, RepairPlan

_LARGEST_CUT_BOX = 3
"""A box with a side of more than this many times its image's is in other units, and does not just overshoot."""


def mend_conventions(plan: RepairPlan) -> None:
    """Rewrite the files whose numbers mean something else than their format says."""
    dataset = plan.dataset
    for misread in misread_boxes(dataset, plan.sizes, box_faults(dataset, plan.read, plan.sizes)):
        rows = misread.rows[~plan.removed[misread.rows]]
        if len(rows) and not _mend_convention(plan, misread, rows):
            plan.frozen[rows] = True


def _mend_convention(plan: RepairPlan, misread: MisreadRows, rows: RowNumbers) -> bool:
    extent = plan.sizes[plan.read.sample[rows], ::-1]
    is_of_scale = misread.misreading in (SHARES_AS_PIXELS, PIXELS_AS_SHARES)
    derived = _have_corners(plan, rows) | (_have_outlines(plan, rows) & plan.dataset.rows().extras.relative[rows])
    if not misread.certain or plan.frozen[rows].any() or (derived.any() and not is_of_scale):
        return False
    before = plan.xyxy[rows]
    after = misread.misreading.undo(before, extent)
    counts: dict[str, int] = defaultdict(int)
    for row in rows.tolist():
        counts[plan.file_of(row)] += 1
    kind = kinds.BOX_CONVENTION.key
    changes = [
        FileChange(file, kind, f"Converted {counted(count, 'box')}, in which {misread.misreading.text}.")
        for file, count in counts.items()
    ]
    shown = plan.read.sample[rows] == plan.read.sample[rows[0]]
    key = RepairKey(kind, changes[0].file)
    if not plan.offer(Repair(key, changes, int(plan.read.sample[rows[0]]), before[shown], after[shown])):
        return False
    if is_of_scale:
        factors = misread.misreading.undo(np.ones((len(rows), 4)), extent)[:, :2]
        for row, factor in zip(rows.tolist(), factors, strict=True):
            if _points_are_with_box(plan, row):
                plan.matrices[row] = np.column_stack([np.diag(factor), np.zeros(2)])
    plan.xyxy[rows] = after
    return True


def _points_are_with_box(plan: RepairPlan, row: int) -> bool:
    """Tell whether an object has an outline, corners or keypoints in the same wrong units as its box."""
    rows = plan.dataset.rows()
    if not (rows.extras.shapes[row] or rows.extras.details[row]):
        return False
    index = int(plan.read.sample[row])
    height, width = plan.sizes[index].tolist()
    own = rows.of(index, (height, width))[[row - rows.starts[index]]]
    points = [np.zeros((0, 2)), *rings_of(own.segments[0])]
    if own.keypoints is not None:
        points.append(own.keypoints[0, own.keypoints[0, :, 2] > 0, :2])
    if own.corners is not None and np.isfinite(own.corners).all():
        points.append(own.corners[0])
    reach = np.abs(np.concatenate(points)).max(initial=0)
    return bool(0.2 < reach / np.abs(plan.xyxy[row]).max() < 5)


def mend_rotations(plan: RepairPlan, findings: Sequence[Finding]) -> None:
    """Turn the labels that were drawn on an image as it is stored. Leave alone those for an image of another size."""
    dataset = plan.dataset
    for finding in findings:
        index = dataset.positions.get(finding.sample or "")
        if index is None or index in plan.removed_samples:
            continue
        is_turned = finding.kind == kinds.EXIF_ROTATION.key
        if finding.kind == kinds.IMAGE_SIZE.key or (is_turned and not _mend_rotation(plan, index)):
            plan.frozen[plan.rows_of(index)] = True


def _mend_rotation(plan: RepairPlan, index: int) -> bool:
    dataset, rows = plan.dataset, plan.rows_of(index)
    file, (height, width) = dataset.label_file(index), plan.sizes[index].tolist()
    extras = dataset.rows().extras
    has_lent_keypoints = any(detail and detail.lender for detail in extras.details[rows])
    if not (file and plan.can_patch(file)) or plan.frozen[rows].any() or has_lent_keypoints:
        return False
    before = plan.xyxy[rows]
    sound = ordered(before)[area(ordered(before)) > 0]
    # Some tools show the image upright, and only state the size that it is stored with.
    fit_upright, fit_as_stored = (
        fits(sound, np.array(each), 0.01).sum() for each in ((width, height), (height, width))
    )
    turns = len(rows) > 0 and fit_as_stored >= fit_upright and not extras.relative[rows].any()
    if turns and _have_corners(plan, rows).any():
        return False
    matrix = _upright_matrix(dataset.header(index).orientation, height, width)
    after = ordered((before.reshape(-1, 2) @ matrix[:, :2].T + matrix[:, 2]).reshape(-1, 4)) if turns else before
    states_size = bool(dataset.stated_sizes[index, 0])
    done = [f"Turned {counted(len(rows), 'object')} as its EXIF orientation turns the image."] if turns else []
    if states_size:
        done.append(f"Its size is now stated as {width} × {height}.")
    name, kind = dataset.names[index], kinds.EXIF_ROTATION.key
    change = FileChange(file, kind, f"{name}: {' '.join(done)}")
    if not done or not plan.offer(Repair(RepairKey(kind, name), [change], index, before, after)):
        return False
    plan.xyxy[rows] = after
    if turns:
        plan.matrices |= dict.fromkeys(rows.tolist(), matrix)
    if states_size:
        plan.restated.add(index)
    return True


def _upright_matrix(orientation: int, height: int, width: int) -> NDArray[np.float64]:
    """Return what takes x, y of a stored image to the upright one of that size, for EXIF orientations 5 to 8."""
    across = [0, -1, width] if orientation in (6, 7) else [0, 1, 0]
    down = [-1, 0, height] if orientation in (7, 8) else [1, 0, 0]
    return np.array([across, down], np.float64)


def mend_boxes(plan: RepairPlan) -> None:
    """Swap corners back, cut boxes to their images, and remove those with no area and those that are there twice."""
    dataset, every_row = plan.dataset, np.arange(len(plan.xyxy))
    upright = ~_have_corners(plan, every_row)
    outlined = _have_outlines(plan, every_row)
    extent = plan.sizes[plan.read.sample, ::-1]

    flipped = box_faults(dataset, plan.table, plan.sizes).flipped
    _replace(plan, kinds.BOX_FLIPPED, flipped & upright, ordered(plan.xyxy), "Swapped the corners of")

    cut = clip(plan.xyxy, np.hstack([np.zeros_like(extent), extent]))
    sides = np.abs(plan.xyxy[:, 2:] - plan.xyxy[:, :2])
    # Where a box belongs that lies wholly outside its image, only its author knows.
    overshoots = (np.abs(cut[:, 2:] - cut[:, :2]) > 0).all(axis=1) & (sides <= _LARGEST_CUT_BOX * extent).all(axis=1)
    outside = box_faults(dataset, plan.table, plan.sizes).outside
    _replace(plan, kinds.BOX_OUTSIDE, outside & overshoots & upright, cut, "Cut to the image")

    empty = box_faults(dataset, plan.table, plan.sizes).empty
    around = plan.xyxy.copy()
    for row in np.flatnonzero(empty & outlined).tolist():
        around[row] = _around_shape(plan, row)
    has_shape = area(around) > 0
    posed = np.array([bool(detail and any(detail.keypoints or b"")) for detail in dataset.rows().extras.details], bool)
    has_no_other_label = ~has_shape & ~posed
    _change(plan, kinds.BOX_EMPTY, empty & (has_shape | has_no_other_label), around, has_no_other_label, _empty_text)

    repeated = box_faults(dataset, plan.table, plan.sizes).repeated
    _change(plan, kinds.BOX_DUPLICATE, repeated, plan.xyxy, repeated, _duplicate_text)


def _have_corners(plan: RepairPlan, rows: RowNumbers) -> NDArray[np.bool_]:
    if not plan.dataset.has_corners:
        return np.zeros(len(rows), np.bool_)
    return np.array([bool(detail and detail.corners) for detail in plan.dataset.rows().extras.details[rows]], np.bool_)


def _have_outlines(plan: RepairPlan, rows: RowNumbers) -> NDArray[np.bool_]:
    return plan.dataset.rows().extras.shapes[rows].astype(np.bool_)


def _around_shape(plan: RepairPlan, row: int) -> Corners:
    """Return the box around an object's own outline or bitmap, within its image; zeros if it has no pixel."""
    rows, index = plan.dataset.rows(), int(plan.read.sample[row])
    height, width = plan.sizes[index].tolist()
    segment = rows.of(index, (height, width)).segments[row - rows.starts[index]]
    try:
        points = np.concatenate(rings_of(segment) or [np.reshape(segment.patch()[1], (2, 2))])
    except DataError:
        return np.zeros(4)
    if (matrix := plan.matrices.get(row)) is not None:
        points = points @ matrix[:, :2].T + matrix[:, 2]
    return clip(np.hstack([points.min(axis=0), points.max(axis=0)]), (0, 0, width, height))


Describe = Callable[[str, Corners, Corners | None], str]
"""Words one box's change, from its name and its corners before and after; None stands for its removal."""


def _empty_text(box: str, before: Corners, after: Corners | None) -> str:
    if after is None:
        return f"Removed {box}, which has no area: {corners_text(before)}."
    return f"Drew {box}, which had no area, around its outline: {corners_text(after)}."


def _duplicate_text(box: str, before: Corners, after: Corners | None) -> str:
    return f"Removed {box}, which repeats an earlier one: {corners_text(before)}."


def _replace(plan: RepairPlan, kind: FindingKind, chosen: NDArray[np.bool_], xyxy: Corners, verb: str) -> None:
    def describe(box: str, before: Corners, after: Corners | None) -> str:
        return f"{verb} {box}: it was {corners_text(before)}, and is {corners_text(after)}."

    _change(plan, kind, chosen, xyxy, np.zeros_like(chosen), describe)


def _change(
    plan: RepairPlan,
    kind: FindingKind,
    chosen: NDArray[np.bool_],
    xyxy: Corners,
    remove: NDArray[np.bool_],
    describe: Describe,
) -> None:
    """Offer a repair for each sample with `chosen` rows. They get new corners, or else are to be `remove`d."""
    dataset = plan.dataset
    for index, start, own_rows in by_sample(plan.read, chosen & ~plan.frozen & ~plan.removed):
        name, rows = dataset.names[index], start + np.array(own_rows)
        changes = []
        for own, row in zip(own_rows, rows.tolist(), strict=True):
            ((file, place),) = dataset.places(index, [own]).items()
            box = f"{rows_text((own,))} of {name} ({place})"
            changes.append(
                FileChange(file, kind.key, describe(box, plan.xyxy[row], None if remove[row] else xyxy[row]))
            )
        kept = rows[~remove[rows]]
        if plan.offer(Repair(RepairKey(kind.key, name), changes, index, plan.xyxy[rows], xyxy[kept])):
            plan.xyxy[kept] = xyxy[kept]
            plan.removed[rows] = remove[rows]
