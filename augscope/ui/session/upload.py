"""One entry in the list of a visitor's files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from augscope.formats import FileDataset, images
from augscope.formats.predictions import names_no_image
from augscope.formats.storage.files import suffix_of
from augscope.formats.storage.tree import DataInput, Role

UploadRole = Role | Literal["prediction", "undecided"]


@dataclass(frozen=True, eq=False)
class Upload(DataInput):
    """A file, a zip or a folder, with all that the visitor has said of it. Its content never changes.

    Attributes
    ----------
    purpose : str
        Whether it is part of the visitor's dataset, holds predicted masks, or is left out until they say which.
    target : FileDataset or None
        The dataset that predictions are for; None for the visitor's own.
    """

    purpose: Literal["data", "prediction", "undecided"] = "data"
    target: FileDataset | None = None

    @property
    def is_data(self) -> bool:
        """Whether it is an input of the visitor's dataset."""
        return self.purpose == "data"

    @property
    def said(self) -> UploadRole:
        """What it is read as."""
        return self.role if self.purpose == "data" else self.purpose

    @property
    def is_picture(self) -> bool:
        """Whether it is one image, mask or prediction, by its name."""
        return suffix_of(self.name) in images.SUFFIXES and not self.is_bundle

    def means_the_same_as(self, other: Upload) -> bool:
        """Tell whether it would be read like another of its name and content. mask.png is for the image in view."""
        if (self.said, self.target) != (other.said, other.target):
            return False
        return self.beside == other.beside or not names_no_image(self.name)
