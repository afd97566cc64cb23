"""One DICOM file, through pydicom: a flat image, or the frames of a volume or a clip."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import encaps, pixels, uid

from augscope.core.errors import DataError
from augscope.formats.images.header import Header, NotAnImage, check_channels, check_size

# pydicom has no decoder of its own for these, and scanners use them often.
_DECODERS: dict[str, Any] = {
    uid.JPEGLossless: imagecodecs.ljpeg_decode,
    uid.JPEGLosslessSV1: imagecodecs.ljpeg_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_TOMOGRAPHY = ("CT", "MR", "PT")
_AXIAL = (1, 0, 0, 0, 1, 0)
# DICOM's axes run to the left and the back, and NIfTI's to the right and the front.
_TO_NIFTI = np.diag([-1.0, -1.0, 1.0, 1.0])


class SlicePlane(NamedTuple):
    """Where a slice lies, in millimetres: its first pixel, and the steps to the next column and the next row."""

    position: NDArray[np.float64]
    across: NDArray[np.float64]
    down: NDArray[np.float64]

    @property
    def depth(self) -> float:
        """How far along its own normal the slice lies."""
        normal = np.cross(self.across, self.down)
        return float(self.position @ normal / np.linalg.norm(normal))


def header(stream: IO[bytes], name: str) -> Header:
    """Read a file's header."""
    return describe(read_tags(stream), name)


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Decode a file. Unless they are `labels`, its values are rescaled, and larger ones are always brighter."""
    tags = pydicom.dcmread(stream, force=True)
    head = describe(tags, name)
    if "TransferSyntaxUID" not in tags.file_meta:  # Old files have neither a preamble nor a group that says so.
        tags.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    count = _frame_count(tags)
    frames = _stored(tags).reshape(count, tags.Rows, tags.Columns, -1)
    if not labels:
        frames = _as_meant(frames, tags, head.dtype)
    if planes := _planes(tags):
        frames = frames[np.argsort([plane.depth for plane in planes])]
    return frames[0] if head.kind == "image" else frames


def read_tags(stream: IO[bytes]) -> pydicom.Dataset:
    """Read all that stands before the pixels."""
    return pydicom.dcmread(stream, stop_before_pixels=True, force=True)


def describe(tags: pydicom.Dataset, name: str) -> Header:
    """Return the header that some tags make."""
    kind = uid.UID(getattr(tags, "file_meta", {}).get("MediaStorageSOPClassUID", ""))
    if kind.type == "SOP Class" and "Image" not in kind.name and "Rows" not in tags:
        raise NotAnImage(f'{name} is DICOM of the kind "{kind.name.removesuffix(" Storage")}", which is not read.')
    if not all(tags.get(key) for key in ("Rows", "Columns", "BitsAllocated")):
        raise DataError(f"{name} is not a DICOM file with an image in it, or its header is damaged.")
    if tags.get("Modality") == "SEG":
        raise DataError(f"{name} is a DICOM segmentation, which is not read. Save it as NRRD or NIfTI.")
    count = _frame_count(tags)
    channels = int(tags.get("SamplesPerPixel", 1))
    size = int(tags.Rows), int(tags.Columns)
    check_channels(name, channels)
    check_size(name, (count, *size))
    dtype = _dtype(tags)
    check_size(name, (count, *size), channels * dtype.itemsize)
    syntax = getattr(tags, "file_meta", {}).get("TransferSyntaxUID")
    head = Header(size, dtype, lossy=syntax in _LOSSY, stored_channels=channels)
    if count == 1:
        return head
    head = head._replace(extents=(count, *size), kind="volume")
    if planes := _planes(tags):
        return stacked(head, sorted(planes, key=lambda plane: plane.depth))
    return head._replace(kind="clip") if channels == 3 or "FrameTime" in tags or "FrameTimeVector" in tags else head


def stacked(head: Header, planes: Sequence[SlicePlane]) -> Header:
    """Return the header of a volume whose slices are `planes`, in order, and otherwise like `head`."""
    affine = np.eye(4)
    affine[:3, 0] = planes[0].across
    affine[:3, 1] = planes[0].down
    affine[:3, 2] = (planes[-1].position - planes[0].position) / (len(planes) - 1)
    affine[:3, 3] = planes[0].position
    gaps = np.diff([plane.depth for plane in planes])
    note = ""
    if gaps.max() > 1.1 * gaps.min():
        note = (
            f"Its slices lie from {gaps.min():g} to {gaps.max():g} mm apart, so some may be missing. "
            "They are read as evenly spaced."
        )
    extents = len(planes), *head.extents[-2:]
    return head._replace(extents=extents, kind="volume", affine=_TO_NIFTI @ affine, note=note)


def plane_of(tags: pydicom.Dataset, frame: int = 0) -> SlicePlane | None:
    """Return where a frame lies, if the file says. Without an orientation, it is taken to be axial."""
    position = _of_frame(tags, frame, "PlanePositionSequence", "ImagePositionPatient") or _stand_in_position(tags)
    orientation = _of_frame(tags, frame, "PlaneOrientationSequence", "ImageOrientationPatient") or _AXIAL
    if not position:
        return None
    between_rows, between_columns = _of_frame(tags, frame, "PixelMeasuresSequence", "PixelSpacing") or (1, 1)
    along_row, along_column = np.array(orientation, np.float64).reshape(2, 3)
    plane = SlicePlane(np.array(position, np.float64), along_row * between_columns, along_column * between_rows)
    return plane if np.isfinite(plane).all() and np.cross(plane.across, plane.down).any() else None


def _stand_in_position(tags: pydicom.Dataset) -> list[float] | None:
    """Place a slice that has lost its position by its location along the scan, or else by its number."""
    depth = tags.get("SliceLocation")
    if depth is None and tags.get("Modality") in _TOMOGRAPHY and tags.get("InstanceNumber") is not None:
        depth = tags.InstanceNumber * float(tags.get("SpacingBetweenSlices") or tags.get("SliceThickness") or 1)
    if depth is None:
        return None
    along_row, along_column = np.array(tags.get("ImageOrientationPatient") or _AXIAL, np.float64).reshape(2, 3)
    return (np.cross(along_row, along_column) * float(depth)).tolist()


def _planes(tags: pydicom.Dataset) -> list[SlicePlane]:
    """Return the planes of a file's frames, if it has several and each has a place of its own."""
    count = _frame_count(tags)
    if count == 1 or "PerFrameFunctionalGroupsSequence" not in tags:
        return []
    planes = [plane for frame in range(count) if (plane := plane_of(tags, frame))]
    return planes if len({round(plane.depth, 3) for plane in planes}) == count else []


