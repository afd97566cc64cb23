"""Whether the files of one scan agree on where their voxels lie."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from augscope.checks.kinds import MASK_GEOMETRY
from augscope.core.errors import DataError
from augscope.core.findings import Finding, some
from augscope.formats import FileDataset
from augscope.formats.images import read_header
from augscope.formats.images.grids import on_grid

_BLANK = "It was saved from a bare array, with no geometry of its own."
_REORDERED = (
    "One of them was reoriented. The mask is turned here to fit its header, and a loader that pairs voxels by their "
    "indices would misplace it."
)


def check_geometry(dataset: FileDataset, index: int) -> Iterator[Finding]:
    """Report a mask or a channel whose header has another orientation, spacing or origin than its image's."""
    header, image = dataset.header(index), dataset.image_file(index)
    if header.affine is None or image is None:
        return
    masks = dataset.mask_files(index)
    differing: dict[tuple[str, str], list[str]] = {}
    for file in (*dataset.channel_files(index)[1:], *masks):
        try:
            own = read_header(file)
        except DataError:
            continue  # That is reported when its voxels are read.
        if own.affine is None or sorted(own.extents) != sorted(header.extents):
            continue
        is_turned = file in masks and on_grid(np.broadcast_to(False, own.extents), own, header) is not None
        if is_turned and file.suffix.removesuffix(".gz") != image.suffix.removesuffix(".gz"):
            continue  # Each format has its own order of axes.
        if difference := _difference(header.affine, own.affine, len(header.extents)):
            cause = _BLANK if _is_blank(own.affine) else _REORDERED if is_turned else MASK_GEOMETRY.cause
            differing.setdefault((difference, cause), []).append(file.name)
    for (difference, cause), names in differing.items():
        message = f"The header of {some(names)} gives another geometry than that of {image.name}: {difference}."
        yield MASK_GEOMETRY(message, sample=dataset.names[index], cause=cause, fault=cause is not _BLANK, file=names[0])


def _is_blank(affine: NDArray[np.float64]) -> bool:
    return any(np.array_equal(affine, np.eye(4)[:, order]) for order in ([2, 1, 0, 3], [1, 0, 2, 3]))


def _difference(image: NDArray[np.float64], other: NDArray[np.float64], axes: int) -> str:
    steps = [affine[:3, axes - 1 :: -1] for affine in (image, other)]  # In the file's own order of axes.
    spacings = [np.linalg.norm(each, axis=0) for each in steps]
    directions = [each / spacing for each, spacing in zip(steps, spacings, strict=True)]
    if not np.allclose(directions[0], directions[1], atol=0.01):
        first, second = map(_axis_codes, directions)
        return f"its orientation is {second}, not {first}" if first != second else "its orientation is tilted"
    if not np.allclose(spacings[0], spacings[1], rtol=0.002):
        first, second = (" × ".join(f"{value:.4g}" for value in each) for each in spacings)
        return f"its spacing is {second} mm, not {first}"
    shift = float(np.linalg.norm(image[:3, 3] - other[:3, 3]))
    return f"its origin lies {shift:.3g} mm away" if shift > spacings[0].min() / 2 else ""


def _axis_codes(directions: NDArray[np.float64]) -> str:
    """Name the side that each axis runs towards, as in "RAS"."""
    nearest = np.abs(directions).argmax(axis=0).tolist()
    return "".join(("RAS" if directions[side, axis] > 0 else "LPI")[side] for axis, side in enumerate(nearest))
