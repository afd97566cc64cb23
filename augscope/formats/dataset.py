"""A set of files, as a lazy sequence of samples."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augscope.boxes import Boxes
from augscope.errors import DataError, Failure
from augscope.formats.findings import Finding
from augscope.formats.images import masks, read_header, read_pixels
from augscope.formats.images.header import Header, check_size
from augscope.formats.images.masks import IGNORE, Mask
from augscope.formats.index import BoxTable, Index
from augscope.formats.labels.names import Names
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File, Progress, silent
from augscope.sample import Dataset, Sample

IgnoreLabel = int | Literal["auto"] | None

_log = logging.getLogger("augscope")
_BYTE = np.dtype(np.uint8)
_CANVAS_GREY = 128
# In a larger set, the sizes that labels state are believed once a spread of them agree with their files.
_ALWAYS_CHECKED, _SPOT_CHECKS = 2000, 64
_MASKS_CONSULTED = 24


class FileDataset(Dataset):
    """The samples of a folder, a zip or a file, as `load_dataset` returns them.

    Attributes
    ----------
    root : Path
        The folder or zip that the samples' names are relative to.
    classes : mapping
        The names of box labels, where known.
    summary : mapping of str to str
        How the set was read, as plain text under headings such as "Labels".
    findings : list of Finding
        What was met while the set was indexed. `augscope.checks` looks further.
    is_whole_folder : bool
        Whether every file under `root` belongs to the set.
    is_augmented : bool
        Whether a recipe made the set. Its boxes were then cut as boxes, and may be looser than their masks.
    """

    is_whole_folder = is_augmented = False

    def __init__(
        self, root: Path, index: Index, summary: Mapping[str, str], findings: list[Finding], ignore_label: IgnoreLabel
    ) -> None:
        self.root, self.classes, self.summary, self.findings = root, index.classes, summary, findings
        self._index, self._ignore_label = index, ignore_label
        self._headers: dict[int, Header] = {}
        self._sizes: NDArray[np.int64] | None = None
        self._ignores_255: dict[str, bool] = {}
        labels = index.boxes.table.labels
        span = [int(labels.min(initial=1)), int(labels.max(initial=1)), *index.classes]
        self._shift, self._top_label = 1 - min(span), max(span)
        self._painted_classes = {label + self._shift: name for label, name in index.classes.items()}
        self.trusts_stated_sizes = len(self) > _ALWAYS_CHECKED and self._stated_sizes_hold()

    def __getstate__(self) -> dict[str, Any]:
        cached = "positions", "_masks_by_folder"
        return {key: value for key, value in vars(self).copy().items() if key not in cached} | {"_headers": {}}

    def __repr__(self) -> str:
        return f"<FileDataset of {len(self)} samples from {self.root}>"

    @property
    def names(self) -> Sequence[str]:
        return self._index.names

    @property
    def image_ids(self) -> Sequence[int | str | None]:
        """Each sample's COCO image id, or None."""
        return self._index.ids

    @property
    def all_classes(self) -> dict[int, str]:
        """Every box label that is named or in use, with its name or else its number."""
        used = np.union1d(self._index.boxes.table.labels, self._index.detections.table.labels).tolist()
        return {label: str(label) for label in used} | dict(self.classes)

    @property
    def unread(self) -> list[Failure]:
        """The label files that could not be read, each with its sample's name if it has one."""
        return [Failure(each.sample or "", each.message) for each in self.findings if each.kind == "unreadable"]

    @property
    def has_boxes(self) -> bool:
        """Whether any sample has a labelled box."""
        return len(self._index.boxes.shapes) > 0

    @property
    def has_detections(self) -> bool:
        """Whether any sample has a detection."""
        return len(self._index.detections.shapes) > 0

    @property
    def has_masks(self) -> bool:
        """Whether any sample has a mask, from a file or painted from its objects."""
        return bool(self._index.masks) or bool(self._index.outlined.any())

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """For each sample, whether a label file speaks of it, if only to say that it has no object."""
        return self._index.labelled

    @property
    def stated_sizes(self) -> NDArray[np.int64]:
        """Each sample's height and width according to its labels, or 0."""
        return self._index.stated

    @cached_property
    def _masks_by_folder(self) -> dict[str, list[File]]:
        folders: dict[str, list[File]] = {}
        for first, *_ in self._index.masks.values():
            folders.setdefault(folder_of(first.name), []).append(first)
        return folders

    def fingerprint(self) -> str:
        """Return a digest of the samples' names and labels, which is the same wherever the set is stored."""
        masks = [file.name for files in self._index.masks.values() for file in files]
        digest = hashlib.sha256(json.dumps([self.names, masks, self.all_classes, self._ignore_label]).encode())
        for column in (*self._index.boxes.table, *self._index.detections.table):
            digest.update(column.tobytes())
        return digest.hexdigest()

    def image_file(self, index: int) -> File | None:
        """Return a sample's image file, with `name`, `path`, `open` and `read_bytes`; None for a blank canvas."""
        return self._index.images[index]

    def mask_files(self, index: int) -> tuple[File, ...]:
        """Return a sample's mask files: none, one, or one for each object."""
        return self._index.masks.get(range(len(self))[index], ())

    def header(self, index: int) -> Header:
        """Return what a sample's image file says of itself."""
        if index not in self._headers:
            file = self._index.images[index]
            self._headers[index] = read_header(file) if file else self._stated_header(index)
        return self._headers[index]

    def sizes(self, progress: Progress | None = None) -> NDArray[np.int64]:
        """Return every sample's height and width, 0 where its image cannot be read. The first call may read headers."""
        if self._sizes is None:
            sizes = self._index.stated.copy()
            unknown = np.flatnonzero((sizes[:, 0] == 0) | (not self.trusts_stated_sizes)).tolist()
            for done, index in enumerate(unknown):
                if done % 256 == 0:
                    (progress or silent)(done, len(unknown), "Reading image sizes")
                try:
                    sizes[index] = self.header(index).extents[-2:]
                except DataError:
                    sizes[index] = 0
            self._sizes = sizes
        return self._sizes

    def box_table(self, *, detections: bool = False, progress: Progress | None = None) -> BoxTable:
        """Return the labelled boxes of the whole set, or its detections, as columns in pixels. Do not write to them."""
        rows = self._index.detections if detections else self._index.boxes
        if not rows.relative.any():
            return rows.table
        scale = np.where(rows.relative[:, None], self.sizes(progress)[:, [1, 0, 1, 0]], 1)
        return rows.table._replace(xyxy=rows.table.xyxy * scale[rows.table.sample])

    def preview(self, index: int, at_least: int = 256) -> NDArray[Any]:
        """Return an ``(H, W, C)`` picture of a sample as cheaply as its format allows.

        A JPEG is decoded at a half, a quarter or an eighth of its size while both sides stay `at_least`. A clip gives
        its first frame, and a volume its middle slice.
        """
        file = self._index.images[index]
        pixels = read_pixels(file, at_least=at_least) if file else self.read(index, mask=False).image
        return pixels if pixels.ndim == 3 else pixels[len(pixels) // 2 if self.header(index).kind == "volume" else 0]

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        """Return one sample, as `Dataset.read` does.

        An image that cannot be read raises `DataError`. A mask that cannot be read, or has another size than its
        image, is left out with a logged warning; `read_mask` gives it as it is.
        """
        index = range(len(self))[index]
        if image:
            pixels = self._pixels(index)
            header = Header(pixels.shape[:2], pixels.dtype) if pixels.ndim == 3 else self.header(index)
            sample = self.outline(index, header).but(image=pixels)
        else:
            believed = self.trusts_stated_sizes and not mask and self._index.stated[index, 0]
            sample = self.outline(index, self._stated_header(index) if believed else self.header(index))
        found = self._fitting_mask(index, sample.boxes, sample.image.shape[:-1]) if mask else None
        if found is None:
            return sample
        return sample.but(mask=found.labels, mask_classes=found.classes, ignore_label=found.ignore_label)

    def outline(self, index: int, header: Header) -> Sample:
        """Return a sample's boxes and detections on a picture as `header` describes it, without pixels or mask."""
        size = header.extents[-2], header.extents[-1]
        return Sample(
            self.names[index],
            np.empty((*header.extents, 0), header.dtype),
            boxes=self._index.boxes.of(index, size),
            detections=self._index.detections.of(index, size),
            kind=header.kind,
            classes=self.classes,
        )

    def _pixels(self, index: int) -> NDArray[Any]:
        if file := self._index.images[index]:
            return read_pixels(file)
        extents = self.header(index).extents
        check_size(self.names[index], extents)
        return np.full((*extents, 3), _CANVAS_GREY, np.uint8)

    def read_mask(self, index: int, boxes: Boxes | None = None) -> Mask | None:
        """Return a sample's mask whatever its size, or raise `DataError`. `boxes` saves reading them again."""
        files = self.mask_files(index)
        if not files and not self._index.outlined[index]:
            return None
        boxes = self.read(index, image=False, mask=False).boxes if boxes is None else boxes
        chosen = None if self._ignore_label == "auto" else self._ignore_label
        if not files:
            extents = self.header(index).extents
            if len(extents) != 2 or (len(boxes) and not any(boxes.segments)):
                return None
            check_size(self.names[index], extents)
            return Mask(
                masks.paint(boxes, (extents[0], extents[1]), self._shift, self._top_label),
                self._painted_classes,
                chosen,
            )
        names = self._index.mask_names.get(folder_of(files[0].name), Names({}))
        labels, classes, _ = masks.read_mask(files, names.legend)
        counts = masks.label_counts(labels)
        if self._ignore_label == "auto" and len(files) == 1 and not classes:
            ignored = masks.suggests_ignore(counts)
            chosen = IGNORE if (self._others_ignore(files[0]) if ignored is None else ignored) else None
        # Mask labels that are all classes of the sample's own boxes are taken to be those classes.
        shared = counts.keys() - {0, chosen} <= set(boxes.labels.tolist()) and self._shift == 0
        return Mask(labels, classes or names.classes or (self.classes if shared else {}), chosen)

    def _fitting_mask(self, index: int, boxes: Boxes, extents: tuple[int, ...]) -> Mask | None:
        try:
            found = self.read_mask(index, boxes)
            if found is not None and found.labels.shape != extents:
                raise DataError(f"Its shape is {found.labels.shape}, and the image's {extents}.")
        except DataError as error:
            _log.warning("%s is read without its mask. %s", self.names[index], error)
            return None
        return found

    def _others_ignore(self, mask: File) -> bool:
        """Settle a mask of only 0 and 255 by what 255 means in most of its folder's other masks."""
        folder = folder_of(mask.name)
        if folder not in self._ignores_255:
            files = self._masks_by_folder[folder]
            votes = 0
            for each in files[:: -(-len(files) // _MASKS_CONSULTED)]:
                try:
                    verdict = masks.suggests_ignore(masks.label_counts(masks.read_mask((each,), {}).labels))
                except DataError:
                    continue
                votes += -1 if verdict is None else verdict
            self._ignores_255[folder] = votes > 0
        return self._ignores_255[folder]

    def _stated_header(self, index: int) -> Header:
        return Header(tuple(self._index.stated[index].tolist()), _BYTE)

    def _stated_sizes_hold(self) -> bool:
        stated = np.flatnonzero(self._index.stated[:, 0])
        for index in stated[:: len(stated) // _SPOT_CHECKS + 1].tolist():
            try:
                if self.header(index)[:2] != self._stated_header(index)[:2]:
                    return False
            except DataError:
                continue
        return len(stated) > 0
