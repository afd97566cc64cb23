"""The work of one chunk, which is the same in a thread, a process or a cluster's worker."""

from __future__ import annotations

import errno
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from augscope.batch.folder import Folder, Record
from augscope.device import Device
from augscope.errors import AugscopeError, DataError, Failure
from augscope.formats import FileDataset
from augscope.formats.images import JPEG_SUFFIXES
from augscope.formats.writing import coco, yolo
from augscope.formats.writing.pictures import PictureFile
from augscope.recipe import Recipe
from augscope.recipe.running import Run
from augscope.sample import Sample

Format = Literal["coco", "yolo"]

_ONE_NAME_ONLY = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. Item k is draw ``k % draws`` of sample ``k // draws``."""

    recipe: Recipe
    dataset: FileDataset
    folder: Folder
    draws: int
    format: Format
    lossless: bool
    device: str
    stems: Sequence[str]
    classes: Mapping[int, str]

    @cached_property
    def has_detections(self) -> bool:
        """Whether the output has detections."""
        return any(step.op == "nms" for step in self.recipe.active_steps)

    @cached_property
    def has_pictures(self) -> bool:
        """Whether it has images, masks and labels, as it does unless the recipe only suppresses."""
        return not self.has_detections or any(step.changes_picture for step in self.recipe.active_steps)

    @cached_property
    def numbers(self) -> dict[int, int]:
        """Each label's number in YOLO files."""
        return yolo.numbering(self.classes)

    def source_size(self, index: int) -> int:
        """Return the bytes of a sample's image file, by which a resumed run knows it again."""
        file = self.dataset.image_file(index)
        return file.source.size(file.name) if file and self.has_pictures else 0


def render(job: Job, items: Sequence[int]) -> tuple[list[Record], list[Failure]]:
    """Write some items' files. A sample that fails is reported; a disk that fails ends the run."""
    records: list[Record] = []
    failures, device = [], Device.named(job.device)
    for index, own in itertools.groupby(map(int, items), lambda item: item // job.draws):
        try:
            records += _draws(job, index, own, device)
        except (AugscopeError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _ONE_NAME_ONLY:
                raise
            failures.append(Failure(job.dataset.names[index], str(error)))
    return records, failures


def _draws(job: Job, index: int, items: Iterable[int], device: Device) -> Iterator[Record]:
    """No picture is kept past its turn, so that the next one takes its memory while that is still in the cache."""
    sample = _read(job, index)
    for item in items:
        run = Run(job.recipe, item % job.draws, job.dataset, device, roughly=True)
        yield _write(job, item, run.trace(sample).result)


def _read(job: Job, index: int) -> Sample:
    sample = job.dataset.read(index, image=job.has_pictures, mask=job.has_pictures)
    if job.has_pictures and sample.mask is None and (files := job.dataset.mask_files(index)):
        job.dataset.read_mask(index)  # says what is wrong with it, if that is not its size
        raise DataError(f"Its mask {files[0].name} has another size.")
    return sample


def _write(job: Job, item: int, result: Sample) -> Record:
    index, draw = divmod(item, job.draws)
    stem = job.stems[index] + (f"_{draw}" if job.draws > 1 else "")
    record: Record = {"item": item, "source size": job.source_size(index), "size": result.size}
    files = {}
    if job.has_pictures:
        source = job.dataset.image_file(index)
        lossy = not job.lossless and source is not None and source.suffix in JPEG_SUFFIXES
        image = PictureFile.of_image(result, lossy=lossy)
        files[f"images/{stem}{image.suffix}"] = image.content()
        if mask := PictureFile.of_mask(result):
            files[f"masks/{stem}{mask.suffix}"] = mask.content()
        record["weights"] = result.weights
        if job.format == "coco":
            record["annotations"] = coco.objects_of(result)
        else:
            files[f"labels/{stem}.txt"] = yolo.rows(coco.writable(result.boxes), result.size, job.numbers).encode()
    if job.has_detections and job.format == "coco":
        record["results"] = coco.results(result.detections)
    elif job.has_detections:
        found = yolo.rows(coco.finite(result.detections), result.size, job.numbers, scored=True)
        files[f"detections/{stem}.txt"] = found.encode()
    # The image comes last, so that an interrupted run leaves none without its mask and labels.
    for name, content in reversed(files.items()):
        job.folder.put(name, content)
    return record | {"files": list(files)}
