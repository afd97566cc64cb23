"""One numbering of classes for all the label files of a dataset."""

from __future__ import annotations

import unicodedata

import numpy as np
from numpy.typing import NDArray

from augscope.formats.labels import yolo
from augscope.formats.labels.label_sheet import LabelSheet
from augscope.formats.labels.names import Names, are_placeholders


class ClassTable:
    """Keeps each file's own class numbers, except where two files number a class differently."""

    def __init__(self, sheets: list[LabelSheet], listed: list[Names]) -> None:
        self.names: dict[int, str] = {}
        self._numbers: dict[str, int] = {}
        self._used = [set(sheet.labels).union(*sheet.image_labels.values()) for sheet in sheets]
        own = _true_names(sheets, listed)
        self._is_named = [bool(sheet.classes and classes) for sheet, classes in zip(sheets, own, strict=True)]
        # A model's bare numbers stand for the labels' classes, and so are left free for the names of those.
        of_labels = [used for used, sheet in zip(self._used, sheets, strict=True) if not sheet.scored]
        taken = [label for group in (*of_labels, *own) for label in group if isinstance(label, int)]
        self._free = max(taken, default=-1) + 1
        self._maps: list[dict[int | str, int]] = [self._admit(classes) for classes in own]
        self._sheets = sheets
        texts = {
            (at, label): names.aliases.get(label, label)
            for at, names in enumerate(listed)
            for label in self._used[at]
            if isinstance(label, str)
        }
        for (at, label), text in sorted(texts.items(), key=lambda item: item[1]):
            self._maps[at][label] = self._number(_tidied(text))

    def _admit(self, classes: dict[int, str]) -> dict[int | str, int]:
        moved: dict[int | str, int] = {}
        earlier = set(self._numbers)
        for label, written in classes.items():
            name = _tidied(written) or str(label)
            if self.names.get(label) == name or (name not in earlier and self.names.setdefault(label, name) == name):
                self._numbers.setdefault(name, label)
            else:
                moved[label] = self._number(name)
        return moved

    def _number(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = self._free
            self.names[self._free] = name
            self._free += 1
        return self._numbers[name]

    def number(self, at: int, label: int | str) -> int | None:
        """Return one of a sheet's labels in the common numbering; None for a name that no object has."""
        return self._maps[at].get(label, label if isinstance(label, int) else None)

    def own_numbers(self, at: int) -> dict[int, int]:
        """Return, for the classes that got another number, the one that they have in a sheet."""
        return {common: own for own, common in self._maps[at].items() if isinstance(own, int) and own != common}

    def labels(self, at: int, like: int | None = None) -> NDArray[np.int64]:
        """Return a sheet's labels in the common numbering; its unnamed numbers mean what they do in sheet `like`."""
        sheet = self._sheets[at]
        labels = sheet.labels
        moved = self._maps[at]
        if like is not None and not self._is_named[at]:
            moved = self._maps[like] | moved
            if sheet.counts_from_1 and _is_counted_from_0(self._sheets[like]):
                labels = [int(label) - 1 for label in labels]
        return np.array([moved.get(label, label) for label in labels] if moved else labels, np.int64)


def _is_counted_from_0(labels: LabelSheet) -> bool:
    """Tell whether Ultralytics' results for these labels are one higher. For COCO itself they have COCO's ids."""
    if labels.format == yolo.NAME:
        return not labels.origin.endswith("val2017/")
    return all(isinstance(label, str) for label in labels.labels)


def _true_names(sheets: list[LabelSheet], listed: list[Names]) -> list[dict[int, str]]:
    """Return each sheet's names, from itself or else from a list beside it. Placeholders count as none."""
    options = [(sheet.classes, names.classes) for sheet, names in zip(sheets, listed, strict=True)]
    # Beside true names, whatever looks made up is. Without any, "class_0" for class 1 is all there is to go by.
    has_true_names = any(each and not are_placeholders(each, loosely=True) for pair in options for each in pair)
    return [
        next((each for each in pair if each and not are_placeholders(each, loosely=has_true_names)), {})
        for pair in options
    ]


def _tidied(name: str) -> str:
    """Remove the differences that nobody can see: of spaces, and of how a system composes accents."""
    return unicodedata.normalize("NFC", " ".join(name.split()))
