"""What an image's header shows about the image and its labels."""

from __future__ import annotations

from collections.abc import Iterator

from augscope.checks.kinds import EXIF_ROTATION, IMAGE_SIZE, PARTLY_READ
from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.formats import FileDataset
from augscope.formats.labels.kinds import GUESS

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
        yield PARTLY_READ(header.note, sample=name, cause="The file holds more than one sample can.")
    if header.guess:
        yield GUESS(header.guess, sample=name, cause=f"A volume needs a mask of its own shape. {_AS_CHANNELS}")
    if _is_doubtful_stack(dataset, index) and dataset.label_file(index):
        message = f"It is read as a volume of {size_text(header.extents)}, not as an image with many channels."
        yield GUESS(message, sample=name, cause=_AS_CHANNELS)
    stated, size = tuple(dataset.stated_sizes[index].tolist()), header.extents[-2:]
    if not stated[0] or stated == size:
        return
    file = dataset.label_file(index)
    labels = f"The labels in {file}" if file else "The labels"
    facts = f"{labels} are for an image of {size_text(stated)}, but it is {size_text(size)}"
    if stated != size[::-1]:
        yield IMAGE_SIZE(f"{facts}.", sample=name, file=file)
    elif header.orientation >= 5:
        yield EXIF_ROTATION(f"{facts} once its EXIF rotation is applied.", sample=name, file=file)
    else:
        cause = "Width and height were swapped, or the image was rotated or lost its EXIF tag after it was labelled."
        yield IMAGE_SIZE(f"{facts}.", sample=name, cause=cause, file=file)
