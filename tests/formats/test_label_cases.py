"""Small sets rebuilt from public bug reports. `expected.json` has the right reading of each."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.formats.making import run_check

ROOT = Path(__file__).parents[1] / "label_cases"
CASES = {case["case"]: case for case in json.loads((ROOT / "expected.json").read_text(encoding="utf-8"))}
FAULTS = {"duplicate_across_splits": ["split_leak"], "nifti_mask_header": ["mask_geometry"]}


def objects(sample, key):
    return [value for value, crowd in zip(sample[key], sample["crowd"], strict=True) if not crowd]


def assert_reads(sample, key, expected):
    if key == "mask_pixels":
        background = ("0", str(sample["ignore_label"]))
        assert sorted(n for label, n in sample["mask_labels"].items() if label not in background) == expected
    elif key == "outlines":
        assert sum(map(bool, objects(sample, key))) == expected
    elif key == "labels":
        assert objects(sample, key) == expected
    elif key in ("shape", "split", "detections", "spacing", "mask_classes"):
        assert sample[key] == expected
    else:
        for found, wanted in zip(objects(sample, key), expected, strict=True):
            if key == "corners":  # From any corner, and either way round.
                found, wanted = sorted(found), sorted(wanted)
            np.testing.assert_allclose(found, wanted, atol=0.51)


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    expect = dict(CASES[name]["expect"])
    report = json.loads(run_check(ROOT / name, "--json", *CASES[name]["args"]).stdout)
    samples = {sample["name"]: sample for sample in report["samples"]}
    assert sorted(expect.pop("samples", samples)) == sorted(samples)
    assert [each["kind"] for each in report["findings"] if each["fault"]] == FAULTS.get(name, [])
    if pattern := expect.pop("finding", None):
        assert any(re.search(pattern, each["message"], re.IGNORECASE) for each in report["findings"])
    expect.pop("or_finding", None)  # A notice would do for these, but they are read in full.
    for key, values in expect.items():
        for sample, expected in values.items():
            assert_reads(samples[sample], key, expected)
