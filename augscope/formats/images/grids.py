"""Volumes that have the same voxels, but store their axes in another order or direction."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def on_grid(voxels: NDArray[Any], own: NDArray[np.float64], wanted: NDArray[np.float64]) -> NDArray[Any] | None:
    """Return a volume with the affine `own` as it would be stored with `wanted`; None if their voxels differ.

    A DICOM series is stored slice by slice, whereas a NIfTI mask that was drawn on it has its slices last.
    """
    from nibabel import orientations

    by_index = [2, 1, 0, 3]  # An affine takes the column first, and an array takes it last.
    between = np.linalg.pinv(wanted[:, by_index]) @ own[:, by_index]
    turn = orientations.io_orientation(between)
    if np.isnan(turn).any():
        return None
    if not np.allclose(between @ orientations.inv_ornt_aff(turn, voxels.shape[:3]), np.eye(4), atol=0.1):
        return None
    return np.ascontiguousarray(orientations.apply_orientation(voxels, turn))
