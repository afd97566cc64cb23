"""Reading the input for a run: only samples that are fit to be written, and with a note of what was read."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from augscope.batch.job import ApplyJob
from augscope.batch.leaks import ScoredImages
from augscope.checks.boxes import is_made_by_recipe
from augscope.checks.kinds import MASK_LOSSY, MASK_SIZE
from augscope.checks.masks import check_mask_file
from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.sample import Dataset, Sample, Split
from augscope.formats.images.masks import Mask
from augscope.formats.storage.files import File


class Sources(Dataset):
    """A job's dataset, in which a sample that must not be written cannot be read, as a partner neither.

    `used` collects the indices of what has been read, and `mask_faults` what is wrong with their masks.
    """

    def __init__(self, job: ApplyJob, scored: ScoredImages | None = None) -> None:
        self._job = job
        self._dataset = job.dataset
        self._scored = scored
        self._checksums: dict[int, list[int]] = {}
        self.used: set[int] = set()
        self.mask_faults: dict[int, list[Finding]] = {}

    @property
    def names(self) -> Sequence[str]:
        return self._dataset.names

    @property
    def splits(self) -> Sequence[Split | None]:
        return self._job.splits

    @property
    def unknown_labels(self) -> Collection[int]:
        return self._job.unlabelled

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return self._dataset.positions

    @cached_property
    def members(self) -> Mapping[Split | None, Sequence[int]]:
        return self._job.members

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        if reason := self._job.screening.refused.get(index):
            raise DataError(reason)
        sample = self._dataset.read(index, image=image, mask=False)
        if mask and (found := self._dataset.read_mask(index, sample.boxes)):
            self._check_mask(index, sample, found)
            sample = sample.but(mask=found.labels, mask_classes=found.classes, ignore_label=found.ignore_label)
        if image:
            self._refuse_leak(index, sample)
        if image or mask:
            self.used.add(index)
        return self._job.screening.mended(index, sample).but(split=self.splits[index])

    def files(self, index: int) -> list[File]:
        """Return a sample's image and mask files."""
        return [*self._dataset.image_files(index), *self._dataset.mask_files(index)]

    def checksums(self, index: int) -> list[int]:
        """Return a number for each of those, by which a resumed run knows it again wherever it has been copied."""
        if index not in self._checksums:
            self._checksums[index] = [zlib.crc32(file.read_bytes()) for file in self.files(index)]
        return self._checksums[index]

    def _check_mask(self, index: int, sample: Sample, mask: Mask) -> None:
        """Refuse a mask of another size, and one whose shades would be taught as classes. Note other faults."""
        if not self._dataset.mask_files(index):
            return
        counts = mask.counted()
        found = check_mask_file(self._dataset, index, sample, mask, counts, cut=is_made_by_recipe(self._dataset, index))
        self.mask_faults[index] = [finding for finding in found if finding.fault]
        has_shades = len(counts) > 2 and self._job.is_augmented(index)
        for finding in self.mask_faults[index]:
            if finding.kind == MASK_SIZE.key:
                raise DataError(finding.message)
            if finding.kind == MASK_LOSSY.key and has_shades:
                raise DataError(f"{finding.message} Its {len(counts):,} values would be taught as classes.")

    def _refuse_leak(self, index: int, sample: Sample) -> None:
        if self._scored is None or not self._job.is_training(index):
            return
        if (other := self._scored.copy_of(self._dataset, sample.image)) is not None:
            raise DataError(f"It is identical to {self.names[other]} in {self.splits[other]}, and would leak it.")
