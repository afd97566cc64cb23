"""A pretrained detector as a user would wrap it: DETR ResNet-50, on small images so that it is quick."""

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

NAME = "facebook/detr-resnet-50"

processor = AutoImageProcessor.from_pretrained(NAME, size={"shortest_edge": 320, "longest_edge": 533})
model = AutoModelForObjectDetection.from_pretrained(NAME).eval()


@torch.no_grad()
def find(image):
    output = model(**processor(images=image, return_tensors="pt"))
    return processor.post_process_object_detection(output, threshold=0.01, target_sizes=[image.shape[:2]])


find.names = model.config.id2label
