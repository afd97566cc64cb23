"""Chooses, where several sheets speak of one image, the one that gives it its labels and the one for its detections."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import Finding, counted
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.pairing.matching import SheetMatch

NOBODY = -1


class Ownership:
    """For each group and each sample, the position among `matches` of the sheet that is chosen, or `NOBODY`.

    Attributes
    ----------
    matches : list of SheetMatch
        With the preferred ones first.
    labels, detections, classes : arrays of shape (groups, samples)
        The owners of labelled objects, of detections, and of the classes of whole images.
    """

    def __init__(self, matches: Sequence[SheetMatch], samples: int) -> None:
        self.matches = sorted(matches, key=_preference)
        self._count = samples
        groups = sorted({match.group for match in matches} or {0})
        members = [[at for at, match in enumerate(self.matches) if match.group == group] for group in groups]
        chosen = [self._choose(each) for each in members]
        self.labels, self.detections, self.classes = np.stack(chosen, axis=1)

    def _choose(self, members: list[int]) -> NDArray[np.intp]:
        """Scored boxes serve as labels and as detections, unless another file does the one job for any of their images.

        Otherwise an image with no objects would get a detector's boxes as its labels.
        """
        matches = self.matches
        may_label = [at for at in members if matches[at].as_labels and not matches[at].sheet.only_image_labels]
        may_detect = [at for at in members if matches[at].as_detections]
        plain = [at for at in may_label if matches[at].sheet.is_certain and not matches[at].sheet.is_predicted]
        scored = [at for at in may_detect if at not in plain]
        classifying = [at for at in members if matches[at].as_labels and matches[at].sheet.image_labels]
        labels = self._first_of(self._with_stand_ins(plain, may_label))
        detections = self._first_of(self._with_stand_ins(scored, may_detect))
        return np.stack([labels, detections, self._first_of(classifying)])

    def _with_stand_ins(self, meant: list[int], able: list[int]) -> list[int]:
        taken = self._first_of(meant) != NOBODY
        return [at for at in able if at in meant or not taken[self._samples_of(at)].any()]

    def _first_of(self, eligible: list[int]) -> NDArray[np.intp]:
        owners = np.full(self._count, NOBODY, np.intp)
        for at in reversed(eligible):
            owners[self._samples_of(at)] = at
        return owners

    def _samples_of(self, at: int) -> NDArray[np.intp]:
        return np.fromiter(self.matches[at].samples.values(), np.intp)

    @property
    def chosen(self) -> set[int]:
        """The matches that are chosen for any sample."""
        return set(np.unique([self.labels, self.detections, self.classes]).tolist()) - {NOBODY}

    @property
    def first_labels(self) -> NDArray[np.intp]:
        """For each sample, the owner of its labels in the first group that has any."""
        groups = (self.labels != NOBODY).argmax(axis=0)
        return self.labels[groups, np.arange(self._count)]

    def lost(self, at: int) -> NDArray[np.intp]:
        """Return the samples that a match speaks of, and is not chosen for."""
        samples = np.unique(self._samples_of(at))
        is_class_list = self.matches[at].sheet.only_image_labels
        jobs = [self.classes] if is_class_list else [self.labels, self.detections]
        is_chosen = (np.concatenate([owners[:, samples] for owners in jobs]) == at).any(axis=0)
        return samples[~is_chosen]

    def unused(self, at: int, lent: NDArray[np.bool_] | None) -> Finding | None:
        """Report what a match is not chosen for. `lent` tells which of those rows gave others their keypoints."""
        lost = self.lost(at)
        if not len(lost) or (lent is not None and lent.all()):
            return None
        match, sheet = self.matches[at], self.matches[at].sheet
        labels = (self.classes if sheet.only_image_labels else self.labels)[:, lost[0]].max()
        detections = self.detections[:, lost[0]].max()
        if labels != NOBODY and (match.as_labels or detections == NOBODY):
            role, winner = "labels", labels
        else:
            role, winner = "detections", detections
        rows = match.samples_of_rows()
        rows = rows[np.isin(rows, lost)]
        if lent is not None:
            rows = rows[~lent]
        what = counted(len(np.unique(rows)) or len(lost), "image")
        if not sheet.only_image_labels:
            what = f"{counted(len(rows), 'object')} on {what}"
        message = f"The {sheet.format} {role} in {sheet.origin} went unused for {what}"
        if winner != NOBODY:
            rival = self.matches[winner].sheet
            message += f", in favour of the {rival.format} ones in {rival.origin}"
        cause = f"Several files speak of the same images. Choose with --{role}, which takes both if it is given twice."
        return UNUSED_FILE(f"{message}.", cause=cause, file=sheet.origin, left_out=len(rows))


def _preference(match: SheetMatch) -> tuple[bool, bool, int, bool, int]:
    sheet = match.sheet
    return not sheet.is_certain, not sheet.keys, sheet.preference, "instances" not in sheet.origin, -len(sheet.keys)
