"""A recipe in worker processes, as a data loader has them. tests/peers has the same with PyTorch's own."""

import hashlib
import multiprocessing

import pytest

from augscope import Recipe, load_dataset
from tests.formats.making import SAMPLE_DATA

RECIPE = Recipe(steps=[{"op": "cutmix"}, {"op": "grid_mask", "tile": [20, 90]}, {"op": "foreground_crop"}])


def digest(recipe, dataset, index, epoch):
    return hashlib.sha256(recipe(dataset[index], draw=epoch, dataset=dataset).image).hexdigest()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_make_the_parents_draws_and_never_repeat_one(method):
    dataset = load_dataset(SAMPLE_DATA / "photos")
    jobs = [(RECIPE, dataset, index, epoch) for index in range(4) for epoch in range(3)]
    here = [digest(*job) for job in jobs]
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.starmap_async(digest, jobs).get(120) == here
    assert len(set(here)) == len(jobs)
