"""A batch of samples, however it was given, and the shapes of the batch that pasting makes of it."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, address, as_array, contiguous
from .._checks import as_integers, as_out, check_real

Shape = tuple[int, ...]

STILL = -1
"""The frame count of a sample that has no frame axis."""


class ImageBatch(NamedTuple):
    """Samples of shape (H, W, C) or (F, H, W, C)."""

    parts: list[Array]
    """The one stacked array, or else each sample."""
    shapes: list[Shape]
    stacked: bool

    def contiguous(self) -> ImageBatch:
        return ImageBatch([contiguous(part) for part in self.parts], self.shapes, self.stacked)

    def table(self) -> NDArray[np.int64]:
        """For each sample of a contiguous batch: its address, frames, height, width and channels."""
        if not self.stacked:
            rows = [(address(part), *(STILL, *part.shape)[-4:]) for part in self.parts]
            return np.array(rows, np.int64)
        (stack,) = self.parts
        table = np.empty((len(stack), 5), np.int64)
        table[:] = (0, STILL, *stack.shape[1:]) if stack.ndim == 4 else stack.shape
        start, size = address(stack), stack.nbytes
        table[:, 0] = np.arange(start, start + size, size // len(stack)) if size else start
        return table


def is_one_array(value: Any) -> bool:
    """Whether `value` is an array, as opposed to a sequence of them."""
    return hasattr(value, "__dlpack__")


def entries(name: str, value: Any, count: int) -> Sequence[Any]:
    """Check that an argument has one entry for each output."""
    try:
        found = len(value)
    except TypeError:
        raise TypeError(f"{name} must have one entry for each of the {count} outputs, got {value!r}") from None
    if found != count:
        raise ValueError(f"{name} must have one entry for each of the {count} outputs, got {found}")
    return value


def read_batches(batches: Sequence[Any]) -> list[ImageBatch]:
    """Check that the input batches agree in length, type and device."""
    if not batches:
        raise TypeError("multi_paste needs at least one batch, got none")
    read = [_read_batch(f"batches[{number}]", batch) for number, batch in enumerate(batches)]
    if len({len(batch.shapes) for batch in read}) > 1:
        raise ValueError(f"batches must all have one length, got {[len(batch.shapes) for batch in read]}")
    dtypes = {part.dtype for batch in read for part in batch.parts}
    if len(dtypes) > 1:
        raise TypeError(f"batches must all have one dtype, got {' and '.join(sorted(map(str, dtypes)))}")
    return read


def _read_batch(name: str, batch: Any) -> ImageBatch:
    if is_one_array(batch):
        stack = as_array(name, batch)
        check_real(name, stack)
        if stack.ndim not in (4, 5):
            raise ValueError(f"{name} must have shape (N, H, W, C) or (N, F, H, W, C), got {stack.shape}")
        return ImageBatch([stack], [stack.shape[1:]] * len(stack), True)
    if not isinstance(batch, Iterable):
        raise TypeError(f"{name} must be an array or a sequence of arrays, got {type(batch).__name__}")
    samples = [as_array(f"{name}[{number}]", sample) for number, sample in enumerate(batch)]
    for number, sample in enumerate(samples):
        check_real(f"{name}[{number}]", sample)
        if sample.ndim not in (3, 4):
            raise ValueError(f"{name}[{number}] must have shape (H, W, C) or (F, H, W, C), got {sample.shape}")
    return ImageBatch(samples, [sample.shape for sample in samples], False)


def output_shapes(
    batches: list[ImageBatch], picks: NDArray[np.int64], counts: list[int], output_size: Any
) -> tuple[list[Shape], bool]:
    """The shape of each output, and whether they come as one stacked array.

    `picks` numbers the source of each region among the samples of all batches, and `counts` has the regions per output.
    """
    shapes = batches[0].shapes if len(batches) == 1 else [shape for batch in batches for shape in batch.shapes]
    distinct = {batch.shapes[0] for batch in batches} if all(batch.stacked for batch in batches) else set(shapes)
    sizes, one_size = _canvas_sizes(output_size, {shape[-3:-1] for shape in distinct}, len(counts))
    stacked = one_size and all(batch.stacked for batch in batches)
    if stacked:
        return [_output_shape(0, distinct, sizes[0])] * len(counts), True
    sources = picks.tolist()
    spans = pairwise(accumulate(counts, initial=0))
    return [
        _output_shape(number, {shapes[source] for source in sources[start:stop] or [number]}, size)
        for number, ((start, stop), size) in enumerate(zip(spans, sizes, strict=True))
    ], False


def _canvas_sizes(output_size: Any, input_sizes: set[Shape], count: int) -> tuple[list[Shape], bool]:
    if output_size is None:
        if len(input_sizes) > 1:
            raise ValueError(f"output_size must be given when samples differ in size, got {sorted(input_sizes)[:4]}")
        return list(input_sizes) * count, True
    sizes = as_integers("output_size", output_size, 0, 2**31 - 1)
    if sizes.shape in ((2,), (3,)):
        return [tuple(sizes.tolist()[:2])] * count, True
    if sizes.shape in ((count, 2), (count, 3)):
        return [tuple(size[:2]) for size in sizes.tolist()], False
    raise ValueError(f"output_size must have shape (2,) or ({count}, 2), got {sizes.shape}")


def _output_shape(number: int, sources: set[Shape], size: Shape) -> Shape:
    frames, channels = {shape[0] for shape in sources if len(shape) == 4}, {shape[-1] for shape in sources}
    for what, found in (("channel", channels), ("frame", frames)):
        if len(found) > 1:
            raise ValueError(f"the samples pasted into output {number} must have one {what} count, got {sorted(found)}")
    return (*frames, *size, *channels)


def total_bytes(shapes: list[Shape], stacked: bool, dtype: np.dtype[Any]) -> int:
    """The memory that a batch of these shapes takes."""
    return dtype.itemsize * (len(shapes) * math.prod(shapes[0]) if stacked else sum(map(math.prod, shapes)))


def allocate(xp: Any, shapes: list[Shape], stacked: bool, dtype: np.dtype[Any]) -> ImageBatch:
    """An unwritten batch, made by the array library `xp`."""
    parts = [xp.empty((len(shapes), *shapes[0]), dtype)] if stacked else [xp.empty(shape, dtype) for shape in shapes]
    return ImageBatch(parts, shapes, stacked)


def read_out(out: Any, shapes: list[Shape], dtype: np.dtype[Any]) -> ImageBatch:
    """Check that the caller's `out` can take outputs of these shapes."""
    if not is_one_array(out):
        samples = zip(entries("out", out, len(shapes)), shapes, strict=True)
        return ImageBatch(
            [as_out(f"out[{n}]", part, shape, dtype) for n, (part, shape) in enumerate(samples)], shapes, False
        )
    if shapes.count(shapes[0]) < len(shapes):
        raise ValueError(f"out must be a sequence of arrays, as the outputs differ in shape: {sorted(set(shapes))[:4]}")
    return ImageBatch([as_out("out", out, (len(shapes), *shapes[0]), dtype)], shapes, True)


def can_take_directly(out: ImageBatch, sources: list[Array]) -> bool:
    """Whether kernels may write straight into `out`: it is contiguous, and shares no byte with a contiguous source."""
    if not all(part.flags.c_contiguous for part in out.parts):
        return False
    spans = sorted([_span(part) for part in out.parts if part.size])
    if len(spans) > 1 and any(stop > start for (_, stop), (start, _) in pairwise(spans)):
        return False
    for start, stop in map(_span, sources):
        before = bisect_left(spans, (stop,))
        if before and spans[before - 1][1] > start:
            return False
    return True


def _span(array: Array) -> tuple[int, int]:
    start = address(array)
    return start, start + array.nbytes
