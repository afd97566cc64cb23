"""Which of the complaints about a loader's draws become findings, and what its splits show of one another."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from augscope.audit import kinds
from augscope.audit.complaints import (
    DrawComplaint,
    DrawObservation,
    finding_of,
    hits_of,
    one_a_draw,
    traits_of,
    upheld,
    worst_of,
)
from augscope.audit.evidence import evidence_of
from augscope.audit.lines import SourceLine, branch_at_fault
from augscope.audit.loaders.painting import LoaderDraw, PlannedBatch
from augscope.audit.loaders.probing import ProbeRun, probes
from augscope.audit.loaders.randomness import digest_of
from augscope.audit.loaders.real_run import training_split
from augscope.audit.numbering import differences, judge_numbering, numbering_of
from augscope.audit.tones import ToneResponse, scales_differ
from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.core.sample import Sample
from augscope.interop.loaders.splits import SplitLoader

_MISPLACED = (kinds.BOXES_MISPLACED, kinds.MASK_MISPLACED, kinds.KEYPOINTS_MISPLACED)
_SORTED_APART = (
    "Images and labels are listed apart and paired by their places in the lists, which differ in order or in length. "
    "Make the name of each image's labels from its own."
)
_NUMBERED_APART = (
    "Each split numbers the classes that it has, as ImageFolder does with its folders, and one of them lacks a class. "
    "Number them from one list."
)
_LEAK = "Both read the same folder or list, or each makes a random split of its own. Split once, and use both parts."
_OTHER_LAYOUT = " If the loader is meant to give another layout than corners in pixels, say which with --returns."


class LoaderReport:
    """Turns a `ProbeRun` into findings. `loaders` are those that were made on the real images."""

    def __init__(self, run: ProbeRun, loaders: Mapping[str, SplitLoader]) -> None:
        self.run = run
        self.loaders = loaders
        self.traits = traits_of([*run.observations.values(), *run.charted.values()])
        self.by_split: dict[str, dict[LoaderDraw, DrawObservation]] = {name: {} for name in loaders}
        for draw in run.sources:
            self.by_split[draw.batch.split][draw] = run.observations[draw]

    def _number(self, draw: LoaderDraw) -> int:
        return next(iter(self.run.sources[draw].weights))

    def _sample(self, draw: LoaderDraw) -> Sample:
        return self.run.repainter.samples[self._number(draw)].probe.sample

    def on_draws(self) -> Iterator[Finding]:
        """Report each kind of complaint once, from the first split that shows it."""
        reported = set()
        for name, observations in self.by_split.items():
            single = {draw: each for draw, each in observations.items() if len(self.run.sources[draw].weights) == 1}
            mixed = {draw: each for draw, each in observations.items() if draw not in single}
            charted = {draw: each for draw, each in self.run.charted.items() if draw.batch.split == name}
            numbering = numbering_of((single if len(single) > len(mixed) else observations).values())
            for observation in observations.values():
                judge_numbering(observation, numbering, 0.08)
            for finding in (*self._on_group(single), *self._on_group(mixed), *self._on_group(charted)):
                if (finding.kind, finding.fault) not in reported:
                    reported.add((finding.kind, finding.fault))
                    yield finding

    def _on_group(self, observations: Mapping[LoaderDraw, DrawObservation]) -> Iterator[Finding]:
        every = {kind: hits_of(kind, observations, self.traits) for kind in kinds.KINDS.values()}
        found = {kind: upheld(hits, len(observations), self.traits) for kind, hits in every.items()}
        suspects = [hit for kind in (*_MISPLACED, kinds.LABELS_MISALIGNED) for hit in every[kind]]
        if mispaired := self._mispaired(suspects, observations):
            yield mispaired
            found = {kinds.BOXES_MISPLACED: found[kinds.BOXES_MISPLACED]}
        elif not found[kinds.BOXES_MISPLACED]:
            yield from self._on_dropped(every[kinds.BOXES_DROPPED], observations)
        found.pop(kinds.BOXES_DROPPED, None)
        if found[kinds.BOXES_MISPLACED] or found.get(kinds.MASK_MISPLACED):  # They land on other things, or on none.
            found.pop(kinds.BOXES_EMPTY, None)
            found[kinds.LABELS_MISALIGNED] = [
                hit for hit in found.get(kinds.LABELS_MISALIGNED, ()) if hit.complaint.exact
            ]
        for hits in filter(None, found.values()):
            finding = self._finding(hits, observations)
            yield replace(finding, cause="") if mispaired else finding

    def _finding(self, hits: Sequence[DrawComplaint], observations: Mapping[LoaderDraw, DrawObservation]) -> Finding:
        worst, draws = worst_of(hits)[0], len(observations)
        draw, kind = worst.trial, worst.complaint.kind
        loader = self.loaders[draw.batch.split]
        is_mixed = kind == kinds.LABELS_MISALIGNED and len(self.run.sources[draw].weights) > 1
        place = loader.place(collating=True) if is_mixed else self._branch(hits, observations)
        finding = finding_of(
            hits,
            draws,
            f" of {loader.name}" if len(self.loaders) > 1 else "",
            transform=place or loader.place(),
            sample=self._sample(draw).name,
            evidence=self.evidence(kind, draw),
        )
        if kind == kinds.BOXES_MISPLACED and loader.layout is None and len(hits) > 0.8 * draws:
            return replace(finding, message=finding.message + _OTHER_LAYOUT)
        return finding

    def _branch(self, hits: Sequence[DrawComplaint], draws: Collection[LoaderDraw]) -> str | None:
        wrong = {hit.trial for hit in hits}
        if len(wrong) == len(draws) or not self._lines.keys() >= set(draws):
            return None
        others = [self._lines[draw] for draw in draws if draw not in wrong]
        return branch_at_fault([self._lines[draw] for draw in wrong], others)

    @cached_property
    def _lines(self) -> dict[LoaderDraw, set[SourceLine]]:
        return self.run.repainter.lines(self.run.batches)

    def evidence(self, kind: FindingKind, draw: LoaderDraw) -> tuple[Sample, Sample] | None:
        """Make a draw again, of the real images."""
        items = dict(self.run.repainter.run(None, self._leading_to(draw)))
        return evidence_of(kind, self._sample(draw), items[draw]) if draw in items else None

    def _leading_to(self, draw: LoaderDraw) -> list[PlannedBatch]:
        own = [batch for batch in self.run.batches if batch.split == draw.batch.split]
        return own[: own.index(draw.batch) + 1]

    def _on_dropped(
        self, hits: Sequence[DrawComplaint], observations: Mapping[LoaderDraw, DrawObservation]
    ) -> Iterator[Finding]:
        """Code may leave out whole classes on purpose, though hardly only the first. A filter hits the same samples."""
        kept = {pair.label for each in self.run.observations.values() for pair in each.pairs if pair.of == "object"}
        absent = {hit.complaint.label for hit in hits} - kept - {None} if kept else set()
        if absent and not (len(absent) == 1 and min(absent) < min(kept) and len(kept) > 1):  # type: ignore[operator,type-var]
            names = [self._sample(hits[0].trial).class_name(label) for label in sorted(absent)]  # type: ignore[type-var,arg-type]
            yield kinds.CLASSES_DROPPED(f"No object of {some(names)} came back. That is no fault if it is meant.")
            hits = [hit for hit in hits if hit.complaint.label in kept]
        found = upheld(hits, len(observations), self.traits)
        if not found and "copies" not in self.traits:
            draws = Counter(map(self._number, observations))
            dropping = Counter(self._number(hit.trial) for hit in one_a_draw(hits))
            always = {number for number, count in dropping.items() if count >= max(2, 0.6 * draws[number])}
            found = [hit for hit in one_a_draw(hits) if self._number(hit.trial) in always]
        if found:
            yield self._finding(found, observations)

    def _mispaired(
        self, hits: Sequence[DrawComplaint], observations: Mapping[LoaderDraw, DrawObservation]
    ) -> Finding | None:
        """Find whether the worst draws take no notice of their own label file, and depend on another."""
        hits = [hit for hit in one_a_draw(hits) if len(self.run.sources[hit.trial].weights) == 1]
        suspects = {self._number(hit.trial): hit.trial for hit in hits}
        proven = next((draw for draw in list(suspects.values())[:2] if self._has_others_labels(draw)), None)
        if proven is None:
            return None
        names = [self.run.repainter.samples[number].probe.sample.name for number in sorted(suspects)]
        return kinds.LABELS_MISALIGNED(
            f"In {len(hits)} of {len(observations)} draws, an image has the labels of another: {some(names)}.",
            cause=_SORTED_APART,
            count=len(hits),
            draws=len(observations),
            transform=self.loaders[proven.batch.split].place(),
            sample=self._sample(proven).name,
            evidence=self.evidence(kinds.LABELS_MISALIGNED, proven),
        )

    def _has_others_labels(self, draw: LoaderDraw) -> bool:
        repainter = self.run.repainter
        copy, files = repainter.copy, [repainter.copy.own_files(each.index) for each in repainter.samples]
        own = files.pop(self._number(draw))
        others = [each for each in files if len(each) == len(own)]

        def content(name: str) -> bytes:
            return (copy.dataset.root / name).read_bytes()

        def labels_with(replaced: Mapping[str, str]) -> bytes | None:
            for name, other in replaced.items():
                copy.write(name, content(other))
            item = dict(repainter.run(probes(), [draw.batch])).get(draw)
            for name in replaced:
                copy.write(name, content(name))
            return None if item is None else digest_of([item], image=False)

        different = [each for each in others if all(content(a) != content(b) for a, b in zip(own, each, strict=True))]
        if not own or not different:
            return False
        usual = labels_with({})
        if labels_with(dict(zip(own, different[0], strict=True))) != usual:
            return False
        return copy.whole or labels_with({a: b for each in others for a, b in zip(each, own, strict=True)}) != usual

    def shared_samples(self, name: str) -> tuple[set[int], set[int]]:
        """Return the samples that a split shows, and those that training shows."""
        shown: dict[str, set[int]] = defaultdict(set)
        for draw, sources in self.run.sources.items():
            shown[draw.batch.split] |= {number for number, weight in sources.weights.items() if weight > 0.1}
        training = training_split(self.loaders)
        return shown[name], shown[training.name] if training else set()

    def on_splits(self, classes_are_faithful: bool) -> Iterator[Finding]:
        """Compare each split for validation with training."""
        training = training_split(self.loaders)
        for name, loader in self.loaders.items():
            if training is None or loader.role not in ("val", "test"):
                continue
            own, trained = self.shared_samples(name)
            if leaked := sorted(own & trained):
                names = [self.run.repainter.samples[number].probe.sample.name for number in leaked]
                message = (
                    f"Of {counted(len(own), 'image')} of {name}, {training.name} has {len(leaked)} too: {some(names)}."
                )
                yield kinds.SPLIT_LEAK(message, sample=names[0], cause=_LEAK)
            splits = (list(self.by_split[each].values()) for each in (training.name, name))
            if classes_are_faithful and (differing := differences(*splits)):
                pair, usual = differing[0]
                message = f"The class {pair.name} is {usual} in {training.name}, and {pair.returned} in {name}."
                yield kinds.LABELS_MISALIGNED(message, cause=_NUMBERED_APART if self._lacks_a_class() else "")
            yield from _on_tones({each: self.run.tones[each] for each in (training.name, name)})

    def _lacks_a_class(self) -> bool:
        pairs = ({pair.label for each in own.values() for pair in each.pairs} for own in self.by_split.values())
        return len(set(map(frozenset, pairs))) > 1


def _on_tones(splits: Mapping[str, Sequence[ToneResponse]]) -> Iterator[Finding]:
    if not all(splits.values()):
        return
    by_red = {_usual_red(own): name for name, own in splits.items()}
    if 0 in by_red and 2 in by_red:
        yield kinds.CHANNELS_SWAPPED(f"The images of {by_red[2]} come back as BGR, and those of {by_red[0]} as RGB.")
    elif scales_differ(*splits.values()):
        ends = [f"{_usual_ends(own)} in {name}" for name, own in splits.items()]
        message = f"In the first channel, black and white come back as {ends[0]}, and as {ends[1]}."
        yield kinds.SPLITS_DIFFER(message, cause="One split's transform lacks the other's scaling or normalising.")


def _usual_red(tones: Sequence[ToneResponse]) -> int | None:
    """Return the channel that red goes to in most of the draws that show it."""
    counts = Counter(each.red_channel for each in tones if each.red_channel is not None)
    return next((channel for channel, count in counts.items() if count > 0.7 * counts.total()), None)


def _usual_ends(tones: Sequence[ToneResponse]) -> str:
    black, white = np.median([(each.black[0], each.white[0]) for each in tones], 0)
    return f"{black:.3g} and {white:.3g}"
