"""The app works before its kernels are compiled, and after `augscope compile` nobody waits for the compiler."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from numba.core.dispatcher import Dispatcher

from augscope.launch import first_start, warm_up
from augscope.plan import polygons
from augscope.recipe import PRESETS
from augscope.ui.session import compute
from augscope_ops import compiling
from tests.commands import augscope
from tests.formats.making import SAMPLE_DATA
from tests.ui import driving as ui

ROOT = Path(__file__).parents[2]
PAGES = ("mask-pixel", "grid-mask", "paste", "crop", "warp", "pixels", "nms", "recipe")


def moves(field):
    """Other values of a control that a first gesture could give it."""
    if field["kind"] == "choice":
        return [option for option, _ in field["options"] if option != field["value"]] + [field["value"]]
    if field["kind"] == "flag":
        return [not field["value"]]
    if field["kind"] == "number" and not field["pair"]:
        low, high = field["span"]
        return [low + round(0.6 * (high - low) / field["step"]) * field["step"]]
    return []


def print_kernels_that_were_not_ready(folder):
    """This needs a process of its own, in which no other test has loaded a kernel."""
    assert augscope("compile").status == 0
    add_overload = Dispatcher.add_overload

    def report(kernel, compiled):
        if kernel.py_func.__module__.startswith("augscope"):
            print("not ready:", kernel.py_func.__module__, kernel.__name__, compiled.signature, flush=True)
        add_overload(kernel, compiled)

    Dispatcher.add_overload = report
    for page in PAGES:
        app = ui.open_page(page)
        panel = ui.shown(app, "controls")
        for field in panel["fields"]:
            for value in moves(field):
                if not ui.slide(app, {field["section"]: {field["name"]: value}}):
                    ui.run(app)
        ui.finish_jobs(app)
    recipe = Path(folder, "recipe.json")
    recipe.write_text(PRESETS["YOLO's default"].to_json())
    assert augscope("stats", recipe, SAMPLE_DATA / "photos", "--draws", "2").status == 0


def test_no_control_and_no_first_stats_needs_a_kernel_that_compile_left_out(tmp_path):
    """To mend this, let `augscope.launch.warm_up` reach the kernels that it names."""
    code = f"from tests.ui.test_first_use import *; print_kernels_that_were_not_ready({str(tmp_path)!r})"
    ran = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, ""), ran.stderr[-2000:]


@pytest.fixture
def new_kernel():
    """One of ours, to judge by its module, that is in no cache."""

    def double(number):
        return 2 * number

    double.__module__ = "augscope.made_up"
    return njit(double)


def test_a_page_that_has_to_wait_says_so_and_does_not_count_the_wait(new_kernel, monkeypatch):
    told, runs, device = [], [], compute.device
    monkeypatch.setattr(compiling, "announce", compute.announce_compiling)
    monkeypatch.setattr("streamlit.toast", lambda text, **_: told.append(text))
    monkeypatch.setattr(compute, "device", lambda: runs.append(new_kernel(1)) or device())
    ui.finish_jobs(ui.open_page("grid-mask"))
    assert len(told) == 1 and told[0].startswith("Compiling") and len(runs) >= 2


def test_the_servers_loading_leaves_compiling_to_another_process(new_kernel, monkeypatch):
    later, started = [], []
    monkeypatch.setattr(warm_up, "exercises", lambda: [lambda: new_kernel(1), lambda: later.append(True)])
    monkeypatch.setattr(first_start.COMPILER, "start", lambda: started.append(True))
    first_start.first_page_drawn.set()
    with first_start.serving() as thread:
        thread.join()
    assert (new_kernel.signatures, started, later, compiling.is_compiling()) == ([], [True], [True], False)


def print_after_waiting_for_the_compiler():
    waits = []
    with first_start.serving(), first_start.patiently(lambda: waits.append(True)):
        print(polygons.signed_area(np.array([[0, 0], [4, 0], [4, 3]], np.float32)), bool(waits))
        print(sum(polygons.signed_area.stats.cache_hits.values()), first_start.COMPILER.is_running)
    print(first_start.COMPILER.is_running)


def test_background_work_gets_its_kernel_from_the_compiling_process_ahead_of_all_others(tmp_path):
    code = "from tests.ui.test_first_use import *; print_after_waiting_for_the_compiler()"
    own = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
    own["NUMBA_CACHE_DIR"] = str(tmp_path)
    ran = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=own, capture_output=True, text=True)
    assert ran.stdout.split() == ["6.0", "True", "1", "True", "False"], ran.stderr[-2000:]


def draws():
    """The warm-up's draws on its small sample with every kind of label."""
    wanted = [each for each in warm_up.exercises() if each.func is warm_up.draw and each.args[1][0].name == "a"]
    with first_start.hurrying(float("inf")):
        results = [each() for each in wanted]
    return [each and (each.image, each.mask, each.boxes.xyxy, each.boxes.visible) for each in results]


def save_interpreted_draws(path):
    load = compiling.MissingKernel.load
    compiling.MissingKernel.load = lambda missing: None if missing.name.startswith("augscope.") else load(missing)
    compiling.provide = first_start.provide
    first_start.COMPILER.order = lambda missing: True
    Path(path).write_bytes(pickle.dumps(draws()))
    assert not polygons.moved.signatures


def test_geometry_that_is_run_as_python_gives_the_same_draws(tmp_path):
    code = f"from tests.ui.test_first_use import *; save_interpreted_draws({str(tmp_path / 'draws')!r})"
    ran = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-2000:]
    compiled = draws()
    assert sum(map(bool, compiled)) > 40
    np.testing.assert_equal(pickle.loads((tmp_path / "draws").read_bytes()), compiled)
