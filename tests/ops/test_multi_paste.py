import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope_ops import multi_paste
from augscope_ops.paste import cpu, gpu
from tests.ops import references
from tests.ops.layouts import LAYOUTS, assert_same_bits, noise, place, use_threads

CONVERTIBLE = [np.uint8, np.int16, np.int32, np.float32]
RNGS = st.integers(0, 2**32).map(np.random.default_rng)


def random_regions(rng, sources, canvas):
    """In anchors, shapes and out anchors, each of shape (regions, 2). Regions often reach an edge."""
    extents = np.reshape([source.shape[-3:-1] for source in sources], (-1, 2)).astype(int)
    largest = np.minimum(extents, canvas)
    shapes = np.minimum(rng.integers(0, largest + largest // 4 + 1), largest)
    return rng.integers(0, extents - shapes + 1), shapes, rng.integers(0, np.subtract(canvas, shapes) + 1)


def as_arguments(regions):
    return dict(zip(("in_anchors", "shapes", "out_anchors"), zip(*regions, strict=True), strict=True))


@pytest.fixture
def small_tiles(monkeypatch):
    """Small inputs then cross tiles on the GPU, and take the streaming stores of the CPU."""
    monkeypatch.setattr(gpu, "THREADS", 64)
    monkeypatch.setattr("augscope_ops._launches.THREADS", 64)
    monkeypatch.setattr(gpu, "CHUNKS_PER_THREAD", 3)
    monkeypatch.setattr(cpu, "STREAM_BYTES", 2000)


@pytest.mark.usefixtures("small_tiles")
@settings(max_examples=150)
@given(
    RNGS,
    st.sampled_from(references.DTYPES).map(lambda dtype: (dtype, dtype))
    | st.tuples(*[st.sampled_from(CONVERTIBLE)] * 2),
    st.sampled_from([0, 1, 1, 3, 3, 4, 7]),
    LAYOUTS,
    st.none() | LAYOUTS,
)
def test_samples_of_mixed_sizes_match_the_reference(backend, monkeypatch, rng, dtypes, channels, layout, out_layout):
    monkeypatch.setattr(gpu, "SHORT_INDEX_BYTES", int(rng.choice([0, 2**30])))
    samples = [noise(rng, (rng.integers(0, 25), rng.integers(0, 150), channels), dtypes[0]) for _ in range(3)]
    canvases = rng.integers(0, [25, rng.choice([4, 150, 150])], (3, 2))
    ids = [rng.integers(0, 3, rng.integers(0, 7)) for _ in samples]
    sources = [[samples[i] for i in picked] for picked in ids]
    regions = [random_regions(rng, *pair) for pair in zip(sources, canvases, strict=True)]
    expected = [
        references.paste(own, (*canvas, channels), dtypes[1], *placed)
        for own, canvas, placed in zip(sources, canvases, regions, strict=True)
    ]
    batch = [place(backend, sample, layout, rng.integers(1, 16)) for sample in samples]
    out = out_layout and [place(backend, np.ones_like(e), out_layout, rng.integers(1, 16)) for e in expected]
    found = multi_paste(batch, in_ids=ids, **as_arguments(regions), output_size=canvases, dtype=dtypes[1], out=out)
    assert out is None or found is out
    for pair in (*zip(found, expected, strict=True), *zip(batch, samples, strict=True)):
        assert_same_bits(backend.get(pair[0]), pair[1])


@pytest.mark.usefixtures("small_tiles")
@settings(max_examples=40)
@given(RNGS, st.lists(st.booleans(), min_size=1, max_size=3), st.booleans(), st.booleans(), LAYOUTS)
def test_clips_and_stills_with_regions_for_each_frame(backend, rng, are_clips, stacked, per_frame, layout):
    frames = 3 if any(are_clips) else 1
    batches = [noise(rng, (2, *[3] * is_clip, 9, 21, 3), np.uint8) for is_clip in are_clips]
    # Axes: output, frame, argument, region, y and x.
    regions = np.array([[random_regions(rng, batches, (11, 17)) for _ in range(frames if per_frame else 1)]] * 2)
    regions[1] = regions[1, ::-1, :, ::-1]
    expected = np.empty((2, frames, 11, 17, 3), np.uint8)
    for i, t in np.ndindex(2, frames):
        sources = [batch[i, t] if batch.ndim == 5 else batch[i] for batch in batches]
        expected[i, t] = references.paste(sources, (11, 17, 3), np.uint8, *regions[i, t if per_frame else 0])

    given_as = (lambda array: array) if stacked else list
    arguments = dict(
        zip(("in_anchors", "shapes", "out_anchors"), map(given_as, np.moveaxis(regions, 2, 0)), strict=True)
    )
    found = multi_paste(*(given_as(place(backend, b, layout)) for b in batches), **arguments, output_size=(11, 17))
    assert isinstance(found, list) != stacked
    assert_same_bits(np.stack([backend.get(sample) for sample in found]), expected if frames > 1 else expected[:, 0])


@settings(max_examples=50)
@given(st.integers(1, 120), st.lists(st.integers(0, 45), min_size=6, max_size=6))
def test_shares_round_in_float32(extent, percents):
    image = np.arange(1, extent * 50 + 1, dtype=np.int32).reshape(extent, 50, 1)
    anchor, shape, out_anchor = np.reshape(percents, (3, 1, 1, 2)) / 100
    found = multi_paste(
        [image], in_anchors_rel=anchor, shapes_rel=shape, out_anchors_rel=out_anchor, output_size=(200, 75)
    )
    size = np.float32([extent, 50])
    pixels = (
        np.floor(size * np.float32(anchor[0])),
        np.ceil(size * np.float32(shape[0])),
        np.floor(np.float32([200, 75]) * np.float32(out_anchor[0])),
    )
    assert_same_bits(found[0], references.paste([image], (200, 75, 1), np.int32, *np.int64(pixels)))


def test_ids_name_whole_clips(backend):
    rng = np.random.default_rng(0)
    samples = [noise(rng, (*frames, 4, 5, 1), np.uint8) for frames in ([2], [3], [], [0])]
    found = multi_paste([backend.put(sample) for sample in samples], in_ids=[[1], [2, 0], [2], []])
    for output, expected in zip(found, [samples[1], samples[0], samples[2], samples[3]], strict=True):
        assert_same_bits(backend.get(output), expected)


@pytest.mark.parametrize("regions", [40, 300])
def test_many_regions_on_one_canvas(backend, regions):
    rng = np.random.default_rng(0)
    image = noise(rng, (9, 12, 3), np.uint8)
    placed = random_regions(rng, [image] * regions, (20, 90))
    found = multi_paste([backend.put(image)], in_ids=[[0] * regions], **as_arguments([placed]), output_size=(20, 90))
    assert_same_bits(backend.get(found[0]), references.paste([image] * regions, (20, 90, 3), np.uint8, *placed))


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(CONVERTIBLE, 2)))
def test_conversion_rounds_and_clamps(backend, source, target):
    edges = [0.49999997, 0.5, 1.5, 2.5, 254.5, 255.5, 32767.5, 2**23 + 1, 2**24 + 1, 2**31 - 1, 1e-45, np.inf, np.nan]
    values = references.convert(np.array([*edges, *np.negative(edges), *np.linspace(-4e4, 4e4, 2500)]), source)
    found = multi_paste(backend.put(values.reshape(1, 1, -1, 1)), dtype=target)
    assert_same_bits(backend.get(found).ravel(), references.convert(values, target))


