"""Draw a crop that covers an object: the very one that TensorFlow's ``sample_distorted_bounding_box`` draws."""

from __future__ import annotations

from collections.abc import Sequence

from .._arrays import Array, device_of
from .._streams import stream_safe
from . import cpu, gpu
from .request import Crop, read_request


@stream_safe
def sample_distorted_bounding_box(
    image_size: Array,
    bounding_boxes: Array,
    *,
    min_object_covered: float | Array = 0.1,
    aspect_ratio_range: Sequence[float] = (0.75, 1.33),
    area_range: Sequence[float] = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    seed: int | Array | None = None,
    seed2: int = 0,
    count: int | None = None,
    first: int = 0,
) -> Crop:
    """Try random windows until one covers enough of some box.

    Parameters
    ----------
    image_size : array of shape (3,), or (N, 3) for N draws
        Height, width and channels; the last is not used.
    bounding_boxes : array of shape (batch, n, 4)
        ``[ymin, xmin, ymax, xmax]`` from 0 to 1. The two leading axes are pooled, and all draws see all boxes.
    min_object_covered : float, or array of shape (N,) for N draws
        A window is accepted once it holds at least this share of any one box.
    aspect_ratio_range : pair of float
        Bounds of the window's width over its height.
    area_range : pair of float
        Bounds of the window's share of the image.
    max_attempts : int
        After this many windows the result is the whole image, and `fell_back` is set.
    use_image_if_no_bounding_boxes : bool
        With no boxes, take the whole image as the box. Otherwise no boxes are an error.
    seed : int, pair of int, or array of shape (N, 2), optional
        An integer is the seed of the raw stateful op. A pair is that of the stateless op, and N pairs make N such
        draws. Only None is unseeded.
    seed2 : int
        The stateful op's second seed.
    count : int, optional
        Make this many calls of the stateful op, a row each.
    first : int
        How many calls of the stateful op to skip.

    Returns
    -------
    Crop
        `begin`, `size` and `bboxes` as TensorFlow's, with `attempts` and `fell_back`. They are on the GPU if
        `bounding_boxes`, `image_size` or `seed` is.

    Examples
    --------
    >>> crop = sample_distorted_bounding_box([480, 640, 3], [[[0.1, 0.2, 0.6, 0.9]]], seed=665386, seed2=418642)
    >>> crop.begin.tolist(), crop.size.tolist()
    ([6, 130, 0], [416, 441, -1])
    """
    request = read_request(
        image_size,
        bounding_boxes,
        min_object_covered,
        aspect_ratio_range,
        area_range,
        max_attempts,
        use_image_if_no_bounding_boxes,
        seed,
        seed2,
        count,
        first,
    )
    with device_of(request.on_gpu):
        crops = (cpu if request.on_gpu is None else gpu).draw(request)
        if crops.begin.dtype != request.dtype:
            crops = crops._replace(begin=crops.begin.astype(request.dtype), size=crops.size.astype(request.dtype))
    return Crop(*[field[0] for field in crops]) if request.single else crops
