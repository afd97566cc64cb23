"""The launches and copies of `render_batch`, counted on the emulator, and which processes get a GPU."""

import multiprocessing
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import augscope_ops
from augscope import Recipe, Sample, render_batch
from augscope.core.device import Device
from augscope.steps import PixelStep
from augscope_ops import devices
from augscope_ops._cuda import cp
from benchmarks.gpu_batch import BATCH, counted, small_photos, yolo_default
from tests.emulator.gpu import emulated_gpu
from tests.export.recipes import CROP, GRID, made_up_sample

RESIZE = {"op": "resize", "size": [20, 24]}
SAMPLES = [made_up_sample(seed, (30 + seed, 44 - seed)) for seed in range(6)]
DRAWN = [
    {"op": "affine", "degrees": [-30, 30]},
    {"op": "letterbox", "size": 28, "scale": [0.5, 0.9]},
    {"op": "elastic", "strength": [1, 2], "smoothness": 8},
    {"op": "flip"},
    {"op": "blur", "sigma": [0.5, 2]},
    {"op": "motion_blur", "length": [3, 7], "degrees": [0, 180]},
    {"op": "noise", "sigma": [0.01, 0.1]},
    {"op": "gamma", "gamma": [0.5, 0.9]},
    {"op": "downscale", "scale": [0.3, 0.8]},
    {"op": "color", "hue": [0, 0.2], "contrast": [0.5, 0.9], "red": [0.5, 0.9]},
    GRID | {"ratio": [0.2, 0.6], "blank_mask": True},
    {"op": "erase", "count": 2},
    {"op": "cutmix"},
    {"op": "mosaic"},
    {"op": "mixup"},
]


@pytest.fixture
def gpu(emulator):
    assert devices.gpu_status().usable
    emulator.reset_counters()
    return emulator


def assert_as_on_the_cpu(batch, recipe, samples):
    expected = render_batch(recipe, samples, dataset=samples, device="cpu")
    for found, wanted in zip(batch[:2], expected[:2], strict=True):
        np.testing.assert_array_equal(found if found is None else found.get(), wanted, strict=True)


def test_yolos_default_takes_five_launches_for_sixteen_samples_and_never_comes_back(gpu):
    recipe, samples = yolo_default(32), small_photos(BATCH, 24)
    batch, counts = counted(recipe, samples)
    assert counts.launches == Counter(["interpolate", "paste_tiles", "blend_linear", "shift_hsv", "copy_pixels"])
    assert (counts.cupy_operations, counts.downloads) == (0, 0)
    assert counts.uploads <= BATCH + 2 * 5  # each picture once, and each launch's tables and arguments
    assert_as_on_the_cpu(batch, recipe, samples)


@pytest.mark.parametrize("step", DRAWN, ids=[step["op"] for step in DRAWN])
def test_more_samples_take_no_more_launches(gpu, step):
    recipe = Recipe(steps=[CROP, RESIZE, step | {"p": 1}])
    _, few = counted(recipe, SAMPLES[:2])
    batch, many = counted(recipe, SAMPLES)
    assert (many.launches, many.cupy_operations, many.downloads) == (few.launches, 0, 0)
    assert_as_on_the_cpu(batch, recipe, SAMPLES)


def test_a_step_that_runs_in_some_draws_is_launched_once(gpu):
    steps = [{"op": "gamma", "gamma": 2}, {"op": "noise"}, {"op": "affine", "degrees": 9}, {"op": "color", "hue": 0.1}]
    recipe = Recipe(steps=[*(step | {"p": 0.5} for step in steps), RESIZE])
    samples = [sample.but(mask=None) for sample in SAMPLES]
    batch, counts = counted(recipe, samples)
    assert (len(counts.launches), counts.launches.total()) == (6, 6)
    assert_as_on_the_cpu(batch, recipe, samples)


@pytest.mark.parametrize("dtype", ["uint16", "float32", "float16", "int32", "bool"])
def test_no_type_is_read_before_its_launch(gpu, dtype):
    """The emulator raises if CuPy reads what a waiting launch has yet to write."""
    images = [sample.image / 255 if "float" in dtype else sample.image for sample in SAMPLES[:2]]
    samples = [
        sample.but(image=np.dstack([image, image[..., :1]]).astype(dtype))
        for sample, image in zip(SAMPLES, images, strict=False)
    ]
    for step in [*DRAWN, {"op": "jpeg"}]:
        recipe = Recipe(steps=[RESIZE | {"size": 12}, {"op": "flip", "p": 1}, step | {"p": 1}])
        assert_as_on_the_cpu(render_batch(recipe, samples, dataset=samples, device="gpu"), recipe, samples)


def test_a_mirror_exchanges_sided_classes_without_leaving_the_gpu(gpu):
    recipe = Recipe(steps=[RESIZE, {"op": "flip", "p": 1}])
    samples = [sample.but(mask_classes={1: "left_eye", 2: "right_eye"}) for sample in SAMPLES]
    batch, counts = counted(recipe, samples)
    assert (counts.launches["replace_values"], counts.downloads) == (1, 0)
    assert_as_on_the_cpu(batch, recipe, samples)


def test_only_the_window_of_a_crop_is_uploaded(gpu):
    large = Sample("large", np.zeros((400, 500, 3), np.uint8))
    counted(Recipe(steps=[{"op": "foreground_crop", "size": 30}, RESIZE]), [large])
    assert 30 * 30 * 3 < gpu.bytes_uploaded < 2 * 30 * 30 * 3


class Sharpen(PixelStep):
    """A user's own step, which computes with what an operator returns."""

    on_gpu = "can"

    def paint(self, image):
        return image - augscope_ops.gaussian_blur(image, 1) // 2


def test_a_users_step_may_read_what_it_launches(gpu):
    recipe = Recipe(steps=[RESIZE, Sharpen()])
    assert_as_on_the_cpu(render_batch(recipe, SAMPLES[:2], device="gpu"), recipe, SAMPLES[:2])


def test_a_batch_goes_to_the_gpu_that_pytorch_is_set_to(gpu, monkeypatch):
    cuda = SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 3)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    entered, device = [], cp.cuda.Device
    monkeypatch.setattr(cp.cuda, "Device", lambda number: entered.append(number) or device(number))
    render_batch(Recipe(steps=[RESIZE]), SAMPLES[:2])
    assert set(entered) == {3}


def report_auto(answers):
    with emulated_gpu():
        answers.put(Device.named("auto").gpu)


def report_inherited_gpu(answers):
    answers.put((Device.named("auto").gpu, devices.gpu_status().reason))


def answer_of(function, method, daemon):
    context = multiprocessing.get_context(method)
    answers = context.Queue()
    process = context.Process(target=function, args=(answers,), daemon=daemon)
    process.start()
    answer = answers.get(timeout=120)
    process.join()
    return answer


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_spawned_trainer_gets_the_gpu_and_a_loaders_worker_does_not():
    """``torch.multiprocessing.spawn`` starts ordinary processes, and a DataLoader starts daemons."""
    assert answer_of(report_auto, "spawn", daemon=False)
    assert not answer_of(report_auto, "fork", daemon=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_of_a_process_that_has_used_the_gpu_stays_on_the_cpu(gpu):
    uses_gpu, reason = answer_of(report_inherited_gpu, "fork", daemon=False)
    assert not uses_gpu
    assert "forked" in reason
