"""What counts as done, and a folder that the first release began."""

import shutil
from pathlib import Path

import pytest

from tests.batch.test_safety import FILES, tree
from tests.commands import augscope, recipe_file
from tests.formats.making import folder, noise

RELEASED = Path(__file__).with_name("released_run")
"""Its `out` was interrupted after four of six draws."""


@pytest.fixture
def released(tmp_path):
    root = shutil.copytree(RELEASED, tmp_path / "run")
    return root, ("apply", root / "steps.json", root / "set", "--draws", 2)


def test_a_half_written_folder_of_the_release_ends_as_a_new_one_does(released):
    root, command = released
    begun = tree(root / "out/images")
    ran = augscope(*command, root / "out")
    assert (ran.status, "Wrote 2 draws" in ran.out, "beside 4 from an earlier run" in ran.out) == (0, True, True)
    augscope(*command, root / "clean")
    assert tree(root / "out").items() >= tree(root / "clean").items()
    assert begun.items() < tree(root / "out/images").items()
    assert "Wrote 0 draws" in augscope(*command, root / "out").out


def test_what_the_release_wrote_otherwise_is_replaced_and_kept(released):
    root, command = released
    folder(root / "out/images", {"a_0.png": b"another draw", "gone.png": b"a leak"})
    assert augscope(*command, root / "out").status == 0
    augscope(*command, root / "clean")
    assert tree(root / "out/images") == tree(root / "clean/images")
    assert tree(root / "out/.augscope/replaced/images") == {"a_0.png": b"another draw", "gone.png": b"a leak"}


def test_a_folder_of_the_release_still_refuses_another_run(released):
    root, command = released
    before = tree(root / "out")
    other = recipe_file(root.parent, {"op": "flip", "p": 0.5}, {"op": "letterbox", "size": 9})
    assert "differs in its recipe" in augscope("apply", other, *command[2:], root / "out").err
    assert "differs in its format" in augscope(*command, root / "out", "--format", "yolo").err
    folder(root / "set", {"a.png": noise(0)})
    assert "made from another a.png" in augscope(*command, root / "out").err
    assert tree(root / "out") == before


def test_a_file_with_no_bytes_is_written_again_unless_it_was_meant_so(tmp_path):
    root, out = folder(tmp_path / "set", FILES | {"labels/5.txt": ""}), tmp_path / "out"
    command = "apply", recipe_file(tmp_path), root, out, "--format", "yolo"
    augscope(*command)
    whole = tree(out, "[!.]*/*") | tree(out, "[!.]*")
    folder(out, dict.fromkeys(["images/1.jpg", "masks/2.png", "labels/3.txt", "data.yaml"], b""))
    assert "Wrote 3 draws" in augscope(*command).out
    assert tree(out, "[!.]*/*") | tree(out, "[!.]*") == whole
