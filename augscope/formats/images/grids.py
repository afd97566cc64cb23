"""Volumes that have the same voxels, but store their axes in another order or direction."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.formats.images.header import Header

_BY_INDEX = [2, 1, 0, 3]  # An affine takes the column first, and an array takes it last.
_TOLERANCE = 0.1
"""In voxels."""


def on_grid(voxels: NDArray[Any], own: Header, image: Header, *, may_be_cropped: bool = False) -> NDArray[Any] | None:
    """Return a volume with the header `own` as its image is stored; None unless the headers show the same voxels.

    A DICOM series is stored slice by slice, whereas a NIfTI mask that was drawn on it has its slices last. A volume
    that `may_be_cropped` may be any part of the image, and is filled up with zeros.
    """
    if own.affine is None or image.affine is None or not len(own.extents) == len(image.extents) == 3:
        return None
    from nibabel import orientations

    between = np.linalg.pinv(image.affine[:, _BY_INDEX]) @ own.affine[:, _BY_INDEX]
    turn = orientations.io_orientation(between)
    if np.isnan(turn).any():
        return None
    rest = between @ orientations.inv_ornt_aff(turn, own.extents)
    shift = np.eye(4)
    shift[:3, 3] = rest[:3, 3].round()
    turned = orientations.apply_orientation(voxels, turn)
    before = shift[:3, 3].astype(int)
    after = np.subtract(image.extents, turned.shape[:3]) - before
    margins = np.stack([before, after], axis=1)
    if not np.allclose(rest, shift, atol=_TOLERANCE) or margins.min() < 0:
        return None
    if not margins.any():
        return np.ascontiguousarray(turned)
    return np.pad(turned, [*margins, *[(0, 0)] * (turned.ndim - 3)]) if may_be_cropped else None
