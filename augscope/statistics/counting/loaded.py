"""Counting what a user's loader gives, beside the dataset's files as they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from augscope.core.errors import DataError, Failure
from augscope.core.findings import Finding, FindingKind, some
from augscope.core.progress import Progress
from augscope.core.sample import Sample
from augscope.plan import Original
from augscope.statistics.counting.labels import count_labels
from augscope.statistics.counting.objects import OwnObjects
from augscope.statistics.counting.rendered import MOST_DRAWS, count_mask, count_pixels, foreground_shares
from augscope.statistics.counting.running import Sampling
from augscope.statistics.counting.tally import Place, Tally
from augscope.statistics.pixels import PixelMeasures, measure_pixels

LOADER_CLASSES = FindingKind("loader_classes", "a loader numbers its classes otherwise than the dataset", fault=False)

_ALIKE = 0.25
"""Two sides have their classes in like proportions if at most this share would have to change its class."""

_CLEARLY_BETTER = 0.1


class LoadedSample(NamedTuple):
    """What is kept of a sample: its `labels` and, if it is among the few that are looked at, what its pixels show."""

    labels: Sample
    mask_shares: dict[int, float] | None = None
    pixels: PixelMeasures | None = None

    @classmethod
    def of(cls, sample: Sample, *, with_pixels: bool) -> LoadedSample:
        """Measure a sample, and let go of its pixels."""
        boxes = sample.boxes.but(segments=np.full(len(sample.boxes), None))
        labels = sample.but(image=np.zeros((*sample.image.shape[:-1], 0), np.uint8), mask=None, boxes=boxes)
        if not with_pixels:
            return cls(labels)
        return cls(labels, None if sample.mask is None else foreground_shares(sample), measure_pixels(sample.image))


def observe_results(results: Iterable[Sample], expected: int, ignore_label: int | None) -> list[LoadedSample]:
    """Observe a loader's results, and the pixels of some that are spread over the `expected` number."""
    stride = -(-expected // MOST_DRAWS)
    found = []
    for number, sample in enumerate(results):
        if sample.ignore_label is None:
            sample = sample.but(ignore_label=ignore_label)
        found.append(LoadedSample.of(sample, with_pixels=number % stride == 0 and number < stride * MOST_DRAWS))
    return found


def observe_files(sampling: Sampling, progress: Progress) -> tuple[list[LoadedSample], list[Failure]]:
    """Observe some samples of a dataset, and list those that cannot be read."""
    looked_at = set(sampling.at_most(MOST_DRAWS).indices)
    found, failures = [], []
    for done, index in enumerate(sampling.indices):
        progress(done, len(sampling.indices), "Reading the dataset")
        with_pixels = index in looked_at
        try:
            sample = sampling.dataset.read(index, image=with_pixels, mask=with_pixels)
        except (DataError, OSError) as error:
            failures.append(Failure(sampling.dataset.names[index], str(error)))
        else:
            found.append(LoadedSample.of(sample, with_pixels=with_pixels))
    return found, failures


def tallies_of(results: Sequence[LoadedSample], files: Sequence[LoadedSample]) -> tuple[list[Tally], list[Finding]]:
    """Count both sides. The results' classes get the dataset's names, where it can be told which those are."""
    names = {label: name for each in files for label, name in each.labels.classes.items()}
    mask_names = {label: name for each in files for label, name in each.labels.mask_classes.items()}
    own_names = results[0].labels.classes
    classes = _matched(_class_amounts(results), _class_amounts(files), names, own_names)
    mask_labels = _matched(_mask_amounts(results), _mask_amounts(files), mask_names, {})
    renamed = [
        each._replace(labels=each.labels.but(classes=classes.names, mask_classes=mask_labels.names)) for each in results
    ]
    labels_before, rendered_before = _counted(files, "_before")
    for tally, matching in ((labels_before, classes), (rendered_before, mask_labels)):
        if not matching.is_known:
            tally.forget_classes()
    findings = [LOADER_CLASSES(matching.remark) for matching in (classes, mask_labels) if matching.remark]
    return [*_counted(renamed, ""), labels_before, rendered_before], findings


def _counted(observations: Sequence[LoadedSample], suffix: str) -> tuple[Tally, Tally]:
    labels, rendered = Tally(), Tally()
    looked_at = 0
    for position, (sample, mask_shares, pixels) in enumerate(observations):
        count_labels(OwnObjects(Original(sample)), position, labels, suffix)
        if mask_shares is not None:
            count_mask(sample, mask_shares, Place(looked_at), rendered, suffix)
        if pixels is not None:
            count_pixels(sample, pixels, Place(looked_at), rendered, suffix)
            looked_at += 1
    labels.close(len(observations), 1)
    rendered.close(looked_at, 1)
    return labels, rendered


def _class_amounts(observations: Sequence[LoadedSample]) -> Counter[int]:
    amounts = Counter[int]()
    for sample, _, _ in observations:
        amounts.update(sample.boxes.labels[sample.boxes.is_object].tolist())
        amounts.update(sample.class_weights)
    return amounts


def _mask_amounts(observations: Sequence[LoadedSample]) -> Counter[int]:
    amounts = Counter[int]()
    for each in observations:
        amounts.update(each.mask_shares or {})
    return amounts


class _Naming(NamedTuple):
    """The names of a loader's labels, whether they are known to be the dataset's classes, and what to say of that."""

    names: Mapping[int, str]
    is_known: bool = True
    remark: str = ""


def _matched(given: Counter[int], stored: Counter[int], names: Mapping[int, str], own: Mapping[int, str]) -> _Naming:
    """Name a loader's labels: by its `own` names, or by the usual renumbering that gives the dataset's proportions."""
    names = {label: str(label) for label in stored} | dict(names)
    if not given or not stored:
        return _Naming(own or names)
    if given.keys() <= own.keys() and not set(own.values()).isdisjoint(names.values()):
        return _Naming(own)
    best, least = None, np.inf
    for meant in _numberings(names, stored):
        if not given.keys() <= meant.keys():
            continue
        shares = {meant[label]: amount / given.total() for label, amount in given.items()}
        gap = sum(abs(shares.get(label, 0) - stored[label] / stored.total()) for label in names) / 2
        # A sampler may balance the classes, so it is enough that exactly the dataset's classes come.
        if (gap <= _ALIKE or shares.keys() == stored.keys()) and gap < least - _CLEARLY_BETTER:
            best, least = meant, gap
    if best is None:
        remark = f"The loader's labels {some(sorted(given), 5)} fit no usual numbering of the dataset's classes"
        return _Naming(own, False, f"{remark}, so no class is compared with its files.")
    moved = [f"{label} for {names[best[label]]}" for label in sorted(given) if best[label] != label]
    remark = f"The loader numbers the classes anew. It is taken to give {some(moved, 4)}." if moved else ""
    return _Naming({label: names[meant] for label, meant in best.items()}, True, remark)


def _numberings(names: Mapping[int, str], stored: Counter[int]) -> Iterator[dict[int, int]]:
    """Yield the usual ways to number classes, the commonest first: each gives the dataset's label for the loader's."""
    for shift in (0, 1, -1):
        yield {label + shift: label for label in names}
    for labels in (sorted(names), sorted(stored), sorted(stored, key=names.__getitem__)):
        for first in (0, 1):
            yield dict(enumerate(labels, first))
