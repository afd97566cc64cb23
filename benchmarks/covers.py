"""Draws the home page's pictures: ``python -m benchmarks.covers``, from the root of a clone."""

import importlib

import numpy as np
from PIL import Image, ImageOps

import augscope
from augscope.drawing import palette
from augscope.drawing.flat import flattened
from augscope.drawing.layers import detection_layers, detection_outlines, object_outlines, pane_of
from augscope.drawing.scene import Lines, Outlines, Pane
from augscope.interop.pipelines import Pipeline
from augscope.launch.served import EXAMPLE_PIPELINE
from augscope.ui.pages.home.page import COVERS, cover_name
from augscope.ui.pages.nms.page import FIRST_SETTING, NMS
from augscope.ui.session import library
from augscope.ui.session.visit import Visit, acting_for

_QUESTION_SIZE, _OPERATOR_SIZE = (560, 360), (360, 240)

# The module and the class of each operator's page, and which of its panes tells most.
_OPERATORS = (
    ("mask_pixel", "MaskPixelPage", 0),
    ("grid_mask", "GridMaskPage", 1),
    ("paste", "PastePage", 0),
    ("crop", "CropPage", 0),
    ("warp", "WarpPage", 1),
    ("pixels", "PixelsPage", 1),
    ("nms", "NmsPage", 0),
)


def _sample(dataset: str, name: str) -> augscope.Sample:
    files = library.bundled(dataset)
    return files[files.positions[name]]


def _labels() -> Pane:
    sample = _sample("mistakes", "images/train/dogs.jpg")
    outside = sample.boxes.xyxy[:, 3] > sample.size[0]
    fault = Outlines(sample.boxes.xyxy[outside], palette.RED, "bold", lambda _: "outside the image")
    return pane_of("", sample, [*object_outlines(sample.but(boxes=sample.boxes[~outside])), fault])


def _code() -> Pane:
    sample, pipeline = _sample("photos", "images/rocket.jpg"), Pipeline.of(f"{EXAMPLE_PIPELINE}:augment")
    result = pipeline.but(steps=[pipeline.steps[0].but(crop=1.0, flip_chance=1.0)])(sample)
    names = [f"{result.class_name(label)}?" for label in result.boxes.labels]
    marks = Outlines(result.boxes.xyxy, palette.RED, "bold", names.__getitem__)
    return pane_of("", result, [marks], stretch=sample.size[0] / sample.size[1])


def _augmentation() -> Pane:
    sample = _sample("photos", "images/bee.jpg")
    field = augscope.Recipe(steps=[{"op": "color", "value": 0.5}, {"op": "blur", "sigma": 5}])(sample)
    height, middle = sample.size[0], sample.size[1] // 2
    image = np.hstack([sample.image[:, :middle], field.image[:, middle:]])
    return pane_of("", sample.but(image=image), [Lines(np.array([[[middle, 0], [middle, height]]]), palette.WHITE)])


def _thresholds() -> Pane:
    sample = _sample("photos", "images/coffee.jpg")
    kept = augscope.Recipe(steps=[{"op": "nms", "iou_threshold": 0.1, "score_threshold": 0.3}])(sample).detections
    candidates = sample.detections[sample.detections.scores > 0.05]
    layers = [detection_outlines(sample, candidates, "faint", palette.WHITE, tagged=False)]
    return pane_of("", sample, [*layers, *detection_layers(sample, kept, "bold")])


def _save(name: str, pane: Pane, size: tuple[int, int], centre: tuple[float, float] = (0.5, 0.5)) -> None:
    shown = flattened(pane, size[0], tags=size == _QUESTION_SIZE)
    ImageOps.fit(Image.fromarray(shown), size, centering=centre).save(COVERS / cover_name(name), quality=82)


def main() -> None:
    """Save a picture for each question, and for each operator one of the view that its page opens with."""
    COVERS.mkdir(exist_ok=True)
    _save("labels", _labels(), _QUESTION_SIZE, centre=(0.5, 1))
    for name, pane in {"code": _code(), "augmentation": _augmentation(), "thresholds": _thresholds()}.items():
        _save(name, pane, _QUESTION_SIZE)
    for module, name, place in _OPERATORS:
        page = getattr(importlib.import_module(f"augscope.ui.pages.{module}.page"), name)()
        with acting_for(Visit(set_name="photos", sample_name=page.first_photo)):
            NMS.restore(FIRST_SETTING)
            _save(page.title, page.scene(page.work(library.chosen())).panes[place], _OPERATOR_SIZE)


if __name__ == "__main__":
    main()
