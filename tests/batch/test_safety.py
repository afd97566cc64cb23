"""`augscope apply` harms nobody's files, and an interrupted run resumes."""

import errno
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP, GRID
from tests.formats.making import JPEG, MASK, YOLO_ROW, folder, square

FILES = {
    name.format(number): content
    for number in range(12)
    for name, content in (("images/{}.jpg", JPEG), ("masks/{}.png", MASK), ("labels/{}.txt", YOLO_ROW))
}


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
