"""What goes to the GPU and back while a recipe is rendered, counted on the emulator."""

import numpy as np
import pytest

from augscope import Recipe, RecipeError, render_batch
from augscope.core import device, workers
from augscope.core.cache import ByteCache, freeze
from augscope.core.device import OUT_OF_MEMORY, Device
from augscope.statistics import measure
from augscope.statistics.counting import running
from augscope_ops import devices
from tests.export.recipes import CROP, GRID, RECIPES, TURN, made_up_sample

COLOR = {"op": "color", "hue": 0.1, "value": 0.8}
FLIP = {"op": "flip", "p": 1}
MIXED = [
    {"op": "yolo_mosaic", "size": 32},
    TURN | {"size": [30, 40]},
    {"op": "mixup", "p": 1},
    {"op": "copy_paste", "p": 1},
    *(COLOR, FLIP, GRID | {"blank_mask": True}, {"op": "erase", "p": 1}),
]
ARGUMENT_BYTES = 1500
SAMPLES = freeze([made_up_sample(seed) for seed in range(3)])


@pytest.fixture
def gpu(emulator):
    assert devices.gpu_status().usable
    emulator.reset_counters()
    return emulator


def assert_same(found, expected):
    np.testing.assert_equal(
        *((each.image.dtype, each.image, each.mask, each.boxes.xyxy, each.boxes.visible) for each in (found, expected))
    )


def test_only_the_result_of_a_chain_comes_back(gpu):
    recipe, sample = Recipe(steps=[TURN, FLIP, GRID, COLOR, {"op": "erase", "p": 1}, TURN]), SAMPLES[0]
    result = recipe(sample, device="gpu")
    assert (gpu.downloads, gpu.bytes_downloaded) == (2, result.image.nbytes + result.mask.nbytes)
    assert gpu.bytes_uploaded < sample.image.nbytes + sample.mask.nbytes + ARGUMENT_BYTES
    assert len(gpu.launches) == 7  # two warps of the image and of the mask, the grid, the colour and the erasing
    assert_same(result, recipe(sample))


@pytest.mark.parametrize("first", [FLIP, {"op": "letterbox", "size": 70}, {"op": "foreground_crop", "size": 40}])
def test_a_sample_is_uploaded_once_while_sliders_move(gpu, first):
    cache, uploaded = ByteCache(1 << 24), []
    for draw, degrees in enumerate((10, 20, 30)):
        gpu.reset_counters()
        recipe = Recipe(steps=[first, COLOR, TURN | {"degrees": degrees}])
        trace = recipe.trace(SAMPLES[0], draw=draw, device=Device.named("gpu", cache))
        assert_same(trace.result, recipe(SAMPLES[0], draw=draw))
        uploaded.append(gpu.bytes_uploaded)
    assert uploaded[0] > SAMPLES[0].mask.nbytes and max(uploaded[1:]) < ARGUMENT_BYTES


def test_a_stage_is_downloaded_when_it_is_asked_for_and_only_once(gpu):
    recipe = Recipe(steps=[TURN, COLOR])
    trace = recipe.trace(SAMPLES[0], device="gpu")
    launches = len(gpu.launches)
    assert gpu.downloads == 2
    for found, expected in zip(trace.stages, recipe.trace(SAMPLES[0]).stages, strict=True):
        assert_same(found.outcome.sample, expected.outcome.sample)
    assert (gpu.downloads, len(gpu.launches)) == (3, launches)  # Both stages have one mask.


def test_auto_does_not_so_much_as_check_the_gpu_for_small_work(emulator):
    on = Device.named("auto")
    Recipe(steps=[CROP, *MIXED, {"op": "nms"}])(made_up_sample(0, detections=30), dataset=SAMPLES, device=on)
    assert (emulator.uploads, emulator.launches, devices._status, on.name) == (0, [], None, "CPU")


def test_auto_sends_large_images_to_be_computed_on_but_not_to_be_copied(gpu, monkeypatch):
    monkeypatch.setattr(device, "LARGE_BYTES", SAMPLES[0].image.nbytes)
    on = Device.named("auto")
    Recipe(steps=[GRID, {"op": "cutmix"}, CROP])(SAMPLES[0], dataset=SAMPLES, device=on)
    assert (gpu.uploads, on.name) == (0, "CPU")
    recipe = Recipe(steps=[TURN, GRID, COLOR])
    assert_same(recipe(SAMPLES[0], device=on), recipe(SAMPLES[0]))
    assert (len(gpu.launches), gpu.downloads, on.name) == (3, 1, "GPU (Emulated GPU)")


