"""Entries for a user's own Compose, pasted into one and run."""

import numpy as np
import pytest
import torch

from augscope import Recipe
from augscope.export import pipeline_lines
from tests.export.recipes import textured_sample

pytestmark = pytest.mark.peers

STEPS = [
    {"op": "affine", "scale": 1.25},
    {"op": "color", "value": 0.7, "contrast": 0.6, "brightness": 0.1},
    {"op": "color", "red": 0.7, "green": 0.7, "blue": 0.7},
    {"op": "gamma", "gamma": 1.8},
    {"op": "blur", "sigma": 1.5},
    {"op": "downscale", "scale": 0.25},
    {"op": "noise", "sigma": 0.02},
]


def run(recipe, library, shares):
    """Take and return floats with their channels last."""
    lines, names = pipeline_lines(recipe, library, kind="volume" if shares.ndim == 4 else "image"), {}
    exec("\n".join([lines.definitions, "entries = [", *lines.entries, "]"]), names)
    result = shares if library == "albumentations" else torch.tensor(shares).movedim(-1, 0)
    for entry in names["entries"]:
        if library == "torchvision":
            result = entry(result)
        else:
            result = (entry({"image": result}) if library == "monai" else entry(image=result))["image"]
    return result if library == "albumentations" else np.moveaxis(np.asarray(result), 0, -1)


@pytest.mark.parametrize("library", ["albumentations", "torchvision", "monai"])
@pytest.mark.parametrize("step", STEPS, ids=lambda step: step["op"])
def test_entries_change_an_image_as_the_step_does(library, step, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    recipe, sample = Recipe(steps=[step]), textured_sample()
    shares = np.float32(sample.image / 255)
    shares[0, :2, 0] = 0, 1
    theirs, ours = run(recipe, library, shares), recipe(sample.but(image=shares)).image
    theirs, ours = ((each - shares)[6:-6, 6:-6] for each in (theirs, ours))
    if step["op"] == "noise":
        assert theirs.std() == pytest.approx(ours.std(), rel=0.1)  # MONAI's noise is not clipped.
    else:
        assert np.abs(theirs - ours).mean() < 0.25 * np.abs(ours).mean()


def test_monais_entries_run_on_a_volume():
    volume = np.random.default_rng(0).random((12, 16, 20, 1), np.float32)
    result = run(Recipe(steps=[*STEPS, {"op": "motion_blur"}]), "monai", volume)
    assert result.shape == volume.shape
    assert result.std() < volume.std() / 2
