"""Datasets in NumPy and OpenCV alone: sound ones, and ones with one mistake."""

import csv
import json
import random
from pathlib import Path

import cv2
import nibabel
import numpy as np

from tests.audit.layouts import LoaderCases

CASES = LoaderCases()
sound, faulty = CASES.sound, CASES.faulty
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class Items:
    """A Dataset of what `make` gives for each record."""

    def __init__(self, records, make):
        self.records, self.make = list(records), make

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        return self.make(self.records[index])


def rgb(path):
    return cv2.imread(str(path))[..., ::-1]


def normalised(image):
    return ((image / np.float32(255) - MEAN) / STD).transpose(2, 0, 1)


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def boxed_images(root):
    """Return each image's path with an array of its corners and classes."""
    rows, names = table(root / "boxes.csv"), ["apple", "lime", "plum"]
    found = {}
    for row in rows:
        numbers = [row[key] for key in ("xmin", "ymin", "xmax", "ymax")]
        found.setdefault(root / "images" / row["filename"], []).append([*numbers, names.index(row["class"])])
    return [(path, np.float32(objects)) for path, objects in found.items()]


def padded(record, shifts):
    image, objects = rgb(record[0]), record[1].copy()
    top, left = (max(image.shape) - np.array(image.shape[:2])) // 2
    objects[:, :4] += np.float32([left, top, left, top]) * shifts
    return {"img": np.pad(image, ((top, top), (left, left), (0, 0))) / np.float32(255), "annot": objects}


@sound("box_table")
def padded_to_a_square(root):
    return Items(boxed_images(root), lambda record: padded(record, True))


@faulty("box_table", "boxes_misplaced")
def padding_forgotten(root):
    return Items(boxed_images(root), lambda record: padded(record, False))


@faulty("box_table", "boxes_misplaced")
def corners_taken_for_sizes_and_clipped(root):
    def make(record):
        image, objects = rgb(record[0]), record[1].copy()
        objects[:, 2:4] = np.minimum(objects[:, :2] + objects[:, 2:4], image.shape[1::-1])
        return image, objects

    return Items(boxed_images(root)[:3], make)


@faulty("box_table", "input_changed")
def stored_boxes_flipped(root):
    def make(record):
        image, objects = rgb(record[0]), record[1]
        if random.random() < 0.5:
            image = image[:, ::-1]
            objects[:, [0, 2]] = image.shape[1] - objects[:, [2, 0]]
        return image, objects[:, :4], objects[:, 4].astype(int)

    return Items(boxed_images(root), make)


def slotted(record, slots):
    target = np.full((slots, 5), -1, np.float32)
    target[: len(record[1])] = record[1][:slots]
    return rgb(record[0]), target


@sound("box_table")
def enough_slots(root):
    return Items(boxed_images(root), lambda record: slotted(record, 20))


@faulty("box_table", "boxes_dropped")
def too_few_slots(root):
    return Items(boxed_images(root), lambda record: slotted(record, 10))


@faulty("box_table", "boxes_dropped")
def large_boxes_filtered(root):
    def make(record):
        objects = record[1][(record[1][:, 2:4] - record[1][:, :2]).prod(1) < 150**2]
        return {"picture": rgb(record[0]), "gt_bboxes": objects[:, :4], "class_idx": objects[:, 4]}

    return Items(boxed_images(root), make)


@faulty("box_table", "labels_misaligned")
def classes_sorted_alone(root):
    return Items(boxed_images(root), lambda record: (rgb(record[0]), record[1][:, :4], np.sort(record[1][:, 4])))


def classified(root, rows, prepare, names=("apple", "lime", "plum")):
    return Items(rows, lambda row: (prepare(rgb(root / "images" / row["image"])), names.index(row["label"])))


def cropped(image):
    top, left = np.random.randint(0, 24, 2)
    return normalised(image[top : top + 72, left : left + 72])


def split_table(root, train=cropped, val=normalised, overlap=0):
    rows = table(root / "labels.csv")
    return {"train": classified(root, rows[: 10 + overlap], train), "valid": classified(root, rows[10:], val)}


@sound("class_table")
def split_by_rows(root):
    return split_table(root)


@faulty("class_table", "split_leak")
def slices_overlap(root):
    return split_table(root, overlap=2)


@faulty("class_table", "val_augmented")
def val_cropped_at_random(root):
    return split_table(root, val=cropped)


@faulty("class_table", "splits_differ")
def val_centred_otherwise(root):
    return split_table(root, val=lambda image: image / 127.5 - 1)


@faulty("class_table", "channels_swapped")
def val_alone_is_bgr(root):
    return split_table(root, lambda image: image / 255, lambda image: image[..., ::-1] / 255)


@sound("class_table")
def bgr_with_its_own_mean(root):
    return classified(root, table(root / "labels.csv"), lambda image: image[..., ::-1] - [103.53, 116.28, 123.675])


@faulty("class_table", "pixels_damaged")
def brightness_clipped_after_normalising(root):
    return split_table(root, lambda image: np.clip(normalised(image) * random.uniform(0.8, 1.2), 0, 1))["train"]


@faulty("class_table", "pixels_damaged")
def reshaped_to_channels_first(root):
    return classified(root, table(root / "labels.csv")[:4], lambda image: image.reshape(3, 96, 128) / 255)


@faulty("class_table", "input_changed")
def stored_images_darkened(root):
    images = [rgb(root / f"images/{index}.jpg") / 255 for index in range(3)]
    return Items(images, lambda image: (np.multiply(image, 0.95, out=image), 0))


