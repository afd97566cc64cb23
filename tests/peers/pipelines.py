"""Pipelines in the three libraries: sound ones, and ones with a planted fault, each with the kind that it should give.

A name with "pose" is audited on keypoints, and one with "volume" on a volume.
"""

import albumentations as A
import cv2
import numpy as np
import torch
from monai import transforms as T
from torchvision import tv_tensors
from torchvision.transforms import v2

from tests.audit.sets import FLIP

BOTH, NEAREST = ["image", "label"], ("bilinear", "nearest")
IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def boxed(*transforms, form="pascal_voc", **options):
    return A.Compose(list(transforms), bbox_params=A.BboxParams(form, label_fields=["classes"], **options))


def posed(*transforms):
    return A.Compose(list(transforms), bbox_params=A.BboxParams("coco"), keypoint_params=A.KeypointParams("xy"))


def sanitized(*transforms):
    return v2.Compose([*transforms, v2.SanitizeBoundingBoxes()])


def tensors(image, boxes, size=None):
    image = tv_tensors.Image(torch.from_numpy(image).permute(2, 0, 1))
    return image, tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size or image.shape[1:])


def around_albumentations(image, mask, boxes, labels):
    out = boxed(A.HorizontalFlip(), A.RandomCrop(80, 96), A.Normalize(), A.ToTensorV2())(
        image=image, mask=mask, bboxes=boxes, classes=labels
    )
    return {"image": out["image"], "mask": out["mask"], "boxes": out["bboxes"], "labels": out["classes"]}


_REPLAYED = A.ReplayCompose([A.HorizontalFlip()], keypoint_params=A.KeypointParams("xy", remove_invisible=False))


def pose_swapped_after_replay(image, keypoints):
    out = _REPLAYED(image=image, keypoints=keypoints.reshape(-1, 3))
    moved = out["keypoints"].reshape(keypoints.shape)
    return {"image": out["image"], "keypoints": moved[:, FLIP] if out["replay"]["transforms"][0]["applied"] else moved}


def trivial_augment(image):
    return {"image": v2.TrivialAugmentWide()(torch.from_numpy(image).permute(2, 0, 1))}


