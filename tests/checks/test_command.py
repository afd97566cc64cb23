import json

import pytest

from augscope.cli.options import open_set
from augscope.core.errors import DataError
from tests.commands import augscope
from tests.formats.making import BOX, INPUTS, JPEG, SAMPLE_DATA, YOLO_ROW, coco, folder, noise, run_check, square, voc


def test_json_describes_each_sample(tmp_path):
    mask = square(3)
    mask[0] = 255
    files = {"a.jpg": JPEG, "a.xml": voc(), "a_mask.png": mask, "b/b.png": square(), "b/b.txt": "5" + YOLO_ROW[1:]}
    result = run_check(folder(tmp_path, files), "--json")
    first, second = json.loads(result.stdout)["samples"]
    expected = {"name": "a.jpg", "shape": [80, 100, 3], "dtype": "uint8", "boxes": [BOX], "labels": ["cat"]}
    assert first.items() >= (expected | {"mask_labels": {"0": 7100, "3": 800, "255": 100}, "ignore_label": 255}).items()
    assert (second["shape"], second["labels"], second["mask_labels"]) == ([80, 100], [5], {})


@pytest.mark.parametrize(("flag", "ignored"), [("auto", 255), ("none", None), ("7", 7)])
def test_ignore_is_switchable_and_no_fault(flag, ignored):
    mask = INPUTS / "mask_ignore_255.png"
    result = run_check(mask, "--masks", mask, "--ignore-label", flag, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["samples"][0]["ignore_label"]) == (0, ignored)
    assert [each["kind"] for each in report["findings"]] == ["ignore_label"] * (ignored is not None)


def test_a_sound_set_is_summed_up():
    result = run_check(SAMPLE_DATA / "photos")
    assert result.exit_code == 0
    assert "73 boxes on 9 images: COCO in instances.json" in result.stdout
    assert "0 faults and 3 notices in 10 samples." in result.stdout


def test_a_fault_sets_the_status_and_names_stay_plain_text(tmp_path):
    files = {"[red]\x1b[2J.jpg": b"not an image", "b.jpg": JPEG}
    result = run_check(folder(tmp_path, files))
    assert result.exit_code == 1
    assert "[red]\\x1b[2J.jpg is not an image" in result.stdout
    assert "Likely cause" in result.stdout
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_flags_settle_a_table(tmp_path):
    folder(tmp_path, {"a.jpg": JPEG, "x.csv": "a.jpg,0.2,0.5,0.2,0.25"})
    with pytest.raises(DataError, match="--box-format"):
        run_check(tmp_path)
    result = run_check(tmp_path, "--box-format", "cxcywh", "--normalized", "--json")
    assert json.loads(result.stdout)["samples"][0]["boxes"] == [[10, 30, 30, 50]]


def test_a_set_with_no_readable_image_cannot_be_used(tmp_path):
    with pytest.raises(DataError, match=r"a\.jpg cannot be read"):
        run_check(folder(tmp_path, {"a.jpg": JPEG[:-900]}))


def test_a_flag_that_is_given_twice_drops_nothing_in_silence(tmp_path):
    files = {"images/a.jpg": JPEG, "cats.json": coco("a.jpg"), "dogs.xml": voc(boxes=[[40, 5, 60, 9]], name="dog")}
    flags = ["--labels", tmp_path / "cats.json", "--labels", tmp_path / "dogs.xml"]
    flags += ["--ignore-label", "3", "--ignore-label=4"]
    said = augscope("check", folder(tmp_path, files) / "images", "--json", *flags)
    assert json.loads(said.out)["samples"][0]["labels"] == ["cat", "dog"]
    assert "--ignore-label takes one value and got 2. The last is used: 4" in said.err


def test_other_commands_say_that_shapes_were_not_read(tmp_path, capsys):
    shapes = [{"label": "lane", "shape_type": "line", "points": [[1, 1], [9, 9]]}] * 12
    open_set(folder(tmp_path, {"a.jpg": JPEG, "a.json": {"shapes": shapes}}))
    assert "12 line shapes were not read. The first are in a.json, shape 1" in capsys.readouterr().err


def test_the_verdict_comes_first_and_the_report_shows_the_fault(tmp_path):
    files = {"a.jpg": JPEG, "a.xml": voc(boxes=[BOX, [90, 10, 130, 20]], name="&lt;kbd&gt;")}
    ran = augscope("check", folder(tmp_path / "set", files), "--report", tmp_path / "check.html")
    verdict = ran.out.splitlines()[0]
    assert verdict.startswith("1 fault was found in 1 sample. What matters most is that a box reaches past")
    assert "Outside the image of 100 × 80: box 2, at (90, 10)" in ran.out
    page = (tmp_path / "check.html").read_text()
    assert (ran.status, page.count("<img"), "1 fault was found" in page, "<kbd>" in page) == (1, 2, True, False)


def test_classes_of_whole_images_are_printed_and_checked(tmp_path):
    seeds = {"train/cat/a": 1, "train/dog/b": 1, "train/dog/c": 2, "train/cat/d": 3, "val/cat/e": 4, "train/cat/f": 3}
    ran = augscope("check", folder(tmp_path, {f"{name}.png": noise(seed) for name, seed in seeds.items()}), "--json")
    report = json.loads(ran.out)
    assert [each["image_labels"] for each in report["samples"]] == [[name.split("/")[1]] for name in sorted(seeds)]
    conflict, lacking = report["findings"]
    assert (ran.status, conflict["kind"], conflict["sample"]) == (1, "class_conflict", "train/dog/b.png")
    assert (lacking["kind"], lacking["facts"]) == ("split_class_missing", {"split": "val", "classes": ["dog"]})