@pytest.mark.parametrize("as_list", [False, True])
def test_out_may_be_the_batch_itself(backend, as_list):
    values = noise(np.random.default_rng(0), (3, 8, 9, 3), np.uint8)
    batch = backend.put(values.copy())
    multi_paste(batch, in_ids=[[1], [2], [0]], out=list(batch) if as_list else batch)
    np.testing.assert_array_equal(backend.get(batch), values[[1, 2, 0]])


def test_a_refused_paste_leaves_out_alone():
    out = np.full((2, 4, 4, 1), 7.0)
    with pytest.raises(ValueError, match="region 0 of output 1"):
        multi_paste(np.ones((2, 4, 4, 1)), out_anchors=[[[0, 0]], [[1, 0]]], out=out)
    assert (out == 7).all()


def test_empty_batches():
    assert multi_paste([]) == []
    empty = multi_paste(np.zeros((0, 4, 5, 3), np.uint8), dtype=np.float32, output_size=(6, 7))
    assert (empty.shape, empty.dtype) == ((0, 6, 7, 3), np.float32)


def test_a_large_batch_on_any_number_of_threads(monkeypatch):
    rng = np.random.default_rng(0)
    batch = noise(rng, (5, 1001, 1203, 3), np.uint8)
    assert batch.nbytes > cpu.STREAM_BYTES
    ids = rng.integers(0, 5, (5, 6))
    regions = [random_regions(rng, [batch[0]] * 6, (1001, 1203)) for _ in batch]
    expected = [references.paste(batch[i], batch.shape[1:], np.uint8, *r) for i, r in zip(ids, regions, strict=True)]
    for threads in (1, 2, 7):
        use_threads(monkeypatch, threads)
        assert np.array_equal(multi_paste(batch, in_ids=ids, **as_arguments(regions)), expected)


