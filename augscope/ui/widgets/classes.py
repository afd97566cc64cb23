"""The classes by which samples can be filtered, and which samples have each."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.progress import Progress
from augscope.formats import FileDataset, label_counts
from augscope.ui.session import jobs
from augscope.ui.session.library import SAMPLES
from augscope.ui.widgets.text import guarded


class _MaskClasses:
    """The labels in a dataset's masks, as far as those have been read. All who have the dataset open share it."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self.samples: dict[int, list[int]] = defaultdict(list)
        self.read_count = 0
        self._lock = threading.Lock()

    def read(self, files: FileDataset, progress: Progress) -> bool:
        """Go on from wherever the reading last stopped."""
        while self.read_count < len(files):
            progress(self.read_count, len(files), "Reading masks")
            with self._lock:
                if self.read_count < len(files):
                    with suppress(DataError):  # The checks name a mask that cannot be read.
                        self._add(files, self.read_count)
                    self.read_count += 1
        return True

    def _add(self, files: FileDataset, index: int) -> None:
        mask = files.read_mask(index)
        if mask is None:
            return
        labels = label_counts(mask.labels).keys() - {0, mask.ignore_label}
        for label in labels:
            self.samples[label].append(index)
        # Pages read the names meanwhile, so those are replaced and not changed.
        self.names = self.names | {label: mask.classes.get(label, f"mask {label}") for label in labels}


_mask_classes: WeakKeyDictionary[FileDataset, _MaskClasses] = WeakKeyDictionary()


def _of_masks(files: FileDataset) -> _MaskClasses | None:
    """Return the masks' classes, if masks are the dataset's only labels."""
    if files.has_boxes or files.has_image_labels or not files.has_masks:
        return None
    return _mask_classes.setdefault(files, _MaskClasses())


def read_mask_classes(key: str, files: FileDataset) -> None:
    """Find the classes of a dataset that has only masks, in the background if that takes long."""
    masks = _of_masks(files)
    if masks is not None and masks.read_count < len(files):
        with guarded():
            jobs.background(f"{key} masks", files, partial(masks.read, files), what="Reading masks", patience=1)


def class_names(files: FileDataset) -> dict[int, str]:
    """Return the classes of the objects, of the whole images or else of the masks. Namesakes get their number."""
    masks = _of_masks(files)
    names = files.all_classes if masks is None else masks.names
    times = Counter(names.values())
    return {label: name if times[name] == 1 else f"{name} ({label})" for label, name in names.items()}


def having(files: FileDataset, label: int) -> NDArray[np.bool_]:
    """Tell of each sample whether it has a class."""
    masks = _of_masks(files)
    if masks is not None:
        return np.isin(np.arange(len(files)), list(masks.samples.get(label, ())))
    return SAMPLES.get(("having", label), lambda: _labelled_with(files, label), owner=files)


def _labelled_with(files: FileDataset, label: int) -> NDArray[np.bool_]:
    table = files.box_table(detections=not files.has_boxes)
    found = np.bincount(table.sample[table.labels == label], minlength=len(files)) > 0
    if files.has_image_labels:
        found |= [label in labels for labels in files.image_labels]
    return found
