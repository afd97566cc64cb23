"""A cached index is what reading gives, and is never used once anything has changed."""

import os
import pickle
import zipfile

import numpy as np
import pytest

from augscope.formats import caching, load_dataset, loading
from tests.formats.making import JPEG, MASK, PNG, YOLO_ROW, coco, folder, labelled, written, zipped
from tests.formats.test_isolation import Trap
from tests.formats.test_label_cases import CASES


@pytest.fixture
def indexings(tmp_path, monkeypatch):
    """Caches every dataset, however small. Has an entry for each time that one was read."""
    monkeypatch.setenv(caching.VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setattr(caching, "_MANY_FILES", 0)
    calls, index = [], loading.index_tree
    monkeypatch.setattr(loading, "index_tree", lambda *arguments: calls.append(1) or index(*arguments))
    return calls


def everything(dataset):
    samples = [
        (each.name, each.split, each.image, each.mask, dict(each.mask_classes), dataset.label_file(at), rows)
        for at, each in enumerate(dataset)
        for rows in ((b.xyxy, b.labels, b.scores, b.keypoints, b.corners) for b in (each.boxes, each.detections))
    ]
    return samples, dataset.fingerprint(), dataset.findings, dataset.summary, dataset.classes, dataset.image_ids


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"utf16_split_list"}))
def test_the_second_opening_reads_no_labels_and_gives_the_same(name, indexings):
    first, second = load_dataset(CASES[name][0]), load_dataset(CASES[name][0])
    assert len(indexings) == 1
    np.testing.assert_equal(everything(pickle.loads(pickle.dumps(second))), everything(first))


def test_nnunet_s_regions_come_back_from_the_cache(indexings, tmp_path):
    regions = {"whole": (1, 2), "core": (2,)}
    description = {"channel_names": {"0": "CT"}, "labels": {"background": 0, **regions}, "regions_class_order": [1, 2]}
    root = folder(tmp_path / "set", {"imagesTr/a_0000.png": PNG, "labelsTr/a.png": MASK, "dataset.json": description})
    for dataset in (load_dataset(root), load_dataset(root)):
        assert list(dataset.mask_regions.items()) == list(regions.items())
        assert dataset.regions_class_order == (1, 2)
    assert len(indexings) == 1


def rewrite_in_place(path, content):
    """Change a file, and keep its size and the time of its last write."""
    before = path.stat()
    path.write_text(content)
    assert path.stat().st_size == before.st_size
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "a label": lambda root: rewrite_in_place(root / "a.txt", "1" + YOLO_ROW[1:]),
    "a class name": lambda root: rewrite_in_place(root / "classes.txt", "rat\ndog"),
    "a new image": lambda root: folder(root, {"b.jpg": JPEG}),
    "a new mask": lambda root: folder(root, {"a_mask.png": MASK}),
    "a deleted label file": lambda root: (root / "a.txt").unlink(),
    "a renamed image": lambda root: (root / "a.jpg").rename(root / "c.jpg"),
    "an image that becomes a mask": lambda root: folder(root, {"a.png": MASK}),
    "a link that leads outside": lambda root: (root / "link.jpg").symlink_to(root.parent),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_is_seen(change, indexings, tmp_path, monkeypatch):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "a.png": PNG, "a.txt": YOLO_ROW, "classes.txt": "cat\ndog"})
    load_dataset(root)
    CHANGES[change](root)
    changed = load_dataset(root)
    assert len(indexings) == 2
    monkeypatch.setenv(caching.VARIABLE, "off")
    np.testing.assert_equal(everything(changed), everything(load_dataset(root)))


def test_a_change_while_the_labels_are_read_is_seen(indexings, tmp_path):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "a.txt": YOLO_ROW})
    load_dataset(root, progress=lambda *call: "images and labels" in call[2] and CHANGES["a label"](root))
    assert load_dataset(root)[0].boxes.labels.tolist() == [1]


def test_options_zips_and_new_code_are_told_apart(indexings, tmp_path, monkeypatch):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "x.csv": "a.jpg,10,20,30,40,cat"})
    assert [labelled(load_dataset(root, box_format=each))["a.jpg"][0][3] for each in ("xyxy", "xywh")] == [30, 40]
    assert [
        load_dataset(root, box_format="xyxy", **{role: root / "x.csv"}).has_boxes for role in ("labels", "detections")
    ] == [True, False]
    for name in ("cat", "dog", "dog"):
        if not indexings[5:]:
            folder(tmp_path, {"set.zip": zipped({"a.jpg": JPEG, "x.json": coco("a.jpg", category=(1, name))})})
        assert load_dataset(tmp_path / "set.zip").classes == {1: name}
    assert len(indexings) == 6
    monkeypatch.setattr(caching, "_code", lambda: "another release")
    load_dataset(tmp_path / "set.zip")
    assert len(indexings) == 7


def test_a_damaged_or_foreign_entry_is_replaced_and_runs_nothing(indexings, tmp_path):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "x.json": coco("a.jpg")})
    expected = labelled(load_dataset(root))
    (entry,) = (tmp_path / "cache").iterdir()
    data, trap = entry.read_bytes(), pickle.dumps(Trap(tmp_path / "sprung"))
    with zipfile.ZipFile(entry) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    pickled = written(np.save, np.array([Trap(tmp_path / "sprung")], object))
    foreign = [zipped(members | {"document.npy": each}) for each in (trap, pickled)]
    for count, damaged in enumerate([b"", data[:-40], data.replace(b"cat", b"rat"), trap, *foreign], 2):
        entry.write_bytes(damaged)
        assert labelled(load_dataset(root)) == labelled(load_dataset(root)) == expected
        assert len(indexings) == count
    assert not (tmp_path / "sprung").exists()


def test_a_cache_that_cannot_be_written_is_done_without(indexings, tmp_path):
    folder(tmp_path, {"cache": "a file"})
    assert len(load_dataset(folder(tmp_path / "set", {"a.jpg": JPEG}))) == 1


def test_the_oldest_entries_make_room_and_other_files_stay(indexings, tmp_path, monkeypatch):
    roots = [folder(tmp_path / name, {"a.jpg": JPEG}) for name in "abc"]
    load_dataset(roots[0])
    (entry,) = (tmp_path / "cache").iterdir()
    monkeypatch.setattr(caching, "MAX_CACHE_BYTES", 2.5 * entry.stat().st_size)
    folder(tmp_path / "cache", {"notes.txt": JPEG * 99})
    for root in (*roots[1:], *roots[1:]):
        load_dataset(root)
    assert (len(indexings), entry.exists(), len(list(entry.parent.iterdir()))) == (3, False, 3)


def test_a_small_dataset_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv(caching.VARIABLE, str(tmp_path / "cache"))
    load_dataset(CASES["dota"][0])
    assert not list(tmp_path.iterdir())
