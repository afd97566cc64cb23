"""What a setting keeps of a whole dataset's detections, as a COCO results file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from augscope.errors import DataError
from augscope.formats.findings import counted
from augscope.formats.images.header import Header
from augscope.formats.writing import coco
from augscope.ui.session import compute
from augscope.ui.session.compute import Work
from augscope.ui.session.jobs import Cancelled
from augscope.ui.session.library import SAMPLES, Shelf
from augscope.ui.session.visit import visit
from augscope.ui.widgets.downloads import Download, image_ids, results_of

_MOST_FILES = 24


def whole_results(work: Work) -> dict[str, Download]:
    """Offer a file for the dataset, or its split in view. pycocotools takes one label file, so each gets its own."""
    shelf = work.chosen.shelf
    parts = SAMPLES.get(("results", shelf.split), lambda: _parts(shelf), owner=shelf.files)
    offers = {}
    for name, indices in parts.items():
        stem = re.sub(r"\W+", "_", name.removesuffix(".json")) or "all"
        label = f"All {counted(len(indices), 'sample')}{f' of {name}' * bool(name)}: detections (COCO results)"
        offers[label] = Download(f"{stem}_detections.json", partial(_results, work, indices))
    return offers


def _parts(shelf: Shelf) -> dict[str, list[int]]:
    """Sort the samples by the label file that gave them their ids. Those with no id of their own go together."""
    files, ids = shelf.files, shelf.files.image_ids
    origins = {at: files.label_file(at) or "" for at in shelf.indices if ids[at] is not None}
    named = {name for name in origins.values() if name.lower().endswith(".json")}
    if len(named) <= 1:  # A sample whose labels were corrected in another format still has its id from that one.
        origins = dict.fromkeys(origins, next(iter(named), "the labels"))
    parts = defaultdict(list)
    for at in shelf.indices:
        parts[origins.get(at, "the rest")].append(at)
    return dict(parts) if 1 < len(parts) <= _MOST_FILES else {shelf.split or "": list(shelf.indices)}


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
            result = work.recipe.trace(sample, draw=work.trace.draw, device=device).result
            numbers = shelf.files.own_numbers(index)
            for entry in results_of(result, ids[index]):
                yield entry | {"category_id": numbers.get(entry["category_id"], entry["category_id"])}

    return "".join(coco.listing(entries()))
