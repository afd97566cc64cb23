"""A dataset's repairs, and the state that those which are chosen leave its labels in."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augscope.formats import BoxTable, FileDataset
from augscope.formats.labels.registry import WRITERS


class FileChange(NamedTuple):
    """One thing that was done to one file. `kind` is that of the finding which it answers."""

    file: str
    kind: str
    message: str


class RepairKey(NamedTuple):
    """Names a repair by its kind, and by the sample or the label file that it is about."""

    kind: str
    subject: str


class MendedMask(NamedTuple):
    """A mask file's new name and content."""

    name: str
    content: bytes

    def pixels(self) -> NDArray[np.uint8]:
        """Decode it as colours, to be shown."""
        with Image.open(io.BytesIO(self.content)) as image:
            return np.asarray(image.convert("RGB"))


@dataclass(frozen=True, eq=False)
class Repair:
    """What mends one fault.

    Attributes
    ----------
    key : RepairKey
    changes : sequence of FileChange
    sample : int
        A sample that shows it.
    before, after : (N, 4) arrays
        The boxes of that sample which it concerns. `after` lacks those that are removed.
    twin : int or None
        Where the sample is removed, the one of which it is a copy.
    mask : MendedMask or None
        The sample's mask as it is to be.
    """

    key: RepairKey
    changes: Sequence[FileChange]
    sample: int
    before: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 4)))
    after: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 4)))
    twin: int | None = None
    mask: MendedMask | None = None


class RepairPlan:
    """Collects repairs. One that is not `wanted` is still listed, but changes nothing.

    Arrays have an entry for each row of the dataset's box table.

    Attributes
    ----------
    xyxy : (N, 4) array
        The boxes as they are to be.
    removed : (N,) bool array
    frozen : (N,) bool array
        The rows that no further repair may touch: their file cannot be written, or they wait for a larger repair.
    matrices : dict
        By row, the 2 × 3 matrix that moves an object's other points.
    restated, removed_samples : set of int
        The samples whose label files get their true size, and those that are taken out of the dataset.
    masks : dict
        What takes the place of a mask file, by that file's name.
    """

    def __init__(self, dataset: FileDataset, wanted: Callable[[RepairKey], bool], unwritable: Collection[str]) -> None:
        self.dataset = dataset
        self.sizes = dataset.sizes()
        self.read = dataset.box_table()
        self.repairs: list[Repair] = []
        self.xyxy = self.read.xyxy.copy()
        self.removed = np.zeros(len(self.xyxy), np.bool_)
        self.matrices: dict[int, NDArray[np.float64]] = {}
        self.restated: set[int] = set()
        self.removed_samples: set[int] = set()
        self.masks: dict[str, MendedMask] = {}
        self._wanted = wanted
        self._unwritable = unwritable
        self._patchable = {each.file for each in dataset.origins if each.format in WRITERS}
        can_change = np.array([self.can_patch(origin.file) for origin in dataset.origins], np.bool_)
        self.frozen = ~can_change[dataset.rows().extras.origins]

    @property
    def table(self) -> BoxTable:
        """The box table with the corners as they are to be."""
        return self.read._replace(xyxy=self.xyxy)

    @property
    def chosen(self) -> list[Repair]:
        """The repairs that are made."""
        return [repair for repair in self.repairs if self._wanted(repair.key)]

    def can_patch(self, file: str | None) -> bool:
        """Tell whether objects can be changed in a label file."""
        return file in self._patchable and self.can_write(file)

    def can_write(self, file: str | None) -> bool:
        """Tell whether a file has not been found to resist a change."""
        return file not in self._unwritable

    def offer(self, repair: Repair) -> bool:
        """List a repair, and tell whether it is to be made."""
        self.repairs.append(repair)
        return self._wanted(repair.key)

    def rows_of(self, index: int) -> NDArray[np.intp]:
        """Return a sample's rows."""
        span = self.dataset.rows().span(index)
        return np.arange(span.start, span.stop)

    def file_of(self, row: int) -> str:
        """Return the name of the file that a row is written in."""
        return self.dataset.origins[self.dataset.rows().extras.origins[row]].file
