"""The course of a loader's audit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from augscope.audit import kinds
from augscope.audit.findings import Findings
from augscope.audit.label_probes import WHOLE, LabelProbe
from augscope.audit.loaders.choosing import choose_samples
from augscope.audit.loaders.painting import PlannedBatch, ProbedSample, Repainter, planned_batches
from augscope.audit.loaders.probing import ProbeRun, probes
from augscope.audit.loaders.randomness import digest_of
from augscope.audit.loaders.real_run import MOST_ITEMS, RealRun, training_split
from augscope.audit.loaders.reporting import LoaderReport
from augscope.audit.survey import SampleSurvey, tidied
from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.progress import Progress
from augscope.core.sample import Dataset
from augscope.formats import FileDataset
from augscope.interop.loaders.code import LoaderCode
from augscope.interop.loaders.copying import DatasetCopy, copied
from augscope.interop.loaders.encoding import encoder_like
from augscope.interop.loaders.splits import SplitLoader
from augscope.interop.user_code import CodeError

_RUNS_A_DRAW = 12
_MOST_SEARCHED = 500
"""Items of a whole copy's split among which the probes are looked for."""

_LABELS = ("mask", "boxes", "labels", "keypoints", "masks", "corners", "classes")
_NEEDS_PROBES = (
    "So it was not audited where labels go, whether they belong to their images, how channels are ordered, whether "
    "values are damaged, or whether validation holds training images."
)


class _NeedsAllSamples(Exception):
    """The code behaves otherwise on a copy of a few samples, as where it takes the first 800 for training."""


def audit_loader(code: LoaderCode, dataset: Dataset, indices: Sequence[int], runs: int, progress: Progress) -> Findings:
    """Audit a function of ``root``, or what such a function has made."""
    if not code.takes_root:
        real = RealRun(code.made_splits(), progress)
        real.examine()
        why = "The loader was made already, and cannot be given probes: pass the function of `root` that makes it."
        return _without_probes(real, why)
    if not isinstance(dataset, FileDataset):
        raise DataError("A loader reads files, so its dataset must come from augscope.load_dataset.")
    kept, are_faithful = choose_samples(dataset, indices)
    course = partial(_LoaderAudit, code, runs, progress)
    if len(kept) == len(dataset):
        with copied(dataset, kept, False, progress) as copy:
            return course(copy).findings(are_faithful)
    with suppress(_NeedsAllSamples, CodeError), copied(dataset, kept, False, progress) as copy:
        return course(copy).findings(are_faithful)
    with copied(dataset, kept, True, progress) as copy:
        return course(copy).findings(True)


def _without_probes(real: RealRun, why: str) -> Findings:
    found = [*real.findings, *real.on_ranges(), kinds.NOT_AUDITED(f"{why} {_NEEDS_PROBES}")]
    return Findings.of(found, ["random numbers", "stored labels", "the counts of labels"], real.runs)


