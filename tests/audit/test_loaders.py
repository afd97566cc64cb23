"""A loader's one mistake is found and nothing else is, and its dataset is left alone."""

import json

import numpy as np
import pytest

import augscope
from augscope.interop.loaders import loader_samples
from tests.audit import loaders
from tests.audit.layouts import LAYOUTS, faults_of
from tests.commands import augscope as command


@pytest.mark.parametrize("name", loaders.CASES)
def test_a_loader_has_its_fault_and_no_other(name, tmp_path):
    found, expected = faults_of(loaders.CASES[name], tmp_path, runs=300)
    assert {finding.kind for finding in found.faults} == expected, found
    assert "not_audited" not in str(found)


@pytest.fixture
def root(tmp_path):
    LAYOUTS["many_masks"](tmp_path / "data")
    return tmp_path / "data"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_loader_is_given_a_few_samples_and_may_write_among_them(root):
    before, counts = contents(root), []

    def caching(folder):
        counts.append(len(list(folder.glob("images/*"))))
        (folder / "images.cache").write_text("cached")
        return loaders.root_used_as_text(str(folder))

    assert not augscope.audit(caching, augscope.load_dataset(root), runs=100).faults
    assert max(counts) <= 18 and contents(root) == before


def test_a_loader_cannot_write_to_the_dataset_by_a_path_of_its_own(root):
    before = contents(root)

    def overwriting(folder):
        (root / "masks/1_mask.png").write_bytes(b"")

    with pytest.raises(augscope.AugscopeError, match="nothing write to the dataset"):
        augscope.audit(overwriting, augscope.load_dataset(root))
    assert contents(root) == before


def test_a_ready_made_loader_gets_the_checks_that_need_no_probe(tmp_path):
    LAYOUTS["box_table"](tmp_path)
    findings = augscope.audit(loaders.stored_boxes_flipped(tmp_path), augscope.load_dataset(tmp_path))
    assert [finding.kind for finding in findings] == ["input_changed", "not_audited"]
    assert "where labels go" in findings[1].message
    assert findings[0].transform.endswith("(objects[:, [0, 2]] = image.shape[1] - objects[:, [2, 0]])")


def test_the_line_is_named_that_runs_in_the_wrong_draws_alone(tmp_path):
    findings, _ = faults_of(loaders.CASES["instances_upside_down"], tmp_path, runs=300)
    assert findings[0].transform.endswith("(image, masks = image[:, ::-1], np.flip(masks, axis))")


def test_a_loaders_items_are_shown_with_the_normalisation_undone(tmp_path):
    LAYOUTS["box_table"](tmp_path)
    records = loaders.boxed_images(tmp_path)
    dataset = loaders.Items(records, lambda record: (loaders.normalised(loaders.rgb(record[0])), record[1]))
    first = next(loader_samples(dataset))
    assert np.array_equal(first.image, loaders.rgb(records[0][0]))
    assert np.array_equal(first.boxes.xyxy, records[0][1][:, :4])
    assert augscope.show(dataset, most=4).width > 4 * 300


def test_the_command_takes_a_loader_and_writes_its_report(tmp_path):
    LAYOUTS["box_table"](tmp_path / "data")
    code, report = f"{loaders.__file__}:padding_forgotten", tmp_path / "audit.html"
    ran = command("audit", code, tmp_path / "data", "--json", "--runs", 100, "--report", report)
    found = json.loads(ran.out)
    assert ran.status == 1 and found["findings"][0]["kind"] == "boxes_misplaced"
    assert "boxes do not lie where their objects went" in found["verdict"]
    assert report.read_text().count("<img") == 2 and "padding_forgotten" in report.read_text()
