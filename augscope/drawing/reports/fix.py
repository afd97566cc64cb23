"""A repair as pictures, and the report of `augscope fix`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from augscope.core.errors import DataError
from augscope.core.sample import Sample
from augscope.core.text_tables import TextTable
from augscope.drawing import palette
from augscope.drawing.layers import pane_of
from augscope.drawing.report import HtmlReport, ReportPictures, ReportSection
from augscope.drawing.reports.check import marks, shown_sample
from augscope.drawing.scene import Pane
from augscope.formats import FileDataset
from augscope.formats.images import read_pixels
from augscope.repair import Fixed
from augscope.repair.plan import Repair

_SHOWN_OF_A_KIND = 3
_MOST_LISTED = 2000
_LEAST_MARGIN = 0.02


def repair_panes(dataset: FileDataset, repair: Repair) -> list[Pane]:
    """Show a repair's sample before and after. For a sample that is removed, show it beside the one that stays."""
    sample = shown_sample(dataset, repair.sample).but(mask=None)
    if repair.twin is not None:
        twin = shown_sample(dataset, repair.twin)
        return [pane_of(f"Removed: {sample.name}", sample, [], []), pane_of(f"Kept: {twin.name}", twin, [], [])]
    if repair.mask is not None:
        stored = read_pixels(dataset.mask_files(repair.sample)[0])
        return [Pane("Before", _with_loud_specks(stored)), Pane("After", _with_loud_specks(repair.mask.pixels()))]
    sample, shift = _with_room_for(repair.before, sample)
    before = pane_of("Before", sample, marks(sample, repair.before + shift, palette.RED), [])
    return [before, replace(before, title="After", layers=marks(sample, repair.after + shift, palette.LIME))]


def _with_room_for(xyxy: np.ndarray, sample: Sample) -> tuple[Sample, np.ndarray]:
    """Return the bare image with a margin where boxes reach past it, and the shift that this gives to an ``xyxy``."""
    height, width = sample.size
    corners = np.nan_to_num(xyxy).reshape(-1, 2)
    beyond = np.r_[-corners.min(0, initial=0), corners.max(0, initial=0) - (width, height)]
    margins = np.where(beyond > 0, beyond + _LEAST_MARGIN * max(width, height), 0).clip(0, max(width, height) / 3)
    left, top, right, bottom = margins.astype(int).tolist()
    image = np.pad(sample.image, ((top, bottom), (left, right), (0, 0)), constant_values=sample.image.max())
    return Sample(sample.name, image), np.array([left, top, left, top])


def _with_loud_specks(pixels: np.ndarray) -> np.ndarray:
    """Give each value of a mask a colour of its own, since the values between classes are too faint to see."""
    packed = pixels[..., :3].astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)[: pixels.shape[-1]]
    mixed = (packed ^ packed >> 13) * np.uint32(2654435761)
    return (mixed[..., None] >> np.array([8, 16, 24], np.uint32)).astype(np.uint8)


def fix_report(fixed: Fixed) -> HtmlReport:
    """List what was changed and what was left, with a few repairs of each kind as pictures."""
    pictures = []
    for kind in dict.fromkeys(repair.key.kind for repair in fixed.repairs):
        for repair in [each for each in fixed.repairs if each.key.kind == kind][:_SHOWN_OF_A_KIND]:
            try:
                pictures.append(ReportPictures(repair_panes(fixed.dataset, repair), repair.changes[0].message))
            except DataError as error:
                pictures.append(ReportPictures([], str(error)))
    rows = fixed.changes[:_MOST_LISTED]
    listed: list[TextTable | str] = [TextTable(["File", "Kind", "Change"], rows)] if rows else []
    if more := len(fixed.changes) - len(rows):
        listed.append(f"And {more:,} more, which --json lists.")
    sections = [ReportSection("Before and after", pictures), ReportSection("Changes", listed)]
    return HtmlReport("Mended labels", fixed.verdict, fixed.left, sections)