SOUND = {
    "a_detection": boxed(
        A.RandomResizedCrop((128, 128)), A.HorizontalFlip(), A.ColorJitter(), A.Normalize(), A.ToTensorV2(), form="yolo"
    ),
    "a_affine": boxed(A.Affine((0.7, 1.3), (-0.1, 0.1), rotate=(-30, 30), shear=(-8, 8), p=0.9), min_visibility=0.2),
    "a_ellipse_reflect": boxed(A.Rotate(45, border_mode=cv2.BORDER_REFLECT_101, rotate_method="ellipse", p=1)),
    "a_letterbox": boxed(A.LongestMaxSize(200), A.PadIfNeeded(200, 200, fill=114), A.D4(), form="coco"),
    "a_warps": boxed(
        A.OneOf([A.ElasticTransform(80, 12), A.GridDistortion(), A.OpticalDistortion(), A.Perspective()], 1)
    ),
    "a_colour": boxed(
        A.OneOf([A.MotionBlur(), A.MedianBlur(), A.GaussianBlur(), A.Sharpen(), A.GaussNoise(), A.ISONoise()], 0.8),
        A.OneOf([A.CLAHE(), A.Equalize(), A.Solarize(), A.InvertImg(), A.ChannelShuffle(), A.ToGray()], 0.8),
        A.RandomBrightnessContrast(),
        A.HueSaturationValue(),
    ),
    "a_dropout": boxed(A.CoarseDropout((2, 6), p=1), A.GridDropout(p=0.3)),
    "a_segmentation": A.Compose([A.RandomScale(0.4), A.PadIfNeeded(128, 128, fill_mask=255), A.RandomCrop(96, 96)]),
    "a_pose": posed(A.Affine((0.8, 1.4), rotate=(-40, 40), p=1), A.RandomCrop(100, 100), A.RandomRotate90()),
    "a_volume": A.Compose([A.RandomCrop3D((16, 24, 24)), A.CubicSymmetry()]),
    "a_function": around_albumentations,
    "a_pose_function": pose_swapped_after_replay,
    "t_ssd": v2.Compose(
        [
            v2.ToImage(),
            v2.RandomPhotometricDistort(p=1),
            v2.RandomZoomOut(fill={tv_tensors.Image: (123, 117, 104), "others": 0}, side_range=(1, 2)),
            v2.RandomIoUCrop(),
            v2.RandomHorizontalFlip(),
            v2.SanitizeBoundingBoxes(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(*IMAGENET),
        ]
    ),
    "t_affine": sanitized(v2.RandomAffine(25, (0.2, 0.2), (0.7, 1.3), 10), v2.RandomPerspective(0.3)),
    "t_elastic": sanitized(v2.ElasticTransform(40.0), v2.GaussianBlur(5), v2.RandomAutocontrast()),
    "t_erasing": sanitized(v2.RandomResizedCrop(96), v2.ToDtype(torch.float32, scale=True), v2.RandomErasing(1.0)),
    "t_formats": sanitized(
        v2.ScaleJitter((128, 128), (0.6, 1.5)), v2.ConvertBoundingBoxFormat("CXCYWH"), v2.ToPILImage()
    ),
    "t_pose": sanitized(v2.RandomResizedCrop(128, (0.5, 1)), v2.RandomRotation(30, expand=True)),
    "t_trivial": trivial_augment,
    "m_flat": T.Compose(
        [
            T.ScaleIntensityd("image"),
            T.RandRotated(BOTH, 0.5, prob=0.7, mode=NEAREST),
            T.RandZoomd(BOTH, 0.5, mode=NEAREST),
        ]
    ),
    "m_elastic": T.Compose(
        [T.Rand2DElasticd(BOTH, (20, 20), (1, 2), prob=1, mode=NEAREST), T.RandGaussianNoised("image")]
    ),
    "m_volume_patches": T.Compose(
        [
            T.LoadImaged(BOTH),
            T.EnsureChannelFirstd(BOTH),
            T.ScaleIntensityRanged("image", -57, 164, 0, 1, clip=True),
            T.CropForegroundd(BOTH, "image"),
            T.Spacingd(BOTH, (1.5, 1.5, 2), mode=NEAREST),
            T.RandCropByPosNegLabeld(BOTH, "label", (16, 16, 12), image_key="image", num_samples=2),
            T.RandFlipd(BOTH, 0.5, 2),
        ]
    ),
    "m_volume_affine": T.Compose(
        [
            T.RandSpatialCropd(BOTH, (32, 28, 16)),
            T.RandAffined(BOTH, prob=0.8, rotate_range=(0.3,) * 3, mode=NEAREST, padding_mode="zeros"),
            T.NormalizeIntensityd("image", nonzero=True),
            T.RandAdjustContrastd("image", 0.5),
        ]
    ),
}

_FLIP_AS_COCO = A.Compose([A.HorizontalFlip()], bbox_params=A.BboxParams("coco", label_fields=["classes"], clip=True))
_FLIP_AND_TURN = A.Compose([A.HorizontalFlip(), A.RandomRotate90()])
_UNLABELLED_CROP = A.Compose([A.RandomCrop(80, 96)], bbox_params=A.BboxParams("pascal_voc"))


def coco_given_corners(image, boxes, labels):
    out = _FLIP_AS_COCO(image=image, bboxes=boxes, classes=labels)
    return {"image": out["image"], "boxes": out["bboxes"], "labels": out["classes"]}


def mask_passed_as_label(image, mask):
    out = _FLIP_AND_TURN(image=image, label=mask)
    return {"image": out["image"], "mask": out["label"]}


def mask_passed_as_a_second_image(image, mask):
    out = A.Compose([A.Rotate(p=1)], additional_targets={"other": "image"})(image=image, other=mask)
    return {"image": out["image"], "mask": out["other"]}


def crop_without_label_fields(image, boxes, labels):
    out = _UNLABELLED_CROP(image=image, bboxes=boxes)
    return {"image": out["image"], "boxes": out["bboxes"], "labels": labels}


def called_twice(image, mask):
    transform = v2.RandomHorizontalFlip()
    return {"image": transform(torch.from_numpy(image).permute(2, 0, 1)), "mask": transform(tv_tensors.Mask(mask))}


def canvas_the_wrong_way_round(image, boxes):
    image, boxes = v2.RandomHorizontalFlip()(*tensors(image, boxes, image.shape[1::-1]))
    return {"image": image, "boxes": boxes}


def boxes_as_a_plain_tensor(image, boxes):
    image, boxes = v2.Resize((96, 96))(tensors(image, boxes)[0], torch.from_numpy(boxes))
    return {"image": image, "boxes": boxes}


def sanitized_without_labels(image, boxes, labels):
    transform = v2.Compose([v2.RandomCrop(80), v2.SanitizeBoundingBoxes(labels_getter=None)])
    image, boxes = transform(*tensors(image, boxes))
    return {"image": image, "boxes": boxes, "labels": labels}


def _brighter(image, **_):
    return image + np.uint8(50)


FAULTY = {
    "a_coco_given_corners": (coco_given_corners, "boxes_misplaced"),
    "a_mask_passed_as_label": (mask_passed_as_label, "mask_misplaced"),
    "a_mask_passed_as_a_second_image": (mask_passed_as_a_second_image, "mask_new_labels"),
    "a_crop_without_label_fields": (crop_without_label_fields, "labels_misaligned"),
    "a_linear_mask": (A.Compose([A.HorizontalFlip(), A.Resize(150, 210, mask_interpolation=1)]), "mask_new_labels"),
    "a_min_area": (boxed(A.Resize(120, 160), min_area=1200), "boxes_dropped"),
    "a_pose_flip": (posed(A.ColorJitter(), A.HorizontalFlip(p=0.2), A.Rotate(10)), "keypoints_not_swapped"),
    "a_lambda_flip": (
        boxed(
            A.Blur(),
            A.Lambda(image=lambda image, **_: image[::-1].copy(), mask=lambda mask, **_: mask[::-1].copy()),
            A.Resize(99, 99),
        ),
        "boxes_misplaced",
    ),
    "a_overflow": (A.Compose([A.HorizontalFlip(), A.Lambda(image=_brighter), A.Normalize()]), "pixels_damaged"),
    "a_scaled_twice": (A.Compose([A.ToFloat(), A.Normalize(), A.ToTensorV2()]), "pixels_damaged"),
    "t_called_twice": (called_twice, "mask_misplaced"),
    "t_canvas_the_wrong_way_round": (canvas_the_wrong_way_round, "boxes_misplaced"),
    "t_boxes_as_a_plain_tensor": (boxes_as_a_plain_tensor, "boxes_misplaced"),
    "t_sanitized_without_labels": (sanitized_without_labels, "labels_misaligned"),
    "t_grey_padding": (v2.Compose([v2.ColorJitter(0.2), v2.Pad(12, fill=114), v2.Resize(100)]), "mask_new_labels"),
    "t_not_sanitized": (v2.Compose([v2.RandomHorizontalFlip(), v2.RandomCrop(80), v2.Resize(96)]), "boxes_empty"),
    "t_pose_flip": (v2.Compose([v2.Resize(140), v2.RandomHorizontalFlip()]), "keypoints_not_swapped"),
    "m_flip_of_the_image_alone": (
        T.Compose([T.ScaleIntensityd("image"), T.RandFlipd("image", 0.1, 1)]),
        "mask_misplaced",
    ),
    "m_default_interpolation": (T.Compose([T.RandFlipd(BOTH), T.RandRotated(BOTH, 0.3, prob=0.3)]), "mask_new_labels"),
    "m_label_scaled": (T.Compose([T.ScaleIntensityd(BOTH), T.RandRotate90d(BOTH)]), "mask_new_labels"),
    "m_volume_crops_apart": (
        T.Compose([T.RandSpatialCropd("image", (32, 28, 16)), T.RandSpatialCropd("label", (32, 28, 16))]),
        "mask_misplaced",
    ),
    "m_volume_linear_spacing": (T.Compose([T.Spacingd(BOTH, (1.3, 1.3, 1.5)), T.RandFlipd(BOTH)]), "mask_new_labels"),
}
