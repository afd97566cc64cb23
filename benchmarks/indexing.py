"""Index a COCO-sized dataset, against pycocotools: ``python -m benchmarks.indexing [--images N]``.

It generates as many images and annotations as COCO's train2017, with polygons of as many points, in a file of
about the same size. Each reader runs in a process of its own, so that its peak memory is its own. augscope's
first time includes saving the index, which a second process then finds in the cache.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

IMAGES, ANNOTATIONS = 118_000, 860_000
HEIGHT, WIDTH = 480, 640
_SHAPES = 2000
_LINKS_A_FILE = 20_000


def generate(root: Path, images: int) -> None:
    """Write a dataset whose images are hard links to a few copies of one JPEG."""
    from PIL import Image

    rng = np.random.default_rng(0)
    (root / "images").mkdir(parents=True)
    picture = Image.fromarray(rng.integers(0, 256, (HEIGHT // 8, WIDTH // 8, 3), np.uint8)).resize((WIDTH, HEIGHT))
    names = [f"{number:012}.jpg" for number in range(images)]
    for number, name in enumerate(names):
        if number % _LINKS_A_FILE == 0:
            picture.save(original := root / "images" / name)
        else:
            os.link(original, root / "images" / name)
    shapes = [_annotation(rng, crowd=number % 100 == 0) for number in range(_SHAPES)]
    entries = [
        {"license": 1, "file_name": name, "coco_url": f"train2017/{name}", "height": HEIGHT, "width": WIDTH, "id": at}
        for at, name in enumerate(names)
    ]
    categories = [{"id": number, "name": f"class {number}"} for number in range(1, 81)]
    with (root / "instances.json").open("w") as file:
        file.write(f'{{"images": {json.dumps(entries)}, "annotations": [')
        for at, image in enumerate(rng.integers(0, images, images * ANNOTATIONS // IMAGES).tolist()):
            file.write(f'{"," * (at > 0)}{{{shapes[at % _SHAPES]},"image_id": {image},"id": {at}}}')
        file.write(f'], "categories": {json.dumps(categories)}}}')


def _annotation(rng: np.random.Generator, crowd: bool) -> str:
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(8, 46)))
    points = (rng.uniform(100, 380, 2) + rng.uniform(5, 100) * np.stack([np.cos(angles), np.sin(angles)], 1)).round(2)
    box = np.concatenate([points.min(axis=0), np.ptp(points, axis=0)]).round(2).tolist()
    outline: object = [points.ravel().tolist()]
    if crowd:
        counts = [100 * HEIGHT + 50, *[200, HEIGHT - 200] * 150]
        outline = {"counts": [*counts[:-1], HEIGHT * WIDTH - sum(counts[:-1])], "size": [HEIGHT, WIDTH]}
        box = [100, 50, 150, 200]
    fields = {"segmentation": outline, "area": box[2] * box[3], "iscrowd": int(crowd), "bbox": box}
    return json.dumps(fields | {"category_id": int(rng.integers(1, 81))}, separators=(",", ": "))[1:-1]


def _each(action: Callable[[int], object], count: int, reads: int) -> float:
    """Return the microseconds that an action takes on a sample chosen at random, in the best of five rounds."""
    rng, rounds = np.random.default_rng(0), []
    for _ in range(5):
        start = time.process_time()
        for index in rng.integers(0, count, reads).tolist():
            action(index)
        rounds.append((time.process_time() - start) / reads * 1e6)
    return min(rounds)


def measure(reader: str, root: Path) -> dict[str, float]:
    """Index the dataset in this process, and return CPU seconds, peak megabytes, and what reading from it costs."""
    from pycocotools.coco import COCO

    if reader == "augscope":
        from augscope.checks import check_labels
        from augscope.formats import load_dataset

    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = load_dataset(root) if reader == "augscope" else COCO(root / "instances.json")
    figures = {"seconds": time.process_time() - start}
    figures["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    if reader == "augscope":
        figures["sample"] = _each(dataset.read, len(dataset), 40)
        figures["geometry"] = _each(lambda index: dataset.read(index, image=False, mask=False), len(dataset), 2000)
        start = time.process_time()
        check_labels(dataset)
        figures["check"] = time.process_time() - start
    return figures


def _in_new_process(reader: str, root: Path, cache: Path | str = "off") -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.indexing", "--measure", reader, str(root)]
    variables = os.environ | {"AUGSCOPE_CACHE": str(cache)}
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=variables).stdout)


def main() -> None:
    """Print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=IMAGES)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure[0], Path(arguments.measure[1]))))
        return
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large"), Path(folder, "small")
        generate(large, arguments.images)
        generate(small, 10)
        megabytes = (large / "instances.json").stat().st_size / 1e6
        theirs = _in_new_process("pycocotools", large)
        ours, again = (_in_new_process("augscope", large, Path(folder, "cache")) for _ in range(2))
        cached = sum(path.stat().st_size for path in Path(folder, "cache").iterdir()) / 1e6
        ten = _in_new_process("augscope", small)
    print(
        f"{arguments.images:,} images, {arguments.images * ANNOTATIONS // IMAGES:,} annotations, {megabytes:.0f} MB\n"
    )
    print("| Measure | augscope | Against | Its figure | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    for label, key, unit, name, other in (
        ("Indexing, CPU time", "seconds", "s", "pycocotools", theirs),
        ("Indexing, peak memory", "peak", "MiB", "pycocotools", theirs),
        ("One sample with image and mask", "sample", "µs", "a set of ten images", ten),
        ("One sample's boxes alone", "geometry", "µs", "a set of ten images", ten),
    ):
        print(
            f"| {label} | {ours[key]:,.1f} {unit} | {name} | {other[key]:,.1f} {unit} | {ours[key] / other[key]:.2f} |"
        )
    first, second = ours["seconds"], again["seconds"]
    print(f"| Opening again, CPU time | {second:.2f} s | the first time | {first:.1f} s | {second / first:.3f} |")
    print(f"| Its cached index | {cached:.0f} MB | the label file | {megabytes:.0f} MB | {cached / megabytes:.2f} |")
    print(f"| Checking all labels, CPU time | {ours['check']:.1f} s | | | |")


if __name__ == "__main__":
    main()
