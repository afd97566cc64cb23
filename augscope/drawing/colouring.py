"""Which colour each class has in an image: the same one everywhere if it can, and never another class's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.drawing.palette import CLASSES, USUAL_COUNT


@dataclass(frozen=True, eq=False)
class Colouring:
    """The classes of an image, the most important first. A box label and a mask label of one name are one class.

    `boxes` and `mask` have each label's name, and `company` is all the images that are shown with this one.
    """

    boxes: Mapping[int, str] = field(default_factory=dict)
    mask: Mapping[int, str] = field(default_factory=dict)
    company: Sequence[Colouring] = ()

    def among(self, company: Sequence[Colouring]) -> Colouring:
        """Return the colouring that agrees with other images'."""
        return replace(self, company=company)

    @cached_property
    def _slots(self) -> dict[str, int]:
        slots: dict[str, int] = {}
        taken, spare = set(), iter(range(USUAL_COUNT, len(CLASSES)))
        for picture in self.company or [self]:
            for label, name in (*picture.boxes.items(), *picture.mask.items()):
                if name not in slots:
                    usual = label % USUAL_COUNT
                    slots[name] = next(spare, usual) if usual in taken else usual
                    taken.add(usual)
        return slots

    @cached_property
    def mask_slots(self) -> tuple[tuple[int, int], ...]:
        """The mask's labels that do not have their usual colour, rising, each with its place in `CLASSES`."""
        return self._moved(self.mask)

    def of_boxes(self, labels: NDArray[Any]) -> NDArray[np.uint8]:
        """Return the places in `CLASSES` of box labels."""
        return slots_of(labels, self._moved(self.boxes))

    def _moved(self, names: Mapping[int, str]) -> tuple[tuple[int, int], ...]:
        slots = sorted((label, self._slots[name]) for label, name in names.items())
        return tuple((label, slot) for label, slot in slots if slot != label % USUAL_COUNT)


def slots_of(labels: NDArray[Any], moved: Sequence[tuple[int, int]]) -> NDArray[np.uint8]:
    """Return each label's place in `CLASSES`: its usual one, unless it is among the `moved`."""
    slots = labels.astype(np.int64) % USUAL_COUNT
    if moved:
        known, places = np.array(moved).T
        at = np.searchsorted(known, labels).clip(max=len(known) - 1)
        slots = np.where(known[at] == labels, places[at], slots)
    return slots.astype(np.uint8)
