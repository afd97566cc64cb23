"""Loaders in PyTorch, torchvision, Albumentations, MONAI and Ultralytics: sound ones, and ones with one mistake."""

import random

import albumentations as A
import cv2
import monai
import numpy as np
import torch
from monai import transforms as M
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, Subset, default_collate
from torchvision import datasets, tv_tensors
from torchvision import transforms as T
from torchvision.transforms import v2

from tests.audit.layouts import LoaderCases
from tests.audit.loaders import Items, boxed_images, rgb

CASES = LoaderCases()
sound, faulty = CASES.sound, CASES.faulty
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FLOATS = v2.ToDtype(torch.float32, scale=True)
BOTH = ["img", "seg"]


def as_columns(batch):
    return tuple(zip(*batch, strict=True))


def coco(root, split="train", **options):
    return datasets.CocoDetection(root / "images" / split, root / f"annotations/instances_{split}.json", **options)


@sound("coco")
def coco_as_it_is(root):
    return coco(root, transform=T.ToTensor())


@faulty("coco", "boxes_misplaced", "keypoints_misplaced")
def coco_with_only_the_image_resized(root):
    return coco(root, transform=T.Compose([T.Resize((224, 224)), T.ToTensor()]))


@sound("coco")
def coco_as_for_ssd(root):
    changes = [v2.RandomPhotometricDistort(), v2.RandomZoomOut(side_range=(1, 2)), v2.RandomIoUCrop()]
    train = v2.Compose([v2.ToImage(), *changes, v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes(), FLOATS])
    made = {
        "train": coco(root, transforms=train),
        "val": coco(root, "val", transforms=v2.Compose([v2.ToImage(), FLOATS])),
    }
    wrapped = {
        name: datasets.wrap_dataset_for_transforms_v2(each, ["boxes", "labels", "masks"]) for name, each in made.items()
    }
    return {name: DataLoader(each, 2, num_workers=2, collate_fn=as_columns) for name, each in wrapped.items()}


def voc(root, split, *changes):
    transforms = v2.Compose([v2.ToImage(), *changes, FLOATS, v2.Normalize(*IMAGENET)])
    return datasets.wrap_dataset_for_transforms_v2(
        datasets.VOCSegmentation(root, image_set=split, transforms=transforms)
    )


@sound("voc")
def voc_segmentation(root):
    turn = v2.RandomRotation(15, fill={tv_tensors.Mask: 255, "others": 0})
    train = voc(root, "train", v2.RandomResizedCrop(160, (0.4, 1)), turn, v2.ColorJitter(0.4, 0.4, 0.4, 0.1))
    return {"train": DataLoader(train, 4, shuffle=True), "val": DataLoader(voc(root, "val", v2.Resize((160, 160))))}


@faulty("voc", "mask_misplaced")
def voc_flipped_apart(root):
    flip = T.RandomHorizontalFlip()
    image, mask = T.Compose([flip, T.ToTensor()]), T.Compose([flip, T.PILToTensor()])
    return datasets.VOCSegmentation(root, transform=image, target_transform=mask)


@faulty("voc", "mask_new_labels")
def voc_mask_through_to_tensor(root):
    return datasets.VOCSegmentation(root, transform=T.ToTensor(), target_transform=T.ToTensor())


@sound("voc")
def voc_detection(root):
    return datasets.VOCDetection(root, transform=T.ToTensor())


def album(root, *changes, read=rgb):
    boxes = A.BboxParams("pascal_voc", label_fields=["ids"], min_visibility=0.2)
    compose = A.Compose([*changes, A.ToTensorV2()], bbox_params=boxes)

    def make(record):
        out = compose(image=read(record[0]).copy(), bboxes=record[1][:, :4], ids=record[1][:, 4])
        return {
            "pixel_values": out["image"],
            "labels": {"boxes": torch.as_tensor(out["bboxes"]), "class_labels": out["ids"]},
        }

    dataset = Items(boxed_images(root), make)
    dataset.compose = compose
    return dataset


