"""What an audit reports, from Python and from the command line."""

import json

import numpy as np
import pytest
from PIL import Image

import augscope
from augscope.launch.served import APP_FOLDER
from augscope.recipe import PRESETS
from tests.audit import functions
from tests.audit.sets import scenes
from tests.commands import augscope as command

EXAMPLE, PHOTOS = APP_FOLDER / "examples/planted_fault.py", APP_FOLDER / "sample_data/photos"


def test_the_example_fails_its_audit_until_it_is_mended(tmp_path):
    ran = command("audit", f"{EXAMPLE}:augment", PHOTOS, "--json", "--runs", 240, "--images", tmp_path / "worst")
    (fault,) = [finding for finding in json.loads(ran.out)["findings"] if finding["fault"]]
    assert (ran.status, fault["kind"]) == (1, "boxes_misplaced")
    assert 0.15 < fault["share"] < 0.8 and "width and height" in fault["cause"]
    assert fault["transform"].endswith("planted_fault.py, lines 28 to 29")
    assert Image.open(tmp_path / "worst/boxes_misplaced.png").width > 600

    mended = tmp_path / "mended.py"
    mended.write_text(EXAMPLE.read_text().replace("= height - boxes", "= width - boxes"))
    ran = command("audit", f"{mended}:augment", PHOTOS, "--runs", 120)
    assert ran.status == 0 and "No fault" in ran.out


def test_an_error_names_the_users_line(tmp_path):
    (tmp_path / "broken.py").write_text("def augment(image):\n    print('noise')\n    return {'image': image[1 / 0]}\n")
    ran = command("audit", f"{tmp_path}/broken.py:augment", PHOTOS, "--runs", 100, "--json")
    assert (ran.status, ran.out) == (2, "") and "broken.py, line 3: ZeroDivisionError" in ran.err


def test_findings_repeat_print_and_convert():
    first, second = (augscope.audit(functions.mask_padded_with_grey, scenes(), runs=100) for _ in range(2))
    assert first.to_dict() == second.to_dict() and first.runs <= 100
    assert "New values: 114" in str(first) and "fill value" in first.faults[0].cause and len(str(first)) < 1500
    assert first.to_pandas().query("fault")["kind"].tolist() == ["mask_new_labels"]
    assert 114 in first.faults[0].evidence[1].mask
    assert np.asarray(augscope.show(first)).shape[2] == 3


def flip_forgets_boxes(image, boxes):
    return image[:, ::-1], boxes


def crop_drops_keypoints(image, boxes, keypoints):
    inside = (keypoints[..., 0] < 100).all(1)
    return image[:, :100], boxes.clip(0, [100, 999, 100, 999]), keypoints[inside]


def boxes_shrunk(image, boxes):
    return image, boxes * 0.8


@pytest.mark.parametrize(
    ("function", "kind", "cause"),
    [
        (flip_forgets_boxes, "boxes_misplaced", "The image is flipped and the boxes are not"),
        (crop_drops_keypoints, "keypoints_misplaced", "Keypoints are dropped, and their boxes are not"),
        (boxes_shrunk, "boxes_misplaced", ""),
    ],
)
def test_a_cause_is_named_only_where_it_explains_the_result(function, kind, cause):
    findings = augscope.audit(function, scenes(keypoints="keypoints" in kind), runs=120)
    (found,) = [finding.cause for finding in findings if finding.kind == kind]
    assert found.startswith(cause) if cause else not found


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_passes(name):
    findings = augscope.audit(PRESETS[name], scenes(count=5), runs=100)
    assert not findings.faults and "draws_identical" not in str(findings), findings
