"""Past a limit the refusal comes before the memory is taken; below it, very large data works."""

import gzip
import json
import struct
import subprocess
import sys
import zipfile
import zlib
from base64 import b64encode

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from augscope.formats import load_dataset
from tests.formats.making import JPEG, MASK, PIXELS, all_findings, coco, encoded, folder, square, written, zipped

# Opens each path with 256 MiB of address space to spare and 20 s of processor time for all, and prints what it is told.
CAPPED = """
import json, resource, sys
import cv2, imagecodecs, nibabel, tifffile, yaml, PIL.Image, pycocotools.mask
from augscope.core.errors import DataError
from augscope.formats import load_dataset

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
said = {}
for path in sys.argv[1:]:
    try:
        dataset = load_dataset(path)
        said[path] = [finding.message for finding in dataset.findings]
        dataset.read(0, mask=False), dataset.read_mask(0)
    except DataError as error:
        said[path] = [str(error)]
print(json.dumps(said))
"""


def png_claiming(side):
    chunk = b"IHDR" + struct.pack(">II", side, side) + MASK[24:29]
    return MASK[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + MASK[33:]


def tiff_claiming(buffer, **tags):
    tifffile.imwrite(buffer, square(), tile=(16, 16), metadata=None)
    buffer.seek(0)
    with tifffile.TiffFile(buffer) as tiff:
        for name, value in tags.items():
            tiff.pages[0].tags[name].overwrite(value)


def npy_claiming(*shape):
    return written(np.lib.format.write_array_header_1_0, {"descr": "<f8", "fortran_order": False, "shape": shape})


def nifti_claiming(*shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    return gzip.compress(header.binaryblock + bytes(1000))


def zeros_in_zip(buffer, name, declared=None):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(name, "w") as member:
            for _ in range(300 if declared == 10 else 40):
                member.write(bytes(2**20))
        archive.infolist()[0].file_size = declared or archive.infolist()[0].file_size


def hostile_files():
    """Each file, and what its refusal says."""
    at = JPEG.index(b"\xff\xc0") + 5
    bmp, gif = encoded(PIXELS, "BMP"), encoded(PIXELS, "GIF")
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)) + "names: *a59"
    zigzag = [[0, 0, 4000, 4000] * 50_000]
    runs = f"<mask label='a' left='0' top='0' width='1000000' height='1000000' rle='0,{10**12}'/>"
    cutout = {"shape_type": "mask", "points": [[0, 0], [9, 9]], "mask": b64encode(png_claiming(100_000)).decode()}
    brush = {"original_width": 30_000, "original_height": 30_000, "value": {"rle": [255] * 9}}
    return {
        "huge.png": (png_claiming(100_000), "limit"),
        "large.png": (png_claiming(20_000), "limit"),
        "huge.jpg": (JPEG[:at] + b"\xfd\x00\xfd\x00" + JPEG[at + 4 :], "limit"),
        "huge.bmp": (bmp[:18] + struct.pack("<ii", 10**6, 10**6) + bmp[26:], "limit"),
        "huge.gif": (gif[:6] + b"\xff" * 4 + gif[10:], "limit"),
        "huge.tif": (written(tiff_claiming, ImageWidth=10**6, ImageLength=10**6), "limit"),
        "tiles.tif": (written(tiff_claiming, TileWidth=2**20, TileLength=2**20), "limit"),
        "huge.npy": (npy_claiming(10**6, 10**6), "limit"),
        "hollow.npy": (npy_claiming(10**4, 10**4), "cut short"),
        "huge.nii.gz": (nifti_claiming(30_000, 30_000, 30_000), "limit"),
        "huge.npz": (zipped({"boxes.npy": npy_claiming(10**10, 4)}), "limit"),
        "zeros.npz": (written(zeros_in_zip, "boxes.npy"), "limit"),
        "endless.zip": (written(zeros_in_zip, "a.png", 10**12), "limit"),
        "text.zip": (written(zeros_in_zip, "a.json"), "limit"),
        "lying.zip": (written(zeros_in_zip, "a.json", 10), "a.json cannot be read: Bad CRC"),
        # Python 3.14 parses as deep as the stack allows, and may then find it cut short.
        "deep.json": ("[" * 10**6, "no labels that can be read. deep.json"),
        "deep.xml": ("<a>" * 10**6, "nested deeper"),
        "deep.yaml": ("names:\n" + "- " * 10**5, "nested too deeply"),
        "laughs.yaml": (laughs, "names must be a list of names"),
        "canvas.json": (coco("a.jpg", size=(10**6, 10**6)), "limit"),
        "runs.json": (coco("a.jpg", segmentation={"size": [10**6, 10**6], "counts": [0, 10**12]}), "limit"),
        "runs.xml": (f"<annotations><image name='a' width='9' height='9'>{runs}</image></annotations>", "limit"),
        "cutout.json": ({"shapes": [cutout]}, "limit"),
        "brush.json": ([{"data": {"image": "a.jpg"}, "annotations": [{"result": [brush]}]}], "limit"),
        "keypoints.json": (coco("a.jpg", keypoints=[1, 1, 2] * 5000), "limit"),
        "keypoints.yaml": ("names: [a]\nkpt_shape: [999999999, 3]", "2,048"),
        "bands.tif": (written(tifffile.imwrite, np.zeros((2, 2, 600), np.uint8), planarconfig="contig"), "limit"),
        "deep.csv": ("filename,region_shape_attributes\na.jpg," + "[" * 10**5, "1 row could not be read"),
        "outline.json": (coco("a.jpg", size=(4000, 4000), segmentation=zigzag), "limit"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_refusals_come_under_a_cap_on_memory_and_time(tmp_path):
    files = hostile_files()
    paths = [str(folder(tmp_path / name, {name: content})) for name, (content, _) in files.items()]
    run = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    said = dict(zip(files, json.loads(run.stdout).values(), strict=True))
    assert {name: said[name] for name, (_, words) in files.items() if words not in " ".join(said[name])} == {}


@pytest.mark.filterwarnings("error")
def test_a_hundred_megapixels(tmp_path):
    picture = Image.new("L", (12_500, 8_000))
    picture.paste(200, (12_000, 7_000, 12_500, 8_000))
    picture.save(tmp_path / "a.jpg")
    tifffile.imwrite(tmp_path / "a_mask.tif", np.asarray(picture) // 200)
    (sample,) = load_dataset(tmp_path)
    assert (sample.size, sample.image[-1, -1, 0], np.count_nonzero(sample.mask)) == ((8_000, 12_500), 200, 500_000)


def test_a_volume_of_512_cubed(tmp_path):
    voxels = np.zeros((512, 512, 512), np.uint8, order="F")
    voxels[500, 300, 100] = 7
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / "a.nii")
    (sample,) = load_dataset(tmp_path)
    assert (sample.image.shape, sample.image[500, 300, 100, 0]) == ((512, 512, 512, 1), 7)


def test_a_million_detections(tmp_path):
    rng = np.random.default_rng(0)
    boxes = rng.uniform(0, 40, (10**6, 4)).astype(np.float32) + np.float32([0, 0, 40, 40])
    np.savez(tmp_path / "a.npz", boxes=boxes, scores=rng.random(10**6), labels=rng.integers(0, 80, 10**6))
    dataset = load_dataset(folder(tmp_path, {"a.jpg": JPEG}))
    np.testing.assert_array_equal(dataset[0].detections.xyxy, boxes)
    assert all_findings(dataset) == []
