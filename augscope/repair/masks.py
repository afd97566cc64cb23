"""Repairs of mask files: those that were saved lossily, and those that were drawn before their image was turned."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from augscope.checks import kinds
from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.progress import Progress
from augscope.formats import FileDataset
from augscope.formats.images import read_header, read_pixels
from augscope.formats.images.smoothed import two_colours
from augscope.formats.storage.files import File
from augscope.formats.writing.images import PictureFile
from augscope.repair import snapping
from augscope.repair.plan import FileChange, MendedMask, Repair, RepairKey, RepairPlan
from augscope.repair.snapping import Colour, MaskColours

_SOUND_CONSULTED = 24
_TURNS = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def cleaned_masks(dataset: FileDataset, findings: Sequence[Finding], progress: Progress) -> dict[int, MendedMask]:
    """Return a PNG for each lossy mask whose classes can be told, by its sample."""
    lossy = [dataset.positions[each.sample] for each in findings if each.kind == kinds.MASK_LOSSY.key and each.sample]
    lossy = [index for index in lossy if len(dataset.mask_files(index)) == 1]
    cleaned, others = {}, []
    for done, index in enumerate(lossy):
        progress(done, len(lossy), "Cleaning masks")
        if (flat := _of_two_classes(dataset, index)) is not None:
            cleaned[index] = _as_png(dataset.mask_files(index)[0], flat)
        else:
            others.append(index)
    palette = _palette(dataset, others, set(lossy), progress) if others else []
    for done, index in enumerate(others):
        progress(done, len(others), "Cleaning masks of several classes")
        (file,) = dataset.mask_files(index)
        pixels = _colours(file)
        if pixels is not None and (flat := snapping.snapped(pixels, palette)) is not None:
            is_grey = read_header(file).stored_channels == 1 and (flat == flat[..., :1]).all()
            cleaned[index] = _as_png(file, flat[..., :1] if is_grey else flat)
    return cleaned


def _of_two_classes(dataset: FileDataset, index: int) -> MaskColours | None:
    """Return a mask of one class on black as it is read, which is without its shades."""
    (file,), mask = dataset.mask_files(index), dataset.read_mask(index)
    if mask is None or not mask.smoothed:
        return None
    if mask.labels.dtype == np.uint8:
        return mask.labels[..., None]
    return two_colours(read_pixels(file)[..., :3], dataset.mask_legend(index), lossy=read_header(file).lossy)


def _as_png(file: File, pixels: MaskColours) -> MendedMask:
    name = file.name if file.suffix == ".png" else file.name[: len(file.name) - len(file.suffix)] + ".png"
    return MendedMask(name, PictureFile(pixels, "image").content())


def _colours(file: File) -> MaskColours | None:
    """Return a mask as three channels of bytes, unless it is something else than grey or colour."""
    pixels = read_pixels(file, labels=True)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3):
        return None
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)


def _palette(dataset: FileDataset, indices: Sequence[int], lossy: set[int], progress: Progress) -> list[Colour]:
    """One palette serves all masks, so that a class has one value in each. A legend and sound masks give true ones."""
    flat: Counter[Colour] = Counter()
    for done, index in enumerate(indices):
        progress(done, len(indices), "Reading the masks' colours")
        if (pixels := _colours(dataset.mask_files(index)[0])) is not None:
            flat += snapping.flat_colours(pixels)
    declared = set(map(snapping.unpacked, dataset.mask_legend(indices[0])))
    sound = [index for index in range(len(dataset)) if index not in lossy and dataset.mask_files(index)]
    for index in sound[:: len(sound) // _SOUND_CONSULTED + 1]:
        with suppress(DataError):
            if (pixels := _colours(dataset.mask_files(index)[0])) is not None:
                declared.update(snapping.palette_of(snapping.flat_colours(pixels), declared))
    return snapping.palette_of(flat, sorted(declared))


def mend_lossy_masks(plan: RepairPlan, cleaned: Mapping[int, MendedMask]) -> None:
    """Put the `cleaned` masks in the place of the lossy ones."""
    dataset, kind = plan.dataset, kinds.MASK_LOSSY.key
    offered = set()
    for index, mask in cleaned.items():
        (file,) = dataset.mask_files(index)
        is_renamed = mask.name != file.name
        if index in plan.removed_samples or file in offered or (is_renamed and mask.name in dataset.files):
            continue
        offered.add(file)
        if is_renamed:
            changes = [
                FileChange(file.name, kind, f"Removed this lossy mask, whose place {mask.name} takes."),
                FileChange(mask.name, kind, f"Saved {file.name} as PNG, without the values between its classes."),
            ]
        else:
            changes = [FileChange(file.name, kind, "Gave each pixel between two classes to the nearer one.")]
        if plan.offer(Repair(RepairKey(kind, dataset.names[index]), changes, index, mask=mask)):
            plan.masks[file.name] = mask


def mend_turned_masks(plan: RepairPlan, findings: Sequence[Finding]) -> None:
    """Turn each mask that has the size of its image as that is stored."""
    dataset, kind = plan.dataset, kinds.EXIF_ROTATION.key
    for finding in findings:
        if finding.kind != kinds.MASK_SIZE.key or not finding.facts.get("before_rotation"):
            continue
        index = dataset.positions[finding.sample or ""]
        files = dataset.mask_files(index)
        masks = [_turned(plan, file, dataset.header(index).orientation) for file in files]
        turned = [mask for mask in masks if mask]
        if index in plan.removed_samples or len(turned) < len(files):
            continue
        message = f"Turned this mask as its EXIF orientation turns {finding.sample}."
        changes = [FileChange(mask.name, kind, message) for mask in turned]
        if plan.offer(Repair(RepairKey(kind, files[0].name), changes, index, mask=turned[0])):
            plan.masks |= {file.name: mask for file, mask in zip(files, turned, strict=True)}


def _turned(plan: RepairPlan, file: File, orientation: int) -> MendedMask | None:
    """Pillow keeps a palette, which the labels' colours are in."""
    header = read_header(file)
    if file.name in plan.masks:
        mask = plan.masks[file.name]
    elif header.lossy or header.orientation != 1 or file.suffix not in (".png", ".bmp", ".gif", ".tif", ".tiff"):
        return None
    else:
        mask = MendedMask(file.name, file.read_bytes())
    stream = io.BytesIO()
    with suppress(OSError), Image.open(io.BytesIO(mask.content)) as image:
        if header.dtype == np.uint8 or len(image.getbands()) == 1:  # It would cut deep colour to 8 bits.
            image.transpose(_TURNS[orientation]).save(stream, image.format, optimize=False)
    return mask._replace(content=stream.getvalue()) if stream.tell() else None
