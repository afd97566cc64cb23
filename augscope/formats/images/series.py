"""DICOM series: the files in one folder that are the slices of one volume."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding, FindingKind, counted
from augscope.core.memory import room_for
from augscope.formats import images
from augscope.formats.images.header import Header, NotAnImage, check_size
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.storage.files import File, blaming

if TYPE_CHECKING:
    from augscope.formats.images.dicom import SlicePlane

UNSTACKED = FindingKind(
    "unstacked_series",
    "the files of a DICOM series are read as flat images",
    fault=False,
    cause="The series has several volumes, or copies of some slices. Put each volume in a folder of its own.",
)

# What tells apart the volumes of a series that passes over one place several times.
_PASSES = ("TemporalPositionIdentifier", "EchoNumbers", "AcquisitionNumber", "DiffusionBValue", "TriggerTime")


class _Slice(NamedTuple):
    file: File
    header: Header
    plane: SlicePlane | None
    series: Hashable
    passes: tuple[str, ...]


def is_dicom(file: File) -> bool:
    """Tell by its first bytes whether a file is DICOM. Scanners often give them no extension."""
    with blaming(file.name), file.open() as stream:
        return stream.read(132)[128:] == b"DICM"


def find_series(pictures: Iterable[File], findings: list[Finding]) -> tuple[dict[File, tuple[File, ...]], set[File]]:
    """Return, by its first slice, the files of each volume in order. Also return those that hold no image.

    A file that cannot be read belongs to none. It stays an image of its own, which is a fault when it is checked.
    """
    groups = defaultdict(list)
    no_images = set()
    for file in pictures:
        if file.suffix in images.DICOM_SUFFIXES or file.suffix not in images.SUFFIXES:
            try:
                found = _slice(file)
            except NotAnImage as error:
                findings.append(UNUSED_FILE(str(error), cause="Scanners save it beside their images.", file=file.name))
                no_images.add(file)
                continue
            except DataError:
                continue
            if found.plane is not None and found.header.kind == "image":
                groups[file.source, file.name.rpartition("/")[0], found.series].append(found)
    volumes = {}
    for slices in groups.values():
        stacks = _stacks(slices)
        if not stacks:
            name = slices[0].file.name
            message = f"{counted(len(slices), 'file')} of the series of {name} share places, and are read one by one."
            findings.append(UNSTACKED(message, file=name))
        for stack in stacks:
            files = tuple(each.file for each in sorted(stack, key=_depth))
            if len(files) > 1:
                volumes[files[0]] = files
    return volumes, no_images


def read_header(files: Sequence[File]) -> Header:
    """Return the header of a volume from `find_series`."""
    slices = [_slice(file) for file in files]
    planes = [each.plane for each in slices if each.plane is not None]
    if len(planes) < len(files):
        raise DataError(f"A slice beside {files[0].name} has changed, and no longer says where it lies.")
    dtype = np.result_type(*{each.header.dtype for each in slices})
    head = images.decoder_named("dicom", files[0].name).stacked(slices[0].header._replace(dtype=dtype), planes)
    check_size(files[0].name, head.extents, (head.stored_channels or 1) * dtype.itemsize)
    return head


def read_pixels(files: Sequence[File], *, labels: bool = False) -> NDArray[Any]:
    """Return such a volume as ``(F, H, W, C)``. Each slice is rescaled as its own file says."""
    head = read_header(files)
    first = images.read_pixels(files[0], labels=labels)
    with room_for(len(files) * first.size * head.dtype.itemsize, files[0].name):
        volume = np.empty((len(files), *first.shape), head.dtype)
        for at, file in enumerate(files):
            with blaming(file.name):
                volume[at] = images.read_pixels(file, labels=labels) if at else first
    return volume


def _slice(file: File) -> _Slice:
    dicom = images.decoder_named("dicom", file.name)
    with blaming(file.name), file.open() as stream:
        tags = dicom.read_tags(stream)
        head = dicom.describe(tags, file.name)
        # A scout image that lies across the slices may share their series.
        orientation = tuple(round(float(value), 2) for value in tags.get("ImageOrientationPatient") or ())
        series = str(tags.get("SeriesInstanceUID") or file.name), orientation, head.extents
        return _Slice(file, head, dicom.plane_of(tags), series, tuple(str(tags.get(key)) for key in _PASSES))


def _depth(found: _Slice) -> float:
    return round(found.plane.depth, 3) if found.plane else 0


def _stacks(slices: list[_Slice]) -> list[list[_Slice]]:
    """Split a series so that no two slices of a part lie in one place; into nothing if that cannot be done."""
    if _are_apart(slices):
        return [slices]
    for key in range(len(_PASSES)):
        parts = defaultdict(list)
        for each in slices:
            parts[each.passes[key]].append(each)
        if all(map(_are_apart, parts.values())):
            return list(parts.values())
    return []


def _are_apart(slices: list[_Slice]) -> bool:
    return len(set(map(_depth, slices))) == len(slices)