@sound("box_table")
def album_heavy(root):
    moves = A.Affine((0.8, 1.2), rotate=(-15, 15)), A.RandomResizedCrop((192, 192), (0.5, 1)), A.HorizontalFlip()
    colours = A.HueSaturationValue(), A.RandomBrightnessContrast(), A.OneOf([A.Blur(), A.GaussNoise(), A.CLAHE()])
    return album(root, *moves, *colours, A.CoarseDropout(), A.Normalize())


@faulty("box_table", "same_draws")
def album_in_workers(root):
    return DataLoader(album(root, A.HorizontalFlip()), 2, num_workers=2, collate_fn=list)


@sound("box_table")
def album_seeded_in_workers(root):
    def seed(_):
        torch.utils.data.get_worker_info().dataset.compose.set_random_seed(torch.initial_seed() % 2**32)

    return DataLoader(album(root, A.HorizontalFlip()), 2, num_workers=2, collate_fn=list, worker_init_fn=seed)


@faulty("box_table", "pixels_damaged")
def album_late_contrast(root):
    return album(root, A.HorizontalFlip(), A.Normalize(), A.RandomBrightnessContrast(p=0.5))


@faulty("box_table", "pixels_damaged")
def album_normalised_twice(root):
    return album(root, A.Normalize(), A.Normalize(max_pixel_value=1))


@faulty("box_table", "channels_swapped")
def album_bgr_under_colour_changes(root):
    colours = A.ColorJitter(0.3, 0.3, 0.3, 0.05, p=0.8), A.ToGray(p=0.1), A.GaussNoise((0.02, 0.05), p=0.3)
    return album(root, *colours, A.Normalize(), read=lambda path: cv2.imread(str(path)))


def folder(root, split, *changes, normalise=IMAGENET):
    return datasets.ImageFolder(root / split, T.Compose([*changes, T.ToTensor(), T.Normalize(*normalise)]))


@sound("many_classes")
def imagenet_recipe(root):
    train = folder(root, "train", T.RandomResizedCrop(64), T.RandomHorizontalFlip(), T.TrivialAugmentWide())
    train.transform.transforms.append(T.RandomErasing(0.25))
    return DataLoader(train, 16, shuffle=True, drop_last=True), DataLoader(folder(root, "val", T.CenterCrop(56)), 16)


@faulty("many_classes", "splits_differ")
def jittered_and_normalised_otherwise(root):
    train = folder(root, "train", T.ColorJitter(0.3, 0.3, 0.3))
    return {"train": train, "test": folder(root, "val", normalise=((0.5,) * 3, (0.5,) * 3))}


@faulty("many_classes", "split_leak")
def trained_on_everything(root):
    return {"train": ConcatDataset([folder(root, "train"), folder(root, "val")]), "val": folder(root, "val")}


