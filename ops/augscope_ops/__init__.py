"""Augmentation and suppression operators that give the results of NVIDIA DALI and TensorFlow, on CPU and GPU.

NumPy arrays run on the CPU and CuPy arrays on the GPU, and a result stays where its input was. Kernels are compiled
when they are first used.
"""

from . import compiling, devices, explain
from .color import adjust_color
from .crop import Crop, sample_distorted_bounding_box
from .degrading import compress_jpeg, downscale
from .displacing import displace
from .filtering import gaussian_blur, motion_blur
from .gridmask import grid_mask
from .paste import multi_paste
from .pixels import random_mask_pixel
from .resizing import resize
from .suppression import fuse_boxes, nms, nms_overlaps, nms_rotated, soft_nms
from .tones import add_noise, adjust_gamma
from .warping import warp

__all__ = [
    "Crop",
    "add_noise",
    "adjust_color",
    "adjust_gamma",
    "compiling",
    "compress_jpeg",
    "devices",
    "displace",
    "downscale",
    "explain",
    "fuse_boxes",
    "gaussian_blur",
    "grid_mask",
    "motion_blur",
    "multi_paste",
    "nms",
    "nms_overlaps",
    "nms_rotated",
    "random_mask_pixel",
    "resize",
    "sample_distorted_bounding_box",
    "soft_nms",
    "warp",
]
