"""A set of files, as a lazy sequence of samples."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.errors import DataError, Failure
from augscope.core.findings import Finding, some
from augscope.core.limits import MAX_CHANNELS
from augscope.core.progress import Progress, silent
from augscope.core.sample import Dataset, Sample, Split
from augscope.formats.images import read_header, read_pixels
from augscope.formats.images.header import Header, check_size
from augscope.formats.images.masks import Mask
from augscope.formats.index import BoxTable, Index, Rows
from augscope.formats.labels.label_sheet import place_text
from augscope.formats.masking import IgnoreLabel, MaskMaker
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File

_log = logging.getLogger("augscope")
_BYTE = np.dtype(np.uint8)
_CANVAS_GREY = 128
# In a larger dataset, the sizes that labels state are believed once a spread of them agree with their files.
_ALWAYS_CHECKED, _SPOT_CHECKS = 2000, 64


class FileDataset(Dataset):
    """The samples of a folder, a zip or a file, as `load_dataset` returns them.

    Attributes
    ----------
    root : Path
        The folder or zip that the samples' names are relative to.
    classes : mapping
        The names of box labels, where known.
    skeletons : mapping
        The keypoints of each box label that has any.
    summary : mapping of str to str
        How the dataset was read, as plain text under headings such as "Labels".
    findings : list of Finding
        What was met while the dataset was indexed. `augscope.checks` looks further.
    folders : tuple of Path
        The folders on disk whose subfolders were searched for its files.
    is_whole_folder : bool
        Whether every file under `root` belongs to the dataset.
    is_augmented : bool
        Whether a recipe made the dataset. Its boxes were then cut as boxes, and may be looser than their masks.
    """

    is_whole_folder = is_augmented = False
    folders: tuple[Path, ...] = ()

    def __init__(
        self, root: Path, index: Index, summary: Mapping[str, str], findings: list[Finding], ignore_label: IgnoreLabel
    ) -> None:
        self.root, self.classes, self.summary, self.findings = root, index.classes, summary, findings
        self._index, self.skeletons, self._masks = index, index.skeletons, MaskMaker(index, ignore_label)
        self._headers: dict[int, Header] = {}
        self._sizes: NDArray[np.int64] | None = None
        self.trusts_stated_sizes = len(self) > _ALWAYS_CHECKED and self._stated_sizes_hold()

    def __getstate__(self) -> dict[str, Any]:
        cached = "positions", "members"
        return {key: value for key, value in vars(self).copy().items() if key not in cached} | {"_headers": {}}

    def __repr__(self) -> str:
        return f"<FileDataset of {len(self)} samples from {self.root}>"

    @property
    def names(self) -> Sequence[str]:
        return self._index.names

    @property
    def splits(self) -> Sequence[Split | None]:
        return self._index.splits

    def only(self, split: str | None) -> FileDataset:
        """Return one split as a set of its own, with the whole dataset's classes; for None, the dataset itself."""
        if split is None:
            return self
        indices, part = self.indices_of(split), copy.copy(self)
        part._index, part._sizes = self._index.of_samples(indices), None
        part.findings = [each for each in self.findings if each.sample is None or each.sample in part.positions]
        part.summary = {**self.summary, "Split": f"only {split}: {len(indices):,} of these {len(self):,} images"}
        return part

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
        return len(self._index.boxes.table.sample) > 0

    @property
    def has_detections(self) -> bool:
        """Whether any sample has a detection."""
        return len(self._index.detections.table.sample) > 0

    @property
    def detection_sources(self) -> Sequence[str]:
        """The file that each number in ``detections.sources`` stands for."""
        return self._index.detection_sources

    @property
    def keypoint_count(self) -> int:
        """How many keypoints each object has room for; 0 in a dataset without any."""
        return self._index.boxes.keypoints

    @property
    def has_corners(self) -> bool:
        """Whether any object has a rotated box."""
        return self._index.boxes.rotated

    @property
    def has_masks(self) -> bool:
        """Whether any sample has a mask, from a file or painted from its objects."""
        return bool(self._index.masks) or bool(self._index.outlined.any())

    @property
    def channel_names(self) -> tuple[str, ...]:
        """What the images' channels are, where a dataset.json beside the masks says so."""
        return next((each.channel_names for each in self._index.mask_names.values() if each.channel_names), ())

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """For each sample, whether a label file speaks of it, if only to say that it has no object."""
        return self._index.label_files >= 0

    @property
    def stated_sizes(self) -> NDArray[np.int64]:
        """Each sample's height and width according to its labels, or 0."""
        return self._index.stated

    def fingerprint(self) -> str:
        """Return a digest of the samples' names, splits and labels, which is the same wherever they are stored."""
        index, masks = self._index, [file.name for files in self._index.masks.values() for file in files]
        named = [(names.classes, names.legend) for _, names in sorted(index.mask_names.items())]
        facts = [self.names, masks, self.all_classes, self._masks.ignore_label, self.splits, named, index.bands]
        digest = hashlib.sha256(json.dumps([*facts, repr(self.skeletons), repr(index.regions)]).encode())
        for rows in (index.boxes, index.detections):
            for column in (*rows.table, rows.extras.groups):
                digest.update(column.tobytes())
            for shape, detail in zip(rows.extras.shapes.tolist(), rows.extras.details.tolist(), strict=True):
                digest.update(shape if isinstance(shape, bytes) else repr(shape).encode())
                digest.update((detail.keypoints or b"") + repr(detail[1:3]).encode() if detail else b"")
        return digest.hexdigest()

    def rows(self, *, detections: bool = False) -> Rows:
        """Return the index of the labelled objects, or of the detections, with all that their files say of them."""
        return self._index.detections if detections else self._index.boxes

    def label_file(self, index: int) -> str | None:
        """Return the name of the file that a sample's labels are in, if any."""
        at = self._index.label_files[index]
        return self._index.origins[at].file if at >= 0 else None

    def own_numbers(self, index: int) -> Mapping[int, int]:
        """Return the numbers that a sample's label file gives those classes which have others in this dataset."""
        return self._index.own_numbers.get(self.label_file(index) or "", {})

    def places(
        self, index: int, rows: Sequence[int], *, detections: bool = False, keypoints: bool = False
    ) -> dict[str, str]:
        """Say where some of a sample's rows, or their `keypoints`, are written: for each file, "line 3, line 8"."""
        found: dict[str, list[str]] = {}
        table = self.rows(detections=detections)
        for row in (table.starts[index] + np.array(rows, np.intp)).tolist():
            lender = keypoints and table.extras.details[row] and table.extras.details[row].lender
            at, place = lender or (table.extras.origins[row], table.extras.places[row])
            file, noun = self._index.origins[at]
            found.setdefault(file, []).append(place_text(noun, int(place)))
        return {file: some(places, 5) for file, places in found.items()}

    def image_files(self, index: int) -> tuple[File, ...]:
        """Return all the files of a sample's image: none, one, or one for each channel."""
        file = self._index.images[index]
        return self._index.channel_files.get(range(len(self))[index], (file,) if file else ())

    def image_file(self, index: int) -> File | None:
        """Return a sample's image file, with `name`, `path`, `open` and `read_bytes`; None for a blank canvas."""
        return self._index.images[index]

    def mask_files(self, index: int) -> tuple[File, ...]:
        """Return a sample's mask files: none, one, or one for each object or class."""
        return self._index.masks.get(range(len(self))[index], ())

    def header(self, index: int) -> Header:
        """Return what a sample's image file says of itself."""
        if index not in self._headers:
            file = self._index.images[index]
            header = read_header(file) if file else self._stated_header(index)
            if (axis := self._band_axis(index, header.extents)) is not None and header.kind == "volume":
                extents, bands = header.extents[1:] if axis == 0 else header.extents[:2], header.extents[axis]
                guess = f"Its {bands} planes are read as the channels of one image, since its mask is flat."
                guess *= bands != self.declared_channels(index)
                header = header._replace(extents=extents, kind="image", affine=None, guess=guess)
            self._headers[index] = header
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
        """Return all the labelled boxes, or all the detections, as columns in pixels. Do not write to them."""
        rows = self.rows(detections=detections)
        if not rows.extras.relative.any():
            return rows.table
        scale = np.where(rows.extras.relative[:, None], self.sizes(progress)[:, [1, 0, 1, 0]][rows.table.sample], 1)
        return rows.table._replace(xyxy=rows.table.xyxy * scale)

    def preview(self, index: int, at_least: int = 256) -> NDArray[Any]:
        """Return an ``(H, W, C)`` image of a sample as cheaply as its format allows.

        A JPEG is decoded at a half, a quarter or an eighth of its size while both sides stay `at_least`. A clip gives
        its first frame, and a volume its middle slice.
        """
        pixels = self._pixels(index, at_least)
        return pixels if pixels.ndim == 3 else pixels[len(pixels) // 2 if self.header(index).kind == "volume" else 0]

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        """Return one sample, as `Dataset.read` does.

        An image that cannot be read raises `DataError`. A mask that cannot be read, or has another size than its
        image, is left out with a logged warning; `read_mask` gives it as it is.
        """
        index = range(len(self))[index]
        if image:
            pixels = self._pixels(index)
            is_plain = pixels.ndim == 3 and not self.names[index].lower().endswith((".nii", ".nii.gz"))
            header = Header(pixels.shape[:2], pixels.dtype) if is_plain else self.header(index)
            sample = self.outline(index, header).but(image=pixels)
        else:
            believed = self.trusts_stated_sizes and not mask and self._index.stated[index, 0]
            sample = self.outline(index, self._stated_header(index) if believed else self.header(index))
        found = self._fitting_mask(index, sample.boxes, sample.image.shape[:-1]) if mask else None
        if found is None:
            return sample
        return sample.but(mask=found.labels, mask_classes=found.classes, ignore_label=found.ignore_label)

    def outline(self, index: int, header: Header) -> Sample:
        """Return a sample's boxes and detections on an image as `header` describes it, without pixels or mask."""
        size = header.extents[-2], header.extents[-1]
        return Sample(
            self.names[index],
            np.empty((*header.extents, 0), header.dtype),
            boxes=self._index.boxes.of(index, size),
            detections=self._index.detections.of(index, size),
            kind=header.kind,
            classes=self.classes,
            split=self._index.splits[index],
            skeletons=self.skeletons,
            affine=header.affine,
            detection_sources=len(self.detection_sources) or 1,
        )

    def declared_channels(self, index: int) -> int:
        """Return how many channels data.yaml or dataset.json says that an image has; 0 where none does."""
        return self._index.bands.get(folder_of(file.name), 0) if (file := self._index.images[index]) else 0

    def _band_axis(self, index: int, extents: tuple[int, ...]) -> int | None:
        """Return the axis of what looks like a volume that is channels: as declared, or as a flat mask shows."""
        if len(extents) != 3:
            return None
        if (bands := self.declared_channels(index)) in (extents[0], extents[2]):
            return 0 if extents[0] == bands else 2
        file, masks = self._index.images[index], self.mask_files(index)
        if not (file and masks and file.suffix in (".tif", ".tiff", ".npy")):
            return None
        try:
            flat = read_header(masks[0]).extents
        except DataError:
            return None
        axis = 0 if flat == extents[1:] else 2 if flat == extents[:2] else None
        return axis if axis is not None and extents[axis] <= MAX_CHANNELS else None

    def _pixels(self, index: int, at_least: int | None = None) -> NDArray[Any]:
        files = self.image_files(index)
        if not files:
            extents = self.header(index).extents
            check_size(self.names[index], extents)
            return np.full((*extents, 3), _CANVAS_GREY, np.uint8)
        if len(files) > 1:
            header = self.header(index)
            check_size(files[0].name, header.extents, len(files) * header.dtype.itemsize)
            for file in files[1:]:
                if read_header(file).extents != header.extents:
                    raise DataError(f"{file.name} has another size than {files[0].name}, a channel of the same image.")
            return np.concatenate([read_pixels(file) for file in files], axis=-1)
        pixels = read_pixels(files[0], at_least=at_least)
        if (axis := self._band_axis(index, pixels.shape[:-1])) is not None and self.header(index).kind == "image":
            return np.ascontiguousarray(np.moveaxis(pixels, axis, 2)).reshape(*self.header(index).extents, -1)
        return pixels

    def read_mask(self, index: int, boxes: Boxes | None = None) -> Mask | None:
        """Return a sample's mask whatever its size, or raise `DataError`. `boxes` saves reading them again."""
        index = range(len(self))[index]
        files, rows = self.mask_files(index), self._index.boxes
        if not files and not self._index.outlined[index]:
            return None
        boxes = self.read(index, image=False, mask=False).boxes if boxes is None else boxes
        if files:
            return self._masks.read(files, boxes)
        extents = self.header(index).extents
        if len(extents) != 2 or (len(boxes) and not any(boxes.segments)):
            return None
        check_size(self.names[index], extents)
        layers = [detail.layer if detail else 0 for detail in rows.extras.details[rows.span(index)][boxes.rows]]
        return self._masks.paint(boxes, layers, self._index.regions.get(index, []), (extents[0], extents[1]))

    def mask_legend(self, index: int) -> Mapping[int, tuple[int, str]]:
        """Return the label and the name of each colour ``0xRRGGBB`` that is declared for a sample's mask."""
        names = self._index.mask_names.get(folder_of(files[0].name)) if (files := self.mask_files(index)) else None
        return names.legend if names else {}

    def _fitting_mask(self, index: int, boxes: Boxes, extents: tuple[int, ...]) -> Mask | None:
        try:
            found = self.read_mask(index, boxes)
            if found is not None and found.labels.shape != extents:
                raise DataError(f"Its shape is {found.labels.shape}, and the image's {extents}.")
        except DataError as error:
            _log.warning("%s is read without its mask. %s", self.names[index], error)
            return None
        return found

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
