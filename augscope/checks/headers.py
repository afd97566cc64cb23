"""What an image's header shows about the image and its labels."""

from __future__ import annotations

from collections.abc import Iterator

from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.formats import FileDataset

BEFORE_ROTATION = "The labelling tool ignored the image's EXIF orientation, and showed it as it is stored."
_AS_CHANNELS = 'To settle that they are channels, write their number in data.yaml, as "channels: 6".'


def size_text(extents: tuple[int, ...]) -> str:
    """Write an image's size as width × height, and a volume's in the order of its axes."""
    return " × ".join(map(str, extents[::-1] if len(extents) == 2 else extents))


def _is_doubtful_stack(dataset: FileDataset, index: int) -> bool:
    """Tell whether an image is read as a volume though its file could as well hold a plane for each channel."""
    header, file = dataset.header(index), dataset.image_file(index)
    return header.kind == "volume" and header.affine is None and file is not None and ".nii" not in file.suffix


def check_header(dataset: FileDataset, index: int) -> Iterator[Finding]:
    """Report an unreadable header, a part that is left out, or another size than the labels state."""
    name = dataset.names[index]
    try:
        header = dataset.header(index)
    except DataError as error:
        yield unreadable(error, name)
        return
    if header.note:
        yield Finding(name, "partly_read", header.note, "The file holds more than one sample can.", fault=False)
    if header.guess:
        yield Finding(name, "guess", header.guess, f"A volume needs a mask of its own shape. {_AS_CHANNELS}", False)
    if _is_doubtful_stack(dataset, index) and dataset.label_file(index):
        message = f"It is read as a volume of {size_text(header.extents)}, not as an image with many channels."
        yield Finding(name, "guess", message, _AS_CHANNELS, fault=False)
    stated, size = tuple(dataset.stated_sizes[index].tolist()), header.extents[-2:]
    if not stated[0] or stated == size:
        return
    file = dataset.label_file(index)
    message = (
        f"The labels{f' in {file}' * bool(file)} are for an image of {size_text(stated)}, but it is {size_text(size)}."
    )
    if stated != size[::-1]:
        yield Finding(
            name, "image_size", message, "The image was resized or replaced after it was labelled.", file=file
        )
    elif header.orientation >= 5:
        yield Finding(
            name, "exif_rotation", f"{message[:-1]} once its EXIF rotation is applied.", BEFORE_ROTATION, file=file
        )
    else:
        cause = "Width and height were swapped, or the image was rotated or lost its EXIF tag after it was labelled."
        yield Finding(name, "image_size", message, cause, file=file)
