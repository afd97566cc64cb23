"""What any draw of any recipe looks like, and the numbers that go with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from augscope.core.boxes import area
from augscope.core.sample import Sample
from augscope.drawing.flat import thumbnail
from augscope.drawing.layers import detection_layers, mask_tints, object_outlines, pane_of
from augscope.drawing.numbers import hundredths
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Headline, Layer, Pane
from augscope.recipe import Stage, Trace
from augscope.steps import Nms
from augscope.steps.layouts import Pasted


def in_view(trace: Trace, sample: Sample, at: int | None = None) -> Sample:
    """Return the frame or slice `at` of what a stage has made, or the middle one if it has not kept them all."""
    count = len(sample.image)
    return sample.frame(count // 2 if at is None or count != len(trace.original.image) else at)


def stage_pane(
    title: str, trace: Trace, sample: Sample, layers: Sequence[Layer] = (), at: int | None = None, **options: Any
) -> Pane:
    """Show what a stage has made, without the objects that are lost. `in_view` explains `at`."""
    sample = in_view(trace, sample, at)
    sample = sample.but(boxes=sample.boxes[sample.boxes.visible > 0])
    outlines = object_outlines(sample, sample.boxes.visible, tagged=options.pop("tagged", True))
    if trace.keeps_levels and sample.image.dtype == trace.original.image.dtype:
        options["levels"] = levels_of(trace.original.image)
    return pane_of(title, sample, [*outlines, *layers], mask_tints(sample, 0.25), **options)


def labelled_pane(title: str, sample: Sample) -> Pane:
    """Show a sample with all its labels; of a clip the middle frame, and of a volume the fullest slice."""
    frame = len(sample.image) // 2
    if sample.kind == "volume" and sample.mask is not None and sample.mask.any():
        frame = int(np.count_nonzero(sample.mask, (1, 2)).argmax())
    sample = sample.frame(frame)
    return pane_of(title, sample, object_outlines(sample), mask_tints(sample, edges=True))


def kept_detections(stages: Sequence[Stage], sample: Sample) -> list[Layer]:
    """Outline a sample's detections, if one of the stages that led to it has suppressed some."""
    suppressed = any(isinstance(stage.step, Nms) and stage.choice for stage in stages)
    return detection_layers(sample, sample.detections, "dashed") if suppressed else []


def draw_thumbnail(trace: Trace) -> str:
    """Return a small image of a draw's result, for a gallery."""
    return thumbnail(stage_pane("", trace, trace.result, kept_detections(trace.stages, trace.result)), 300, 225)


def object_headlines(trace: Trace) -> list[Headline]:
    """Count the sample's objects that this draw leaves whole, cuts and loses."""
    shares = trace.shares[trace.original.boxes.is_object]
    if not len(shares):
        return []
    return [
        Headline("Objects whole", f"{np.sum(shares == 1)} of {len(shares)}", "All of the object still shows."),
        Headline("Cut", str(np.sum((shares > 0) & (shares < 1))), "Part of it is gone."),
        Headline("Lost", str(np.sum(shares == 0)), "Nothing of it shows, so it has no label in the result."),
    ]


def keypoint_headlines(trace: Trace) -> list[Headline]:
    """Count the sample's labelled keypoints that this draw loses."""
    given, result = trace.original.boxes, trace.result
    if given.keypoints is None or result.boxes.keypoints is None:
        return []
    own = np.array([piece.name == result.name for piece in result.pieces] or [True])[result.boxes.piece]
    own &= (result.boxes.rows >= 0) & (result.boxes.rows < len(given))
    had, left = (given.keypoints[..., 2] > 0).sum(1), np.zeros(len(given), np.int64)
    np.maximum.at(left, result.boxes.rows[own], (result.boxes.keypoints[own, :, 2] > 0).sum(1))
    lost = f"{(had - left)[given.is_object].sum()} of {had[given.is_object].sum()}"
    explained = "Labelled keypoints that leave the image or their label."
    return [Headline("Keypoints lost", lost, explained)] if had.any() else []


def depth_notices(trace: Trace) -> list[str]:
    """Explain why a partner of another type is too bright beside a sample that uses little of its type's range."""
    image = trace.original.image
    mixed = [each for stage in trace.stages if isinstance(stage.outcome, Pasted) for each in stage.outcome.sources]
    other = next((each.image.dtype for each in mixed if each.image.dtype != image.dtype), None)
    if other is None or image.dtype.kind not in "ui" or not (levels := levels_of(image)):
        return []
    top = np.iinfo(image.dtype).max
    told = (
        f"A partner of type {other} is scaled to the range of {image.dtype}, up to {top:,}. This image reaches only "
        f"about {levels[1]:,.0f}, so the partner is far brighter. Mix images of one type, or scale them alike."
    )
    return [told] if levels[1] < top / 2 else []


def size_headlines(trace: Trace) -> list[Headline]:
    """Give the median size of the objects before and after."""
    sizes = [np.sqrt(area(each.boxes.xyxy[each.boxes.is_object])) for each in (trace.original, trace.result)]
    text = " → ".join(f"{np.median(each):.0f}" if len(each) else "none" for each in sizes)
    explained = "The square root of the upright box's area, in pixels: in the sample, and in the result."
    return [Headline("Median size", text, explained)] if any(map(len, sizes)) else []


def weights_headline(result: Sample) -> Headline:
    """Give the first few of a result's mixing weights, or its soft target if whole images have classes."""
    if result.class_weights:
        parts = [f"{weight:.2f} {result.class_name(label)}" for label, weight in result.class_weights.items()]
        shown = " + ".join(parts if len(parts) <= 3 else [*parts[:2], "…"])
        return Headline("Soft target", shown, "Each image's classes, weighted by its share of the canvas.")
    weights = " + ".join(f"{part / 100:.2f}" for part in hundredths(list(result.weights.values()))[:4])
    explained = "Each image's share of the canvas, this sample's first: what a classifier's labels are mixed by."
    return Headline("Mixing weights", f"{weights} + …" if len(result.weights) > 4 else weights, explained)