class _LoaderAudit:
    def __init__(self, code: LoaderCode, runs: int, progress: Progress, copy: DatasetCopy) -> None:
        self.code = code
        self.draws = runs // _RUNS_A_DRAW
        self.progress = progress
        self.copy = copy
        self.is_partial = not copy.whole and len(copy.kept) < len(copy.dataset)

    def findings(self, classes_are_faithful: bool) -> Findings:
        real = RealRun(self.code.splits(self.copy.renew()), self.progress)
        real.examine()
        if real.errors and self.is_partial:
            raise _NeedsAllSamples
        samples = self._probed_samples(real.returned)
        if not samples:
            return _without_probes(real, "Probes cannot be written in the format of these images.")
        repainter = Repainter(self.code, self.copy, samples, self.progress)
        repainter.forgets = any(each.kind == kinds.INPUT_CHANGED.key for each in real.findings)
        run = ProbeRun(repainter, self._plan(repainter))
        if not run.repeats():
            return _without_probes(real, "The loader has a source of randomness that cannot be seeded.")
        run.find_sources()
        if not run.sources:
            return _without_probes(real, "No probe came back, as when the loader does not read its images from `root`.")
        run.judge_labels()
        run.judge_values(SampleSurvey([each.probe.sample for each in samples]).deviation)
        report = LoaderReport(run, real.loaders)
        across = list(report.on_splits(classes_are_faithful))
        if self.is_partial and any(each.kind == kinds.SPLIT_LEAK.key for each in across):
            self._check_lengths(real.loaders)
        probed = [*across, *report.on_draws()]
        audited = self._audited(real.returned, samples)
        found = _once_each([*probed, *real.findings]) + list(_on_coverage(real, run, audited))
        return Findings.of(
            found, ["image", *audited, *(["splits"] * (len(real.loaders) > 1))], real.runs + repainter.runs
        )

    def _probed_samples(self, returned: set[str]) -> list[ProbedSample]:
        dataset, samples = self.copy.dataset, []
        for index in self.copy.kept:
            self.progress(0, 0, "Making probes")
            with suppress(DataError, OSError):
                sample, files = dataset.read(index), dataset.image_files(index)
                if sample.kind == "clip" or not files or sample.image.shape[-1] % len(files):
                    continue
                like = sample.image[..., : sample.image.shape[-1] // len(files)]
                encoders = {file.name: encoder_like(dataset.root / file.name, like) for file in files}
                if all(encoders.values()):
                    probe = LabelProbe(tidied(sample), SampleSurvey([sample]).value_ranges[0], returned)
                    samples.append(ProbedSample(index, probe, encoders))  # type: ignore[arg-type]
        return samples

    def _plan(self, repainter: Repainter) -> list[PlannedBatch]:
        loaders, batches = repainter.loaders(), []
        training = training_split(loaders) or next(iter(loaders.values()))
        probed = self._located(repainter, loaders) if self.copy.whole else None
        for name, loader in loaders.items():
            order_of = partial(loader.order, most=MOST_ITEMS) if probed is None else lambda _, own=probed[name]: own
            batches += planned_batches(loader, order_of, self.draws if loader is training else 0)
        return batches

    def _located(self, repainter: Repainter, loaders: Mapping[str, SplitLoader]) -> dict[str, list[Any]]:
        """Find the indices of the probed samples among the real images of a whole copy."""
        batches = [
            PlannedBatch(name, 0, (index,), 0)
            for name, loader in loaders.items()
            for index in dict.fromkeys(loader.order(0, _MOST_SEARCHED))
        ]
        first, second = (
            {draw.batch: digest_of([item]) for draw, item in repainter.run(probes(mark), batches)}
            for mark in (None, WHOLE)
        )
        changed = [batch for batch in first if first[batch] != second.get(batch)]
        return {name: [batch.indices[0] for batch in changed if batch.split == name][:MOST_ITEMS] for name in loaders}

    def _check_lengths(self, loaders: Mapping[str, SplitLoader]) -> None:
        """Two slices of fixed lengths overlap among few samples. Then the splits' shares differ from the real ones."""
        with copied(self.copy.dataset, self.copy.kept, True, self.progress) as whole:
            real = self.code.splits(whole.renew())
            few, every = ([len(each.order(0, 10**7)) for each in own.values()] for own in (loaders, real))
        if any(abs(a / sum(few) - b / sum(every)) > 0.12 for a, b in zip(few, every, strict=True)):
            raise _NeedsAllSamples

    @staticmethod
    def _audited(returned: set[str], samples: Sequence[ProbedSample]) -> list[str]:
        """Return the kinds of label that both the loader and the dataset have."""
        marks = {mark.kind for each in samples for mark in each.probe.regions}
        needs = {"mask": "class", "keypoints": "spots"}
        held = {name for name in _LABELS[:-1] if needs.get(name, "object") in marks}
        if any(each.probe.sample.image_labels for each in samples):
            held.add("classes")
        return [name for name in _LABELS if name in returned & held]


def _once_each(findings: Sequence[Finding]) -> list[Finding]:
    """Keep one finding of each kind, a fault if there is one. Each reason for not auditing stays."""
    kept: dict[Any, Finding] = {}
    for finding in sorted(findings, key=lambda each: not each.fault):
        kept.setdefault(finding if finding.kind == kinds.NOT_AUDITED.key else finding.kind, finding)
    return list(kept.values())


def _on_coverage(real: RealRun, run: ProbeRun, audited: Sequence[str]) -> Iterator[Finding]:
    if not real.returned:
        yield kinds.NOT_AUDITED("No labels were found in the loader's items, so only their images were audited.")
    elif unknown := sorted(real.returned - set(audited)):
        yield kinds.NOT_AUDITED(f"The dataset has nothing to compare the loader's {' and '.join(unknown)} with.")
    shown = {draw.batch.split for draw in run.sources}
    if unseen := [name for name in real.loaders if name not in shown]:
        yield kinds.NOT_AUDITED(f"No probe came back from {' or '.join(unseen)}, whose labels were not audited.")