IMAGES, CLIPS = np.ones((2, 6, 8, 3), np.uint8), np.ones((2, 3, 6, 8, 3), np.uint8)


@pytest.mark.parametrize(
    ("batches", "arguments", "error", "message"),
    [
        ([], {}, TypeError, "at least one batch"),
        ([3], {}, TypeError, r"batches\[0\] must be an array or a sequence of arrays, got int"),
        ([IMAGES[0]], {}, ValueError, r"batches\[0\] must have shape \(N, H, W, C\) or .* got \(6, 8, 3\)"),
        ([[IMAGES[0], IMAGES[0, 0]]], {}, ValueError, r"batches\[0\]\[1\] must have shape \(H, W, C\) or"),
        ([IMAGES, IMAGES[:1]], {}, ValueError, r"one length, got \[2, 1\]"),
        ([IMAGES, IMAGES / 2], {}, TypeError, "one dtype, got float64 and uint8"),
        ([IMAGES, IMAGES[..., :1]], {}, ValueError, r"output 0 must have one channel count, got \[1, 3\]"),
        ([CLIPS, CLIPS[:, :2]], {}, ValueError, r"output 0 must have one frame count, got \[2, 3\]"),
        ([IMAGES, IMAGES[:, :5]], {}, ValueError, "output_size must be given when samples differ in size"),
        ([IMAGES], {"in_ids": [[0], [2]]}, ValueError, r"in_ids\[1\] must be a whole number from 0 to 1, got 2"),
        ([IMAGES], {"in_ids": np.array([[0], [-1]])}, ValueError, "in_ids must be a whole number from 0 to 1, got -1"),
        ([IMAGES], {"in_ids": [1, 0]}, ValueError, r"in_ids\[0\] must have shape \(regions,\), got \(\)"),
        ([IMAGES], {"in_ids": [[0]]}, ValueError, "in_ids must have one entry for each of the 2 outputs, got 1"),
        ([IMAGES], {"shapes": 3}, TypeError, "shapes must have one entry for each of the 2 outputs, got 3"),
        ([IMAGES], {"shapes": np.ones((2, 2))}, ValueError, r"shapes\[0\] must have shape \(1, 2\) or .* got \(2,\)"),
        (
            [IMAGES],
            {"shapes": [[[1, 1]], [[1.5, 1]]]},
            ValueError,
            r"shapes must hold whole .* \(1.5, 1\) for region 0",
        ),
        ([IMAGES], {"shapes": [[[np.inf, 1]]] * 2}, ValueError, "must stay inside the source"),
        ([IMAGES], {"in_anchors": [[[7, 0]]] * 2}, ValueError, r"in_anchors \(7, 0\) .* the source of size \(6, 8\)"),
        ([IMAGES], {"out_anchors": [[[2**63 - 1, 0]]] * 2}, ValueError, "must stay inside the canvas"),
        ([IMAGES], {"shapes_rel": [[[np.nan, 1]]] * 2}, ValueError, r"shapes_rel must hold shares .* got \(nan, 1\)"),
        ([CLIPS], {"shapes": np.ones((2, 2, 1, 2))}, ValueError, r"shapes\[0\] must describe 1 or 3 frames, got 2"),
        ([CLIPS], {"out_anchors": np.eye(2, 6, 3).reshape(2, 3, 1, 2)}, ValueError, "region 0 of output 0, frame 1"),
        ([IMAGES], {"output_size": [[6, 8]] * 3}, ValueError, r"output_size must have shape \(2,\) or \(2, 2\)"),
        ([IMAGES], {"output_size": (10**5, 10**5)}, ValueError, "output_size must ask for at most 8 GiB"),
        ([IMAGES], {"output_size": [(6, 8), (2**31 - 1,) * 2]}, ValueError, "output_size must ask for at most 8 GiB"),
        ([IMAGES], {"dtype": np.float16}, TypeError, "dtype converts only among .* got uint8 to float16"),
        ([IMAGES], {"dtype": "pixels"}, TypeError, "dtype must be a NumPy type, got 'pixels'"),
        ([IMAGES], {"out": IMAGES[:1]}, ValueError, r"out must have shape \(2, 6, 8, 3\), got \(1, 6, 8, 3\)"),
        ([IMAGES], {"out": IMAGES, "output_size": [(6, 8), (7, 8)]}, ValueError, "out must be a sequence of arrays"),
    ],
)
def test_bad_arguments(batches, arguments, error, message):
    with pytest.raises(error, match=message):
        multi_paste(*batches, **arguments)
