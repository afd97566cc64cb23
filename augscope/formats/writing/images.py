"""Images and masks as files that keep their type, their depth and their labels."""

from __future__ import annotations

import gzip
import io
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Kind, Sample

JPEG_QUALITY = 95
_LONGEST_JPEG_SIDE = 65_500
_LONGEST_PNG_SIDE = 1_000_000


def is_colour(label: int, name: str) -> bool:
    """Tell whether a mask label is a colour that no legend named."""
    return name == f"#{label:06x}"


@dataclass(frozen=True, eq=False)
class PictureFile:
    """Pixels, ``(H, W, C)`` or ``(F, H, W, C)``, to be saved.

    A `lossy` file is a JPEG where that can hold them. A `paged` one has four bands as TIFF pages, and not as colour.
    """

    pixels: NDArray[Any]
    kind: Kind
    lossy: bool = False
    affine: NDArray[np.float64] | None = None
    paged: bool = False

    @classmethod
    def of_image(cls, sample: Sample, *, lossy: bool = False) -> PictureFile:
        """Return the file of a sample's image."""
        return cls(sample.image, sample.kind, lossy, sample.affine)

    @classmethod
    def of_mask(cls, sample: Sample) -> PictureFile | None:
        """Return the file of a sample's mask, if it has one. Labels that stand for colours are those colours again."""
        mask, names = sample.mask, sample.mask_classes
        if mask is None:
            return None
        if mask.ndim == 2 and names and all(is_colour(label, name) for label, name in names.items()):
            return cls((mask[..., None] >> np.array([16, 8, 0], np.int32)).astype(np.uint8), "image")
        if mask.dtype not in (np.uint8, np.uint16) and mask.min() >= 0 and mask.max() < 2**16:
            mask = mask.astype(np.uint16)
        return cls(mask[..., None], "image" if mask.ndim == 2 else "volume", affine=sample.affine)

    @property
    def suffix(self) -> str:
        """The extension of the commonest format that can hold the pixels."""
        dtype, channels, side = self.pixels.dtype, self.pixels.shape[-1], max(self.pixels.shape)
        if self.affine is not None and self.kind == "volume":
            return ".nii.gz"
        if self.kind != "image":
            return ".npy" if self.kind == "clip" else ".tif"
        if self.lossy and dtype == np.uint8 and channels in (1, 3) and side <= _LONGEST_JPEG_SIDE:
            return ".jpg"
        fits_png = dtype in (np.uint8, np.uint16) and side <= _LONGEST_PNG_SIDE
        return ".png" if fits_png and (channels == 1 or self._is_colour) else ".tif"

    @property
    def _is_colour(self) -> bool:
        channels = self.pixels.shape[-1]
        return channels == 3 or (channels == 4 and not self.paged)

    def content(self) -> bytes:
        """Encode the file."""
        shape, suffix, stream = self.pixels.shape, self.suffix, io.BytesIO()
        grey = shape[-1] == 1
        pixels = self.pixels.ravel().reshape(shape[:-1] if grey else shape)  # the encoders take only the usual strides
        if suffix == ".jpg":
            subsampling = None if grey else "420"
            return bytes(imagecodecs.jpeg8_encode(pixels, JPEG_QUALITY, subsampling=subsampling, optimize=False))
        if suffix == ".png":  # OpenCV's settings, which favour speed
            fast = imagecodecs.PNG.STRATEGY.RLE, imagecodecs.PNG.FILTER.SUB
            room = 2 * pixels.nbytes + 1024 + 2 * len(pixels)  # by its own guess, narrow noise would not fit
            return bytes(imagecodecs.png_encode(pixels, 1, strategy=fast[0], filter=fast[1], out=room))
        if suffix == ".nii.gz":
            return self._nifti(pixels)
        if suffix == ".npy":
            np.save(stream, self.pixels)
        else:
            import tifffile

            axes = "ZYX" if self.kind == "volume" else "YX"
            colour = self._is_colour
            if colour:
                axes += "S"
            elif not grey:  # A page for each channel, which is the form that OpenCV and so Ultralytics can read.
                axes, pixels = axes.replace("Y", "CY"), np.moveaxis(pixels, -1, -3)
            options: dict[str, Any] = {"photometric": "rgb" if colour else "minisblack", "metadata": {"axes": axes}}
            if colour and shape[-1] == 4:  # OpenCV would multiply the colours by a band that is called alpha.
                options["extrasamples"] = ["unspecified"]
            tifffile.imwrite(stream, pixels, compression="zlib", **options)
        return stream.getvalue()

    def _nifti(self, voxels: NDArray[Any]) -> bytes:
        """Axes keep their order, so NIfTI's first is the slice. Channels are its fourth."""
        import nibabel

        assert self.affine is not None
        stored = {"bool": "uint8", "float16": "float32"}.get(voxels.dtype.name, voxels.dtype.name)
        version = nibabel.Nifti1Image if max(voxels.shape) < 2**15 else nibabel.Nifti2Image
        volume = version(voxels.astype(stored, copy=False), self.affine[:, [2, 1, 0, 3]], dtype=stored)
        volume.header.set_xyzt_units("mm")
        return gzip.compress(volume.to_bytes(), 1, mtime=0)
