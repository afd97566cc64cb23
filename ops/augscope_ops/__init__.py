"""Augmentation and suppression operators that give the results of NVIDIA DALI and TensorFlow, on CPU and GPU.

NumPy arrays run on the CPU and CuPy arrays on the GPU, and a result stays where its input was. Kernels are compiled
when they are first used.
"""

from . import compiling, devices, explain
from .color import adjust_color
from .crop import Crop, sample_distorted_bounding_box
from .gridmask import grid_mask
from .paste import multi_paste
from .pixels import random_mask_pixel
from .suppression import fuse_boxes, nms, nms_overlaps, nms_rotated, soft_nms
from .warping import warp

__all__ = [
    "Crop",
    "adjust_color",
    "compiling",
    "devices",
    "explain",
    "fuse_boxes",
    "grid_mask",
    "multi_paste",
    "nms",
    "nms_overlaps",
    "nms_rotated",
    "random_mask_pixel",
    "sample_distorted_bounding_box",
    "soft_nms",
    "warp",
]
