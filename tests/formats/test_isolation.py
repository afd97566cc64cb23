"""A dataset's files reach nothing outside it, and run nothing."""

import io
import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile

from augscope.core.errors import DataError
from augscope.formats import load_dataset
from tests.formats.making import JPEG, MASK, SAMPLE_DATA, YOLO_ROW, coco, faults, folder, square, voc, written, zipped


@pytest.fixture
def root(tmp_path):
    """A set of two images, beside a folder that is not part of it."""
    folder(tmp_path / "outside", {"secret.jpg": JPEG, "secret.png": MASK, "secret.txt": YOLO_ROW})
    return folder(tmp_path / "set", {"a.jpg": JPEG, "b.jpg": JPEG})


@pytest.mark.parametrize("path", ["../outside/secret.jpg", "..\\outside\\secret.jpg", "{}/outside/secret.jpg"])
def test_paths_in_label_files_stay_inside(root, path):
    path = path.format(root.parent)
    files = {"x.json": coco(path), "x.xml": voc(path), "x.csv": f"image,x1,y1,x2,y2\n{path},1,2,3,4"}
    dataset = load_dataset(folder(root, files | {"data.yaml": "path: ..\ntrain: ../outside\nnames: [cat]"}))
    assert list(dataset.names) == ["a.jpg", "b.jpg"]
    assert [each.kind for each in faults(dataset)] == ["labels_without_image"] * 3
    alone = load_dataset(root / "x.json")
    assert alone.image_file(0) is None
    assert (root / alone.names[0]).resolve().is_relative_to(root)


def test_links_are_followed_only_inside(root):
    for name, target in {
        "c.jpg": "../outside/secret.jpg",
        "a.txt": "../outside/secret.txt",
        "more": "../outside",
    }.items():
        (root / name).symlink_to(target)
    for name, target in {"d.jpg": "a.jpg", "loop": ".", "self.jpg": "self.jpg"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.jpg")
    dataset = load_dataset(root)
    assert (list(dataset.names), dataset.has_boxes) == (["a.jpg", "b.jpg", "d.jpg"], False)
    assert [each.kind for each in dataset.findings] == ["outside_set"]
    assert not load_dataset(root / "a.jpg").has_boxes


def test_a_zips_climbing_paths_and_links_are_left_out(tmp_path):
    buffer = io.BytesIO(zipped(dict.fromkeys(["a.jpg", "../b.jpg", "/c.jpg", "C:\\d.jpg", "x/../../e.jpg"], JPEG)))
    link = zipfile.ZipInfo("f.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(link, "../secret.jpg")
    dataset = load_dataset(folder(tmp_path / "set", {"set.zip": buffer.getvalue()}))
    assert list(dataset.names) == ["a.jpg"]
    assert "5 paths" in dataset.findings[0].message
    assert [path.name for path in tmp_path.rglob("*.*")] == ["set.zip"]


def test_a_playlist_is_not_followed(root):
    (root.parent / "outside/clip.mp4").write_bytes((SAMPLE_DATA / "clip/bunny.mp4").read_bytes())
    for start in ("ffconcat version 1.0\nfile ", "#EXTM3U\nAVI \n#EXTINF:1,\n"):
        with pytest.raises(DataError, match="not an image"):
            load_dataset(folder(root, {"x.mp4": f"{start}{root.parent}/outside/clip.mp4\n"}) / "x.mp4")


def test_an_ome_tiff_reads_no_other_file(root):
    # Newer releases of tifffile open only files beside the first, so the other file is put there.
    tifffile.imwrite(root / "secret.tif", square(99))
    description = (
        '<?xml version="1.0"?><OME UUID="a"><Image><Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="100" SizeY="80" '
        'SizeZ="1" SizeC="1" SizeT="1"><TiffData><UUID FileName="secret.tif">b</UUID></TiffData>'
        "</Pixels></Image></OME>"
    )
    tifffile.imwrite(root / "x.tif", square(1), description=description, metadata=None)
    assert tifffile.imread(root / "x.tif").max() != 1, "left to itself, tifffile does open the other file"
    assert load_dataset(root / "x.tif")[0].image.max() == 1


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled_or_run(root):
    trap = np.array([[Trap(root / "sprung")] * 4] * 5)
    files = {"x.npy": written(np.save, trap), "a.npz": written(np.savez, boxes=trap)}
    files["data.yaml"] = f"x: !!python/object/apply:os.mkdir ['{root}/sprung']\nnames: [cat]"
    assert ["pickled" in each.message for each in faults(load_dataset(folder(root, files)))] == [True, True]
    assert not (root / "sprung").exists()


@pytest.mark.parametrize("entity", ['"cat"', 'SYSTEM "../outside/secret.txt"'])
def test_xml_entities_are_not_expanded(root, entity):
    dataset = load_dataset(folder(root, {"a.xml": f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>" + voc(name="&e;")}))
    assert not dataset.has_boxes
    assert "a.xml declares XML entities" in dataset.findings[0].message


def test_reading_labels_does_not_import_the_compiler():
    code = "import sys, augscope.formats; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