def _frame_count(tags: pydicom.Dataset) -> int:
    return int(tags.get("NumberOfFrames") or 1)


def _of_frame(tags: pydicom.Dataset, frame: int, group: str, key: str) -> Any:
    """Return a value that an enhanced file keeps for each frame or for all, and a plain file at its top."""
    own = tags.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for holder in (*own, *tags.get("SharedFunctionalGroupsSequence", [])):
        for item in holder.get(group, []):
            if key in item:
                return item.get(key)
    return tags.get(key)


def _rescalings(tags: pydicom.Dataset) -> list[tuple[float, float]]:
    """Return the slope and the intercept of each frame, or one pair for all."""
    count = len(tags.get("PerFrameFunctionalGroupsSequence", [])) or 1
    pairs = []
    for frame in range(count):
        slope = _of_frame(tags, frame, "PixelValueTransformationSequence", "RescaleSlope")
        intercept = _of_frame(tags, frame, "PixelValueTransformationSequence", "RescaleIntercept")
        pairs.append((float(slope or 1), float(intercept or 0)))
    return pairs


def _dtype(tags: pydicom.Dataset) -> np.dtype[Any]:
    if tags.get("PhotometricInterpretation") == "PALETTE COLOR":
        return np.dtype(np.uint8)
    if set(_rescalings(tags)) != {(1, 0)} or ("PixelRepresentation" not in tags and tags.BitsAllocated >= 32):
        return np.dtype(np.float32)
    return _stored_dtype(tags)


def _stored_dtype(tags: pydicom.Dataset) -> np.dtype[Any]:
    kind = "i" if tags.get("PixelRepresentation") == 1 else "u"
    return np.dtype(f"{kind}{max(tags.BitsAllocated // 8, 1)}")


def _stored(tags: pydicom.Dataset) -> NDArray[Any]:
    decoder = _DECODERS.get(tags.file_meta.TransferSyntaxUID)
    if decoder is None or tags.get("SamplesPerPixel", 1) > 1:
        stored = pixels.pixel_array(tags)
        return stored.astype(stored.dtype.newbyteorder("="), copy=False)
    encoded = encaps.generate_frames(tags.PixelData, number_of_frames=_frame_count(tags))
    stored = np.stack([decoder(frame) for frame in encoded]).astype(_stored_dtype(tags))
    unused_bits = tags.BitsAllocated - tags.BitsStored
    return stored << unused_bits >> unused_bits  # These codecs know no sign, so it is carried up.


def _as_meant(frames: NDArray[Any], tags: pydicom.Dataset, dtype: np.dtype[Any]) -> NDArray[Any]:
    photometric = tags.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        colours = pixels.apply_color_lut(frames[..., 0], tags)
        return (colours >> 8 if colours.dtype == np.uint16 else colours).astype(np.uint8)
    if photometric == "MONOCHROME1" and frames.dtype.kind == "u":
        frames = (2**tags.BitsStored - 1) - frames
    elif photometric == "MONOCHROME1":
        frames = -1 - frames
    frames = frames.astype(dtype, copy=False)
    if dtype.kind == "f":
        slopes, intercepts = np.array(_rescalings(tags), np.float32).T[..., None, None, None]
        return frames * slopes + intercepts
    return frames
