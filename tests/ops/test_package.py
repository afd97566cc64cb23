"""What all operators promise alike: their signatures, what an import costs, and which arrays they take."""

import doctest
import inspect
import subprocess
import sys

import numpy as np
import pytest

import augscope_ops as ops
from augscope_ops import (
    color,
    crop,
    degrading,
    displacing,
    filtering,
    gridmask,
    paste,
    pixels,
    resizing,
    tones,
    warping,
)

SIGNATURES = {
    ops.random_mask_pixel: "(mask, *, foreground=False, threshold=None, value=None, count=None, seed=None, first=0)",
    ops.grid_mask: "(image, *, tile=100, ratio=0.5, angle=0.0, shift_x=0.0, shift_y=0.0, out=None)",
    ops.warp: "(image, matrix, size, *, interpolation='linear', fill=0, out=None)",
    ops.resize: "(image, size, *, interpolation='area')",
    ops.adjust_color: (
        "(image, *, hue=0.0, saturation=1.0, value=1.0, contrast=1.0, brightness=0.0, red=1.0, green=1.0, "
        "blue=1.0, keep_alpha=True, out=None)"
    ),
    ops.multi_paste: (
        "(*batches, in_ids=None, in_anchors=None, in_anchors_rel=None, shapes=None, shapes_rel=None, out_anchors=None, "
        "out_anchors_rel=None, output_size=None, dtype=None, fill=0, out=None)"
    ),
    ops.sample_distorted_bounding_box: (
        "(image_size, bounding_boxes, *, min_object_covered=0.1, aspect_ratio_range=(0.75, 1.33), "
        "area_range=(0.05, 1.0), max_attempts=100, use_image_if_no_bounding_boxes=False, seed=None, seed2=0, "
        "count=None, first=0)"
    ),
}

# Each takes an array of shape (1, 3, 4) with values from 0 to 1.
CALLS = {
    "pixel": lambda array: ops.random_mask_pixel(array, foreground=True, threshold=0.5, count=5, seed=1),
    "grid": lambda array: ops.grid_mask(array, tile=2),
    "warp": lambda array: ops.warp(array, [[1.3, 0, 0.2], [0, 1.5, 0]], (2, 5)),
    "resize": lambda array: ops.resize(array, (2, 5)),
    "color": lambda array: ops.adjust_color(array, hue=0.1, contrast=1.2),
    "blur": lambda array: ops.gaussian_blur(array, 1),
    "noise": lambda array: ops.add_noise(array, 0.1, seed=1),
    "gamma": lambda array: ops.adjust_gamma(array, 2),
    "displace": lambda array: ops.displace(array, [[[0.4, 0.1]]]),
    "paste": lambda array: ops.multi_paste([array], in_anchors=[[[0, 1]]])[0],
    "crop": lambda array: ops.sample_distorted_bounding_box([90, 70, 3], array, seed=1, count=5).bboxes,
}
VALUES = np.linspace(0, 1, 12, dtype=np.float32).reshape(1, 3, 4)


def parameters(function):
    return [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]


class Foreign:
    """An array of another library, which offers nothing but DLPack."""

    def __init__(self, array):
        self._array = array
        self.waiting_streams = []

    def __dlpack__(self, **options):
        self.waiting_streams.append(options.get("stream"))
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@pytest.mark.parametrize("function", SIGNATURES)
def test_signatures_are_kept(function):
    assert str(inspect.Signature(parameters(function))) == SIGNATURES[function]


@pytest.mark.parametrize(
    ("explanation", "operator"),
    [(ops.explain.pixel_draw, ops.random_mask_pixel), (ops.explain.crop_attempts, ops.sample_distorted_bounding_box)],
)
def test_an_explanation_takes_the_arguments_of_one_draw(explanation, operator):
    assert parameters(explanation) == [each for each in parameters(operator) if each.name != "count"]


