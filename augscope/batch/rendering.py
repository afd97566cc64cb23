"""The work of one chunk, which is the same in a thread, a process or a cluster's worker."""

from __future__ import annotations

import errno
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from augscope.batch.encoding import encoded
from augscope.batch.folder import OutputFolder, Record
from augscope.batch.job import ApplyJob
from augscope.batch.leaks import ScoredImages
from augscope.batch.sources import Sources
from augscope.checks.kinds import MASK_LOSSY
from augscope.checks.masks import check_segments
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, Failure
from augscope.core.findings import Finding
from augscope.core.sample import Sample

_ONE_NAME_ONLY = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)


@dataclass(frozen=True)
class RenderWork:
    """What all chunks of a run share."""

    job: ApplyJob
    folder: OutputFolder
    scored: ScoredImages | None
    device: str


@dataclass
class RenderedChunk:
    """The records of the items that are now in place, of which some were `unchanged`, and what went wrong."""

    records: list[Record] = field(default_factory=list)
    unchanged: int = 0
    failures: list[Failure] = field(default_factory=list)
    mask_faults: list[Finding] = field(default_factory=list)
    """Of the masks that are written as they are read."""


def render(work: RenderWork, items: Sequence[int]) -> RenderedChunk:
    """Write some items' files. A sample that fails is reported; a disk that fails ends the run."""
    job, chunk = work.job, RenderedChunk()
    sources = Sources(job, work.scored)
    for index, own in itertools.groupby(map(int, items), lambda item: item // job.draws):
        name = job.dataset.names[index]
        try:
            sample = sources.read(index, image=job.has_pictures, mask=job.has_pictures)
            if job.has_pictures:
                _note_faults(job, index, sample, sources.mask_faults.get(index, []), chunk)
            for record, files in _draws(work, sources, index, sample, own):
                # The image comes last, so that an interrupted run leaves none without its mask and labels.
                are_new = [work.folder.put(file, content) for file, content in reversed(files.items())]
                chunk.unchanged += not any(are_new)
                empty = [file for file, content in files.items() if not content]
                chunk.records.append(record | {"files": list(files), "empty": empty})
        except (AugscopeError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _ONE_NAME_ONLY:
                raise
            chunk.failures.append(Failure(name, f"{error} The image is left out."))
    return chunk


def _note_faults(job: ApplyJob, index: int, sample: Sample, of_mask: list[Finding], chunk: RenderedChunk) -> None:
    """Where a box disagrees with its shape or its mask, no check of a draw could tell any more."""
    if not job.part(index).augmented:
        chunk.mask_faults += of_mask
        return
    for finding in (*check_segments(sample, cut=job.dataset.is_augmented), *of_mask):
        if finding.kind == MASK_LOSSY.key:
            chunk.mask_faults.append(finding)
        elif finding.fault:
            chunk.failures.append(Failure(sample.name, finding.message))


def _draws(
    work: RenderWork, sources: Sources, index: int, sample: Sample, items: Iterable[int]
) -> Iterator[tuple[Record, dict[str, bytes]]]:
    """No image is kept past its turn, so that the next one takes its memory while that is still in the cache."""
    job, device = work.job, Device.named(work.device)
    sample = sample.but(name=job.drawn_as(index))
    is_augmented = job.part(index).augmented
    if is_augmented:
        sample = job.recipe.narrowed(sample)[0]

    def result(item: int) -> Sample:
        return job.recipe(sample, draw=item % job.draws, dataset=sources, device=device) if is_augmented else sample

    for item in items:
        sources.used = {index} if job.has_pictures else set()
        record, files = encoded(job, item, result(item))
        yield record | {"sources": [[at, sources.checksums(at)] for at in sorted(sources.used)]}, files
