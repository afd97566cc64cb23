"""Whatever a file holds, the result is a sample, a finding or a `DataError` that names the file."""

import contextlib
import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from augscope.core.errors import DataError
from augscope.formats import load_dataset, read_array
from tests.formats.making import (
    BOX,
    JPEG,
    SAMPLE_DATA,
    YOLO_ROW,
    all_findings,
    as_bytes,
    coco,
    faults,
    folder,
    labelled,
    results,
    voc,
    written,
    zipped,
)
from tests.formats.test_accounting import FORMATS, write_all
from tests.formats.test_labels import BOXES, CORNERS, OUTLINES
from tests.formats.test_pictures import PICTURES

SOUND_PICTURES = {
    name: PICTURES[name][0] for name in ("rgb.png", "deep.png", "a.bmp", "a.webp", "still.gif", "lzw.tif")
}
SOUND_PICTURES |= {name: PICTURES[name][0] for name in ("stack.tif", "imagej.tif", "hw.npy", "volume.nii")}
SOUND_PICTURES |= {
    "photo.jpg": JPEG,
    "volume.nii.gz": gzip.compress(PICTURES["volume.nii"][0]),
    "clip.mp4": (SAMPLE_DATA / "clip/bunny.mp4").read_bytes(),
}
SOUND_LABELS = {
    "x.json": as_bytes(coco("a.jpg")),
    "results.json": as_bytes(results(1)),
    "a.xml": as_bytes(voc()),
    "a.npz": written(np.savez, boxes=[BOX], scores=[0.5]),
}
DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "cut in its header": lambda data: data[:11],
    "a web page": lambda data: b"<!DOCTYPE html><html><p>404 Not Found",
}
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [*SOUND_PICTURES, *SOUND_LABELS, "set.zip"])
def test_a_damaged_file_is_named(name, damage, tmp_path):
    data = (SOUND_PICTURES | SOUND_LABELS | {"set.zip": zipped({"a.jpg": JPEG})})[name]
    folder(tmp_path, {name: DAMAGE[damage](data)})
    with pytest.raises(DataError, match=name):
        list(load_dataset(tmp_path / name))
    if name != "set.zip":
        dataset = load_dataset(folder(tmp_path, {"a.jpg": JPEG}))
        assert [name in each.message for each in faults(dataset)] == [True]
        assert dataset[dataset.positions["a.jpg"]].size == (80, 100)


@pytest.mark.parametrize("name", ["a.txt", "x.csv", "x.json", "a.xml", "classes.txt", "data.yaml"])
@pytest.mark.parametrize(
    "data", [JPEG, "café".encode("cp1252"), (CORNERS + YOLO_ROW).encode("utf-16"), "0 1".encode("utf-16-le")]
)
def test_text_that_is_not_utf8_says_so(name, data, tmp_path):
    (finding,) = faults(load_dataset(folder(tmp_path, {"a.jpg": JPEG, name: data})))
    assert finding.message.startswith(f"{name} is not UTF-8")


@pytest.mark.parametrize("name", ["x.csv", "classes.txt", "data.yaml"])
def test_an_empty_table_or_list_says_so(name, tmp_path):
    assert [each.message for each in faults(load_dataset(folder(tmp_path, {"a.jpg": JPEG, name: ""})))] == [
        f"{name} is empty."
    ]


def use(root, files):
    """Do all that the product does with a dataset; only our own error may come of it."""
    for path in root.iterdir():
        path.unlink()
    try:
        dataset = load_dataset(folder(root, files))
    except DataError as error:
        assert any(name in str(error) for name in files)
        return
    names = {None, *dataset.names}
    assert all(each.sample in names and each.message for each in all_findings(dataset))
    assert np.isfinite(dataset.box_table().xyxy).all()
    for index in range(len(dataset)):
        with contextlib.suppress(DataError):
            assert dataset[index].image.shape[-1] > 0


ODD_TEXT = [
    "",
    " ",
    "nan",
    "-inf",
    "1e999",
    "1e300",
    "-1",
    "0",
    "1.5",
    "1,5",
    "²",
    "٣",
    "9" * 30,
    "..",
    "/",
    '"',
    "\n",
    "a.jpg",
]
ODD_VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 2, 0.5, 2**31, 10**30, 10**400, 1e300, float("nan"), float("inf"), *ODD_TEXT]),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from(["id", "size", "counts", "x"]), inner),
    max_leaves=6,
)
LABEL_FILES = [(name, content) for files in [*BOXES.values(), *OUTLINES.values()] for name, content in files.items()]
LABEL_FILES = [(name, content) for name, content in LABEL_FILES if name != "options"] + [("r.json", results(1, 1))]


