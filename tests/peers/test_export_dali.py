"""Exported DALI code, run on DALI's CPU backend."""

import numpy as np
import pytest

from augscope import Recipe
from augscope.export import export_code
from tests.export.recipes import (
    BILINEAR,
    DRAWN_PAINTS,
    DRAWN_STEPS,
    FIXED_MOVES,
    FIXED_PAINTS,
    GRID,
    QUARTER_TURNS,
    RECIPES,
    REGIONS,
    assert_changed_alike,
    assert_close,
    assert_drawn_alike,
    assert_painted_alike,
    assert_same_distribution,
    imported,
    made_up_sample,
    run_as_script,
    smooth_sample,
    textured_sample,
)

pytestmark = pytest.mark.peers

SAMPLE = made_up_sample(0)


def flat(level, size):
    """A sample of one grey level, so that a paste shows where each pixel came from."""
    sample = made_up_sample(level, size, boxes=0)
    return sample.but(image=np.full_like(sample.image, level), mask=np.full_like(sample.mask, level))


def outputs(recipe, samples, folder, batches=1):
    """Run the recipe's pipeline with `samples` as each batch, and return every sample's outputs by name."""
    code = imported(export_code(recipe, "dali", kind=samples[0].kind, ignore_label=255), folder)

    def source(info):
        return samples[info.idx_in_batch].image, samples[info.idx_in_batch].mask[..., None]

    pipeline, results = code.pipeline(source, batch_size=len(samples)), []
    for _ in range(batches):
        named = dict(zip(code.OUTPUTS, pipeline.run(), strict=True))
        results += [{name: np.array(batch[at]) for name, batch in named.items()} for at in range(len(samples))]
    return results


def assert_same(theirs, ours):
    np.testing.assert_array_equal(theirs["image"], ours.image, strict=True)
    np.testing.assert_array_equal(theirs["mask"][..., 0], ours.mask)


@pytest.mark.parametrize("name", RECIPES)
def test_it_runs_as_it_stands(name, tmp_path, capsys):
    run_as_script(export_code(RECIPES[name], "dali"), tmp_path)
    assert "image [(" in capsys.readouterr().out


@pytest.mark.parametrize(
    "step",
    [
        GRID,
        GRID | {"blank_mask": True, "tile": [10, 10], "angle": 0},
        GRID | {"p": 0},
        {"op": "paste", "regions": REGIONS},
        {"op": "paste", "regions": REGIONS, "size": [45, 100], "dtype": "int16"},
        {"op": "paste", "regions": REGIONS, "size": [45, 100], "p": 0},
        {"op": "paste", "regions": []},
    ],
)
def test_fixed_parameters_give_equal_output(step, tmp_path):
    recipe, samples = Recipe(steps=[step]), [made_up_sample(1, (25, 100)), made_up_sample(2, (61, 47))]
    for theirs, sample in zip(outputs(recipe, samples, tmp_path), samples, strict=True):
        assert_same(theirs, recipe(sample, dataset=samples))


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize(
    ("kind", "size"), [("image", 15), ("image", [20, 200]), ("image", [8, 9]), ("volume", 15), ("volume", [3, 8, 9])]
)
def test_the_patch_around_the_only_pixel_is_equal(kind, size, pad, tmp_path):
    sample = SAMPLE if kind == "image" else SAMPLE.but(image=np.stack([SAMPLE.image] * 6), mask=None, kind=kind)
    samples = []
    for share in (0, 0.5, 1):
        mask = np.full(sample.image.shape[:-1], 255, np.uint8)
        mask[tuple(int(share * (extent - 1)) for extent in mask.shape)] = 1
        samples.append(sample.but(mask=mask))
    recipe = Recipe(steps=[{"op": "foreground_crop", "size": size, "pad": pad}])
    for theirs, sample in zip(outputs(recipe, samples, tmp_path), samples, strict=True):
        assert_same(theirs, recipe(sample))


@pytest.mark.parametrize(
    "rule",
    [
        {"foreground_share": 0.4},
        {"balance": True},
        {"balance": True, "threshold": -1},
        {"value": [1, 3]},
        {"threshold": [0, 3]},
    ],
)
def test_drawn_pixels_have_the_same_labels(rule, tmp_path):
    recipe = Recipe(steps=[{"op": "foreground_crop", "size": 1, **rule}])
    theirs = [result["mask"].item() for result in outputs(recipe, [SAMPLE] * 50, tmp_path, 30)]
    assert_same_distribution(theirs, [recipe(SAMPLE, draw=draw).mask.item() for draw in range(1500)])


