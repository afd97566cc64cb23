"""A set of files, as a lazy sequence of samples."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.errors import DataError, Failure
from augscope.core.findings import UNREADABLE, some
from augscope.core.progress import Progress, as_progress
from augscope.core.sample import Dataset, Sample, Split
from augscope.formats.images import VOLUME_SUFFIXES
from augscope.formats.images.header import Header, check_size
from augscope.formats.images.masks import Mask
from augscope.formats.index import BoxTable, IndexedTree, LabelOrigin, ObjectRows
from augscope.formats.labels.label_sheet import place_text
from augscope.formats.masking import IgnoreLabel, MaskMaker
from augscope.formats.pairing.paths import folder_of
from augscope.formats.pixels import ImageReader
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree

_log = logging.getLogger("augscope")
# In a larger dataset, the sizes that labels state are believed once a spread of them agree with their files.
_ALWAYS_CHECKED, _SPOT_CHECKS = 2000, 64


class FileDataset(Dataset):
    """The samples of a folder, a zip or a file, as `load_dataset` returns them.

    Attributes
    ----------
    root : Path
        The folder or zip that the samples' names are relative to.
    classes : mapping
        The names of the classes of boxes and of whole images, where known.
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

    def __init__(self, tree: FileTree, indexed: IndexedTree, ignore_label: IgnoreLabel) -> None:
        self._tree = tree
        self._index, self.summary, self.findings = indexed
        self._images = ImageReader(self._index)
        self._masks = MaskMaker(self._index, ignore_label)
        self._sizes: NDArray[np.int64] | None = None
        self.root = tree.root
        self.folders = tree.searched_folders
        self.is_whole_folder = tree.alone is None
        self.is_augmented = tree.is_augmented
        self.classes = self._index.classes
        self.skeletons = self._index.skeletons
        self._is_labelled = bool(self._index.masks or self._index.image_labels or self._index.label_files.max() >= 0)
        self.trusts_stated_sizes = len(self) > _ALWAYS_CHECKED and self._stated_sizes_hold()

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is worked out on demand, which `only` must not inherit either."""
        return {name: value for name, value in vars(self).copy().items() if not hasattr(type(self), name)}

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
        indices = self.indices_of(split)
        part = copy.copy(self)
        part._index = self._index.of_samples(indices)
        part._images = ImageReader(part._index)
        part._sizes = None
        part.findings = [each for each in self.findings if each.sample is None or each.sample in part.positions]
        part.summary = {**self.summary, "Split": f"only {split}: {len(indices):,} of these {len(self):,} images"}
        return part

    @property
    def image_ids(self) -> Sequence[int | str | None]:
        """Each sample's COCO image id, or None."""
        return self._index.ids

    @property
    def all_classes(self) -> dict[int, str]:
        """Every class of boxes or of whole images that is named or in use, with its name or else its number."""
        return {label: str(label) for label in self._index.labels_in_use()} | dict(self.classes)

    @cached_property
    def image_labels(self) -> Sequence[tuple[int, ...]]:
        """The classes of each whole image."""
        return [self._index.image_labels.get(at, ()) for at in range(len(self))]

    @property
    def has_image_labels(self) -> bool:
        """Whether any whole image has a class."""
        return any(self._index.image_labels.values())

    @cached_property
    def files(self) -> Mapping[str, File]:
        """Every file that was listed, by the name that findings call it."""
        return {file.name: file for branch in self._tree.branches for file in branch.files}

    @property
    def origins(self) -> Sequence[LabelOrigin]:
        """The label files that are used, as `ObjectRows.extras.origins` counts them."""
        return self._index.origins

    @property
    def split_lists(self) -> Sequence[str]:
        """The names of the files that list the images of a split."""
        return self._index.split_lists

    @property
    def name_lists(self) -> Sequence[str]:
        """The names of the files that may name classes, such as data.yaml."""
        return [file.name for branch in self._tree.branches for file in branch.descriptions]

    @property
    def unread(self) -> list[Failure]:
        """The label files that could not be read, each with its sample's name if it has one."""
        return [Failure(each.sample or "", each.message) for each in self.findings if each.kind == UNREADABLE.key]

    @property
    def labels_unread(self) -> NDArray[np.bool_]:
        """For each sample, whether it has no labels since a file that may hold them could not be read."""
        return self._index.unread

    @cached_property
    def unmentioned(self) -> NDArray[np.bool_]:
        """For each sample, whether it lacks what the dataset has: labelled objects, or else masks or classes."""
        known = self.labelled.copy()
        if not self.has_boxes:
            known[list(self._index.masks)] = True
        return ~known if self._is_labelled else np.zeros_like(known)

    @cached_property
    def unknown_labels(self) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.unmentioned | self.labels_unread).tolist())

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
    def mask_regions(self) -> Mapping[str, tuple[int, ...]]:
        """nnU-Net's regions, each with its labels, where a dataset.json beside the masks declares any."""
        return next((each.regions for each in self._index.mask_names.values() if each.regions), {})

    @property
    def regions_class_order(self) -> tuple[int, ...]:
        """The label that each of the `mask_regions` is painted with."""
        return next((each.regions_class_order for each in self._index.mask_names.values() if each.regions), ())

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        """For each sample, whether a label file speaks of it, if only to say that it has no object.

        In a dataset without objects, a class of the whole image counts too.
        """
        labelled = self._index.label_files >= 0
        if not self.has_boxes:
            labelled[list(self._index.image_labels)] = True
        return labelled

    @property
    def stated_sizes(self) -> NDArray[np.int64]:
        """Each sample's height and width according to its labels, or 0."""
        return self._index.stated

    def fingerprint(self) -> str:
        """Return a digest of the samples' names, splits and labels, which is the same wherever they are stored."""
        index = self._index
        masks = [file.name for files in index.masks.values() for file in files]
        named = [(names.classes, names.legend) for _, names in sorted(index.mask_names.items())]
        facts = [self.names, masks, self.all_classes, self._masks.ignore_label, self.splits, named, index.bands]
        digest = hashlib.sha256(json.dumps([*facts, repr(self.skeletons), repr(index.regions)]).encode())
        if index.image_labels:
            digest.update(json.dumps(self.image_labels).encode())
        for rows in (index.boxes, index.detections):
            for column in (*rows.table, rows.extras.groups):
                digest.update(column.tobytes())
            for shape, detail in zip(rows.extras.shapes.tolist(), rows.extras.details.tolist(), strict=True):
                digest.update(shape if isinstance(shape, bytes) else repr(shape).encode())
                if detail:
                    digest.update((detail.keypoints or b"") + repr((detail.corners, detail.layer)).encode())
        return digest.hexdigest()

    def rows(self, *, detections: bool = False) -> ObjectRows:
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
            at, place = table.extras.origins[row], table.extras.places[row]
            detail = table.extras.details[row]
            if keypoints and detail and detail.lender:
                at, place = detail.lender
            origin = self._index.origins[at]
            found.setdefault(origin.file, []).append(place_text(origin.noun, int(place)))
        return {file: some(places, 5) for file, places in found.items()}

    def image_files(self, index: int) -> tuple[File, ...]:
        """Return all the files of a sample's image: none, one, or one for each channel or slice."""
        return self._images.files(range(len(self))[index])

    def turn_of(self, index: int) -> int:
        """Return the turn in which a sample's image arrived. It is 0 in a dataset from one path."""
        file = self._index.images[index]
        return self._tree.turn_of(file.name) if file else 0

    def channel_files(self, index: int) -> tuple[File, ...]:
        """Return the files of a sample's channels, if it has one for each."""
        return self._index.channel_files.get(range(len(self))[index], ())

    def image_file(self, index: int) -> File | None:
        """Return a sample's image file, with `name`, `path`, `open` and `read_bytes`; None for a blank canvas."""
        return self._index.images[index]

    def has_mask(self, index: int) -> bool:
        """Tell whether a sample has a mask, from a file or painted from its objects."""
        return bool(self.mask_files(index) or self._index.outlined[index])

    def mask_files(self, index: int) -> tuple[File, ...]:
        """Return a sample's mask files: none, one, or one for each object or class."""
        return self._index.masks.get(range(len(self))[index], ())

    def header(self, index: int) -> Header:
        """Return what a sample's image file says of itself."""
        return self._images.header(range(len(self))[index])

    def sizes(self, progress: Progress | None = None) -> NDArray[np.int64]:
        """Return every sample's height and width, 0 where its image cannot be read. The first call may read headers."""
        if self._sizes is None:
            report = as_progress(progress)
            sizes = self._index.stated.copy()
            unknown = np.flatnonzero((sizes[:, 0] == 0) | (not self.trusts_stated_sizes)).tolist()
            for done, index in enumerate(unknown):
                if done % 256 == 0:
                    report(done, len(unknown), "Reading image sizes")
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
        pixels = self._images.pixels(range(len(self))[index], at_least)
        if pixels.ndim == 3:
            return pixels
        return pixels[len(pixels) // 2 if self.header(index).kind == "volume" else 0]

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        """Return one sample, as `Dataset.read` does.

        An image or a mask that cannot be decoded raises `DataError`. A mask of another size than its image is left
        out with a logged warning; `read_mask` gives it as it is.
        """
        index = range(len(self))[index]
        if image:
            pixels = self._images.pixels(index)
            is_plain = pixels.ndim == 3 and not self.names[index].lower().endswith((".nii", ".nii.gz"))
            header = Header(pixels.shape[:2], pixels.dtype) if is_plain else self.header(index)
            sample = self.outline(index, header).but(image=pixels)
        else:
            believed = self.trusts_stated_sizes and not mask and self._index.stated[index, 0]
            sample = self.outline(index, self._images.stated_header(index) if believed else self.header(index))
        found = self.read_mask(index, sample.boxes) if mask else None
        if found is None:
            return sample
        if found.labels.shape != sample.image.shape[:-1]:
            message = "%s is read without its mask. Its shape is %s, and the image's %s."
            _log.warning(message, sample.name, found.labels.shape, sample.image.shape[:-1])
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
            image_labels=self._index.image_labels.get(index, ()),
            labels_known=index not in self.unknown_labels,
        )

    def declared_channels(self, index: int) -> int:
        """Return how many channels data.yaml or dataset.json says that an image has; 0 where none does."""
        return self._images.declared_channels(index)

    def read_mask(self, index: int, boxes: Boxes | None = None) -> Mask | None:
        """Return a sample's mask whatever its size, or raise `DataError`. `boxes` saves reading them again."""
        index = range(len(self))[index]
        if not self.has_mask(index):
            return None
        files = self.mask_files(index)
        boxes = self.read(index, image=False, mask=False).boxes if boxes is None else boxes
        if files:
            return self._masks.read(files, boxes, self.header(index) if files[0].suffix in VOLUME_SUFFIXES else None)
        extents = self.header(index).extents
        if len(extents) != 2 or (len(boxes) and not any(boxes.segments)):
            return None
        check_size(self.names[index], extents)
        rows = self._index.boxes
        layers = [detail.layer if detail else 0 for detail in rows.extras.details[rows.span(index)][boxes.rows]]
        return self._masks.paint(boxes, layers, self._index.regions.get(index, []), (extents[0], extents[1]))

    def mask_legend(self, index: int) -> Mapping[int, tuple[int, str]]:
        """Return the label and the name of each colour ``0xRRGGBB`` that is declared for a sample's mask."""
        names = self._index.mask_names.get(folder_of(files[0].name)) if (files := self.mask_files(index)) else None
        return names.legend if names else {}

    def _stated_sizes_hold(self) -> bool:
        stated = np.flatnonzero(self._index.stated[:, 0])
        for index in stated[:: len(stated) // _SPOT_CHECKS + 1].tolist():
            try:
                header = self.header(index)
            except DataError:  # The check of the pixels reports it.
                continue
            if header.extents != self._images.stated_header(index).extents or header.dtype != np.uint8:
                return False
        return len(stated) > 0
