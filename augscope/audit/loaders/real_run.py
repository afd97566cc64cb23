"""Auditing a loader as it is, on the real images: with its own workers, and by asking for items again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augscope.audit import kinds
from augscope.audit.boxes import miscounted
from augscope.audit.complaints import DrawObservation, finding_of, hits_of, upheld
from augscope.audit.keypoints import unmatched
from augscope.audit.loaders import randomness
from augscope.audit.masks import wrong_size
from augscope.audit.pixels import judge_finite
from augscope.core.findings import Finding
from augscope.core.progress import Progress
from augscope.interop.loaders.splits import SplitLoader
from augscope.interop.pipelines import Returned
from augscope.interop.pipelines.seeding import seeded
from augscope.interop.user_code import CodeError

MOST_ITEMS = 64
"""Of one epoch."""


def counted_faults(item: Returned) -> DrawObservation:
    """Complain of what is wrong on the face of an item, wherever its pixels came from."""
    return DrawObservation([each for each in (wrong_size(None, item), miscounted(item), unmatched(item)) if each])


def training_split(loaders: Mapping[str, SplitLoader]) -> SplitLoader | None:
    """Return the loader that is for training."""
    return next((each for each in loaders.values() if each.role == "train"), None)


@dataclass
class RealRun:
    """Two epochs of each split, and what came of them.

    `returned` has the kinds of label that the items have, and `ranges` the least and the greatest value of each split.
    """

    loaders: Mapping[str, SplitLoader]
    progress: Progress
    findings: list[Finding] = field(default_factory=list)
    errors: list[CodeError] = field(default_factory=list)
    returned: set[str] = field(default_factory=set)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    runs: int = 0

    def examine(self) -> None:
        """Run all the checks. Where no split gives an item, the code's error is raised."""
        for loader in self.loaders.values():
            order = loader.order(0, MOST_ITEMS)
            if not order:
                self.errors.append(CodeError(f"{loader.code_name} gives no item for {loader.name}"))
                continue
            found: list[Finding | None] = []
            with suppress(CodeError):  # The epochs meet it again, and count it.
                found += self._asked_again(loader, order)
            self._run_epochs(loader)
            with suppress(CodeError):
                found += self._on_randomness(loader, order)
            self.findings += [each for each in found if each]
        if self.errors and not self.runs:
            raise self.errors[0]
        if self.errors:
            self.findings.append(kinds.PIPELINE_FAILS(f"Not every item can be made. {self.errors[0]}"))

    def _asked_again(self, loader: SplitLoader, order: list[Any]) -> Iterator[Finding | None]:
        if not loader.is_stream:
            yield randomness.changed_in_place(loader, order, self.progress)

    def _run_epochs(self, loader: SplitLoader) -> None:
        observations, ends = {}, []
        with seeded(0, []):
            for epoch in range(2):
                try:
                    for number, item in enumerate(loader.epoch(epoch, MOST_ITEMS // 2)):
                        self.progress(0, 0, f"Running {loader.name}")
                        observations[epoch, number] = counted_faults(item)
                        observations[epoch, number].add(judge_finite(item.image))
                        self._note(item)
                        ends.append((np.nanmin(item.image), np.nanmax(item.image)))
                except CodeError as error:
                    self.errors.append(error)
        if ends:
            self.ranges[loader.name] = float(np.median(ends, 0)[0]), float(np.median(ends, 0)[1])
        for kind in kinds.KINDS.values():
            if hits := upheld(hits_of(kind, observations, set()), len(observations), set()):
                self.findings.append(
                    finding_of(hits, len(observations), f" of {loader.name}", transform=loader.place())
                )

    def _note(self, item: Returned) -> None:
        self.runs += 1
        self.returned.update(item.columns())
        if item.mask is not None:
            self.returned.add("mask")
        if item.class_weights is not None:
            self.returned.add("classes")

    def _on_randomness(self, loader: SplitLoader, order: list[Any]) -> Iterator[Finding | None]:
        if loader.is_stream:
            yield randomness.repeated_stream(loader, len(order), MOST_ITEMS)
            yield kinds.NOT_AUDITED(f"{loader.name} cannot be asked for an item again, so its draws were not compared.")
        elif loader.role in ("val", "test"):
            finding = randomness.random_validation(loader, order, self.progress)
            yield finding and randomness.with_shared_dataset(finding, loader, training_split(self.loaders))
        else:
            is_random = randomness.two_draws(loader, order, self.progress) is not None
            finding = randomness.seeds_itself(loader, order, is_random)
            if not finding and is_random and loader.workers and loader.is_batched:
                finding = randomness.repeated_by_workers(loader, order, self.progress)
            yield finding
            if not finding and not is_random:
                yield kinds.DRAWS_IDENTICAL(f"Each item of {loader.name} is the same in every epoch.")

    def on_ranges(self) -> Iterator[Finding]:
        """Compare the splits by their real values alone, which shows only gross differences."""
        training = training_split(self.loaders)
        if training is None or training.name not in self.ranges:
            return
        usual = self.ranges[training.name]
        for name, own in self.ranges.items():
            (low, high), (other_low, other_high) = sorted((usual, own))
            is_centred = (
                low < -0.3 and other_low >= 0 and other_high <= 1 and high - low > 1.5 * (other_high - other_low)
            )
            if is_centred or max(high, other_high) > 16 * max(min(high, other_high), 1):
                yield kinds.SPLITS_DIFFER(
                    f"Values usually run from {usual[0]:.3g} to {usual[1]:.3g} in {training.name}, and from "
                    f"{own[0]:.3g} to {own[1]:.3g} in {name}."
                )
