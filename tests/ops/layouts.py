"""Test arrays, and the awkward ways in which they may lie in memory."""

import numpy as np
from hypothesis import strategies as st

from augscope_ops import _threads

LAYOUTS = st.sampled_from(["plain", "offset", "strided", "reversed", "transposed"])


def noise(rng, shape, dtype):
    """Random bits, so floats include NaN, infinities and denormals."""
    dtype = np.dtype(dtype)
    if dtype == np.bool_:
        return rng.random(shape) < 0.5
    return rng.integers(0, 256, int(np.prod(shape)) * dtype.itemsize, np.uint8).view(dtype).reshape(shape)


def place(backend, array, layout, offset=1):
    """The values of `array` on a backend. With "offset" they start `offset` elements into their memory."""
    if layout == "offset":
        return backend.put(np.concatenate([np.zeros(offset, array.dtype), array.ravel()]))[offset:].reshape(array.shape)
    if layout == "strided":
        return backend.put(np.repeat(array, 2, axis=-1))[..., ::2]
    if layout == "reversed":
        return backend.put(array[::-1].copy())[::-1]
    return backend.put(array.T.copy()).T if layout == "transposed" else backend.put(array.copy())


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found.view(f"u{found.itemsize}"), expected.view(f"u{found.itemsize}"))


def use_threads(monkeypatch, count):
    """Split work among `count` threads, however few cores there are."""
    monkeypatch.setattr(_threads, "CORES", 64)
    monkeypatch.setenv("AUGSCOPE_THREADS", str(count))
