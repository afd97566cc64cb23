"""One worker, many, and a cluster give the same results."""

import json
import os
import signal

import dask
import pytest
from distributed import Client, LocalCluster

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from augscope.core import workers
from tests.batch.test_safety import FILES, tree
from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP
from tests.formats.making import folder

STEPS = [{"op": "cutmix"}, CROP, {"op": "grid_mask", "tile": [9, 30]}]


def whose(shared, chunk):
    return shared * chunk, os.getpid()


def test_a_long_job_moves_to_processes_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr(workers._LocalWorkers, "_wants_processes", lambda _: True)
    seen = []
    for value, pid in workers.run_chunks(whose, 2, range(10**9), workers=2):
        seen.append(value)
        if pid != os.getpid():
            break
    assert seen == list(range(0, 2 * len(seen), 2))


def test_a_cluster_that_loses_a_worker_gives_what_one_worker_and_many_do(tmp_path):
    root, path = folder(tmp_path / "set", FILES), recipe_file(tmp_path, *STEPS)
    reports = []
    for count in (1, 3):
        assert augscope("apply", path, root, tmp_path / str(count), "--draws", 16, "--workers", count).status == 0
        reports.append(json.loads(augscope("stats", path, root, "--json", "--draws", 40, "--workers", count).out))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with impatient, LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        victims, address = list(client.run(os.getpid).values())[:1], cluster.scheduler_address

        def kill_midway(done, total):
            if done > total / 4 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        recipe, dataset = Recipe.load(path), load_dataset(root)
        applied = apply_recipe(recipe, dataset, tmp_path / "cluster", draws=16, scheduler=address, progress=kill_midway)
        reports.append(json.loads(augscope("stats", path, root, "--json", "--draws", 40, "--scheduler", address).out))
    assert (applied, victims) == ((192, 0, []), [])
    assert tree(tmp_path / "1") == tree(tmp_path / "3") == tree(tmp_path / "cluster")
    assert reports[0] == reports[1] == reports[2]


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1"])
def test_a_bad_scheduler_address_is_a_plain_error(address, tmp_path):
    ran = augscope("stats", recipe_file(tmp_path, CROP), folder(tmp_path / "set", FILES), "--scheduler", address)
    assert (ran.status, "scheduler" in ran.err) == (2, True)
