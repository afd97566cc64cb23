"""Models in ONNX files: detectors, and Ultralytics' classifiers and semantic segmenters."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augscope.core.boxes import Boxes, clip
from augscope.core.findings import FindingKind
from augscope.formats.storage.files import File
from augscope.formats.writing.bands import is_stored_as_colour
from augscope.interop.detectors.base import Detector, ModelError, ModelOutput
from augscope.interop.detectors.layouts import KNOWN, OutputLayout, main_outputs, recognise, recognise_detr
from augscope.interop.detectors.masks import PrototypeMask
from augscope.interop.detectors.onnx_network import OTHERWISE, OnnxNetwork

END_TO_END = FindingKind("model_end_to_end", "a model gives final boxes", fault=False)
BOXES_ONLY = FindingKind("model_boxes_only", "a model's masks or keypoints are not kept", fault=False)


def load_onnx(path: Path, score_threshold: float, size: int | None, masks: bool) -> Detector:
    """Open an ONNX file as the kind of model that it says it is."""
    network = OnnxNetwork(path, size)
    if network.facts.get("task") == "classify":
        return OnnxClassifier(network)
    if network.facts.get("task") == "semantic":
        return OnnxSegmenter(network)
    return OnnxDetector(network, score_threshold, masks)


class OnnxModel(Detector):
    """What the kinds of ONNX model share."""

    def __init__(self, network: OnnxNetwork) -> None:
        super().__init__(network.path.name)
        self._network = network
        self.classes = network.classes

    def fingerprint(self) -> str:
        with self._network.path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {self._network.size.tolist()}"

    def in_trained_order(self, image: NDArray[Any], file: File | None) -> NDArray[Any]:
        """Ultralytics turns OpenCV's BGR into RGB only where there are three channels, so a fourth leaves it BGR."""
        if file and image.shape[-1] == self._network.channels == 4 and is_stored_as_colour(file):
            return image[..., [2, 1, 0, 3]]
        return image


class OnnxDetector(OnnxModel):
    """Letterboxes an image as Ultralytics does, runs the model, and undoes the letterbox."""

    def __init__(self, network: OnnxNetwork, score_threshold: float, masks: bool) -> None:
        super().__init__(network)
        self._threshold = score_threshold
        self._keeps_masks = masks
        outputs = network.run(network.blank())  # A file need not state its outputs' shapes.
        self._layout = self._find_layout(outputs)
        self.class_count = self._layout.classes
        has_masks = main_outputs(outputs)[1] is not None
        if masks and not has_masks:
            raise ModelError(f"{self.name} is no segmentation model, so it has no masks to keep.")
        self.is_final = self._layout.family in ("end-to-end", "queries")
        if self.is_final:
            message = f"{self.name} is end-to-end: it gives its final boxes, with little left to suppress."
            self.findings.append(END_TO_END(message))
        if has_masks and not masks:
            message = f"Only the boxes of {self.name} are kept. For its masks, use detect --keep-masks."
            self.findings.append(BOXES_ONLY(message))
        if network.facts.get("task") == "pose":
            self.findings.append(BOXES_ONLY(f"Only the boxes of {self.name} are kept, and not its keypoints."))

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self._threshold} {self._keeps_masks}"

    def predict(self, image: NDArray[Any]) -> ModelOutput:
        height, width = image.shape[:2]
        # RT-DETR, whose boxes are relative, is trained on stretched images.
        canvas, start, extent = self._network.letterboxed(image, stretch=self._layout.is_relative)
        output, prototypes = main_outputs(self._network.run(canvas))
        assert output is not None
        found = self._layout.decode(output, self._threshold)
        gain = np.divide(1 if self._layout.is_relative else extent, (width, height))
        xyxy = ((found.xyxy.reshape(-1, 2, 2) - start) / gain).reshape(-1, 4)
        corners = None if found.corners is None else (found.corners - start) / gain
        masks = None
        if self._keeps_masks and prototypes is not None:
            inside = clip(np.nan_to_num(xyxy), (0, 0, width, height))
            weights = (output.T if self._layout.family == "v8" else output)[found.rows, -len(prototypes) :]
            shrink = np.divide(prototypes.shape[:0:-1], canvas.shape[1::-1])
            masks = [
                PrototypeMask(own, prototypes, box, gain * shrink, shrink * start)
                for own, box in zip(weights, inside, strict=True)
            ]
        return ModelOutput(Boxes.of(xyxy, found.labels, found.scores, segments=masks, corners=corners))

    def _find_layout(self, outputs: list[NDArray[Any]]) -> OutputLayout:
        facts = self._network.facts
        output, prototypes = main_outputs(outputs)
        classes = len(self.classes) or None
        layout = None
        if output is not None and all(len(each) == self._network.batch for each in outputs):
            extra = 0 if prototypes is None else len(prototypes)
            if facts.get("task") == "pose":
                extra += int(np.prod(facts.get("kpt_shape", 0)))
            options = facts.get("args")
            is_final = facts.get("end2end") is True or (isinstance(options, dict) and options.get("nms") is True)
            size = tuple(self._network.size.tolist())
            layout = recognise(output, size, classes, extra, rotated=facts.get("task") == "obb", end_to_end=is_final)
            # A description holds the user's paths, so it is believed only where the output is no YOLO's.
            if layout is None and re.search(r"rt-?detr", str(facts.get("head") or facts.get("description")), re.I):
                layout = recognise_detr(output, classes)
        if layout is None:
            shapes = ", ".join(str(each.shape) for each in outputs)
            named = f"It names {classes} classes" if classes else "It names no classes"
            known = f"{KNOWN} Boxes must be in pixels, and scores from 0 to 1."
            raise ModelError(f"{self.name} has an unknown output layout: {shapes}. {named}. {known} {OTHERWISE}")
        return layout


class OnnxClassifier(OnnxModel):
    """Scales an image until it covers the input, and classifies its middle, as Ultralytics does."""

    def predict(self, image: NDArray[Any]) -> ModelOutput:
        image = self._network.as_bytes(image)
        size = self._network.size
        own = np.array(image.shape[:2])
        covering = np.maximum(own * (size / own).max(), size).astype(int) if size[0] == size[1] else size
        top, left = np.rint((covering - size) / 2).astype(int)
        canvas = self._network.blank()
        planes = [
            Image.fromarray(plane).resize(covering[::-1].tolist(), Image.Resampling.BILINEAR)
            for plane in np.moveaxis(image, -1, 0)
        ]
        canvas[:] = np.dstack([np.asarray(plane) for plane in planes])[top : top + size[0], left : left + size[1]]
        scores = self._network.run(canvas)[0][0]
        self.class_count = scores.size
        return ModelOutput(image_label=int(scores.argmax()))


class OnnxSegmenter(OnnxModel):
    """Letterboxes an image, and takes the model's label for each of its pixels."""

    def predict(self, image: NDArray[Any]) -> ModelOutput:
        canvas, (left, top), (width, height) = self._network.letterboxed(image)
        output = self._network.run(canvas)[0][0]
        if output.ndim == 3:
            output = output.argmax(0) if len(output) > 1 else output[0] > 0
        labels = cv2.resize(output.astype(np.int32), canvas.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        inside = labels[top : top + height, left : left + width]
        mask = cv2.resize(inside, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return ModelOutput(mask=mask > 0 if len(self.classes) == 1 else mask)
