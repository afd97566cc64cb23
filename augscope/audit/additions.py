"""Setting aside the labels that a pipeline brings itself, as when it mixes in an image of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from augscope.audit.probes import Probe, enlarged
from augscope.audit.reading import Reading
from augscope.interop.pipelines import Returned


def without_additions(returned: Returned, bare: Returned, probe: Probe, reading: Reading) -> Returned | None:
    """Take out of a draw what also came back for the `bare` probe, which had no labels. None if that is nothing."""
    own = returned
    if returned.boxes is not None and bare.boxes is not None:
        kept = ~np.isclose(returned.boxes[:, None], bare.boxes, atol=0.01).all(2).any(1)
        columns = {name: getattr(returned, name) for name in ("boxes", "labels", "keypoints")}
        columns = {name: column for name, column in columns.items() if column is not None}
        if not kept.all() and all(len(column) == len(kept) for column in columns.values()):
            own = replace(own, **{name: column[kept] for name, column in columns.items()})
    mask = returned.mask
    if mask is not None and bare.mask is not None and bare.mask.shape == mask.shape == returned.image.shape[:-1]:
        added = (bare.mask == mask) & ~np.isin(mask, (probe.ground_value, 0, 255))
        if reading.void.mean() > 0.02:  # Padding stays, since labelling that is a fault.
            added &= ~enlarged(reading.void[..., None], (*mask.shape, 1))[..., 0]
        if 0.002 < added.mean() < 0.9:
            own = replace(own, mask=np.where(added, np.uint8(255), mask))
    return None if own is returned else own