@pytest.mark.parametrize(
    "step",
    [
        {"op": "grid_mask", "tile": [30, 33], "ratio": [0.2, 0.8], "angle": [0, 1], "shift_x": [0, 30], "p": 0.7},
        {"op": "grid_mask", "tile": [50, 52]},
        {"op": "cutmix", "alpha": 0.5},
        {"op": "cutmix", "alpha": [2, 6], "p": 0.6},
        {"op": "mosaic", "size": [70, 90], "p": 0.8},
        {"op": "mosaic", "size": [150, 160], "centre": [0, 1], "fit": False},
        {"op": "yolo_mosaic", "size": 50, "fill": 0},
        {"op": "erase", "count": [0, 3]},
    ],
)
def test_random_steps_leave_as_much_of_the_picture(step, tmp_path):
    recipe, samples = Recipe(steps=[step]), [flat(10, (60, 80)), flat(20, (70, 50))]
    theirs = [result["image"] for result in outputs(recipe, samples, tmp_path, 1000)[::2]]
    ours = [recipe(samples[0], draw=draw, dataset=samples).image for draw in range(1000)]
    for level in (0, 10):
        assert_same_distribution(*([np.sum(image == level) for image in images] for images in (theirs, ours)))


def test_cutmix_tells_its_partner_and_its_weight(tmp_path):
    samples = [flat(10 * at + 10, (60, 80 - at)) for at in range(4)]
    for at, result in enumerate(outputs(Recipe(steps=[{"op": "cutmix"}]), samples, tmp_path, 20)):
        own, other = 10 * (at % 4) + 10, 10 * result["partner_1"] + 10
        assert own != other
        assert np.mean(result["image"] == own) == pytest.approx(result["weight_1"], abs=1e-6)
        assert np.mean(result["mask"] == other) == pytest.approx(1 - result["weight_1"], abs=1e-6)


def test_resizing_keeps_labels_and_comes_close(tmp_path):
    recipe = Recipe(steps=[{"op": "resize", "size": [21, 131]}])
    ramp = np.add.outer(np.arange(60), np.arange(80))[..., None].astype(np.uint8)
    sample = SAMPLE.but(image=ramp)
    (theirs,), ours = outputs(recipe, [sample], tmp_path), recipe(sample)
    np.testing.assert_allclose(theirs["image"].astype(int), ours.image, atol=2)
    assert set(np.unique(theirs["mask"])) == {0, 1, 2, 255}
    assert np.mean(theirs["mask"][..., 0] == ours.mask) > 0.98


@pytest.mark.parametrize(
    "step",
    [
        *FIXED_MOVES,
        *QUARTER_TURNS,
        {"op": "color", "value": 0.8, "contrast": 1.3},
        {"op": "yolo_mosaic", "size": 64, "centre": 0.4},
    ],
)
def test_fixed_moves_come_close(step, tmp_path):
    recipe, samples = Recipe(steps=[step]), [smooth_sample(0), smooth_sample(1)]
    theirs = outputs(recipe, samples, tmp_path)[0]
    assert_close(theirs["image"], theirs["mask"][..., 0], recipe(samples[0], dataset=samples))


@pytest.mark.parametrize("step", DRAWN_STEPS)
def test_drawn_steps_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), smooth_sample()
    assert_drawn_alike([each["image"] for each in outputs(recipe, [sample] * 50, tmp_path, 8)], recipe, sample)


def test_the_hue_turns_the_same_way(tmp_path):
    red = SAMPLE.but(image=np.full_like(SAMPLE.image, (200, 30, 30)))
    (theirs,) = outputs(Recipe(steps=[{"op": "color", "hue": 1 / 3}]), [red], tmp_path)
    assert theirs["image"][0, 0].argmax() == 1


def test_mixup_tells_its_partner_and_its_weight(tmp_path):
    samples = [flat(10, (60, 80)), flat(210, (50, 40))]
    for result in outputs(Recipe(steps=[{"op": "mixup"}]), samples, tmp_path, 20)[::2]:
        assert result["image"].mean() == pytest.approx(210 - 200 * result["weight_1"], abs=0.51)
        assert (result["partner_1"], result["mask"].mean()) == (1, 10 if result["weight_1"] >= 0.5 else 210)


def results(recipe, sample, folder, count=1):
    return [each["image"] for each in outputs(recipe, [sample] * count, folder)]


@pytest.mark.parametrize("step", FIXED_PAINTS)
def test_fixed_paints_come_close(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_painted_alike(
        results(recipe, sample, tmp_path)[0], recipe, sample, 0.5 if step["op"] == "downscale" else 0.25
    )


@pytest.mark.parametrize("step", DRAWN_PAINTS)
def test_drawn_paints_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_changed_alike(results(recipe, sample, tmp_path, 200), recipe, sample)


def test_a_bilinear_resize_does_not_average(tmp_path):
    recipe, sample = Recipe(steps=[BILINEAR]), textured_sample()
    np.testing.assert_allclose(results(recipe, sample, tmp_path)[0].astype(int), recipe(sample).image, atol=1)


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float32", 1)])
def test_shares_are_those_of_the_images_own_type(dtype, white, tmp_path):
    sample = textured_sample()
    sample = sample.but(image=(sample.image / 255 * white).astype(dtype))
    recipe = Recipe(steps=[{"op": "gamma", "gamma": 1.8}])
    assert_painted_alike(results(recipe, sample, tmp_path)[0], recipe, sample, 0.01)
    grey = sample.but(image=np.full_like(sample.image, white / 2))
    (noisy,) = results(Recipe(steps=[{"op": "noise", "sigma": 0.1}]), grey, tmp_path)
    assert noisy.std() == pytest.approx(0.1 * white, rel=0.05)