LABEL_FILES += [file for name in FORMATS for file in write_all(name).items()]
CASES = Path(__file__).parents[1] / "label_cases"
CASE_FILES = sorted(path for path in CASES.glob("*/**/*") if path.suffix in (".json", ".xml", ".txt", ".yaml"))
LABEL_FILES += [("a.json", json.loads(path.read_bytes())) for path in CASE_FILES if path.suffix == ".json"]
LABEL_FILES += [("a.xml", path.read_text(encoding="utf-8")) for path in CASE_FILES if path.suffix == ".xml"]


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.relative_to(CASES).as_posix())
def test_a_cut_or_garbled_file_of_a_dataset(path, tmp_path):
    case, *parts = path.relative_to(CASES).parts
    root, data = shutil.copytree(CASES / case, tmp_path / case), path.read_bytes()
    middle = len(data) // 2
    for damaged in (data[:middle], data[:middle] + b"\xff\x00" + data[middle:], data.replace(b"1", b"1e999")):
        root.joinpath(*parts).write_bytes(damaged)
        dataset = load_dataset(root)
        said = " ".join(each.message for each in all_findings(dataset))
        assert np.isfinite(dataset.box_table().xyxy).all()
        if b"\xff" in damaged or (path.suffix in (".json", ".xml") and damaged == data[:middle]):
            assert path.name in said


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@settings(seeded, max_examples=500)
@given(st.sampled_from([each for each in LABEL_FILES if isinstance(each[1], dict | list)]), st.booleans(), st.data())
def test_any_value_in_json(tmp_path, file, with_image, data):
    document = json.loads(json.dumps(file[1]))
    for _ in range(data.draw(st.integers(1, 2))):
        spots = list(places(document))
        node, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        node[key] = data.draw(ODD_VALUES)
    use(tmp_path, {file[0]: document} | ({"a.jpg": JPEG} if with_image else {}))


@settings(seeded, max_examples=500)
@given(st.sampled_from([each for each in LABEL_FILES if isinstance(each[1], str)]), st.booleans(), st.data())
def test_any_edit_of_text(tmp_path, file, with_image, data):
    name, text = file
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text = (
            text[:at]
            + data.draw(st.sampled_from([*ODD_TEXT, *",;\t:[<&#"]))
            + text[at + data.draw(st.integers(0, 4)) :]
        )
    use(
        tmp_path,
        {name: text} | ({"a.jpg": JPEG} if with_image else {}) | ({} if "a.t" in name.lower() else {"b.txt": YOLO_ROW}),
    )


BINARY = {name: data for name, data in SOUND_PICTURES.items() if name != "clip.mp4"}
BINARY |= {"a.npz": SOUND_LABELS["a.npz"], "set.zip": zipped({"a.txt": YOLO_ROW})}


@pytest.mark.filterwarnings("ignore")
@settings(seeded, max_examples=300)
@given(
    st.sampled_from(sorted(BINARY)),
    st.lists(st.tuples(st.integers(-100, 200), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_any_bytes_in_a_header(tmp_path, monkeypatch, name, changes):
    monkeypatch.setattr("augscope.formats.images.header.MAX_PIXELS", 10**6)
    data = bytearray(BINARY[name])
    for at, value in changes:
        data[at % len(data)] = value
    use(tmp_path, {name: bytes(data)})


@settings(seeded, max_examples=60)
@given(
    st.lists(
        st.tuples(st.text("ab,;\"' é猫", min_size=1).map(lambda text: f"x{text}x"), *[st.integers(20, 10**5)] * 4),
        min_size=1,
    ),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_table_reads_back_however_it_is_saved(tmp_path, rows, delimiter, newline):
    def line(label, *numbers):
        cells = [str(number / 4).replace(".", "." if delimiter == "," else ",") for number in numbers]
        return delimiter.join(["a.jpg", '"{}"'.format(label.replace('"', '""')), *cells])

    text = newline.join(
        ["\ufeffA title", CORNERS.strip().replace(",", delimiter), *(line(*row) for row in rows), "", ""]
    )
    expected = [(" ".join(label.split()), *(number / 4 for number in numbers)) for label, *numbers in rows]
    assert labelled(load_dataset(folder(tmp_path, {"a.jpg": JPEG, "x.csv": text}))) == {"a.jpg": expected}


@pytest.mark.parametrize("data", [b"", JPEG, written(np.save, np.eye(9))[:-8], written(np.save, np.array(["a"]))])
def test_read_array_names_its_file(data):
    with pytest.raises(DataError, match=r"overlaps\.npy"):
        read_array(data, "overlaps.npy")
