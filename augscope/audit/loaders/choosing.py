"""Choosing the few samples of a dataset that a loader is audited on."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from augscope.audit.survey import extreme_labels
from augscope.core.errors import DataError
from augscope.core.sample import Dataset, Sample, Split

_MOST_SAMPLES, _LEAST_SAMPLES = 18, 6
_MOST_PIXELS = 12_000_000
"""Of all the samples together."""

_MOST_READ = 300
"""Samples of each split whose labels are looked at."""

_MOST_CLASSES = 4
"""Of whole images. Each needs several samples, to show that it keeps its number."""


def classes_of(sample: Sample) -> set[int]:
    """Return the classes of a sample's objects, and of its whole image."""
    return {*sample.boxes.labels.tolist(), *sample.image_labels}


def choose_samples(dataset: Dataset, indices: Sequence[int]) -> tuple[list[int], bool]:
    """Return some samples of each split, and whether the splits' classes differ among them only as they do in all.

    They include a run of neighbours by name, since lists that are sorted apart go wrong between those.
    """
    by_split: dict[Split | None, list[int]] = defaultdict(list)
    for index in indices:
        by_split[dataset.splits[index]].append(index)
    read: dict[int, Sample] = {}
    for members in by_split.values():
        spread = np.random.default_rng(0).permutation(len(members))[:_MOST_READ].tolist()
        for place in dict.fromkeys([*range(min(len(members), 3)), *spread]):
            with suppress(DataError, OSError):
                read[members[place]] = dataset.read(members[place], image=False, mask=False)
    if not read:
        raise DataError("No sample could be read.")
    pixels = np.mean([math.prod(each.image.shape[:-1]) for each in read.values()])
    most = int(np.clip(_MOST_PIXELS / pixels, _LEAST_SAMPLES, _MOST_SAMPLES))
    if len(indices) <= most:
        return sorted(read), True
    candidates = {split: [index for index in read if dataset.splits[index] == split] for split in by_split}
    had = {split: {label for at in own for label in classes_of(read[at])} for split, own in candidates.items()}
    if any(each.image_labels for each in read.values()):
        wanted = _some_classes(list(had.values()))
        candidates = {split: [at for at in own if classes_of(read[at]) & wanted] for split, own in candidates.items()}
        had = {split: own & wanted for split, own in had.items()}
    main = max(by_split, key=lambda split: (split == "train", len(by_split[split])))
    share = max(most // (len(by_split) + 2), 1)
    kept, are_faithful = [], True
    for split, own in candidates.items():
        count = most - share * (len(by_split) - 1) if split == main else share
        first = extreme_labels(dataset, own) + own[:3] if split == main else []
        chosen = _covering(own, read, list(dict.fromkeys(first))[:count], count)
        are_faithful &= {label for index in chosen for label in classes_of(read[index])} >= had[split]
        kept += chosen
    return sorted(kept), are_faithful


def _some_classes(by_split: Sequence[set[int]]) -> set[int]:
    """Take a class that some split lacks, and the last ones, whose numbers then shift."""
    every, common = set.union(*by_split), set.intersection(*by_split)
    lacking = sorted(every - common)[:1]
    return {*lacking, *sorted(common or every)[len(lacking) - _MOST_CLASSES :]}


def _covering(candidates: Sequence[int], read: dict[int, Sample], first: Sequence[int], count: int) -> list[int]:
    """Add to the `first` samples those with the classes that are rarest so far."""
    chosen = list(first)
    seen = Counter(label for index in chosen for label in classes_of(read[index]))
    while len(chosen) < min(count, len(candidates)):
        left = (index for index in candidates if index not in chosen)
        chosen.append(max(left, key=lambda at: max((1 / (1 + seen[each]) for each in classes_of(read[at])), default=0)))
        seen.update(classes_of(read[chosen[-1]]))
    return chosen
