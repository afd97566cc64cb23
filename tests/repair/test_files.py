"""`augscope fix` on masks and leaks, and what it does with folders and zips."""

import json
import zipfile

import cv2
import numpy as np
import pytest

from augscope import load_dataset
from augscope.repair import fix
from tests.batch.test_safety import tree
from tests.commands import augscope
from tests.formats.making import BOX, JPEG, YOLO_ROW, coco, encoded, folder, labelled, noise, square, voc, zipped

DISCS = cv2.circle(cv2.circle(square(0), (30, 40), 22, 1, -1), (68, 40), 20, 2, -1)
PALETTES = {
    "binary": [[0] * 3, [255] * 3, [255] * 3],
    "greys": [[0] * 3, [128] * 3, [255] * 3],
    "colours": [[0, 0, 0], [255, 0, 0], [0, 255, 255]],
}


@pytest.mark.parametrize("damage", ["jpeg", "once a jpeg", "smoothed"])
@pytest.mark.parametrize("palette", PALETTES)
def test_a_lossy_mask_gets_its_classes_back(palette, damage, tmp_path):
    true = np.uint8(PALETTES[palette])[DISCS]
    jpeg = encoded(true if palette == "colours" else true[..., 0], "JPEG", quality=85)
    masks = {
        "jpeg": {"masks/a.jpg": jpeg},
        "once a jpeg": {"masks/a.png": cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)},
        "smoothed": {"masks/a.png": cv2.GaussianBlur(true, (3, 3), 0.7)},
    }[damage]
    fixed = fix(folder(tmp_path / "set", {"images/a.jpg": JPEG} | masks), tmp_path / "out")
    assert (fixed.left, sorted(tree(tmp_path / "out"))) == ([], ["images/a.jpg", "masks/a.png"])
    mended = cv2.imread(str(tmp_path / "out/masks/a.png"), cv2.IMREAD_COLOR_RGB)
    assert np.unique(mended.reshape(-1, 3), axis=0).tolist() == np.unique(PALETTES[palette], axis=0).tolist()
    assert (mended != true).any(axis=2).mean() < 0.004


def test_class_numbers_that_jpeg_has_mixed_are_left(tmp_path):
    root = folder(tmp_path / "set", {"images/a.jpg": JPEG, "masks/a.jpg": encoded(DISCS * 3, "JPEG", quality=95)})
    fixed = fix(root, tmp_path / "out")
    assert (fixed.changes, [each.kind for each in fixed.left]) == ([], ["mask_lossy"])


def coco_of(*names):
    return json.dumps(coco(*names), indent=1)


IMAGES = {
    "train/a.png": noise(1),
    "train/b.png": noise(2),
    "train/c.bmp": encoded(noise(2), "BMP"),
    "val/b.png": noise(2),
}
ROW = ",cat,10,20,30,60\n"
HEAD = "image,class,xmin,ymin,xmax,ymax\n"


@pytest.mark.parametrize(
    ("labels", "after"),
    [
        ({name[:-3] + "txt": YOLO_ROW for name in IMAGES}, {"train/b.txt": None, "train/c.txt": None}),
        (
            {"train/x.json": coco_of("a.png", "b.png", "c.bmp"), "val/x.json": coco_of("b.png")},
            {"train/x.json": coco_of("a.png")},
        ),
        (
            {"x.csv": HEAD + "".join(name + ROW for name in IMAGES)},
            {"x.csv": HEAD + "train/a.png" + ROW + "val/b.png" + ROW},
        ),
    ],
    ids=["yolo", "coco", "table"],
)
def test_training_copies_of_a_validation_image_go_with_their_labels(labels, after, tmp_path):
    root = folder(tmp_path / "set", IMAGES | labels)
    fixed = fix(root, tmp_path / "out")
    after = after | {"train/b.png": None, "train/c.bmp": None}
    expected = tree(root) | {name: text and text.encode() for name, text in after.items()}
    assert tree(tmp_path / "out") == {name: content for name, content in expected.items() if content}
    assert ({change.file for change in fixed.changes}, fixed.left) == (after.keys(), [])


def test_a_removed_image_leaves_the_list_of_its_split(tmp_path):
    files = {f"JPEGImages/{stem}.png": noise(min(stem, 2)) for stem in (1, 2, 3)}
    files |= {f"Annotations/{stem}.xml": voc(f"{stem}.png") for stem in (1, 2, 3)}
    files |= {"ImageSets/Main/train.txt": "1\r\n2\r\n", "ImageSets/Main/val.txt": "3\n"}
    assert fix(folder(tmp_path / "set", files), tmp_path / "out").left == []
    assert tree(tmp_path / "out/ImageSets/Main") == {"train.txt": b"1\r\n", "val.txt": b"3\n"}
    assert load_dataset(tmp_path / "out").splits == ["train", "val"]


SET = {"set/a.jpg": JPEG, "set/a.xml": voc(boxes=[BOX, [7, 7, 7, 7]]), "set/.DS_Store": b"\0"}
MENDED = {"set/a.jpg": JPEG, "set/a.xml": voc().encode(), "set/.DS_Store": b"\0"}


