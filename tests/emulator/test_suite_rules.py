"""The rules of tests/conftest.py, tried on a small suite of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = {
    "ops/test_a.py": "import pytest\n@pytest.mark.gpu\ndef test_gpu(): pytest.skip('no GPU')\ndef test_plain(): pass",
    "app/test_b.py": "import pytest\ndef test_skips(): pytest.skip('no browser')",
    "app/test_c.py": "import pytest\npytest.importorskip('no_such_module')",
    "peers/test_d.py": "import pytest\n@pytest.mark.peers\ndef test_peer(): pass",
}


@pytest.mark.parametrize(
    ("marker", "ci", "summary"),
    [
        ("", "", "1 passed, 3 skipped"),
        ("", "true", "1 failed, 1 passed, 1 skipped, 1 error"),
        ("gpu", "true", "1 skipped, 1 deselected"),
        ("peers", "true", "1 passed"),
    ],
)
def test_what_is_collected_and_what_may_skip(tmp_path, marker, ci, summary):
    for name, text in FILES.items():
        (tmp_path / "suite" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "suite" / name).write_text(text)
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path / "suite")
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers =\n  gpu\n  peers")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", "-m", marker, "suite"],
        cwd=tmp_path,
        env={**os.environ, "CI": ci, "PYTEST_ADDOPTS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1].startswith(f"{summary} in "), done.stdout
