"""Makes small sets for tests."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import typer
from PIL import Image
from typer.testing import CliRunner

from augscope.checks import check_labels, check_pixels
from augscope.cli.check import check

INPUTS = Path(__file__).parents[1] / "inputs"
SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"
HEIGHT, WIDTH = 80, 100
YOLO_ROW, BOX = "0 0.2 0.5 0.2 0.5\n", [10, 20, 30, 60]


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(buffer, kind, **options)
    return buffer.getvalue()


def written(save, *arguments, **options):
    buffer = io.BytesIO()
    save(buffer, *arguments, **options)
    return buffer.getvalue()


def rotated_jpeg(pixels, orientation=6, kind="JPEG"):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return encoded(pixels, kind, exif=tags)


def noise(seed):
    """An image that is like no other."""
    return np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


def nifti(voxels, affine=None):
    affine = np.diag([0.5, 0.7, 3, 1]) if affine is None else affine
    return gzip.compress(nibabel.Nifti1Image(voxels, affine).to_bytes())


def square(label=1, dtype=np.uint8):
    """A mask with one object, which fills BOX."""
    mask = np.zeros((HEIGHT, WIDTH), dtype)
    mask[20:60, 10:30] = label
    return mask


PIXELS = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
JPEG, PNG, MASK = encoded(PIXELS, "JPEG"), encoded(PIXELS), encoded(square())


def as_bytes(content):
    if isinstance(content, np.ndarray):
        return encoded(content)
    if isinstance(content, dict | list):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))
    return root


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def coco(*names, bbox=(10, 20, 20, 40), category=(7, "cat"), size=(HEIGHT, WIDTH), **more):
    """A COCO document with one object on each image; the images' ids count from 1."""
    return {
        "images": [
            {"id": at, "file_name": name, "height": size[0], "width": size[1]} for at, name in enumerate(names, 1)
        ],
        "categories": [{"id": category[0], "name": category[1]}],
        "annotations": [
            {"id": at, "image_id": at, "category_id": category[0], "bbox": list(bbox), **more}
            for at in range(1, len(names) + 1)
        ],
    }


def results(*image_ids, category=7):
    return [{"image_id": at, "category_id": category, "bbox": [10, 20, 20, 40], "score": 0.5} for at in image_ids]


def voc(filename="a.jpg", boxes=(BOX,), name="cat", size=(HEIGHT, WIDTH)):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(f"<object><name>{name}</name><bndbox>{corners.format(*box)}</bndbox></object>" for box in boxes)
    stated = "<size><height>{}</height><width>{}</width></size>".format(*size) if size else ""
    return f"<annotation><filename>{filename}</filename>{stated}{objects}</annotation>"


def labelled(dataset):
    """Each sample's boxes, as (class name, x1, y1, x2, y2)."""
    samples = (dataset.read(at, image=False, mask=False) for at in range(len(dataset)))
    return {
        sample.name: [
            (sample.class_name(label), *box)
            for label, box in zip(sample.boxes.labels, sample.boxes.xyxy.round(3).tolist(), strict=True)
        ]
        for sample in samples
    }


def all_findings(dataset):
    return [*check_labels(dataset), *check_pixels(dataset)]


def faults(dataset):
    return [finding for finding in all_findings(dataset) if finding.fault]


def run_check(*arguments):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
