"""`augscope apply` harms nobody's files, and an interrupted run resumes."""

import errno
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP, GRID
from tests.formats.making import JPEG, MASK, YOLO_ROW, coco, folder, square, written

PATHS = {"images/{}.jpg": JPEG, "masks/{}.png": MASK, "labels/{}.txt": YOLO_ROW}
FILES = {name.format(number): content for number in range(12) for name, content in PATHS.items()}


def tree(root, pattern="**/*"):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.glob(pattern) if path.is_file()}


@pytest.fixture
def command(tmp_path):
    return "apply", recipe_file(tmp_path, CROP, GRID), folder(tmp_path / "set", FILES)


def test_the_input_and_other_folders_are_refused(command, tmp_path):
    folder(tmp_path, {"mine/notes.txt": "keep"})
    before = tree(tmp_path)
    for out in ("set", "set/new", ".", "mine", "mine/notes.txt"):
        ran = augscope(*command, tmp_path / out)
        assert (ran.status, "Choose" in ran.err) == (2, True)
    assert tree(tmp_path) == before


def test_another_run_is_refused_and_the_same_run_keeps_later_edits(command, tmp_path):
    out = tmp_path / "out"
    assert augscope(*command, out).status == 0
    folder(out, {"images/3.jpg": "retouched", "annotations.json": "corrected"})
    before = tree(out)
    assert "Wrote 0 draws" in augscope(*command, out).out
    assert "differs in its draws" in augscope(*command, out, "--draws", 2).err
    folder(command[2], {"images/0.jpg": JPEG + b"other"})
    assert "another images/0.jpg" in augscope(*command, out).err
    assert "differs in its recipe" in augscope("apply", recipe_file(tmp_path, GRID), command[2], out).err
    assert tree(out) == before


def test_bad_samples_are_reported_and_written_once_mended(command, tmp_path):
    folder(command[2], {"images/4.jpg": JPEG[:-900], "masks/7.png": square()[:50]})
    ran = augscope(*command, tmp_path / "out")
    assert (ran.status, "images/4.jpg" in ran.err, "masks/7.png" in ran.err) == (1, True, True)
    assert augscope("check", tmp_path / "out").status == 0
    folder(command[2], FILES)
    assert "Wrote 2 draws" in augscope(*command, tmp_path / "out").out
    augscope(*command, tmp_path / "clean")
    assert tree(tmp_path / "out", "[!.]*") == tree(tmp_path / "clean", "[!.]*")


def test_a_full_disk_leaves_no_half_file_and_the_run_resumes(command, tmp_path, monkeypatch):
    augscope(*command, tmp_path / "clean")
    write, room = Path.write_bytes, iter(range(15, -99, -1))

    def filling(path, content):
        if next(room) > 0:
            return write(path, content)
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        ran = augscope(*command, tmp_path / "out")
    assert (ran.status, "No space left" in ran.err) == (2, True)
    left, clean = tree(tmp_path / "out"), tree(tmp_path / "clean")
    assert clean[".augscope/journal"].startswith(left.pop(".augscope/journal"))
    assert len(left) > 5 and left.items() <= clean.items()
    assert augscope(*command, tmp_path / "out").status == 0
    assert tree(tmp_path / "out") == clean


def test_a_killed_run_leaves_no_half_file_and_resumes(command, tmp_path):
    out, journal = tmp_path / "out", tmp_path / "out/.augscope/journal"
    process = subprocess.Popen([sys.executable, "-m", "augscope", *command, out, "--draws", "60"])
    while process.poll() is None and not (journal.exists() and journal.stat().st_size):
        time.sleep(0.002)
    process.kill()
    assert process.wait() != 0
    left = tree(out, "[!.]*/*")
    with journal.open("ab") as file:
        file.write(b'{"item": 70')
    assert "from an earlier run" in augscope(*command, out, "--draws", 60).out
    augscope(*command, tmp_path / "clean", "--draws", 60, "--workers", 1)
    assert left.items() < tree(out).items()
    assert tree(out) == tree(tmp_path / "clean")