@faulty("class_table", "labels_misaligned")
def classes_numbered_as_they_come(root):
    rows = table(root / "labels.csv")
    parts = {"train": rows[:10], "val": rows[10:]}
    names = {split: list(dict.fromkeys(row["label"] for row in own)) for split, own in parts.items()}
    return {split: classified(root, own, normalised, names[split]) for split, own in parts.items()}


@faulty("class_table", "labels_misaligned")
def folder_listed_beside_the_table(root):
    names, rows = sorted(path.name for path in root.glob("images/*")), table(root / "labels.csv")
    return classified(root, [row | {"image": name} for row, name in zip(rows, names, strict=True)], normalised)


@faulty("class_table", "same_draws")
def seeded_by_the_index(root):
    def make(index):
        generator = np.random.default_rng(index)
        top, left = generator.integers(0, 24, 2)
        return rgb(root / f"images/{index}.jpg")[top : top + 72, left : left + 72], 0

    return Items(range(15), make)


def masked(pair):
    return {"photo": rgb(pair[0]), "road": (cv2.imread(pair[1], 0) > 0).astype(np.float32)[None]}


@sound("many_masks")
def root_used_as_text(root):
    images = sorted(Path(root + "/images").iterdir())
    return Items([(path, root + "/masks/" + path.stem + "_mask.png") for path in images], masked)


@faulty("many_masks", "labels_misaligned")
def many_sorted_apart(root):
    images, masks = (sorted(map(str, root.glob(f"{folder}/*"))) for folder in ("images", "masks"))
    return Items(zip(images, masks, strict=True), masked)


@sound("many_masks")
def split_at_a_fixed_place(root):
    pairs = [(f"{root}/images/{index}.png", f"{root}/masks/{index}_mask.png") for index in range(1, 61)]
    return Items(pairs[:48], masked), Items(pairs[48:], masked)


def lined(root, name):
    image, mask = rgb(root + "/images/" + name), cv2.imread(root + "/masks/" + name, 0)
    return (image[:, ::-1], mask[:, ::-1]) if random.random() < 0.5 else (image, mask)


@sound("thin_masks")
def thin_lines_and_root_as_text_in_each_item(root):
    return Items([f"{index}.png" for index in range(8)], lambda name: lined(root, name))


@sound("thin_masks")
def a_mask_for_each_class_and_the_background(root):
    def make(name):
        image, mask = lined(str(root), name)
        classes = np.unique(mask)
        return {"pixel_values": image, "mask_labels": mask == classes[:, None, None], "class_labels": classes}

    return Items([f"{index}.png" for index in range(8)], make)


def coco_records(root):
    content = json.loads((root / "annotations/instances_train.json").read_text())
    for entry in content["images"]:
        objects = [each for each in content["annotations"] if each["image_id"] == entry["id"]]
        yield root / "images/train" / entry["file_name"], objects


def posed(record, order):
    image, objects = rgb(record[0]), record[1]
    points = np.float32([each["keypoints"] for each in objects]).reshape(-1, 3, 3)
    if random.random() < 0.5:
        image, points = image[:, ::-1], points[:, order]
        points[..., 0] = image.shape[1] - points[..., 0]
    return {"image": image, "joints": points, "frame": 7}


@sound("coco")
def joints_mirrored(root):
    return Items(coco_records(root), lambda record: posed(record, [0, 2, 1]))


@faulty("coco", "keypoints_not_swapped")
def joints_keep_their_sides(root):
    return Items(coco_records(root), lambda record: posed(record, [0, 1, 2]))


def instances(record, axis):
    image = rgb(record[0])
    outlines = [np.int32(each["segmentation"]).reshape(1, -1, 2) for each in record[1]]
    masks = np.stack([cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), outline, 1) for outline in outlines])
    if random.random() < 0.5:
        image, masks = image[:, ::-1], np.flip(masks, axis)
    return image, {"masks": masks, "labels": np.array([each["category_id"] for each in record[1]])}


@sound("coco")
def instances_mirrored(root):
    return Items(coco_records(root), lambda record: instances(record, 2))


@faulty("coco", "mask_misplaced")
def instances_upside_down(root):
    return Items(coco_records(root), lambda record: instances(record, 1))


def quarter_turned(path, is_right):
    image = rgb(path)
    rows = np.loadtxt(str(path).replace("images", "labels").replace(".jpg", ".txt"), ndmin=2)
    x, y = rows[:, 1::2] * image.shape[1], rows[:, 2::2] * image.shape[0]
    if random.random() < 0.5:
        x, y = (y, image.shape[1] - x) if is_right else (image.shape[0] - y, x)
        image = np.rot90(image)
    return {"image": image, "polygons": np.stack([x, y], -1), "labels": rows[:, 0]}


@sound("yolo_rotated")
def rotated_boxes_turned(root):
    return Items(sorted(root.glob("images/train/*")), lambda path: quarter_turned(path, True))


@faulty("yolo_rotated", "boxes_misplaced")
def rotated_boxes_turned_the_other_way(root):
    return Items(sorted(root.glob("images/train/*")), lambda path: quarter_turned(path, False))


def scan(path, other_side):
    image, mask = (
        np.asarray(nibabel.load(path.parents[1] / each / path.name).dataobj) for each in ("imagesTr", "labelsTr")
    )
    if random.random() < 0.5:
        image, mask = image[::-1], np.array(other_side)[mask[::-1]]
    turns = random.choice([0, 0, 2])
    return np.rot90(image, turns)[None] / 100, np.rot90(mask, turns)


@sound("volumes")
def kidneys_exchanged(root):
    return Items(sorted(root.glob("imagesTr/*")), lambda path: scan(path, [0, 2, 1]))


@faulty("volumes", "mask_not_swapped")
def kidneys_keep_their_sides(root):
    return Items(sorted(root.glob("imagesTr/*")), lambda path: scan(path, [0, 1, 2]))
