"""The three views of a volume."""

from __future__ import annotations

from augscope.core.boxes import Boxes
from augscope.core.parameters import Number
from augscope.core.sample import Sample

AXES = ("z", "y", "x")
VIEW_AXES = (("x", "y"), ("x", "z"), ("y", "z"))
"""For the view across each of `AXES`, the two that run across it and down it."""


def slice_of(volume: Sample, axis: int, at: int) -> Sample:
    """Cut a volume across one axis. Its boxes, which hold for slices across z, are left out of the other two views."""
    if axis == 0:
        return volume.frame(at)
    where = (slice(None),) * axis + (at,)
    mask = None if volume.mask is None else volume.mask[where]
    # The view's rows run along z, and its columns along x or y.
    affine = None if volume.affine is None else volume.affine[:, [axis - 1, 2, 2 - axis, 3]]
    none = Boxes.of()
    return volume.but(image=volume.image[where], mask=mask, kind="image", boxes=none, detections=none, affine=affine)


def slice_number(axis: str, unset: str, *, main: bool = False) -> Number:
    """Declare the control that says where the view across one axis cuts."""
    return Number(
        label=f"Slice {axis}",
        help=f"Where the view across {axis} cuts the volume.",
        low=0,
        high=1e6,
        step=1,
        integer=True,
        drawn=False,
        unset=unset,
        main=main,
    )