def test_an_unreadable_partner_fails_only_in_its_own_turn(tmp_path):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "b.jpg": JPEG[:-900], "c.jpg": b"", "d.jpg": JPEG})
    ran = augscope("apply", recipe_file(tmp_path, {"op": "mosaic"}), root, tmp_path / "out")
    assert (ran.status, sorted(tree(tmp_path / "out/images"))) == (1, ["a.jpg", "d.jpg"])


@pytest.mark.parametrize(
    ("name", "content"), [("masks/b.png", square()[:50]), ("labels/b.txt", "not labels")], ids=["mask", "labels"]
)
def test_a_sample_that_lost_its_mask_or_its_labels_is_no_partner(name, content, tmp_path):
    files = {path.format(stem): each for stem in "abc" for path, each in PATHS.items()}
    root = folder(tmp_path / "set", files | {name: content})
    assert augscope("apply", recipe_file(tmp_path, {"op": "mosaic"}), root, tmp_path / "out").status == 1
    assert "b.jpg" not in (tmp_path / "out/sources.jsonl").read_text()


def outlined(*corners):
    return coco("a.jpg", segmentation=[[10, 20, 30, 20, *corners]])


def posed(x):
    return coco("a.jpg", keypoints=[x, 30, 2])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("masks/a.npy", written(np.save, square(1)), written(np.save, square(2))),  # of one length
        ("labels.json", outlined(30, 60), outlined(10, 60)),
        ("labels.json", posed(12), posed(28)),
    ],
    ids=["mask", "outline", "keypoint"],
)
def test_a_run_is_not_resumed_after_a_label_was_corrected(name, before, after, tmp_path):
    root = folder(tmp_path / "set", {"images/a.jpg": JPEG, name: before})
    command = "apply", recipe_file(tmp_path, GRID), root, tmp_path / "out"
    assert augscope(*command).status == 0
    folder(root, {name: after})
    ran = augscope(*command)
    assert (ran.status, "Choose another folder" in ran.err) == (2, True)


def test_a_run_is_not_resumed_after_a_partner_was_corrected(tmp_path):
    dataset, recipe = load_dataset(folder(tmp_path / "set", FILES)), Recipe(steps=[{"op": "mosaic"}])

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apply_recipe(recipe, dataset, tmp_path / "out", progress=interrupt)
    partner = max(recipe(dataset[0], dataset=dataset).weights).replace("images", "masks").replace("jpg", "png")
    assert not (tmp_path / "out" / partner).exists()
    folder(tmp_path / "set", {partner: square(2)})
    with pytest.raises(ValueError, match=f"made from another {partner}"):
        apply_recipe(recipe, dataset, tmp_path / "out")


def test_a_second_run_is_refused_while_the_first_goes_on_unharmed(command, tmp_path):
    out, others = tmp_path / "out", []

    def intrude(done, total):
        if 0 < done < total and not others:
            others.append(augscope(*command, out)[::2])
            ran = subprocess.run([sys.executable, "-m", "augscope", *command, out], capture_output=True, text=True)
            others.append((ran.returncode, ran.stderr))

    assert apply_recipe(Recipe.load(command[1]), load_dataset(command[2]), out, progress=intrude) == (12, 0, [])
    assert [(status, "Another run is writing" in message) for status, message in others] == [(2, True)] * 2
    augscope(*command, tmp_path / "clean")
    assert tree(out) == tree(tmp_path / "clean")


def test_no_folder_that_is_searched_for_the_input_takes_the_output(tmp_path):
    folder(tmp_path, {"set/labels.json": coco("a.jpg"), "set/images/a.jpg": JPEG, "drawn/a.png": MASK})
    command = "apply", recipe_file(tmp_path, GRID)
    for words in (["set/labels.json", "set/out"], ["set/labels.json", "set/images/out"], ["set", "drawn/out"]):
        ran = augscope(*command, *(tmp_path / word for word in words), "--masks", tmp_path / "drawn")
        assert (ran.status, "lies inside" in ran.err, (tmp_path / words[1]).exists()) == (2, True, False)
    assert augscope(*command, tmp_path / "set/images/a.jpg", tmp_path / "set/images/out").status == 0
