"""Makes samples' masks, from files or from their objects, so that a label means the same in all of a dataset."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from augscope.core.boxes import Boxes, area
from augscope.core.errors import DataError
from augscope.core.shapes import Segment
from augscope.formats.images import VOLUME_SUFFIXES, masks, read_header
from augscope.formats.images.grids import on_grid
from augscope.formats.images.header import Header
from augscope.formats.images.masks import IGNORE, Mask
from augscope.formats.index import Index
from augscope.formats.labels.descriptions import NO_NAMES
from augscope.formats.labels.label_sheet import MaskRegion
from augscope.formats.labels.segments import placed
from augscope.formats.pairing.parts import meanings_of
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File

IgnoreLabel = int | Literal["auto"] | None

_CONSULTED = 24
_BINARY = ({1}, {255})


class _Stroke(NamedTuple):
    layer: int
    crowd: bool
    area: float
    segment: Segment
    label: int


class MaskMaker:
    """Knows a dataset's conventions. What one mask leaves open is settled by a spread of the others in its folder."""

    def __init__(self, index: Index, ignore_label: IgnoreLabel) -> None:
        self.ignore_label = ignore_label
        self._classes = index.classes
        self._names = index.mask_names
        self._chosen = None if ignore_label == "auto" else ignore_label
        labels = index.boxes.table.labels
        span = [int(labels.min(initial=1)), int(labels.max(initial=1)), *index.classes]
        self._shift = 1 - min(span)
        self._top = max(span) + self._shift
        self._painted_classes = {label + self._shift: name for label, name in index.classes.items()}
        self._ignores_regions = any(region.ignore for regions in index.regions.values() for region in regions)
        self._parts, self._part_names = meanings_of(index.masks.values())
        folders = defaultdict(list)
        for first, *others in index.masks.values():
            if not others:
                folders[_kin(first)].append(first)
        self._consulted = {kin: files[:: math.ceil(len(files) / _CONSULTED)] for kin, files in folders.items()}
        self._counts: dict[str, list[dict[int, int]]] = {}
        self._coloured: dict[str, float] = {}

    def read(self, files: tuple[File, ...], boxes: Boxes, image: Header | None = None) -> Mask:
        """Read a sample's mask files. Volumes are put in the order of the `image` with this header."""
        names = self._names.get(folder_of(files[0].name), NO_NAMES)
        if values := self._parts.get(files):
            parts = (_aligned(masks.read_mask(file, names.legend), file, image) for file in files)
            mask = masks.join(files, parts, values)
            if any(values):
                return mask._replace(classes=self._part_names.get(files[0], {}), ignore_label=self._chosen)
        else:
            mask = masks.read_mask(files[0], names.legend, as_colours=self._is_among_colours(files[0]))
            mask = _aligned(mask, files[0], image)
        counts = masks.label_counts(mask.labels)
        mask = mask._replace(counts=counts)
        chosen = self._chosen
        if self.ignore_label == "auto" and names.task == "semantic" and len(names.classes) > 1:
            chosen = None if IGNORE in names.classes else IGNORE
        elif self.ignore_label == "auto" and not (mask.classes or mask.smoothed):
            ignored = masks.suggests_ignore(counts)
            chosen = IGNORE if (self._others_ignore(files[0]) if ignored is None else ignored) else None
        if chosen is None and not (mask.classes or names.classes) and mask.labels.ndim == 2:
            mask = self._in_usual_value(mask, counts.keys() - {0}, files[0])
        # Mask labels that are all classes of the sample's own boxes are taken to be those classes.
        shared = counts.keys() - {0, chosen} <= set(boxes.labels.tolist()) and self._shift == 0
        return mask._replace(
            classes=mask.classes or names.classes or (self._classes if shared else {}), ignore_label=chosen
        )

    def paint(self, boxes: Boxes, layers: Sequence[int], regions: Sequence[MaskRegion], size: tuple[int, int]) -> Mask:
        """Paint each object's class, layer by layer. In one layer crowds come first, and small objects last."""
        ignore = self._chosen
        if self._ignores_regions and self.ignore_label == "auto":
            ignore = IGNORE if self._top < IGNORE else max(65535, self._top + 1)
        strokes = []
        columns = zip(
            layers, boxes.crowd.tolist(), area(boxes.xyxy).tolist(), boxes.segments, boxes.labels, strict=True
        )
        for layer, crowd, extent, segment, label in columns:
            if segment is not None:
                strokes.append(_Stroke(layer, crowd, extent, segment, label + self._shift))
        for region in regions:
            if segment := placed(region.shape, False, size):
                extent = float(area(np.array(segment.patch()[1])))
                label = max(ignore or 0, 0) if region.ignore else 0
                strokes.append(_Stroke(region.layer, False, extent, segment, label))
        strokes.sort(key=lambda stroke: (stroke.layer, not stroke.crowd, -stroke.area))
        top = max(self._top, ignore or 0) if self._ignores_regions else self._top
        labels = masks.paint(((stroke.segment, stroke.label) for stroke in strokes), size, top)
        return Mask(labels, self._painted_classes, ignore)

    def _others(self, file: File, *, rgb: bool) -> Iterator[Mask]:
        for other in self._consulted.get(_kin(file), ()):
            try:
                if not rgb or ((header := read_header(other)).stored_channels in (3, 4) and not header.lossy):
                    yield masks.read_mask(other, {})
            except DataError:
                continue  # It is reported when its own sample is read.

    def _counts_of_others(self, file: File) -> list[dict[int, int]]:
        if (kin := _kin(file)) not in self._counts:
            self._counts[kin] = [masks.label_counts(each.labels) for each in self._others(file, rgb=False)]
        return self._counts[kin]

    def _others_ignore(self, file: File) -> bool:
        """Settle a mask of only 0 and 255 by what 255 means in most of the others."""
        verdicts = [masks.suggests_ignore(counts) for counts in self._counts_of_others(file)]
        return verdicts.count(True) > verdicts.count(None)

    def _in_usual_value(self, mask: Mask, foreground: set[int], file: File) -> Mask:
        """Give a binary mask the value that most have, where some were saved with 1 and some with 255."""
        if foreground not in _BINARY:
            return mask
        others = [found for counts in self._counts_of_others(file) if (found := counts.keys() - {0})]
        if not others or any(each not in _BINARY for each in others):
            return mask
        (usual,) = max(_BINARY, key=others.count)
        if usual in foreground:
            return mask
        return mask._replace(labels=(mask.labels != 0) * np.uint8(usual), counts=None, stored_label=min(foreground))

    def _is_among_colours(self, file: File) -> bool:
        """Tell whether the others have a colour for each class, so that grey and white are colours in this one too."""
        consulted = self._consulted.get(kin := _kin(file), ())
        if len(consulted) < 2 or file.suffix in (*VOLUME_SUFFIXES, ".npy"):
            return False
        if kin not in self._coloured:
            self._coloured[kin] = sum(bool(each.classes) for each in self._others(file, rgb=True)) / len(consulted)
        if not self._coloured[kin]:
            return False
        # A PNG with few colours may have been saved with one channel, but so are masks of class numbers.
        header = read_header(file)
        return header.dtype == np.uint8 and self._coloured[kin] >= (0.1 if header.stored_channels in (3, 4) else 0.5)


def _aligned(mask: Mask, file: File, image: Header | None) -> Mask:
    if image is None:
        return mask
    own = read_header(file)
    # 3D Slicer saves only the part of a segmentation that is not empty.
    is_slicers = bool(own.label_names) or file.name.lower().endswith(".seg.nrrd")
    labels = on_grid(mask.labels, own, image, may_be_cropped=is_slicers)
    return mask if labels is None else mask._replace(labels=labels)


def _kin(file: File) -> str:
    """Return a mask's folder, without the numbers that tell one case's from another's."""
    return re.sub(r"\d+", "", folder_of(file.name))