def test_auto_stays_on_the_cpu_when_the_self_check_fails(emulator, monkeypatch):
    monkeypatch.setattr(device, "LARGE_BYTES", 1)
    on, recipe, emulator.memory_limit = Device.named("auto"), Recipe(steps=[CROP, TURN]), 0
    monkeypatch.setattr("augscope_ops._self_check.find_fault", lambda operator: "It is broken.")
    assert_same(recipe(SAMPLES[0], device=on), recipe(SAMPLES[0]))
    assert (on.name, on.notices) == ("CPU", [])


@pytest.mark.parametrize("room", [0, 20_000, 35_000])
def test_the_cpu_takes_over_wherever_memory_runs_out(gpu, room):
    on, recipe = Device.named("gpu"), Recipe(steps=[TURN, COLOR, FLIP, TURN])
    gpu.memory_limit = gpu.memory_in_use + room
    assert_same(recipe.trace(SAMPLES[0], device=on).result, recipe(SAMPLES[0]))
    assert on.notices == [OUT_OF_MEMORY]


def test_worker_processes_leave_the_gpu_alone(gpu, monkeypatch):
    monkeypatch.setattr(running, "CHUNK_SECONDS", 1e-9)
    monkeypatch.setattr(workers._LocalWorkers, "_wants_processes", lambda self: pytest.fail("It may start processes."))
    measure(Recipe(steps=[CROP]), SAMPLES, draws=2, device="gpu", workers=2)
    assert gpu.launches
    monkeypatch.setattr(workers, "_adopted", [print])
    assert not Device.named("auto").gpu


@pytest.mark.parametrize("steps", [[], [CROP, {"op": "resize", "size": 24}], MIXED])
@pytest.mark.parametrize("name", ["cpu", "auto", "gpu"])
def test_a_batch_stays_on_its_device_and_holds_what_the_recipe_returns(gpu, steps, name):
    recipe = Recipe(steps=steps)
    images, masks, samples = render_batch(recipe, SAMPLES[:2], draw=3, dataset=SAMPLES, device=name)
    assert (gpu.downloads, devices.is_device_array(images), devices.is_device_array(masks)) == (0, *[name != "cpu"] * 2)
    for index, labels in enumerate(samples):
        expected = recipe(SAMPLES[index], draw=3, dataset=SAMPLES)
        assert_same(labels.but(image=devices.to_host(images)[index], mask=devices.to_host(masks)[index]), expected)
        assert (labels.size, labels.weights) == (expected.size, expected.weights)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("name", ["cube", "blends", "drawn steps", "mixes"])
def test_a_batch_of_volumes_among_unlike_partners_is_the_same_on_both_devices(gpu, name, dtype):
    flat = made_up_sample(0, (20, 24))
    image, mask = np.stack([flat.image, flat.image[::-1]] * 3).astype(dtype), np.stack([flat.mask, flat.mask[::-1]] * 3)
    volume = flat.but(image=image, mask=mask, kind="volume")
    dataset = [volume, *(made_up_sample(seed, (20, 24)).but(mask=None) for seed in (1, 2))]
    recipe = RECIPES[name].but(steps=[step.but(p=1) for step in RECIPES[name].steps])
    cpu, found = (render_batch(recipe, [volume], dataset=dataset, device=on) for on in ("cpu", "gpu"))
    np.testing.assert_equal([devices.to_host(part) for part in found[:2]], list(cpu[:2]))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "at least one sample"),
        ([SAMPLES[0], made_up_sample(1, (30, 40))], r"1.jpg uint8 of shape \(30, 40, 3\).*End the recipe with resize"),
        ([SAMPLES[0], SAMPLES[1].but(mask=None)], "without a mask.$"),
    ],
)
def test_a_batch_that_cannot_be_stacked_says_why(samples, message):
    with pytest.raises(RecipeError, match=message):
        render_batch(Recipe(steps=[FLIP]), samples, device="cpu")
