"""Reading sets of images, masks and boxes from the files that people have. See docs/data.md."""

from augscope.formats.conventions import AmbiguousTable, Reading
from augscope.formats.dataset import FileDataset
from augscope.formats.files import Progress
from augscope.formats.index import BoxTable
from augscope.formats.loading import load_dataset
from augscope.formats.masks import label_counts
from augscope.formats.pictures.npy import read_array

__all__ = [
    "AmbiguousTable",
    "BoxTable",
    "FileDataset",
    "Progress",
    "Reading",
    "label_counts",
    "load_dataset",
    "read_array",
]
