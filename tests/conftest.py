"""Rules for the whole suite. ``pytest -m gpu`` loads this file too, so it imports nothing of the app."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

TESTS = Path(__file__).parent

os.environ["AUGSCOPE_CACHE"] = "off"  # Tests leave nothing in the home folder.

# No deadline, as the first example may compile a kernel. The backend fixture is meant to last for all examples.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """``-m gpu`` and ``-m peers`` run in environments of their own, where other tests could not even be imported."""
    if collection_path.name == "test_firefox.py":
        return config.option.markexpr.strip() != "firefox"
    if collection_path.parent != TESTS:
        return None
    only = {"gpu": "ops", "peers": "peers"}.get(config.option.markexpr.strip())
    ignored = collection_path.name != only if only else collection_path.name == "peers"
    return ignored or None


def pytest_make_parametrize_id(val, argname):
    """A file's content makes no name for a test: a zip holds the time, on which the workers would disagree."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else _refuse_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))


def _refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"In CI only tests that need a real GPU may skip. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _keep_main_module():
    """AppTest leaves the app's script as ``__main__``, which a process that a later test spawns would run."""
    main = sys.modules["__main__"]
    yield
    sys.modules["__main__"] = main


@pytest.fixture
def emulator():
    """The process has an emulated GPU for the length of the test. Gives its counters and its memory limit."""
    from tests.emulator.gpu import emulated_gpu

    with emulated_gpu() as gpu:
        yield gpu
