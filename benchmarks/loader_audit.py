"""The whole ``augscope audit`` command on ordinary loaders, and on a small and a large dataset. It needs the peers.

``python -m benchmarks.loader_audit [NAME ...]`` runs only the loaders that are named.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import augscope
from augscope.launch.served import APP_FOLDER
from benchmarks.timing import duration, processor, table, verdict

SMALL, LARGE = 60, 20_000
TARGET = 30
"""Seconds."""


def detection(root: Path) -> dict[str, Any]:
    import torch
    from torch.utils.data import DataLoader
    from torchvision import datasets
    from torchvision.transforms import v2

    changes = {"train": [v2.RandomPhotometricDistort(), v2.RandomIoUCrop(), v2.RandomHorizontalFlip()], "val": []}
    loaders = {}
    for split, own in changes.items():
        last = [v2.Resize((512, 512)), v2.SanitizeBoundingBoxes(), v2.ToDtype(torch.float32, scale=True)]
        transforms = v2.Compose([v2.ToImage(), *own, *last])
        dataset = datasets.CocoDetection(root / "images" / split, root / f"{split}.json", transforms=transforms)
        loaders[split] = DataLoader(datasets.wrap_dataset_for_transforms_v2(dataset), 4, num_workers=2, collate_fn=list)
    return loaders


def ultralytics(root: Path) -> Any:
    from ultralytics.data import YOLODataset

    data = {"names": {label: str(label) for label in range(100)}, "channels": 3}
    return YOLODataset(img_path=str(root / "images/train"), imgsz=640, augment=True, data=data, task="detect")


def classification(root: Path) -> dict[str, Any]:
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    last = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
    train = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.RandAugment()]
    changes = {"train": train, "val": [transforms.Resize(256), transforms.CenterCrop(224)]}
    return {
        split: DataLoader(datasets.ImageFolder(root / split, transforms.Compose(own + last)), 32, True, num_workers=2)
        for split, own in changes.items()
    }


def write_dataset(root: Path, loader: str, count: int) -> None:
    """Lay out `count` hard links to the sample photos as a loader reads them."""
    photos = augscope.load_dataset(APP_FOLDER / "sample_data/photos")
    samples = [photos.read(index, image=False, mask=False) for index in range(len(photos))]
    copies = Path(shutil.copytree(photos.root, root.with_name("photos")))
    categories = [{"id": label, "name": name} for label, name in photos.classes.items()]
    documents = {split: {"images": [], "annotations": [], "categories": categories} for split in ("train", "val")}
    for index in range(count):
        sample, split = samples[index % len(samples)], "train" if index % 5 else "val"
        folder = root / split / f"class_{index % 3}" if loader == "classification" else root / "images" / split
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{index}.jpg").hardlink_to(copies / sample.name)
        height, width = sample.size
        documents[split]["images"].append({"id": index, "file_name": f"{index}.jpg", "height": height, "width": width})
        lines = ""
        for (x1, y1, x2, y2), label in zip(sample.boxes.xyxy.tolist(), sample.boxes.labels.tolist(), strict=True):
            objects = documents[split]["annotations"]
            box = [x1, y1, x2 - x1, y2 - y1]
            objects.append({"id": len(objects), "image_id": index, "category_id": label, "bbox": box, "iscrowd": 0})
            lines += f"{label} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} {box[2] / width} {box[3] / height}\n"
        if loader == "ultralytics":
            (root / "labels" / split).mkdir(parents=True, exist_ok=True)
            (root / "labels" / split / f"{index}.txt").write_text(lines)
    for split, document in documents.items() if loader == "detection" else ():
        (root / f"{split}.json").write_text(json.dumps(document))


def row(loader: str, count: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "data")
        write_dataset(root, loader, count)
        quiet = {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": folder}
        command = [sys.executable, "-m", "augscope", "audit", f"{__file__}:{loader}", str(root), "--json"]
        start, before = time.perf_counter(), os.times()
        ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | quiet, check=False)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    found = json.loads(ran.stdout)["verdict"] if ran.stdout else ran.stderr[-300:]
    return [loader, f"{count:,}", f"{duration(seconds)}, {verdict(seconds < TARGET)}", duration(cpu), found]


def main() -> None:
    cases = [("detection", SMALL), ("detection", LARGE), ("ultralytics", SMALL), ("classification", SMALL)]
    rows = [row(loader, count) for loader, count in cases if loader in sys.argv[1:] or not sys.argv[1:]]
    print(f"From the command's start to its end, with a cold index. {processor()}\n")
    print(table(["Loader", "Images", f"Time ({TARGET} s)", "CPU time", "Verdict"], rows))


if __name__ == "__main__":
    main()
