"""What a setting keeps of a whole set's detections, as a COCO results file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from augscope.errors import DataError
from augscope.formats.images.header import Header
from augscope.formats.writing import coco
from augscope.ui.session import compute
from augscope.ui.session.compute import Work
from augscope.ui.session.jobs import Cancelled
from augscope.ui.session.visit import visit
from augscope.ui.widgets.downloads import Download, image_ids, results_of


def whole_results(work: Work) -> dict[str, Download]:
    """Offer a file for the set, or for its split in view. Where two splits share image ids, offer one for each."""
    shelf = work.chosen.shelf
    ids = image_ids(shelf.files)
    is_clear = shelf.split is not None or len(shelf.members) == 1 or max(Counter(ids).values()) == 1
    parts = {shelf.split: shelf.indices} if is_clear else shelf.members
    return {
        f"All {len(indices):,} samples{f' of {split}' if split else ''}: detections (COCO results)": Download(
            f"{split or 'all'}_detections.json", partial(_results, work, indices)
        )
        for split, indices in parts.items()
    }


def _results(work: Work, indices: Sequence[int]) -> str:
    shelf, state, device = work.chosen.shelf, visit(), compute.device()
    ids = image_ids(shelf.files)

    def entries() -> Iterator[coco.Entry]:
        for index in indices:
            if state.is_gone:
                raise Cancelled
            try:
                sample = shelf.read(index, image=False, mask=False)
            except DataError:  # A damaged image still has its detections.
                extents = tuple(shelf.files.stated_sizes[index].clip(1).tolist())
                sample = shelf.edits.applied(
                    shelf.name, shelf.files.outline(index, Header(extents, np.dtype(np.uint8)))
                )
            yield from results_of(work.recipe.trace(sample, draw=work.trace.draw, device=device).result, ids[index])

    return "".join(coco.listing(entries()))
