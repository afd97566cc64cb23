"""Paste regions of samples onto new canvases, as DALI's ``multi_paste`` does."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Array, array_module, delivered, device_of, on_gpu
from .._checks import check_result_size, shown
from .._images import as_fill
from .._streams import stream_safe
from . import cpu, gpu
from .batch import ImageBatch, allocate, can_take_directly, output_shapes, read_batches, read_out, total_bytes
from .plan import ARGUMENTS, CONVERTIBLE, make_plan, read_geometry, read_picks


@stream_safe
def multi_paste(
    *batches: Any,
    in_ids: Any = None,
    in_anchors: Any = None,
    in_anchors_rel: Any = None,
    shapes: Any = None,
    shapes_rel: Any = None,
    out_anchors: Any = None,
    out_anchors_rel: Any = None,
    output_size: Any = None,
    dtype: DTypeLike | None = None,
    fill: float = 0,
    out: Any = None,
) -> Any:
    """Copy rectangles of samples onto new canvases, later ones over earlier ones.

    Nothing is scaled, blended or clipped. All pairs are ``(y, x)`` or ``(height, width)``. Each region argument has one
    entry per output, of shape (regions, 2) or, for video, (frames, regions, 2).

    Parameters
    ----------
    *batches : sequences of arrays of shape (H, W, C) or (F, H, W, C), or stacked arrays
        N samples each, all of one type. Without `in_ids`, region j of output i comes from sample i of batch j.
    in_ids : N sequences of int, optional
        For each output, the samples of the only batch that its regions come from.
    in_anchors, in_anchors_rel : optional
        Where each region starts in its source, in pixels or as shares of the source (rounded down). Default: 0.
    shapes, shapes_rel : optional
        Each region's size, in pixels or as shares of its source (rounded up). Default: up to the source's far corner.
    out_anchors, out_anchors_rel : optional
        Where each region starts on the canvas, in pixels or as shares of the canvas (rounded down). Default: 0.
    output_size : pair of int, or N pairs, optional
        The canvas. Default: the size that all samples then must have.
    dtype : optional
        Convert among uint8, int16, int32 and float32. Values are not rescaled: halves round away from zero, what
        does not fit is clamped, and NaN becomes 0.
    fill : number
        What the canvases start with. It is rounded and saturated to their type.
    out : batch, optional
        Where to write the result. It may be one of `batches`.

    Returns
    -------
    batch
        N outputs on the device of `batches`: one stacked array if every batch was one and `output_size` is not per
        sample, and otherwise a list; `out` if that was given.

    Examples
    --------
    >>> dark, light = np.full((2, 1, 1, 4, 1), [[[[[1]]]], [[[[9]]]]])
    >>> multi_paste(dark, light, shapes=[[[1, 4], [1, 2]]], out_anchors=[[[0, 0], [0, 1]]]).ravel().tolist()
    [1, 9, 9, 1]
    """
    inputs = read_batches(batches)
    if not inputs[0].shapes:
        return _no_outputs(inputs, output_size, dtype) if out is None else out
    first = inputs[0].parts[0]
    target_type = _target_type(first.dtype, dtype)
    background = as_fill(fill, 1, target_type)
    picks, counts = read_picks(in_ids, len(inputs), len(inputs[0].shapes))
    forms = zip(
        ARGUMENTS, (in_anchors, shapes, out_anchors), (in_anchors_rel, shapes_rel, out_anchors_rel), strict=True
    )
    geometry = [read_geometry(name, absolute, relative, counts) for name, absolute, relative in forms]
    sample_shapes, stacked = output_shapes(inputs, picks, counts, output_size)
    result = None if out is None else read_out(out, sample_shapes, target_type)
    if result is None and output_size is not None:
        check_result_size("output_size", total_bytes(sample_shapes, stacked, target_type))
    backend = gpu if _on_gpu(inputs, result) else cpu

    with device_of(first):
        inputs = [batch.contiguous() for batch in inputs]
        if result is not None and can_take_directly(result, [part for batch in inputs for part in batch.parts]):
            target = result
        else:
            target = allocate(array_module(first), sample_shapes, result.stacked if result else stacked, target_type)
        plan = make_plan(inputs, target, picks, counts, geometry)
        if plan.rows:
            same = target_type == first.dtype
            kinds = None if same else (CONVERTIBLE.index(first.dtype), CONVERTIBLE.index(target_type))
            backend.paste(plan, kinds, background)
        if result is None:
            return target.parts[0] if stacked else target.parts
        if target is not result:
            for part, pasted in zip(result.parts, target.parts, strict=True):
                delivered(pasted, target_type, part)
    return out


def _target_type(source: np.dtype[Any], dtype: DTypeLike | None) -> np.dtype[Any]:
    try:
        target = source if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"dtype must be a NumPy type, got {shown(dtype)}") from None
    if target != source and not (source in CONVERTIBLE and target in CONVERTIBLE):
        raise TypeError(f"dtype converts only among uint8, int16, int32 and float32, got {source} to {target}")
    return target


def _on_gpu(inputs: list[ImageBatch], result: ImageBatch | None) -> bool:
    arrays = {
        name if batch.stacked else f"{name}[{number}]": part
        for name, batch in (*((f"batches[{n}]", batch) for n, batch in enumerate(inputs)), ("out", result))
        if batch is not None
        for number, part in enumerate(batch.parts)
    }
    return on_gpu(**arrays)


def _no_outputs(inputs: list[ImageBatch], output_size: Any, dtype: DTypeLike | None) -> Array:
    if not all(batch.stacked for batch in inputs):
        return []
    (stack,) = inputs[0].parts
    # The shape that one sample would have had.
    one_each = [ImageBatch(batch.parts, [batch.parts[0].shape[1:]], True) for batch in inputs]
    size = output_size if np.ndim(output_size) == 1 and len(output_size) else None
    (shape,), _ = output_shapes(one_each, np.arange(len(inputs)), [len(inputs)], size)
    with device_of(stack):
        return array_module(stack).empty((0, *shape), _target_type(stack.dtype, dtype))
