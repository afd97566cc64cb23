"""Small datasets on disk, in the layouts that training code reads."""

import json

import cv2
import nibabel
import numpy as np
from PIL import Image

import augscope
from tests.peers.code_cases import run_cases
from tests.peers.code_cases.run_cases import COLOURS, SPLITS, background, scene, write

VOC_NAMES = ("bird", "cat", "dog")
VOC_NUMBERS = (3, 8, 12)


def voc(root):
    """VOCdevkit/VOC2012, with boxes, palette masks whose objects have a rim of 255, and lists of the splits."""
    root = root / "VOCdevkit/VOC2012"
    (root / "SegmentationClass").mkdir(parents=True)
    for split, indices in SPLITS.items():
        for task in ("Main", "Segmentation"):
            write(root / f"ImageSets/{task}/{split}.txt", "".join(f"2012_{index:06}\n" for index in indices))
        for index in indices:
            name, (image, objects) = f"2012_{index:06}", scene(index)
            write(root / f"JPEGImages/{name}.jpg", image)
            mask, entries = np.zeros(image.shape[:2], np.uint8), ""
            for label, (x, y, width, height), outline, _ in objects:
                cv2.fillPoly(mask, [outline], VOC_NUMBERS[label])
                cv2.polylines(mask, [outline], True, 255, 2)
                box = f"<xmin>{x + 1}</xmin><ymin>{y + 1}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"
                entries += f"<object><name>{VOC_NAMES[label]}</name><bndbox>{box}</bndbox></object>"
            size = f"<size><width>{image.shape[1]}</width><height>{len(image)}</height><depth>3</depth></size>"
            text = f"<annotation><filename>{name}.jpg</filename>{size}{entries}</annotation>"
            write(root / f"Annotations/{name}.xml", text)
            paletted = Image.fromarray(mask)
            paletted.putpalette([value * step % 256 for value in range(256) for step in (37, 91, 153)])
            paletted.save(root / f"SegmentationClass/{name}.png")


def box_table(root):
    """images/N.jpg, and boxes.csv with a row for each object."""
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for index in range(12):
        image, objects = scene(index)
        write(root / f"images/{index}.jpg", image)
        rows += [f"{index}.jpg,{list(COLOURS)[at]},{x},{y},{x + w},{y + h}" for at, (x, y, w, h), *_ in objects]
    write(root / "boxes.csv", "\n".join(rows) + "\n")


def class_table(root, count=15):
    """images/N.jpg, and labels.csv with each image's class."""
    rows = ["image,label"]
    for index in range(count):
        write(root / f"images/{index}.jpg", background(np.random.default_rng(index), 96, 128))
        rows.append(f"{index}.jpg,{list(COLOURS)[index * 7 % 11 % 3]}")
    write(root / "labels.csv", "\n".join(rows) + "\n")


def many_classes(root):
    """SPLIT/CLASS/N.jpg, with more images and classes than an audit probes."""
    for label in range(7):
        for number, split in enumerate(["train"] * 10 + ["val"] * 3):
            index = label * 20 + number
            write(root / f"{split}/class_{label}/{index}.jpg", background(np.random.default_rng(index), 64, 80))


def many_masks(root):
    """images/N.png and masks/N_mask.png, for more images than an audit probes."""
    for index in range(1, 61):
        random = np.random.default_rng(index)
        mask = np.zeros((96, 128), np.uint8)
        cv2.circle(mask, random.integers(25, 75, 2).tolist(), 20, 255, -1)
        write(root / f"images/{index}.png", background(random, 96, 128))
        write(root / f"masks/{index}_mask.png", mask)


def thin_masks(root):
    """images/N.png and masks/N.png, which have a disc and some lines that are one pixel wide."""
    for index in range(8):
        random, mask = np.random.default_rng(index), np.zeros((96, 128), np.uint8)
        cv2.circle(mask, random.integers(25, 75, 2).tolist(), 20, 1, -1)
        for label in (2, 2, 3, 4, 5) if index % 2 else (2, 2):
            cv2.line(mask, *random.integers(0, 96, (2, 2)).tolist(), label)
        write(root / f"images/{index}.png", background(random, 96, 128))
        write(root / f"masks/{index}.png", mask)


def volumes(root):
    """imagesTr and labelsTr with a dataset.json, as in the Medical Segmentation Decathlon."""
    names = [f"case_{index}.nii.gz" for index in range(6)]
    for index, name in enumerate(names):
        random, mask = np.random.default_rng(index), np.zeros((44, 36, 24), np.uint8)
        x, y, z = random.integers(2, 8, 3).tolist()
        mask[x : x + 14, y : y + 16, z : z + 12] = 1
        mask[x + 20 : x + 32, y + 12 : y + 26, z + 2 : z + 14] = 2
        image = (random.normal(40, 60, mask.shape) + 60 * mask).astype(np.int16)
        for folder, array in (("imagesTr", image), ("labelsTr", mask)):
            (root / folder).mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(array, np.diag([1.0, 1, 2, 1])), root / folder / name)
    pairs = [{"image": f"./imagesTr/{name}", "label": f"./labelsTr/{name}"} for name in names]
    labels = {"0": "background", "1": "kidney_left", "2": "kidney_right"}
    write(root / "dataset.json", json.dumps({"labels": labels, "training": pairs}))


def yolo_outlines(root):
    """A YOLO set of outlines."""

    def sample(index):
        image, objects = scene(index)
        return image, [(label, outline) for label, _, outline, _ in objects]

    run_cases.write_yolo(root, "segment", sample)


_OWN = (voc, box_table, class_table, many_classes, many_masks, thin_masks, volumes, yolo_outlines)
LAYOUTS = run_cases.DATA | {layout.__name__: layout for layout in _OWN}


class LoaderCases(dict):
    """Functions of `root` by name, each with its layout, its kinds of fault, and how it writes boxes."""

    def faulty(self, layout, *kinds, returns=None):
        return lambda function: self.setdefault(function.__name__, (function, layout, kinds, returns))[0]

    def sound(self, layout, returns=None):
        return self.faulty(layout, returns=returns)


def faults_of(case, folder, **options):
    """Audit a case on a dataset of its own. Return the findings, and the kinds of fault that they should have."""
    function, layout, kinds, returns = case
    LAYOUTS[layout](folder)
    return augscope.audit(function, augscope.load_dataset(folder), returns=returns, **options), set(kinds)
