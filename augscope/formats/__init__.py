"""Reading sets of images, masks and boxes from the files that people have. See docs/data.md."""

from augscope.core.progress import Progress
from augscope.formats.dataset import FileDataset
from augscope.formats.images.masks import label_counts
from augscope.formats.images.npy import read_array
from augscope.formats.index import BoxTable
from augscope.formats.labels.conventions import AmbiguousTable, Reading
from augscope.formats.loading import load_dataset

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
