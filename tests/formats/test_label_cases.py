"""Small sets rebuilt from public bug reports. Each folder's `expected.json` has the right reading of its sets."""

import json
import re
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from tests.commands import augscope

FOLDERS = [Path(__file__).parents[1] / name for name in ("label_cases", "format_cases")]
CASES = {
    case["case"]: (folder / case["case"], case)
    for folder in FOLDERS
    for case in json.loads((folder / "expected.json").read_text(encoding="utf-8"))
}
FAULTS = {"duplicate_across_splits": ["split_leak"], "nifti_mask_header": ["mask_geometry"]}


def objects(sample, key):
    return [value for value, crowd in zip(sample[key], sample["crowd"], strict=True) if not crowd]


def assert_reads(sample, key, expected):
    if key == "mask_pixels":
        background = ("0", str(sample["ignore_label"]))
        assert sorted(n for label, n in (sample["mask_labels"] or {}).items() if label not in background) == expected
    elif key == "outlines":
        assert sum(map(bool, objects(sample, key))) == expected
    elif key == "labels":
        assert objects(sample, key) == expected
    elif key == "image_labels":
        assert sorted(sample[key]) == expected
    elif key == "dtype":
        assert sample[key].startswith(expected)
    elif key in ("shape", "split", "detections", "spacing", "mask_classes", "mask_labels"):
        assert sample[key] == expected
    else:
        for found, wanted in zip(objects(sample, key), expected, strict=True):
            if key == "corners":  # From any corner, and either way round.
                found, wanted = sorted(found), sorted(wanted)
            np.testing.assert_allclose(found, wanted, atol=0.51)


def mentions(findings, pattern):
    texts = [each.get(field) or "" for each in findings for field in ("kind", "message", "file")]
    return any(re.search(pattern, text, re.IGNORECASE) for text in texts)


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    folder, case = CASES[name]
    options = [each.replace("{case}", str(folder)) for each in case["args"]]
    report = json.loads(augscope(case.get("command", "check"), folder / case.get("path", ""), "--json", *options).out)
    expect = dict(case["expect"])
    findings = report["findings"]
    faults = [each for each in findings if each["fault"]]
    if (pattern := expect.pop("or_fault", None)) and mentions(faults, pattern):
        return  # The file is refused by name, which is as right as reading it.
    expect.pop("or_finding", None)  # A notice would do for these, but they are read in full.
    if expect.pop("no_fault", folder.parent.name == "label_cases"):
        assert [each["kind"] for each in faults] == FAULTS.get(name, [])
    if pattern := expect.pop("fault", None):
        assert mentions(faults, pattern)
    if pattern := expect.pop("finding", None):
        assert mentions(findings, pattern)
    if pattern := expect.pop("no_finding", None):
        assert not mentions(findings, pattern)
    for path, value in expect.pop("values", {}).items():
        assert reduce(dict.get, path.split("."), report) == pytest.approx(value, abs=1e-4)
    if not expect:
        return
    samples = {sample["name"]: sample for sample in report["samples"]}
    assert sorted(expect.pop("samples", samples)) == sorted(samples)
    if len(samples) == 1:
        samples["*"] = report["samples"][0]
    for key, values in expect.items():
        for sample, expected in values.items():
            assert_reads(samples[sample], key, expected)
