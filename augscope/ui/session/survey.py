"""What is known to be wrong with a dataset. It is worked out once, and everyone who has that set open shares it."""

from __future__ import annotations

import threading
from collections import defaultdict
from weakref import WeakKeyDictionary

from augscope.checks import Finding, SplitComparison, check_labels, check_pixels
from augscope.core.progress import Progress
from augscope.formats import FileDataset

_BATCH = 32

_surveys: WeakKeyDictionary[FileDataset, Survey] = WeakKeyDictionary()


class Survey:
    """A dataset's findings so far: first those of its labels, then those of its first `inspected` samples' pixels.

    It holds no reference to its dataset, so that it goes when the dataset does.
    """

    def __init__(self) -> None:
        self.by_kind: dict[str, list[Finding]] = {}
        self.by_sample: dict[str | None, list[Finding]] = defaultdict(list)
        self.has_labels = False
        self.inspected = 0
        self._lock = threading.Lock()
        self._splits = SplitComparison()

    @classmethod
    def of(cls, files: FileDataset) -> Survey:
        """Return a dataset's survey."""
        return _surveys.setdefault(files, cls())

    def read_labels(self, files: FileDataset, report: Progress) -> bool:
        """Run the checks that need no pixel, unless that has been done."""
        # A job may wait in `report`, so it holds no lock meanwhile.
        found = [] if self.has_labels else check_labels(files, report)
        with self._lock:
            if not self.has_labels:
                self._add(found)
                self.has_labels = True
        return True

    def read_pixels(self, files: FileDataset, report: Progress) -> bool:
        """Go on decoding samples, from wherever that last stopped."""
        while self.inspected < len(files):
            report(self.inspected, len(files), "Checking pixels")
            with self._lock:
                batch = range(len(files))[self.inspected : self.inspected + _BATCH]
                said = "ignore_label" in self.by_kind
                found = check_pixels(files, batch, splits=self._splits)
                self._add([each for each in found if not (said and each.kind == "ignore_label")])
                self.inspected += len(batch)
        return True

    def groups(self) -> list[list[Finding]]:
        """Return the findings by their kind, faults first."""
        return sorted(self.by_kind.values(), key=lambda group: not group[0].fault)

    def kinds_with_samples(self) -> list[str]:
        """Return the kinds of finding that some sample has. Others concern only files, or the dataset."""
        return [kind for kind, group in self.by_kind.items() if any(finding.sample for finding in group)]

    def _add(self, findings: list[Finding]) -> None:
        by_kind = dict(self.by_kind)  # Pages read it meanwhile.
        for finding in findings:
            by_kind.setdefault(finding.kind, []).append(finding)
            self.by_sample[finding.sample].append(finding)
        self.by_kind = by_kind
