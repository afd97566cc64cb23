"""The work of one chunk, which is the same in a thread, a process or a cluster's worker."""

from __future__ import annotations

import errno
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.batch.contents import named_labels
from augscope.batch.folder import Folder, Record
from augscope.batch.job import Job
from augscope.batch.sources import Sources
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, DataError, Failure
from augscope.core.sample import Sample
from augscope.formats import label_counts
from augscope.formats.images import JPEG_SUFFIXES
from augscope.formats.writing import coco, writable
from augscope.formats.writing.images import PictureFile
from augscope.formats.writing.objects import finite

_Encoded = tuple[Record, dict[str, bytes]]
"""An item's record, and the content of its files by name."""

_ONE_NAME_ONLY = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)
_FLAT = {*JPEG_SUFFIXES, ".png", ".webp", ".bmp", ".tif", ".tiff"}


def render(shared: tuple[Job, Folder], items: Sequence[int]) -> tuple[list[Record], list[Failure]]:
    """Write some items' files. A sample that fails is reported; a disk that fails ends the run."""
    job, folder = shared
    records: list[Record] = []
    failures, device, sources = [], Device.named(job.device), Sources(job.dataset, job.unread)
    for index, own in itertools.groupby(map(int, items), lambda item: item // job.draws):
        try:
            for record, files in _draws(job, sources, index, own, device):
                # The image comes last, so that an interrupted run leaves none without its mask and labels.
                for name, content in reversed(files.items()):
                    folder.put(name, content)
                records.append(record | {"files": list(files)})
        except (AugscopeError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _ONE_NAME_ONLY:
                raise
            failures.append(Failure(job.dataset.names[index], str(error)))
    return records, failures


def _draws(job: Job, sources: Sources, index: int, items: Iterable[int], device: Device) -> Iterator[_Encoded]:
    """No image is kept past its turn, so that the next one takes its memory while that is still in the cache."""
    sample = sources.read(index, image=job.has_pictures, mask=job.has_pictures).but(name=job.drawn_as(index))
    sample = job.recipe.narrowed(sample)[0]

    def drawn(item: int) -> Sample:
        result = job.recipe(sample, draw=item % job.draws, dataset=sources, device=device)
        return writable(result) if job.has_pictures else result

    for item in items:
        sources.used = {index} if job.has_pictures else set()
        record, files = _encoded(job, item, drawn(item) if job.part(index).augmented else sample)
        yield record | {"sources": [[at, sources.checksums(at)] for at in sorted(sources.used)]}, files


def _encoded(job: Job, item: int, result: Sample) -> _Encoded:
    index, stem = item // job.draws, job.stem(item)
    record: Record = {"item": item, "size": result.size}
    files, text = {}, f"{stem}{'_0000' * job.has_channel_files(index)}.txt"
    if job.has_pictures:
        files = _image(job, index, stem, result) | _mask(job, stem, result)
        if names := _further_mask_classes(job, result):
            record["mask classes"] = list(names.items())
        own = job.dataset.names[index]
        record["weights"] = {own if name == result.name else name: share for name, share in result.weights.items()}
        # An empty label file would say that an image has no object, of which nobody knows that.
        labelled = job.dataset.labelled[index] or len(result.boxes) or not job.keeps_unlabelled
        if labelled and job.format == "coco":
            record["annotations"] = coco.objects_of(result, job.contents.labels.keypoints)
        elif labelled:
            files[f"labels/{text}"] = job.label_rows.rows(result.boxes, result.size).encode()
    if job.has_detections and job.format == "coco":
        record["results"] = coco.results(result)
    elif job.has_detections:
        found = job.detection_rows.rows(finite(result.detections), result.size, scored=True)
        files[f"detections/{text}"] = found.encode()
    return record, files


def _image(job: Job, index: int, stem: str, result: Sample) -> dict[str, bytes]:
    """An image that is carried over keeps its bytes, unless those need a tag or a side file to be read rightly."""
    sources, augmented = job.dataset.image_files(index), job.part(index).augmented
    stems = [f"{stem}_{at:04}" for at in range(len(sources))] if job.has_channel_files(index) else [stem]
    suffix, channels = sources[0].suffix if sources else "", result.image.shape[-1] // len(stems)
    plain = result.kind != "image" or (channels in (1, 3, 4) and suffix in _FLAT)
    if sources and not augmented and plain and job.dataset.header(index).orientation == 1:
        return {f"images/{each}{suffix}": file.read_bytes() for each, file in zip(stems, sources, strict=True)}
    lossy = augmented and not job.lossless and suffix in JPEG_SUFFIXES
    parts = np.array_split(result.image, len(stems), axis=-1) if len(stems) > 1 else [result.image]
    images = (PictureFile(pixels, result.kind, lossy, result.affine) for pixels in parts)
    return {f"images/{each}{image.suffix}": image.content() for each, image in zip(stems, images, strict=True)}


def _mask(job: Job, stem: str, result: Sample) -> dict[str, bytes]:
    if result.mask is not None and job.mask_numbers:
        result = result.but(mask=_renumbered(result.mask, job.mask_numbers))
    mask = PictureFile.of_mask(result)
    return {f"masks/{stem}{mask.suffix}": mask.content()} if mask else {}


def _renumbered(mask: NDArray[Any], numbers: Mapping[int, int]) -> NDArray[Any]:
    present = {label: numbers[label] for label in label_counts(mask) if label in numbers}
    result = mask.astype(np.result_type(mask, np.min_scalar_type(max(present.values(), default=0))))
    for old, new in present.items():
        result[mask == old] = new
    return result


def _further_mask_classes(job: Job, result: Sample) -> dict[int, str]:
    """Return the names of a mask's labels that the first masks did not have."""
    known, names = job.contents.mask_classes, named_labels(result.mask_classes)
    for label in names.keys() & known.keys():
        if names[label] != known[label]:
            raise DataError(f"Its mask's label {label} is {names[label]}, and that of other masks is {known[label]}.")
    return {label: name for label, name in names.items() if label not in known}