def test_a_zip_becomes_a_folder_or_a_zip_and_no_name_climbs_out(tmp_path):
    folder(tmp_path, {"in.zip": zipped(SET | {"../escaped.txt": "x"})})
    fix(tmp_path / "in.zip", tmp_path / "new/out")
    fix(tmp_path / "in.zip", tmp_path / "new/out.zip")
    with zipfile.ZipFile(tmp_path / "new/out.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == tree(tmp_path / "new/out") == MENDED
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["out", "out.zip"]


def test_a_lone_label_file_is_copied_with_its_images(tmp_path):
    folder(tmp_path, SET | {"set/other.jpg": JPEG})
    fix(tmp_path / "set/a.xml", tmp_path / "out")
    assert tree(tmp_path / "out") == {"a.jpg": JPEG, "a.xml": voc().encode()}


def test_a_link_does_not_lead_a_change_into_the_original(tmp_path):
    root = folder(tmp_path / "set", {"images/a.jpg": JPEG, ".store/a.xml": SET["set/a.xml"]})
    (root / "Annotations").symlink_to(root / ".store")
    before = tree(root)
    fix(root, tmp_path / "out")
    assert (tree(root), labelled(load_dataset(tmp_path / "out"))) == (before, {"images/a.jpg": [("cat", *BOX)]})


def test_the_dataset_and_other_folders_are_refused(tmp_path):
    folder(tmp_path, SET | {"mine/notes.txt": "keep"})
    (tmp_path / "alias").symlink_to(tmp_path / "set")
    before = tree(tmp_path)
    for words in (["set"], ["set/new"], ["alias/new"], ["."], ["mine"], ["mine/notes.txt"], ["out", "--only", "typo"]):
        ran = augscope("fix", tmp_path / "set", tmp_path / words[0], *words[1:])
        assert (ran.status, ran.out) == (2, "")
    assert "box_flipped" in ran.err
    assert tree(tmp_path) == before


def test_an_interrupted_copy_leaves_nothing(tmp_path):
    def interrupt(done, total, what):
        if what == "Copying" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fix(folder(tmp_path, SET) / "set", tmp_path / "out", progress=interrupt)
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_the_command_lists_each_change_and_what_is_left(tmp_path):
    folder(tmp_path, SET | {"set/b.jpg": JPEG, "set/b.xml": voc("b.jpg", size=(8, 8))})
    ran = augscope("fix", tmp_path / "set", tmp_path / "out", "--json", "--report", tmp_path / "fix.html")
    result = json.loads(ran.out)
    message = "Removed box 2 of a.jpg (object 2), which has no area: (7, 7) to (7, 7)."
    assert result["changes"] == [{"file": "a.xml", "kind": "box_empty", "message": message}]
    assert (ran.status, [each["kind"] for each in result["left"]]) == (1, ["image_size"])
    assert (tmp_path / "fix.html").read_text().count("<img") == 2
    said = augscope("fix", tmp_path / "set", tmp_path / "again").out
    assert message in said and "Left: image_size (1)" in said


SOUND = "0 .3 .3 .2 .2\n"
NEAR_THE_CORNER = [[1 + at, 2, 21 + at, 22] for at in range(8)]


@pytest.mark.parametrize(
    "row",
    [
        lambda x1, y1, x2, y2: f"0 {x1 / 100} {y1 / 80} {(x2 - x1) / 100} {(y2 - y1) / 80}",
        lambda x1, y1, x2, y2: f"0 {x1 / 100} {y1 / 80} {x2 / 100} {y2 / 80}",
        lambda x1, y1, x2, y2: f"0 {x1} {y1} {x2} {y2}",
    ],
    ids=["xywh", "xyxy", "xyxy in pixels"],
)
def test_one_yolo_file_in_another_convention_is_converted_and_its_neighbours_are_not(row, tmp_path):
    boxes = [*NEAR_THE_CORNER, [70, 50, 95, 75]]
    files = {"a.png": noise(1), "a.txt": "\n".join(row(*box) for box in boxes), "b.png": noise(2), "b.txt": SOUND}
    fixed = fix(folder(tmp_path / "set", files), tmp_path / "out")
    assert ([change.file for change in fixed.changes], fixed.left) == (["a.txt"], [])
    assert [list(box[1:]) for box in labelled(load_dataset(tmp_path / "out"))["a.png"]] == boxes


def test_two_boxes_that_may_be_swapped_or_in_another_convention_are_left(tmp_path):
    files = {"a.png": noise(1), "a.xml": voc("a.png", [[30, 20, 10, 60], [10, 60, 30, 20]])}
    assert fix(folder(tmp_path / "set", files), tmp_path / "out").changes == []


@pytest.mark.parametrize(("opened", "left_out"), [("data.yaml", set()), ("a.txt", {"README.md"})])
def test_the_copy_of_a_file_has_what_belongs_to_it(opened, left_out, tmp_path):
    files = {"a.png": noise(1), "a.txt": SOUND * 2, "data.yaml": "names: [cat]", "README.md": "Cats"}
    fix(folder(tmp_path / "set", files) / opened, tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == files.keys() - left_out
