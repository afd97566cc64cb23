"""What a visitor has drawn or changed, kept apart from the files, which are never written."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.parameters import Kind, Number, mistake
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.ui.session.stored import Stored

Which = Literal["boxes", "detections"]

_NUMBER = Number(label="", help="", drawn=False)
_WHOLE = Number(label="", help="", low=-(2**53), high=2**53, integer=True, drawn=False)


_Real = Annotated[float, _NUMBER]
_Whole = Annotated[int, _WHOLE]
Row = tuple[_Real, _Real, _Real, _Real, _Whole, _Real]
"""A box as x1, y1, x2, y2, label and score."""


class Change(Settings):
    """Rows taken from one sample's boxes or detections, rows given other numbers, and rows added.

    Rows are counted as the files have them. An altered one keeps its keypoints, its rotated box and its outline.
    """

    removed: tuple[_Whole, ...] = ()
    added: tuple[Row, ...] = ()
    altered: tuple[tuple[_Whole, Row], ...] = ()

    def applied(self, boxes: Boxes) -> Boxes:
        """Return the boxes as changed: those that remain, then the new ones."""
        if altered := {row: values for row, values in self.altered if 0 <= row < len(boxes)}:
            table = np.column_stack([boxes.xyxy, boxes.labels, boxes.scores])
            table[list(altered)] = list(altered.values())
            plain = Boxes.of(table[:, :4], table[:, 4], table[:, 5], boxes.crowd, list(boxes.segments))
            boxes = plain.but(keypoints=boxes.keypoints, corners=boxes.corners)
        rows = np.array(self.added, np.float64).reshape(-1, 6)
        remaining = boxes[~np.isin(np.arange(len(boxes)), self.removed)]
        joined = Boxes.joined([remaining, Boxes.of(rows[:, :4], rows[:, 4], rows[:, 5])])
        return joined.but(rows=np.arange(len(joined)))

    def replacing(self, gone: Set[int], new: Mapping[int, tuple[Any, ...]], count: int) -> Change:
        """Change the `count` boxes further: take out the rows `gone` and give others `new` numbers, as counted now."""
        remaining = count - len(self.added)
        originals = np.setdiff1d(np.arange(remaining + len(self.removed)), self.removed).tolist()
        removed = {*self.removed, *(originals[row] for row in gone if row < remaining)}
        altered = dict(self.altered) | {originals[row]: values for row, values in new.items() if row < remaining}
        return Change(
            removed=sorted(removed),
            added=[new.get(row, box) for row, box in enumerate(self.added, remaining) if row not in gone],
            altered=sorted(item for item in altered.items() if item[0] not in removed),
        )


@dataclass(frozen=True, kw_only=True)
class _BoxEdits(Kind):
    def _check(self, value: Any) -> dict[str, Change]:
        if not isinstance(value, Mapping) or not all(isinstance(change, Change | Mapping) for change in value.values()):
            raise mistake("an object of changes, by sample", value)
        return {subject: Change(**dict(change)) for subject, change in value.items()}


@dataclass(frozen=True, kw_only=True)
class _Switches(Kind):
    def _check(self, value: Any) -> dict[str, bool]:
        if not isinstance(value, Mapping) or not all(isinstance(state, bool) for state in value.values()):
            raise mistake("an object of true or false, by dataset", value)
        return dict(value)


class Edits(Settings):
    """Every change of boxes, by the dataset's name and the sample's joined with a slash, and which sets ignore 255."""

    boxes: Annotated[dict[str, Change], _BoxEdits(label="Edit of boxes", help="")] = {}  # noqa: RUF012
    detections: Annotated[dict[str, Change], _BoxEdits(label="Edit of detections", help="")] = {}  # noqa: RUF012
    ignore_255: Annotated[dict[str, bool], _Switches(label="Mask label 255 means ignore", help="")] = {}  # noqa: RUF012

    def samples_of(self, set_name: str) -> set[str]:
        """Return the names of a dataset's samples that have a change."""
        subjects = self.boxes.keys() | self.detections.keys()
        return {subject.partition("/")[2] for subject in subjects if subject.startswith(f"{set_name}/")}

    def carried_over(self, set_name: str, names: Mapping[str, str]) -> Edits:
        """Keep a dataset's changes only for the samples among `names`, which has what each is called from now on."""

        def kept(changes: Mapping[str, Change]) -> dict[str, Change]:
            others = {subject: change for subject, change in changes.items() if not subject.startswith(f"{set_name}/")}
            own = {new: changes.get(f"{set_name}/{old}") for old, new in names.items()}
            return others | {f"{set_name}/{name}": change for name, change in own.items() if change}

        return self.but(boxes=kept(self.boxes), detections=kept(self.detections))

    def applied(self, set_name: str, sample: Sample) -> Sample:
        """Return a sample with the visitor's changes."""
        changed: dict[str, Any] = {
            which: change.applied(getattr(sample, which))
            for which in ("boxes", "detections")
            if (change := getattr(self, which).get(f"{set_name}/{sample.name}"))
        }
        if set_name in self.ignore_255 and sample.mask is not None:
            changed["ignore_label"] = 255 if self.ignore_255[set_name] else None
        return sample.but(**changed) if changed else sample


EDITS = Stored("edits", Edits())


def change_of(subject: str, which: Which) -> Change:
    """Return what the visitor has changed in one sample."""
    return getattr(EDITS.value, which).get(subject, Change())


def set_change(subject: str, which: Which, change: Change) -> None:
    """Replace what the visitor has changed in one sample."""
    others = {name: other for name, other in getattr(EDITS.value, which).items() if name != subject}
    EDITS.update(**{which: others if change == Change() else others | {subject: change}})


def add_box(subject: str, which: Which, xyxy: tuple[float, ...], label: int, score: float = 1.0) -> None:
    """Add one box to a sample."""
    change = change_of(subject, which)
    set_change(subject, which, change.but(added=(*change.added, (*xyxy, label, score))))
