"""`augscope doctor --report`."""

import json
from importlib import import_module

import pytest

from augscope.cli import timings
from augscope_ops import devices
from tests.commands import augscope


@pytest.fixture
def report(tmp_path, monkeypatch):
    small = {"FRAMES": (2, 20, 30, 3), "VOLUME_SIDE": 8, "BOX_COUNTS": (40, 60), "DRAWS": 10, "SECONDS": 0}
    for name, value in small.items():
        monkeypatch.setattr(timings, name, value)
    monkeypatch.setattr(import_module("augscope.cli.doctor"), "_LAST_START", float("inf"))
    monkeypatch.chdir(tmp_path)

    def run():
        ran = augscope("doctor", "--report")
        (file,) = tmp_path.iterdir()
        assert (ran.status, file.name in ran.out) == (0, True)
        return json.loads(file.read_bytes())

    return run


def test_every_operator_is_checked_and_timed_on_both_devices(emulator, report):
    found = report()
    assert found["gpu"]["usable"] and found["gpu"]["details"]["driver"] == 13000
    timed = {name.partition(",")[0] for name in found["benchmarks"]}
    assert timed ^ found["gpu"]["checks"].keys() == {"copy", "shared launches"}
    for row in found["benchmarks"].values():
        assert row["equal"] and min(row["cpu_ms"], row["gpu_ms"], row["host_to_host_ms"]) > 0


def test_a_card_that_fails_is_reported_all_the_same(emulator, report):
    assert devices.gpu_status().usable
    emulator.memory_limit = 0
    assert {row["error"].partition(":")[0] for row in report()["benchmarks"].values()} == {"OutOfMemoryError"}


def test_without_a_card_it_says_why_and_times_the_cpu(report, monkeypatch):
    monkeypatch.setattr(devices, "_status", devices.GpuStatus(False, reason="No driver."))
    found = report()
    assert found["gpu"]["reason"] == "No driver."
    assert {tuple(row) for row in found["benchmarks"].values()} == {("cpu_ms",)}


def test_no_benchmark_begins_when_time_is_up(report, monkeypatch):
    monkeypatch.setattr(import_module("augscope.cli.doctor"), "_LAST_START", 0)
    assert all("lack of time" in row["error"] for row in report()["benchmarks"].values())
