"""The exported Dataset in PyTorch's DataLoader."""

import hashlib

import numpy as np
import pytest

from augscope import Recipe, load_dataset
from augscope.export import export_code
from tests.export.recipes import imported
from tests.formats.making import SAMPLE_DATA

pytestmark = pytest.mark.peers


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_every_worker_and_epoch_makes_its_own_draws(method, persistent, tmp_path, monkeypatch):
    recipe = Recipe(steps=[{"op": "cutmix"}, {"op": "distorted_crop"}, {"op": "grid_mask", "tile": [20, 90]}])
    samples = load_dataset(SAMPLE_DATA / "photos")
    expected = [
        {hashlib.sha256(recipe(sample, draw=epoch, dataset=samples).image).digest() for sample in samples}
        for epoch in range(2)
    ]
    monkeypatch.syspath_prepend(tmp_path)
    options = {"multiprocessing_context": method, "persistent_workers": persistent, "timeout": 120}
    loader = imported(export_code(recipe, "python"), tmp_path).make_loader(SAMPLE_DATA / "photos", 3, **options)
    for epoch, is_told in ((0, False), (1, False), (0, True)):
        if is_told:
            loader.dataset.set_epoch(epoch)
        seen = {hashlib.sha256(np.asarray(item["image"])).digest() for batch in loader for item in batch}
        assert seen == expected[epoch]
    assert len(expected[0] | expected[1]) == 20
