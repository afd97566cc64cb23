"""Suppression on the GPU. The count of kept boxes stays on the device until the kernels are done."""

import numpy as np

from .._arrays import Array
from .._cuda import AS_IF_LARGE, Kernels, ceil_div, cp
from .request import MATRIX, ROTATED, Decay, SuppressionRequest, negative_score

KERNELS = Kernels(
    __file__,
    "suppression.cu",
    [
        *("narrow", "check_finite", "make_keys", "settle_chunk", "select_softly"),
        *("suppress_few<ByBoxes>", "suppress_few<ByMatrix>"),
        *(
            f"{kernel}<{rule}>"
            for kernel in ("test_against_kept", "test_within_chunk")
            for rule in ("ByBoxes", "ByMatrix", "ByCorners")
        ),
    ],
)
SETTINGS = np.dtype(
    [(name, np.int32) for name in ("boxes", "limit", "metric", "by_label", "score_floor")] + [("threshold", np.float32)]
)

WARP, TILE = 32, 128  # As in the kernels.

# Tests lower these, so that small inputs cross every boundary. The first two are multiples of WARP, and at their most.
BLOCK = 1024
CHUNK = 4096
MAX_SHARES = 64
"""Blocks that divide the kept boxes among them when a chunk is tested against those."""
SOFT_WORK_PER_LAUNCH = 1 << 27
"""Pairs of boxes. A display driver ends any kernel that runs for seconds."""

_STREAMING_BLOCK, _MAX_STREAMING_GRID = 256, 2048


def suppress(request: SuppressionRequest) -> Array:
    """The indices that hard NMS keeps."""
    with request.values.device:
        inputs, state = _start(request, request.threshold)
        rule, count = {MATRIX: "ByMatrix", ROTATED: "ByCorners"}.get(request.metric, "ByBoxes"), len(request.scores)
        scores, kept = as_float32(request.scores), cp.empty(request.limit, np.int32)
        # Rotated boxes need more registers than a thread of so large a block has.
        if request.limit and count <= BLOCK and request.metric != ROTATED and not AS_IF_LARGE.get():
            threads = max(WARP, 1 << (count - 1).bit_length())
            KERNELS.launch(f"suppress_few<{rule}>", 1, threads, *inputs, scores, kept, state)
        elif request.limit:
            _suppress_in_chunks(rule, inputs, scores, kept, state)
        return kept[: _finish(request, state)]


def suppress_softly(request: SuppressionRequest, decay: Decay) -> tuple[Array, Array]:
    """The indices that Soft-NMS selects, and their scores."""
    with request.values.device:
        inputs, state = _start(request, decay.threshold)
        count, current = len(request.scores), as_float32(request.scores).copy()
        kept, kept_scores = cp.empty(request.limit, np.int32), cp.empty(request.limit, np.float32)
        selected = 0
        if count:
            threads, steps = min(BLOCK, ceil_div(count, WARP) * WARP), ceil_div(SOFT_WORK_PER_LAUNCH, count)
            factor = (np.int32(decay.linear), decay.scale, np.int32(steps))
            # One launch is enough for 11,000 boxes. Beyond that, the host asks after each whether there is more to do.
            for goal in range(steps, max(request.limit, 1) + steps, steps):
                KERNELS.launch("select_softly", 1, threads, *inputs, *factor, current, kept, kept_scores, state)
                selected = _finish(request, state)
                if selected < goal:
                    break
        return kept[:selected], kept_scores[:selected]


def as_float32(array: Array) -> Array:
    """`array` as the kernels take it, rounded as the CPU rounds."""
    if array.dtype != np.float64 or not array.size:
        return cp.ascontiguousarray(array, np.float32)
    with array.device:
        narrowed, blocks = cp.empty(array.shape, np.float32), ceil_div(array.size, _STREAMING_BLOCK)
        KERNELS.launch("narrow", blocks, _STREAMING_BLOCK, cp.ascontiguousarray(array), np.int64(array.size), narrowed)
    return narrowed


def _start(request: SuppressionRequest, threshold: np.float32) -> tuple[tuple[Array, Array, Array], Array]:
    """The arguments with which every comparing kernel begins, and the state. The check for NaN is queued."""
    values, state = as_float32(request.values), cp.zeros(4, np.int32)
    if values.size:
        blocks = min(ceil_div(values.size, _STREAMING_BLOCK), _MAX_STREAMING_GRID)
        KERNELS.launch("check_finite", blocks, _STREAMING_BLOCK, values, np.int64(values.size), state)
    by_label = request.labels is not None
    settings = np.array(
        [(len(values), request.limit, request.metric, by_label, request.score_floor, threshold)], SETTINGS
    )
    return (values, _classes(request.labels), settings), state


def _finish(request: SuppressionRequest, state: Array) -> int:
    kept, _, not_finite, negative = state.get()  # The host waits for the device here.
    if not_finite:
        raise request.not_finite()
    if negative:
        raise negative_score()
    return int(kept)


def _classes(labels: Array | None) -> Array:
    """Integers that are equal where the labels are."""
    if labels is None:
        return cp.empty(0, np.int64)
    if labels.dtype.kind == "f":
        return (labels.astype(np.float64) + 0.0).view(np.int64)  # Adding 0 turns -0 into 0.
    return cp.ascontiguousarray(labels, np.int64)


def _suppress_in_chunks(
    rule: str, inputs: tuple[Array, Array, Array], scores: Array, kept: Array, state: Array
) -> None:
    count, settings = len(scores), inputs[2]
    keys = cp.empty(count, np.int64)
    KERNELS.launch("make_keys", ceil_div(count, _STREAMING_BLOCK), _STREAMING_BLOCK, scores, settings, keys, state)
    keys.sort()

    size = min(2 * WARP if AS_IF_LARGE.get() else CHUNK, ceil_div(count, WARP) * WARP)
    dead, rivals = cp.zeros(ceil_div(count, WARP), np.uint32), cp.empty(size // WARP * size, np.uint32)
    tiles = ceil_div(size, TILE)
    for first in range(0, count, size):
        chunk = (keys, np.int32(first), np.int32(size))
        if first:
            shares = min(ceil_div(min(first, len(kept)), TILE), MAX_SHARES)
            KERNELS.launch(f"test_against_kept<{rule}>", (tiles, shares), TILE, *inputs, *chunk, kept, state, dead)
        KERNELS.launch(f"test_within_chunk<{rule}>", (tiles, size // WARP), TILE, *inputs, *chunk, state, dead, rivals)
        KERNELS.launch("settle_chunk", 1, BLOCK, settings, *chunk, dead, rivals, kept, state)