@pytest.mark.parametrize(
    "module", [pixels, gridmask, paste, crop, warping, resizing, color, degrading, displacing, filtering, tones]
)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module, extraglobs={"np": np})
    assert tried
    assert not failed


def test_importing_loads_nothing_heavy_and_compiles_nothing():
    script = """
import gc, sys, numba, augscope_ops
assert not {"cupy", "streamlit", "torch", "augscope"} & sys.modules.keys()
kernels = [each for each in gc.get_objects() if isinstance(each, numba.core.dispatcher.Dispatcher)]
assert kernels and not any(kernel.signatures for kernel in kernels)
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}{script}"], check=True)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_awkward_numpy_arrays_give_the_same_result_with_the_same_kernels(call):
    def compiled():
        modules = (pixels.cpu, gridmask.cpu, paste.cpu, paste.plan, crop.cpu, warping.cpu, color.cpu)
        modules += (displacing.cpu, filtering.cpu, tones.cpu, resizing.bilinear)
        return sum(len(getattr(value, "signatures", ())) for module in modules for value in vars(module).values())

    expected, before = call(VALUES.copy()), compiled()
    read_only = np.frombuffer(VALUES.tobytes(), np.float32).reshape(VALUES.shape)
    unaligned = np.frombuffer(b"\0" + VALUES.tobytes(), np.float32, offset=1).reshape(VALUES.shape)
    for array in (read_only, unaligned, np.asfortranarray(VALUES), VALUES.astype(">f4"), np.ma.array(VALUES)):
        np.testing.assert_array_equal(call(array), expected, strict=True)
    assert compiled() == before


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_arrays_of_other_libraries_stay_on_their_device(backend, call):
    np.testing.assert_array_equal(backend.get(call(Foreign(backend.put(VALUES)))), call(VALUES), strict=True)


def test_out_may_be_an_array_of_another_library(backend):
    memory = backend.put(np.ones_like(VALUES))
    out = Foreign(memory)
    assert ops.grid_mask(backend.put(VALUES), tile=2, out=out) is out
    np.testing.assert_array_equal(backend.get(memory), CALLS["grid"](VALUES))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_kernels_wait_for_another_librarys_stream_and_have_finished_when_it_goes_on(emulator, call):
    borrowed = Foreign(ops.devices.to_gpu(VALUES))
    call(borrowed)
    assert set(borrowed.waiting_streams) == {1}
    assert emulator.launches
    assert not emulator.is_busy


@pytest.mark.parametrize(
    "write",
    [
        lambda image, out: ops.grid_mask(image, tile=2, out=out),
        lambda image, out: ops.warp(image, [[1, 0, 0.5], [0, 1, 0]], (1, 3), out=out),
        lambda image, out: ops.adjust_color(image, red=2, out=out),
        lambda image, out: ops.multi_paste([image], out=[out]),
    ],
    ids=["grid", "warp", "color", "paste"],
)
def test_another_librarys_out_is_written_when_the_call_returns_and_cupys_stays_queued(emulator, write):
    image, memory = ops.devices.to_gpu(VALUES), ops.devices.to_gpu(VALUES)
    write(image, memory)
    assert emulator.is_busy
    write(image, Foreign(memory))
    assert not emulator.is_busy


def test_every_operator_is_safe_beside_other_streams():
    functions = [each for each in map(vars(ops).get, ops.__all__) if inspect.isfunction(each)]
    assert {each.__code__.co_name for each in functions} == {"waiting"}


def test_arrays_on_two_devices_are_refused(device_backend):
    there = device_backend.put(VALUES)
    with pytest.raises(ValueError, match="image is on the GPU but out is on the CPU"):
        ops.grid_mask(there, out=VALUES.copy())
    with pytest.raises(ValueError, match=r"batches\[1\]\[0\] is on the GPU but batches\[0\]\[0\] is on the CPU"):
        ops.multi_paste([VALUES], [there])
