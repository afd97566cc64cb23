"""What a setting keeps of a whole dataset's detections, as a COCO results file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from augscope.core.errors import DataError
from augscope.core.findings import counted
from augscope.formats.images.header import Header
from augscope.formats.writing import coco
from augscope.ui.session import compute
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.jobs import Cancelled
from augscope.ui.session.library import SAMPLES, VisitorDataset
from augscope.ui.session.visit import visit
from augscope.ui.widgets.downloads import Download, image_ids, results_of

_MOST_FILES = 24


def whole_results(work: ComputedDraw) -> dict[str, Download]:
    """Offer a file for the dataset, or its split in view. pycocotools takes one label file, so each gets its own."""
    visitor_dataset = work.chosen.visitor_dataset
    parts = SAMPLES.get(
        ("results", visitor_dataset.split), lambda: _parts(visitor_dataset), owner=visitor_dataset.files
    )
    offers = {}
    for name, indices in parts.items():
        stem = re.sub(r"\W+", "_", name.removesuffix(".json")) or "all"
        label = f"All {counted(len(indices), 'sample')}{f' of {name}' * bool(name)}: detections (COCO results)"
        offers[label] = Download(f"{stem}_detections.json", partial(_results, work, indices))
    return offers


def _parts(visitor_dataset: VisitorDataset) -> dict[str, list[int]]:
    """Sort the samples by the label file that gave them their ids. Those with no id of their own go together."""
    files, ids = visitor_dataset.files, visitor_dataset.files.image_ids
    origins = {at: files.label_file(at) or "" for at in visitor_dataset.indices if ids[at] is not None}
    named = {name for name in origins.values() if name.lower().endswith(".json")}
    if len(named) <= 1:  # A sample whose labels were corrected in another format still has its id from that one.
        origins = dict.fromkeys(origins, next(iter(named), "the labels"))
    parts = defaultdict(list)
    for at in visitor_dataset.indices:
        parts[origins.get(at, "the rest")].append(at)
    return (
        dict(parts) if 1 < len(parts) <= _MOST_FILES else {visitor_dataset.split or "": list(visitor_dataset.indices)}
    )


def _results(work: ComputedDraw, indices: Sequence[int]) -> str:
    visitor_dataset, state, device = work.chosen.visitor_dataset, visit(), compute.device()
    ids = image_ids(visitor_dataset.files)

    def entries() -> Iterator[coco.CocoEntry]:
        for index in indices:
            if state.is_gone:
                raise Cancelled
            try:
                sample = visitor_dataset.read(index, image=False, mask=False)
            except DataError:  # A damaged image still has its detections.
                extents = tuple(visitor_dataset.files.stated_sizes[index].clip(1).tolist())
                sample = visitor_dataset.edits.applied(
                    visitor_dataset.name, visitor_dataset.files.outline(index, Header(extents, np.dtype(np.uint8)))
                )
            result = work.recipe.trace(sample, draw=work.trace.draw, device=device).result
            numbers = visitor_dataset.files.own_numbers(index)
            for entry in results_of(result, ids[index]):
                yield entry | {"category_id": numbers.get(entry["category_id"], entry["category_id"])}

    return "".join(coco.listing(entries()))
