"""Notices a mask that found no image, and so counts as one."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.checks.kinds import IMAGE_LIKE_MASK
from augscope.core.findings import Finding
from augscope.formats import FileDataset

_FLAT, _MOST_COLOURS = 0.9, 32


def stray_mask(dataset: FileDataset, index: int, pixels: NDArray[Any]) -> list[Finding]:
    """Report an image with no labels that is made of a few flat areas."""
    if len(dataset) == 1 or dataset.labelled[index] or dataset.mask_files(index) or dataset.header(index).lossy:
        return []
    rows = pixels.reshape(-1, *pixels.shape[-2:])
    rows = rows[:: len(rows) // 128 + 1]
    changes = (rows[:, 1:] != rows[:, :-1]).any(axis=-1)
    if not changes.any() or changes.mean() > 1 - _FLAT:
        return []
    colours = len(np.unique(np.concatenate([rows[:, 0], rows[:, 1:][changes]]), axis=0))
    if colours > _MOST_COLOURS:
        return []
    message = f"It is read as an image, but looks like a mask: flat areas of {colours} values."
    return [IMAGE_LIKE_MASK(message, sample=dataset.names[index])]
