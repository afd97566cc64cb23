"""One result as the files of the output, and as its line in the journal."""

from __future__ import annotations

import numpy as np

from augscope.batch.contents import named_labels
from augscope.batch.folder import Record
from augscope.batch.job import ApplyJob
from augscope.batch.mask_numbers import renumbered
from augscope.core.errors import DataError
from augscope.core.sample import Sample
from augscope.formats.images import JPEG_SUFFIXES
from augscope.formats.storage.files import File
from augscope.formats.writing import coco, writable
from augscope.formats.writing.bands import TIFF_SUFFIXES, band_storage
from augscope.formats.writing.images import PictureFile
from augscope.formats.writing.objects import finite

_WHOLE_VOLUMES = {".nii", ".nii.gz", ".npy", *TIFF_SUFFIXES}
"""A volume in one of these needs no other file."""


def encoded(job: ApplyJob, item: int, result: Sample) -> tuple[Record, dict[str, bytes]]:
    """Return an item's record, and the content of its files by name. The image's come first."""
    index = item // job.draws
    part = job.part(index)
    record: Record = {"item": item, "size": result.size}
    stem = f"{part.folder}/{job.stem(item)}".removeprefix("/")
    text_name = f"{stem}_0000.txt" if job.has_channel_files(index) else f"{stem}.txt"
    files = {}
    if job.has_pictures:
        record |= _mixture(job, index, result)
    if job.format == "folders":
        return record, _image(job, index, _path_by_class(job, item, result), result)
    if job.has_pictures:
        result = writable(result) if part.augmented else result
        files = _image(job, index, f"images/{stem}", result) | _mask(job, index, f"masks/{stem}", result)
        if names := _further_mask_classes(job, result):
            record["mask classes"] = list(names.items())
        # An empty list of objects would say that an image has none, of which nobody knows that.
        is_labelled = index not in job.unlabelled and (job.dataset.labelled[index] or not job.dataset.has_boxes)
        if is_labelled and job.format == "coco":
            record["annotations"] = coco.objects_of(result, job.contents.labels.keypoints)
        elif is_labelled and job.task != "semantic":
            files[f"labels/{text_name}"] = job.label_rows.rows(result.boxes, result.size, cut=part.augmented).encode()
    if job.has_detections and job.format == "coco":
        record["results"] = coco.results(result)
    elif job.has_detections:
        rows = job.detection_rows.rows(finite(result.detections), result.size, scored=True)
        files[f"detections/{text_name}"] = rows.encode()
    return record, files


def _mixture(job: ApplyJob, index: int, result: Sample) -> Record:
    """Return the share of each source image in a result, and of each class of whole images."""
    own = job.dataset.names[index]
    record: Record = {"weights": {own if name == result.name else name: each for name, each in result.weights.items()}}
    if result.image_labels:
        shares = result.class_weights
        record["classes"] = {result.class_name(label): shares[label] for label in result.image_labels}
    return record


def _path_by_class(job: ApplyJob, item: int, result: Sample) -> str:
    """Every image is in a split's folder, since torchvision takes any folder beside the classes for one of them."""
    part = job.part(item // job.draws)
    folders = [part.folder or "train"]
    if result.image_labels and not job.has_several_classes:
        folders.append(job.class_folders[result.image_labels[0]])
    elif part.augmented and not job.has_several_classes:
        raise DataError("Nothing of it is left in view, so its draw has no class.")
    return "/".join([*folders, job.stem(item)])


def _image(job: ApplyJob, index: int, path: str, result: Sample) -> dict[str, bytes]:
    sources, augmented = job.dataset.image_files(index), job.part(index).augmented
    paths = [f"{path}_{at:04}" for at in range(len(sources))] if job.has_channel_files(index) else [path]
    if not augmented and len(sources) == len(paths) and _can_be_copied(job, index, sources[0], result):
        return {each + file.suffix: file.read_bytes() for each, file in zip(paths, sources, strict=True)}
    from_jpeg = bool(sources) and sources[0].suffix in JPEG_SUFFIXES
    lossy = augmented and from_jpeg and not job.options.lossless
    bands = np.array_split(result.image, len(paths), axis=-1) if len(paths) > 1 else [result.image]
    images = (PictureFile(pixels, result.kind, lossy, result.affine, job.contents.paged) for pixels in bands)
    return {each + image.suffix: image.content() for each, image in zip(paths, images, strict=True)}


def _can_be_copied(job: ApplyJob, index: int, file: File, result: Sample) -> bool:
    """Tell whether any loader reads a file as it reads the augmented ones: with no tag, and bands in one order."""
    if job.dataset.header(index).orientation != 1:
        return False
    if result.kind != "image":
        return result.kind == "clip" or file.suffix in _WHOLE_VOLUMES
    channels = result.image.shape[-1] // len(job.dataset.image_files(index))
    storage = band_storage(file)
    if channels == 1:
        return storage != "other"
    if channels == 4 and job.contents.paged:
        return storage == "pages"
    # OpenCV multiplies the colours of a TIFF by its fourth band, if the file calls that alpha.
    return storage == "colour" and (channels == 3 or (channels == 4 and file.suffix not in TIFF_SUFFIXES))


def _mask(job: ApplyJob, index: int, path: str, result: Sample) -> dict[str, bytes]:
    if result.mask is not None and job.semantic:
        mask = job.semantic.renumbered(result, augmented=job.part(index).augmented)
        result = result.but(mask=mask, mask_classes={})
    elif result.mask is not None and job.mask_numbers:
        result = result.but(mask=renumbered(result.mask, job.mask_numbers))
    file = PictureFile.of_mask(result)
    return {path + file.suffix: file.content()} if file else {}


def _further_mask_classes(job: ApplyJob, result: Sample) -> dict[int, str]:
    """Return the names of a mask's labels that the first masks did not have."""
    known, names = job.contents.mask_classes, named_labels(result.mask_classes)
    for label in names.keys() & known.keys():
        if names[label] != known[label]:
            raise DataError(f"Its mask's label {label} is {names[label]}, and that of other masks is {known[label]}.")
    return {label: name for label, name in names.items() if label not in known}
