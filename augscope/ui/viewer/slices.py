"""The three views of a volume."""

from __future__ import annotations

from augscope.parameters import Number
from augscope.sample import Sample

AXES = ("z", "y", "x")


def slice_of(volume: Sample, axis: int, at: int) -> Sample:
    """Cut a volume across one axis. Its boxes, which hold for slices across z, are left out of the other two views."""
    if axis == 0:
        return volume.frame(at)
    where = (slice(None),) * axis + (at,)
    mask = None if volume.mask is None else volume.mask[where]
    return Sample(
        volume.name, volume.image[where], mask, mask_classes=volume.mask_classes, ignore_label=volume.ignore_label
    )


def slice_number(axis: str, unset: str, *, main: bool = False) -> Number:
    """Declare the control that says where the view across one axis cuts."""
    return Number(
        label=f"Slice {axis}",
        help=f"Where the view across {axis} cuts the volume.",
        low=0,
        high=1e6,
        step=1,
        whole=True,
        drawn=False,
        unset=unset,
        main=main,
    )
