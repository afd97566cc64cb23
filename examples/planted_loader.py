"""A Dataset with two planted mistakes, which raise no error. It needs only NumPy and OpenCV.

Find them by reading, or let the audit point at them:

    augscope audit examples/planted_loader.py:loaders sample_data/photos
"""

import json

import cv2
import numpy as np

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


class Photos:
    """COCO boxes on images of one size. In PyTorch, this would derive from Dataset."""

    def __init__(self, root, size=256):
        content = json.loads((root / "instances.json").read_text())
        self.size = size
        self.records = []
        for entry in content["images"]:
            objects = [each for each in content["annotations"] if each["image_id"] == entry["id"]]
            boxes = np.float32([each["bbox"] for each in objects]).reshape(-1, 4)
            labels = np.int64([each["category_id"] for each in objects])
            self.records.append((root / "images" / entry["file_name"], boxes, labels))

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        path, boxes, labels = self.records[index]
        image = cv2.imread(str(path))
        height, width = image.shape[:2]
        boxes[:, 2:] += boxes[:, :2]
        boxes = boxes * self.size / [width, height, width, height]
        image = cv2.resize(image, (self.size, self.size))
        if np.random.random() < 0.5:
            image = image[:, ::-1]
            boxes[:, [0, 2]] = self.size - boxes[:, [2, 0]]
        image = (image / np.float32(255) - MEAN) / STD
        return image.transpose(2, 0, 1), {"boxes": boxes, "labels": labels}


def loaders(root):
    """Make what the training loop iterates over, from the dataset's folder."""
    return {"train": Photos(root)}
