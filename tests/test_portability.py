"""The package on machines unlike the one that it is written on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from augscope_ops import compiling
from tests.formats.making import JPEG, folder

ROOT = Path(__file__).parents[1]

FIRST_USE = """
import importlib, pkgutil, augscope, augscope_ops
for module in pkgutil.walk_packages(augscope.__path__, "augscope."):
    if module.name.split(".")[1] not in ("ui", "interop", "__main__"):
        importlib.import_module(module.name)
print(augscope_ops.__file__, augscope_ops.explain.box_overlaps([[0, 0, 2, 1]], [[0, 0, 1, 1]]).item())
"""


def test_a_read_only_install_with_no_home_compiles_aloud_and_only_once(tmp_path):
    """Files lie where the caches would go, since no permission stops root."""
    site, temporary = tmp_path / "site", tmp_path / "temporary"
    for package in (ROOT / "augscope", ROOT / "ops/augscope_ops"):
        shutil.copytree(package, site / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    temporary.mkdir()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": os.devnull, "TMPDIR": str(temporary), "PYTHONPATH": str(site)}
    first, second = (
        subprocess.run([sys.executable, "-c", FIRST_USE], cwd=site, env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert (first.stderr, second.stderr) == (compiling.NOTICE + "\n", "")
    assert first.stdout == second.stdout == f"{site / 'augscope_ops/__init__.py'} 0.5\n"


def test_kernels_are_not_taken_from_a_folder_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    usual = compiling.spare_cache.__wrapped__()
    assert compiling.spare_cache.__wrapped__() == usual
    usual.chmod(0o777)
    assert compiling.spare_cache.__wrapped__() != usual


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_any_name_is_printed_where_output_has_a_code_page(tmp_path, flags):
    """Windows gives redirected output the code page that this variable names."""
    root = folder(tmp_path / "数据", {"猫.jpg": JPEG, "猫.txt": "0 0.5 0.5 0 0"})
    command = [sys.executable, "-m", "augscope", "check", root, *flags]
    ran = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert (ran.returncode, ran.stderr) == (1, b"")
    assert "猫.jpg" in (json.loads(ran.stdout)["samples"][0]["name"] if flags else ran.stdout.decode())
