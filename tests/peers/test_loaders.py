"""Audits of loaders in PyTorch, and the code cases, which are run through the command line."""

import json
import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.peers
for library in ("albumentations", "torchvision", "monai", "ultralytics"):
    pytest.importorskip(library)

import augscope  # noqa: E402
from tests.audit.layouts import LAYOUTS, faults_of  # noqa: E402
from tests.peers import loaders  # noqa: E402
from tests.peers.code_cases import run_cases  # noqa: E402

FOLDER = Path(run_cases.__file__).parent
CODE_CASES = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", loaders.CASES)
def test_a_loader_has_its_fault_and_no_other(name, tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "YOLO_OFFLINE", "1")
    found, expected = faults_of(loaders.CASES[name], tmp_path)
    assert {finding.kind for finding in found.faults} == expected, found
    assert "not_audited" not in str(found)


@pytest.mark.parametrize("case", CODE_CASES, ids=lambda case: case["name"])
def test_a_code_case_is_judged_rightly(case):
    assert run_cases.run(case, FOLDER, [sys.executable, "-m", "augscope"]) is None


def test_a_ready_made_data_loader_is_run_with_its_workers_and_shown(tmp_path):
    LAYOUTS["box_table"](tmp_path)
    loader = loaders.album_in_workers(tmp_path)
    findings = augscope.audit(loader, augscope.load_dataset(tmp_path))
    assert [finding.kind for finding in findings] == ["same_draws", "not_audited"]
    assert augscope.show(loader, most=4).width > 4 * 300
