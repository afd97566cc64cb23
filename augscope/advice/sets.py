"""Reading the training images and the field's, once each, into what the comparison needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from augscope.advice import images
from augscope.advice.images import Image, ValueRange
from augscope.advice.objects import ObjectPatches, objects_of, typical_sizes
from augscope.advice.properties import Digests, Measures
from augscope.core.errors import DataError, Failure
from augscope.core.progress import Progress
from augscope.core.sample import Dataset, Sample

MOST_TRAINING_IMAGES = 64
MOST_FIELD_IMAGES = 100
_FIRST_LOOK = 9


@dataclass
class ImageSet:
    """A sample of a set's images.

    Attributes
    ----------
    images : list of arrays
        At the working size, and cut down to a bounded number of pixels.
    previews : list of arrays
        Small copies of the whole images, in the same type.
    sizes : list of dict
        For each image, the typical size of each class in it.
    """

    names: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    previews: list[Image] = field(default_factory=list)
    sizes: list[dict[str, float]] = field(default_factory=list)
    patches: ObjectPatches = field(default_factory=ObjectPatches)

    def add(self, sample: Sample, image: Image) -> None:
        """Take in a sample, whose `image` has been brought to the working size."""
        boxes, names = objects_of(sample)
        self.names.append(sample.name)
        self.images.append(images.bounded(image))
        self.previews.append(images.preview(image))
        self.sizes.append(typical_sizes(boxes, names, sample.size))
        self.patches.add(image, boxes * image.shape[0] / sample.size[0], names)


@dataclass(frozen=True)
class ImageSets:
    """Both sets, alike in size, type and channels."""

    train: ImageSet
    field: ImageSet
    levels: ValueRange
    side: float
    failures: Sequence[Failure]

    def measure(self, some: Sequence[Image] | Iterator[Image]) -> Measures:
        """Measure the pixels of some such images."""
        return Digests.of(some).measures(self.levels)


def first_look(dataset: Dataset, indices: Sequence[int], progress: Progress) -> list[Sample]:
    """Read a few training images, which settle the working size and type."""
    failures: list[Failure] = []
    samples = list(images.frames_of(dataset, indices, _FIRST_LOOK, failures, progress, "Opening the training images"))
    if not samples:
        raise _nothing_read("training set", failures)
    return samples


def read_sets(
    train: tuple[Dataset, Sequence[int]],
    in_field: tuple[Dataset, Sequence[int]],
    examples: Sequence[Sample],
    zoom: float,
    progress: Progress,
) -> ImageSets:
    """Read a sample of each set, at `zoom` times the usual size of the `examples`."""
    side = zoom * float(np.median([max(sample.size) for sample in examples]))
    colours = [images.colours_only(sample.image) for sample in examples]
    example = max(colours, key=lambda image: (image.itemsize, image.shape[-1]))
    levels = ValueRange.of([image for image in colours if image.dtype == example.dtype])
    failures: list[Failure] = []
    sets = []
    for title, (dataset, indices), most in (
        ("training set", train, MOST_TRAINING_IMAGES),
        ("field", in_field, MOST_FIELD_IMAGES),
    ):
        found, earlier = ImageSet(), len(failures)
        for sample in images.frames_of(dataset, indices, most, failures, progress, f"Reading the {title}"):
            found.add(sample, images.like(images.at_side(images.colours_only(sample.image), side), example, levels))
        if not found.images:
            raise _nothing_read(title, failures[earlier:])
        sets.append(found)
    return ImageSets(sets[0], sets[1], levels, side, failures)


def _nothing_read(title: str, failures: Sequence[Failure]) -> DataError:
    return DataError(
        " ".join([f"The {title} has no image that can be read.", *(each.message for each in failures[:3])])
    )
