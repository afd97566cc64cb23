"""The user's code may print, hang or crash, and the command that runs it still ends properly."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

import augscope
from augscope.interop import code_process
from augscope.interop.user_code import Reference
from tests.audit.layouts import LAYOUTS
from tests.audit.sets import scenes

CODE = """\
import ctypes, os, pathlib, time

def noisy(image):
    print("from Python")
    ctypes.CDLL(None).puts(b"from C")
    return image

def hanging(image):
    pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
    while True:
        try:
            time.sleep(100)
        except BaseException:
            pass

def crashing(image, crash=True):
    return ctypes.string_at(0) if crash else image
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "own.py").write_text(CODE)
    return tmp_path / "own.py"


def started(file, name):
    LAYOUTS["class_table"](file.parent / "data")
    words = ["audit", f"{file}:{name}", file.parent / "data", "--json", "--runs", "100"]
    return subprocess.Popen([sys.executable, "-m", "augscope", *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_what_is_printed_stays_out_of_the_json(file):
    out, err = started(file, "noisy").communicate()
    assert json.loads(out)["verdict"].startswith("No fault")
    assert b"from Python" in err and b"from C" in err


def test_one_interrupt_ends_code_that_catches_it(file):
    command, pid = started(file, "hanging"), file.with_name("pid")
    while command.poll() is None and not (pid.exists() and pid.read_text()):
        time.sleep(0.05)
    command.send_signal(signal.SIGINT)
    out, err = command.communicate(timeout=60)
    assert (command.returncode, out) == (130, b"") and b"Traceback" not in err
    assert not psutil.pid_exists(int(pid.read_text()))


def test_a_hang_times_out_with_its_line(file):
    with pytest.raises(augscope.AugscopeError, match=r"own.py, line 12: your code timed out.*time.sleep"):
        augscope.audit(f"{file}:hanging", scenes(), timeout=3)


def test_code_that_is_kept_apart_runs_again_after_a_crash(file, monkeypatch):
    reference = Reference(file, "crashing")
    with code_process.CodeProcess() as process:
        monkeypatch.setitem(code_process._kept_apart, reference, process)
        pipeline = augscope.Pipeline.of(reference)
        with pytest.raises(augscope.AugscopeError, match=r"own.py, line 17: your code crashed"):
            pipeline(scenes()[0])
        assert pipeline.but(steps=[pipeline.steps[0].but(crash=False)])(scenes()[0]).size == (120, 160)
