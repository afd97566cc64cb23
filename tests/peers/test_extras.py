"""The extras for a GPU can be installed beside PyTorch. This asks the package index, and installs nothing."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.peers


def resolved(*requirements, system):
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-annotate", "--no-header"]
    command += ["--python-platform", system]
    lines = subprocess.check_output(command, input="\n".join(requirements), text=True, cwd=Path(__file__).parents[2])
    return {line for line in lines.splitlines() if line.startswith(("torch", "cuda-toolkit", "nvidia-"))}


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
@pytest.mark.parametrize(
    ("torch", "system"),
    [
        ("torch", "x86_64-manylinux_2_28"),
        ("torch==2.14.1", "x86_64-manylinux_2_28"),
        ("torch==2.9.1", "x86_64-manylinux_2_28"),
        ("torch", "x86_64-pc-windows-msvc"),
    ],
)
def test_an_extra_changes_nothing_of_pytorch(extra, torch, system):
    alone = resolved(torch, system=system)
    assert alone and alone <= resolved(torch, f".[{extra}]", system=system)
