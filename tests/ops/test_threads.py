import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from augscope_ops import _threads, grid_mask
from augscope_ops._threads import run_split, thread_count
from tests.ops.layouts import use_threads


def meet(count):
    """Split work that can end only if `count` threads take part at once."""
    barrier = threading.Barrier(count, timeout=30)
    run_split(lambda start, stop: barrier.wait(), count, 1)


@pytest.mark.parametrize(("cap", "expected"), [("", 6), ("1", 1), (" 4 ", 4), ("99", 6)])
def test_the_variable_caps_the_cores(monkeypatch, cap, expected):
    monkeypatch.setattr(_threads, "CORES", 6)
    monkeypatch.setenv("AUGSCOPE_THREADS", cap)
    assert thread_count() == expected


@pytest.mark.parametrize("cap", ["0", "-1", "1.5", "all"])
def test_a_bad_cap_is_named(monkeypatch, cap):
    monkeypatch.setenv("AUGSCOPE_THREADS", cap)
    with pytest.raises(ValueError, match=f"AUGSCOPE_THREADS must be a whole number of at least 1, got '{cap}'"):
        thread_count()


@pytest.mark.parametrize(("total", "grain", "parts"), [(0, 1, 1), (19, 10, 1), (20, 10, 2), (1001, 10, 4), (3, 0, 3)])
def test_ranges_cover_the_work_once(monkeypatch, total, grain, parts):
    use_threads(monkeypatch, 4)
    ranges = []
    run_split(lambda start, stop: ranges.append(range(start, stop)), total, grain)
    assert len(ranges) == parts
    assert sorted(number for part in ranges for number in part) == list(range(total))


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_reaches_the_caller_after_all_work_has_ended(monkeypatch, failing):
    use_threads(monkeypatch, 2)
    barrier, ended = threading.Barrier(2, timeout=30), threading.Event()

    def work(start, stop):
        barrier.wait()
        if start == failing:
            raise KeyError(start)
        ended.wait(0.05)
        ended.set()

    with pytest.raises(KeyError):
        run_split(work, 2, 1)
    assert ended.is_set()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own(monkeypatch):
    use_threads(monkeypatch, 3)
    meet(3)
    child = multiprocessing.get_context("fork").Process(target=meet, args=(3,), daemon=True)
    with _threads._pool_lock:  # as if another thread were starting a call just then
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_work_is_still_done_after_the_main_thread_has_ended():
    script = f"""
import runpy, threading
pool = runpy.run_path({_threads.__file__!r}, run_name="pool")["run_split"].__globals__
pool["thread_count"] = lambda: 2
threading.Thread(target=lambda: (threading.main_thread().join(), pool["run_split"](print, 8, 1))).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "8"]


def test_callers_on_many_threads_share_the_pool(monkeypatch):
    use_threads(monkeypatch, 2)
    image = np.ones((1200, 2000), np.uint8)
    expected = [grid_mask(image, tile=tile).sum() for tile in range(5, 21)]
    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(lambda tile: grid_mask(image, tile=tile).sum(), range(5, 21))) == expected