@faulty("many_classes", "split_leak")
def split_twice(root):
    every = folder(root, "train")
    train, val = (torch.randperm(len(every)).tolist() for _ in range(2))
    return {"train": Subset(every, train[: len(every) * 4 // 5]), "val": Subset(every, val[len(every) * 4 // 5 :])}


@faulty("classes", "same_draws")
def numpy_seeded_by_the_worker(root):
    def shifted(image):
        return Image.fromarray(np.roll(image, np.random.randint(20), 1))

    return DataLoader(folder(root, "train", shifted), 2, num_workers=2, worker_init_fn=np.random.seed)


def mixed(root, mix):
    train = folder(root, "train", T.RandomResizedCrop(96, (0.5, 1)), T.RandomHorizontalFlip())
    return DataLoader(train, 4, shuffle=True, collate_fn=lambda batch: mix(*default_collate(batch)))


@sound("classes")
def mixup_or_cutmix(root):
    return mixed(root, v2.RandomChoice([v2.MixUp(num_classes=3), v2.CutMix(num_classes=3)]))


def blended(images, classes, shift):
    share, targets = random.uniform(0.2, 0.8), torch.eye(3)[classes]
    return share * images + (1 - share) * images.roll(1, 0), share * targets + (1 - share) * targets.roll(shift, 0)


@faulty("classes", "labels_misaligned")
def mixup_with_other_partners(root):
    return mixed(root, lambda images, classes: blended(images, classes, -1))


@faulty("classes", "labels_misaligned")
def mixup_of_images_alone(root):
    return mixed(root, lambda images, classes: (blended(images, classes, 1)[0], classes))


def cut(images, classes, weight_of):
    order, share = torch.randperm(len(images)), random.uniform(0.3, 0.9)
    half = int(96 * (1 - share) ** 0.5 / 2)
    rows, columns = (slice(max(at - half, 0), at + half) for at in np.random.randint(96, size=2))
    images[..., rows, columns] = images[order][..., rows, columns]
    return images, classes, classes[order], weight_of(share, 1 - images[0, 0, rows, columns].numel() / 96**2)


@sound("classes")
def cutmix_by_hand(root):
    return mixed(root, lambda images, classes: cut(images, classes, lambda drawn, kept: kept))


@faulty("classes", "labels_misaligned")
def cutmix_weight_not_adjusted(root):
    return mixed(root, lambda images, classes: cut(images, classes, lambda drawn, kept: drawn))


@faulty("classes", "labels_misaligned")
def cutmix_weights_exchanged(root):
    return mixed(root, lambda images, classes: cut(images, classes, lambda drawn, kept: 1 - kept))


def scans(root, *changes):
    files = [{"img": path, "seg": root / "labelsTr" / path.name} for path in sorted(root.glob("imagesTr/*"))]
    start = M.LoadImaged(BOTH), M.EnsureChannelFirstd(BOTH), M.ScaleIntensityRanged("img", -100, 250, 0, 1, clip=True)
    return files, M.Compose([*start, *changes])


@sound("volumes")
def monai_patches(root):
    patches = M.RandCropByPosNegLabeld(BOTH, "seg", (24, 24, 16), num_samples=2)
    files, train = scans(root, patches, M.RandFlipd(BOTH, 0.5, 2), M.RandShiftIntensityd("img", 0.1, prob=0.5))
    cached = monai.data.CacheDataset(files[:4], train, progress=False)
    val = monai.data.Dataset(files[4:], scans(root)[1])
    return {"train": monai.data.DataLoader(cached, batch_size=2, num_workers=2), "val": monai.data.DataLoader(val)}


@faulty("volumes", "mask_misplaced")
def monai_flips_only_the_image(root):
    return monai.data.Dataset(*scans(root, M.RandFlipd("img", 0.5, 1)))


@faulty("volumes", "mask_not_swapped")
def monai_mirrors_the_kidneys(root):
    return monai.data.Dataset(*scans(root, M.Orientationd(BOTH, "LPS"), M.RandFlipd(BOTH, 0.5, 0)))


def faces(root, *changes):
    files = [{"img": path, "seg": root / f"masks/{path.stem}_mask.png"} for path in sorted(root.glob("images/*"))]
    start = M.LoadImaged(BOTH, ensure_channel_first=True), M.ScaleIntensityd("img")
    return monai.data.Dataset(files, M.Compose([*start, *changes]))


@sound("faces")
def monai_flat_one_hot(root):
    return faces(root, M.RandSpatialCropd(BOTH, (160, 160)), M.AsDiscreted("seg", to_onehot=4))


@faulty("faces", "mask_not_swapped")
def monai_mirrors_the_eyes(root):
    return faces(root, M.RandFlipd(BOTH, 0.5, 0))


@sound("yolo_outlines")
def ultralytics_outlines(root):
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset

    data, settings = (
        {"names": dict(enumerate("abc")), "channels": 3},
        get_cfg(overrides={"imgsz": 256, "task": "segment"}),
    )
    made = {name: build_yolo_dataset(settings, str(root / "images" / name), 4, data, name) for name in ("train", "val")}
    return {name: build_dataloader(each, 4, 2, shuffle=name == "train") for name, each in made.items()}
