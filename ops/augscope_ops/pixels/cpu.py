"""Count the eligible elements of each block in one pass, then rescan a single block for each draw."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from .._arrays import frozen
from .._jit import intrinsic, kernel
from .._memory import BYTES_PER_THREAD, splat
from .._philox import philox
from .._threads import run_split
from .rule import ForegroundRule

BLOCK = 2048
DRAWS_PER_THREAD = 4096
_LANES = 64


def draw(mask: NDArray[Any], rule: ForegroundRule | None, seed: int, first: int, count: int) -> NDArray[np.int64]:
    """Positions of draws `first` to ``first + count - 1``."""
    return draw_ranked(mask, rule, seed, first, count)[0]


def draw_ranked(
    mask: NDArray[Any], rule: ForegroundRule | None, seed: int, first: int, count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Positions, their ranks among the eligible elements, and how many elements pass the rule."""
    passing = 0
    if rule is not None:
        words = frozen(mask).reshape(-1).view(f"u{mask.itemsize}")
        test = tuple(rule)  # Numba takes a plain tuple faster than a named one
        ends = np.empty(-(-len(words) // BLOCK), np.int64)
        blocks_per_thread = 4 * BYTES_PER_THREAD // (BLOCK * mask.itemsize)
        run_split(lambda start, stop: _count_blocks(words, test, ends, start, stop), len(ends), blocks_per_thread)
        passing = int(np.add.accumulate(ends, out=ends)[-1])

    shape = np.array(mask.shape, np.int64)
    ranks = np.empty(count, np.int64)
    offsets = np.empty(count, np.int64) if passing else ranks
    positions = np.empty((count, mask.ndim), np.int64)

    def work(start: int, stop: int) -> None:
        _draw_ranks(seed, first, passing or mask.size, ranks, start, stop)
        if passing:
            _select(words, test, ends, ranks, offsets, start, stop)
        _unravel(offsets, shape, positions, start, stop)

    run_split(work, count, DRAWS_PER_THREAD)
    return positions, ranks, passing


def _tester(lanes: int) -> Any:
    """Make ``test(words, start, rule)``: a bit for each of `lanes` elements, set where it is eligible."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        words, start, rule = arguments
        bits = signature.args[0].dtype.bitwidth
        word = ir.IntType(bits)
        data = context.make_array(signature.args[0])(context, builder, words).data
        keys = builder.load(
            builder.bitcast(builder.gep(data, [start]), ir.VectorType(word, lanes).as_pointer()), align=1
        )
        low, span, flip = (splat(builder, builder.trunc(builder.extract_value(rule, i), word), lanes) for i in range(3))
        if bits > 8:  # no float is one byte wide
            negative = builder.ashr(keys, splat(builder, word(bits - 1), lanes))
            keys = builder.xor(keys, builder.and_(negative, flip))
        eligible = builder.icmp_unsigned("<=", builder.sub(keys, low), span)
        return builder.zext(builder.bitcast(eligible, ir.IntType(lanes)), ir.IntType(64))

    @intrinsic
    def test(context: Any, words: Any, start: Any, rule: Any) -> Any:
        return types.int64(words, types.int64, rule), emit

    return test


_test_many, _test_one = _tester(_LANES), _tester(1)


@intrinsic
def _popcount(context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def _count_blocks(words: NDArray[Any], rule: Any, counts: NDArray[np.int64], start: int, stop: int) -> None:
    # Four places at once, since a core fetches several streams from memory faster than one. The last block, which
    # may be short, is never among them.
    quarter = (stop - start - 1) // 4
    for block in range(start, start + quarter):
        a = b = c = d = 0
        for at in range(block * BLOCK, (block + 1) * BLOCK, _LANES):
            a += _popcount(_test_many(words, at, rule))
            b += _popcount(_test_many(words, at + quarter * BLOCK, rule))
            c += _popcount(_test_many(words, at + 2 * quarter * BLOCK, rule))
            d += _popcount(_test_many(words, at + 3 * quarter * BLOCK, rule))
        counts[block], counts[block + quarter], counts[block + 2 * quarter], counts[block + 3 * quarter] = a, b, c, d
    for block in range(start + 4 * quarter, stop):
        at, count = block * BLOCK, 0
        end = min(at + BLOCK, len(words))
        while at + _LANES <= end:
            count += _popcount(_test_many(words, at, rule))
            at += _LANES
        while at < end:
            count += _test_one(words, at, rule)
            at += 1
        counts[block] = count


@kernel
def _draw_ranks(seed: int, first: int, choices: int, ranks: NDArray[np.int64], start: int, stop: int) -> None:
    bound = np.uint64(choices)
    # Words below 2^64 mod bound are drawn again, so that every remainder is equally likely.
    unfair = np.uint64(-choices) % bound
    for row in range(start, stop):
        retry = np.uint64(0)
        while True:
            word, _ = philox(np.uint64(seed), np.uint64(first + row), retry)
            if word >= unfair:
                break
            retry += np.uint64(1)
        ranks[row] = word % bound


@kernel
def _select(
    words: NDArray[Any],
    rule: Any,
    ends: NDArray[np.int64],
    ranks: NDArray[np.int64],
    offsets: NDArray[np.int64],
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        rank, block, blocks = ranks[row], 0, len(ends)
        while blocks > 1:
            half = blocks >> 1
            block += half if ends[block + half - 1] <= rank else 0
            blocks -= half
        if block:
            rank -= ends[block - 1]
        at = block * BLOCK
        while at + _LANES <= len(words):
            count = _popcount(_test_many(words, at, rule))
            if rank < count:
                break
            rank -= count
            at += _LANES
        while at + 1 < len(words):
            rank -= _test_one(words, at, rule)
            if rank < 0:
                break
            at += 1
        offsets[row] = at


@kernel
def _unravel(
    offsets: NDArray[np.int64], shape: NDArray[np.int64], positions: NDArray[np.int64], start: int, stop: int
) -> None:
    for row in range(start, stop):
        rest = np.uint64(offsets[row])
        for axis in range(len(shape) - 1, -1, -1):
            extent = np.uint64(shape[axis])
            positions[row, axis] = rest % extent
            rest //= extent
