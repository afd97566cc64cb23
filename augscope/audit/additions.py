"""Setting aside the labels that a pipeline brings itself, as when it mixes in an image of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from augscope.audit.probes import Probe
from augscope.audit.reading import ProbeReading, rim
from augscope.interop.pipelines import Returned


def without_additions(returned: Returned, bare: Returned, probe: Probe, reading: ProbeReading) -> Returned | None:
    """Take out of a draw what also came back for the `bare` probe, which had no labels. None if that is nothing."""
    own = returned
    if returned.boxes is not None and bare.boxes is not None:
        same = np.count_nonzero(np.isclose(returned.boxes[:, None], bare.boxes, atol=0.01), 2) == 4
        kept = np.count_nonzero(same, 1) == 0
        columns = {name: getattr(returned, name) for name in ("boxes", "labels", "keypoints")}
        columns = {name: column for name, column in columns.items() if column is not None}
        if not kept.all() and all(len(column) == len(kept) for column in columns.values()):
            own = replace(own, **{name: column[kept] for name, column in columns.items()})
    mask = returned.mask
    if mask is not None and bare.mask is not None and bare.mask.shape == mask.shape == returned.image.shape[:-1]:
        added = (bare.mask == mask) & ~np.isin(mask, (probe.ground_value, 0, 255))
        is_padding = rim(added).mean() > 0.25 and rim(reading.void).mean() > 0.25  # Labelling that is a fault.
        if 0.002 < added.mean() < 0.9 and not is_padding:
            own = replace(own, mask=np.where(added, np.uint8(255), mask))
    return None if own is returned else own
