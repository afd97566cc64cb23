"""Pick random elements of a mask, as DALI's ``segmentation.random_mask_pixel`` does."""

from __future__ import annotations

from typing import Any

from .._arrays import Array, as_array, device_of, on_gpu
from .._checks import as_flag, as_float32, as_integer, check_real, check_result_size
from .._philox import MAX_DRAW, as_seed
from .._streams import stream_safe
from . import cpu, gpu
from .rule import ForegroundRule, rule_for


@stream_safe
def random_mask_pixel(
    mask: Array,
    *,
    foreground: bool = False,
    threshold: float | None = None,
    value: int | None = None,
    count: int | None = None,
    seed: int | None = None,
    first: int = 0,
) -> Array:
    """Draw positions in a mask, each eligible element being exactly as likely as any other.

    Parameters
    ----------
    mask : array of any rank
        Booleans, integers or floats. All axes are alike, so a channel axis gets a coordinate too.
    foreground : bool
        Whether to draw from the foreground only. If there is none, every element is eligible.
    threshold : float, optional
        Foreground is what lies strictly above this, compared in float32. 0 unless `value` is given.
    value : int, optional
        Foreground is what equals this. A value that the mask's type cannot hold matches nothing.
    count : int, optional
        How many independent draws to make. The mask is scanned once, whatever the count.
    seed : int, optional
        One seed gives one series of draws, on either device. None is unseeded.
    first : int
        The number of the first draw in that series.

    Returns
    -------
    int64 array of shape (ndim,), or (count, ndim)
        Positions, outermost axis first, on the device of `mask`.

    Examples
    --------
    >>> random_mask_pixel([[0, 0, 0], [0, 0, 7]], foreground=True).tolist()
    [1, 2]
    """
    mask, rule = read_mask(mask, foreground, threshold, value)
    draws = 1 if count is None else as_integer("count", count, 0)
    check_result_size("count", draws * 8 * max(mask.ndim, 1))
    first = as_integer("first", first, 0, MAX_DRAW - draws)
    backend = gpu if on_gpu(mask=mask) else cpu
    with device_of(mask):
        positions = backend.draw(mask, rule, as_seed("seed", seed), first, draws)
    return positions[0] if count is None else positions


def read_mask(mask: Any, foreground: Any, threshold: Any, value: Any) -> tuple[Array, ForegroundRule | None]:
    """Check a mask and what counts as its foreground. With no rule, every element is eligible."""
    mask = as_array("mask", mask)
    check_real("mask", mask)
    if mask.size == 0:
        raise ValueError(f"mask must have at least one element, got shape {mask.shape}")
    if value is not None and threshold is not None:
        raise ValueError(f"give value or threshold but not both, got value={value} and threshold={threshold}")
    threshold = 0.0 if threshold is None else float(as_float32("threshold", threshold))
    value = None if value is None else as_integer("value", value)
    return mask, rule_for(mask.dtype, threshold, value) if as_flag("foreground", foreground) else None
