"""Ultralytics' own architectures as ONNX files. Their weights are random, so that nothing is downloaded."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import torch

# Left to itself, Ultralytics looks for the internet when it is imported, and installs packages when it exports.
with mock.patch.dict(os.environ, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false"):
    from ultralytics import RTDETR
    from ultralytics import YOLO as YOLO

PHOTOS = Path(__file__).parents[1] / "sample_data" / "photos" / "images"


def exported(
    architecture: str, folder: Path, *, size: int, bias: float = -11.0, mask_bias: float = 50, **options: Any
) -> Path:
    """Export a model whose scores vary from place to place. A higher `bias` gives more candidates."""
    torch.manual_seed(0)
    model: Any = (RTDETR if "detr" in architecture else YOLO)(f"{architecture}.yaml")
    network = model.model
    for name, parameter in network.model[-1].named_parameters():
        if "cv3" in name and name.endswith(".2.bias") and name.count(".") == 3:
            parameter.data.fill_(bias)
        elif "cv3" in name and name.endswith(".2.weight") and name.count(".") == 3 and "v9" in architecture:
            parameter.data.mul_(0.05)  # Or most of its scores would be exactly 1, and ties have no order.
        elif "cv2" in name and name.endswith(".2.bias") and "26" in architecture:
            parameter.data.fill_(8)  # Its distances are not bounded, and a negative one would flip a box.
        elif "cv4" in name and name.endswith(".2.bias") and model.task == "segment":
            parameter.data.fill_(mask_bias)  # Ultralytics drops a detection whose mask is empty.
    # Fresh weights let the signal fade to nothing. Statistics of real photos in the normalising layers keep it up.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    photos = [cv2.resize(cv2.imread(str(path)), (320, 320)) for path in sorted(PHOTOS.iterdir())]  # type: ignore[arg-type]
    with torch.no_grad():
        network.train()(torch.stack([torch.from_numpy(photo) for photo in photos]).permute(0, 3, 1, 2) / 255)
    network.names = {label: f"thing {label}" for label in range(network.yaml["nc"])}
    with contextlib.chdir(folder), contextlib.redirect_stdout(sys.stderr):
        return folder / model.export(format="onnx", imgsz=size, simplify=False, **options)
