"""A detector in an ONNX file, run by ONNX Runtime."""

from __future__ import annotations

import ast
import math
import os
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, clip
from augscope.core.errors import DataError
from augscope.core.findings import FindingKind
from augscope.core.limits import MAX_PIXELS
from augscope.interop.detectors.base import Detector, ModelError, ModelOutput
from augscope.interop.detectors.layouts import KNOWN, Layout, recognise, recognise_detr
from augscope.interop.detectors.masks import PrototypeMask

END_TO_END = FindingKind("model_end_to_end", "a model gives final boxes", fault=False)
BOXES_ONLY = FindingKind("model_boxes_only", "a model's masks or keypoints are not kept", fault=False)

_PADDING, _USUAL_SIZE, _USUAL_STRIDE = 114, 640, 32
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class OnnxDetector(Detector):
    """Letterboxes an image as Ultralytics does, runs the model, and undoes the letterbox."""

    def __init__(self, path: Path, score_threshold: float, size: int | None = None, masks: bool = False) -> None:
        super().__init__(path.name)
        self._threshold, self._session = score_threshold, _open(path)
        facts = {key: _literal(text) for key, text in self._session.get_modelmeta().custom_metadata_map.items()}
        names = facts.get("names")
        pairs = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
        self.classes = {int(label): str(name) for label, name in pairs if str(label).isdecimal()}
        self._read_input(facts, size)
        self._input_room: NDArray[Any] = np.zeros(0)
        self._layout, self._keeps_masks = self._find_layout(facts), masks
        has_masks = facts.get("task") == "segment" and len(self._session.get_outputs()) > 1
        if masks and not has_masks:
            raise ModelError(f"{self.name} is no segmentation model, so it has no masks to keep.")
        self.class_count = self._layout.classes
        self.is_final = self._layout.family in ("end-to-end", "queries")
        if self.is_final:
            message = f"{self.name} is end-to-end: it gives its final boxes, with little left to suppress."
            self.findings.append(END_TO_END(message))
        if has_masks and not masks:
            message = f"Only the boxes of {self.name} are kept. For its masks, use detect --keep-masks."
            self.findings.append(BOXES_ONLY(message))
        if facts.get("task") == "pose":
            self.findings.append(BOXES_ONLY(f"Only the boxes of {self.name} are kept, and not its keypoints."))

    def predict(self, image: NDArray[Any]) -> ModelOutput:
        height, width = image.shape[:2]
        scale = min(self._size[0] / height, self._size[1] / width)
        fitted = np.maximum(np.rint(np.array([height, width]) * scale), 1).astype(int)
        if self._layout.is_relative:  # RT-DETR is trained on stretched images.
            fitted = self._size
        spare = (self._size - fitted) % self._stride if self._is_dynamic else self._size - fitted
        (top, left), canvas = spare // 2, np.full((*(fitted + spare), self._channels), _PADDING, np.uint8)
        resized = cv2.resize(self._as_bytes(image), fitted[::-1].tolist(), interpolation=cv2.INTER_LINEAR)
        canvas[top : top + fitted[0], left : left + fitted[1]] = resized.reshape(*fitted, -1)

        output, *others = (each[0] for each in self._run(canvas))
        found = self._layout.decode(output, self._threshold)
        start, gain = np.array([left, top]), np.divide(1 if self._layout.is_relative else fitted[::-1], (width, height))
        xyxy = ((found.xyxy.reshape(-1, 2, 2) - start) / gain).reshape(-1, 4)
        corners = None if found.corners is None else (found.corners - start) / gain
        masks = None
        if self._keeps_masks:
            prototypes, inside = others[0], clip(np.nan_to_num(xyxy), (0, 0, width, height))
            weights = (output.T if self._layout.family == "v8" else output)[found.rows, -len(prototypes) :]
            shrink = np.divide(prototypes.shape[:0:-1], canvas.shape[1::-1])
            masks = [
                PrototypeMask(own, prototypes, box, gain * shrink, start * shrink)
                for own, box in zip(weights, inside, strict=True)
            ]
        return ModelOutput(Boxes.of(xyxy, found.labels, found.scores, segments=masks, corners=corners))

    def _read_input(self, facts: dict[str, Any], size: int | None) -> None:
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
            told = ", ".join(f"{each.name} {tuple(each.shape)} of {each.type}" for each in inputs)
            raise ModelError(f"{self.name} must take one batch of images, but takes {told}. {_OTHERWISE}")
        self._input, self._dtype = inputs[0].name, _TYPES[inputs[0].type]
        batch, *extents = (extent if isinstance(extent, int) and extent > 0 else 0 for extent in inputs[0].shape)
        self._channels_last = extents[2] in (1, 3) and extents[0] not in (1, 3)
        channels, *fixed = extents[2:] + extents[:2] if self._channels_last else extents
        self._batch, self._channels, self._is_dynamic = batch or 1, channels or 3, not any(fixed)
        if size and all(fixed) and fixed != [size, size]:
            raise ModelError(f"{self.name} takes only {fixed[1]} × {fixed[0]} pixels, so --size cannot be {size}.")
        try:
            self._stride = max(int(facts.get("stride", _USUAL_STRIDE)), 1)
            wanted = np.broadcast_to(np.array(size or facts.get("imgsz", _USUAL_SIZE), np.int64), 2).clip(1)
        except (TypeError, ValueError, OverflowError) as error:
            raise ModelError(f"{self.name} has an imgsz or a stride that is no size: {error}") from None
        self._size = np.where(fixed, fixed, -(-wanted // self._stride) * self._stride)
        if self._batch * math.prod(self._size.tolist()) > MAX_PIXELS:
            raise ModelError(f"The input of {self.name} would pass the limit of {MAX_PIXELS:,} pixels.")

    def _find_layout(self, facts: dict[str, Any]) -> Layout:
        """Run the model once, since a file need not state its outputs' shapes."""
        first, *others = outputs = self._run(np.full((*self._size, self._channels), _PADDING, np.uint8))
        task, options, layout = facts.get("task"), facts.get("args"), None
        # Mask prototypes have four axes, and the undecoded heads that old exports of YOLOv5 add have five.
        if np.ndim(first) == 3 and len(first) == self._batch and all(np.ndim(other) > 3 for other in others):
            extra = sum(other.shape[1] for other in others[:1] if other.ndim == 4)
            extra += int(np.prod(facts.get("kpt_shape", 0))) if task == "pose" else 0
            is_final = facts.get("end2end") is True or (isinstance(options, dict) and options.get("nms") is True)
            size, classes = tuple(self._size.tolist()), len(self.classes) or None
            if re.search(r"rt-?detr", str(facts.get("head") or facts.get("description")), re.IGNORECASE):
                layout = recognise_detr(first[0], classes)
            else:
                layout = recognise(first[0], size, classes, extra, rotated=task == "obb", end_to_end=is_final)
        if layout is None:
            shapes = ", ".join(str(np.shape(output)) for output in outputs)
            named = f"It names {len(self.classes)} classes" if self.classes else "It names no classes"
            known = f"{KNOWN} Boxes must be in pixels, and scores from 0 to 1."
            raise ModelError(f"{self.name} has an unknown output layout: {shapes}. {named}. {known} {_OTHERWISE}")
        return layout

    def _as_bytes(self, image: NDArray[Any]) -> NDArray[np.uint8]:
        if image.dtype == np.uint16:
            image = (image >> 8).astype(np.uint8)
        elif image.dtype.kind == "f" and 0 <= image.min() <= image.max() <= 1:
            image = np.rint(image * 255).astype(np.uint8)
        elif image.dtype != np.uint8:
            raise DataError(f"Its {image.dtype} values have no usual white level for the model. {_OTHERWISE}")
        channels = image.shape[2]
        if channels == self._channels or (channels, self._channels) == (1, 3):
            return image
        if channels in (3, 4) and self._channels in (1, 3):
            return image[..., :3] if self._channels == 3 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
        raise DataError(f"It has {channels} channels, and the model takes {self._channels}.")

    def _run(self, canvas: NDArray[np.uint8]) -> list[NDArray[Any]]:
        shape = (self._batch, *(canvas.shape if self._channels_last else np.roll(canvas.shape, 1).tolist()))
        # Fresh memory for each image would cost more than filling it.
        batch = self._input_room = self._input_room if self._input_room.shape == shape else np.zeros(shape, self._dtype)
        planes = np.moveaxis(batch[0], -1, 0) if self._channels_last else batch[0]
        for plane, values in zip(planes, cv2.split(canvas), strict=True):
            np.divide(values, 1 if self._dtype == np.uint8 else 255, out=plane, dtype=np.float32, casting="unsafe")
        try:
            return self._session.run(None, {self._input: batch})
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ModelError(f"{self.name} failed on an input of shape {batch.shape}: {error}") from error


_OTHERWISE = "A Python function, given as FILE.py:NAME, can serve any detector."


def _open(path: Path) -> Any:
    if not path.is_file():
        raise ModelError(f"{path} is not a file.")
    if path.suffix in (".pt", ".pth"):
        raise ModelError(f"{path.name} is a PyTorch file. Export it: yolo export model={path.name} format=onnx")
    try:
        import onnxruntime
    except ImportError:
        raise ModelError('Running an ONNX model needs ONNX Runtime: pip install "augscope[detect]"') from None
    onnxruntime.disable_telemetry_events()
    options, threads = onnxruntime.SessionOptions(), os.environ.get("AUGSCOPE_THREADS", "")
    options.intra_op_num_threads, options.log_severity_level = int(threads) if threads.isdecimal() else 0, 4
    providers = [
        each
        for each in ("CUDAExecutionProvider", "CPUExecutionProvider")
        if each in onnxruntime.get_available_providers()
    ]
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=providers)
    except Exception as error:
        raise ModelError(f"{path.name} cannot be read as an ONNX model: {error}") from error


def _literal(text: str) -> Any:
    """Exporters store each fact as Python prints it."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
