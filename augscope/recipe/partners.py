"""Where steps that mix samples find the others."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from augscope.core.errors import DataError
from augscope.core.sample import Dataset, Sample
from augscope.plan import Original
from augscope.plan.nodes import Floats, Integers
from augscope.plan.polygons import kernel

_MOST_STAND_INS = 16
_MOST_KEPT = 8192


class Partners:
    """Reads a dataset's samples, with their `image` and `mask` or without. Bare labels are kept for later draws."""

    def __init__(self, dataset: Dataset | None, *, image: bool, mask: bool) -> None:
        self._dataset, self._image, self._mask = dataset, image, mask
        self._kept: dict[int, Original] = {}

    @property
    def dataset(self) -> Dataset:
        """The dataset, which a step that mixes cannot do without."""
        if self._dataset is None or not len(self._dataset):
            raise ValueError("it mixes samples, so it needs dataset= to draw them from")
        return self._dataset

    def pool(self, sample: Sample) -> Sequence[int]:
        """Return the indices that a sample's partners may have: those of its own split, so that no split leaks.

        A sample from elsewhere, of no split that the dataset has, mixes with its training samples. One whose split
        has no labelled sample mixes with itself.
        """
        dataset = self.dataset
        index = dataset.positions.get(sample.name)
        split = sample.split if index is None else dataset.splits[index]
        pools = dataset.partners
        if split not in pools:
            split = "train" if "train" in pools else next(iter(pools))
        if pools[split]:
            return pools[split]
        if index is None:
            raise ValueError("it mixes samples, but no label file mentions any that it could draw")
        return [index]

    def draw(self, pool: Sequence[int], owners: Sequence[Original], uniforms: Floats) -> list[list[Original]]:
        """Pick for each row of `uniforms` samples that differ from its owner and each other, while there are such."""
        places = {owner: self._place(pool, owner.sample.name) for owner in set(owners)}
        own = [places[owner] for owner in owners]
        picked = _picked(np.ascontiguousarray(uniforms), np.array(own), len(pool))
        found: dict[int, Original] = {}
        return [
            [self._readable(pool, place, owner, found) for place, owner in zip(column, own, strict=True)]
            for column in picked.T.tolist()
        ]

    def indices(self, sample: Sample, uniforms: Floats) -> Integers:
        """Return the indices of the samples that `draw` picks for one owner, without reading any."""
        pool = self.pool(sample)
        own = np.full(len(uniforms), self._place(pool, sample.name))
        places = _picked(np.ascontiguousarray(uniforms), own, len(pool))
        return np.reshape([pool[place] for place in places.ravel().tolist()], places.shape)

    def named(self, name: str) -> Original:
        """Return the sample of that name."""
        if name not in self.dataset.positions:
            raise ValueError(f"source {name!r} is not a sample of this dataset")
        return self._read(self.dataset.positions[name], {})

    def _place(self, pool: Sequence[int], name: str) -> int:
        index = self.dataset.positions.get(name, -1)
        place = bisect_left(pool, index)
        return place if place < len(pool) and pool[place] == index else -1

    def _readable(self, pool: Sequence[int], place: int, own: int, found: dict[int, Original]) -> Original:
        """Let one of the next samples stand in for a partner that cannot be read, which fails in its own turn."""
        if known := self._kept.get(pool[place]):
            return known
        for tried in range(min(len(pool), _MOST_STAND_INS)):
            at = (place + tried) % len(pool)
            if at == place or at != own:
                try:
                    return self._read(pool[at], found)
                except DataError:
                    continue
        return self._read(pool[own if own >= 0 else place], found)

    def _read(self, index: int, found: dict[int, Original]) -> Original:
        kept = found if self._image or self._mask or len(self._kept) >= _MOST_KEPT else self._kept
        if index not in kept:
            kept[index] = Original(self.dataset.read(index, image=self._image, mask=self._mask))
        return kept[index]


@kernel
def _picked(uniforms: Floats, own: Integers, count: int) -> Integers:
    """Draw places below `count` without replacement, never a row's `own` one unless it is the only one; -1 is none."""
    picked, taken = np.empty(uniforms.shape, np.int64), np.empty(uniforms.shape[1] + 1, np.int64)
    for row in range(len(uniforms)):
        filled = -1
        for column in range(uniforms.shape[1]):
            if filled in (-1, count):
                taken[0], filled = own[row], int(own[row] >= 0 and count > 1)
            place, at = int(uniforms[row, column] * (count - filled)), 0
            while at < filled and taken[at] <= place:
                place, at = place + 1, at + 1
            for later in range(filled, at, -1):
                taken[later] = taken[later - 1]
            taken[at] = picked[row, column] = place
            filled += 1
    return picked
