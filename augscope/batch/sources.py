"""Reading the input for a run: only whole samples, and with a note of what was read."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property

from augscope.core.errors import DataError
from augscope.core.sample import Dataset, Sample, Split
from augscope.formats import FileDataset
from augscope.formats.storage.files import File


class Sources(Dataset):
    """A dataset in which a sample that has lost its mask or its labels cannot be read, as a partner neither.

    Written without them, its objects would pass for background. `used` collects the indices of what has been read.
    """

    def __init__(self, dataset: FileDataset, unread: Mapping[str, str]) -> None:
        self._dataset, self._unread = dataset, unread
        self._checksums: dict[int, list[int]] = {}
        self.used: set[int] = set()

    @property
    def names(self) -> Sequence[str]:
        return self._dataset.names

    @property
    def splits(self) -> Sequence[Split | None]:
        return self._dataset.splits

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return self._dataset.positions

    @cached_property
    def members(self) -> Mapping[Split | None, Sequence[int]]:
        return self._dataset.members

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        if reason := self._unread.get(self.names[index]):
            raise DataError(reason)
        sample = self._dataset.read(index, image=image, mask=mask)
        if mask and sample.mask is None and (files := self._dataset.mask_files(index)):
            self._dataset.read_mask(index)  # says what is wrong with it, if that is not its size
            raise DataError(f"Its mask {files[0].name} has another size.")
        if image or mask:
            self.used.add(index)
        return sample

    def files(self, index: int) -> list[File]:
        """Return a sample's image and mask files."""
        return [*self._dataset.image_files(index), *self._dataset.mask_files(index)]

    def checksums(self, index: int) -> list[int]:
        """Return a number for each of those, by which a resumed run knows it again wherever it has been copied."""
        if index not in self._checksums:
            self._checksums[index] = [zlib.crc32(file.read_bytes()) for file in self.files(index)]
        return self._checksums[index]
