"""The launches and copies that `render_batch` takes for YOLO's default, on the emulator. Nothing here is a time.

Run ``python -m benchmarks.gpu_batch`` in the test environment. The emulator runs one thread at a time, so the pictures
are small. The counts do not depend on their size.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import augscope
from augscope import Recipe, Sample
from augscope.launch.served import APP_FOLDER
from augscope.recipe.batches import Batch
from augscope.recipe.ultralytics import recipe_document
from augscope_ops import devices
from benchmarks.timing import table
from tests.emulator.gpu import emulated_gpu
from tests.emulator.state import GPU

BATCH, SIDE = 16, 64


class GpuCounts(NamedTuple):
    """What the emulated GPU was asked to do. `launches` counts our own kernels, by their function."""

    launches: Counter[str]
    cupy_operations: int
    uploads: int
    downloads: int


def yolo_default(side: int) -> Recipe:
    return Recipe.from_dict(recipe_document({"imgsz": side}))


def small_photos(count: int, side: int) -> list[Sample]:
    """The bundled photographs with their boxes, no two in a row of one size."""
    photos = augscope.load_dataset(APP_FOLDER / "sample_data/photos")
    samples = []
    for number in range(count):
        shrink = Recipe(steps=[{"op": "resize", "size": [side + number % 5, side + number % 7]}])
        small = shrink(photos[number % len(photos)], device="cpu")
        samples.append(Sample(f"{number}.jpg", small.image, boxes=augscope.Boxes.of(small.boxes.xyxy)))
    return samples


def counted(recipe: Recipe, samples: Sequence[Sample], count: int | None = None) -> tuple[Batch, GpuCounts]:
    """Render the first `count` samples as a batch, inside `emulated_gpu`."""
    assert devices.gpu_status().usable, devices.gpu_status().reason
    GPU.reset_counters()
    batch = augscope.render_batch(recipe, samples[:count], dataset=samples, device="gpu")
    functions = Counter(re.findall(r"\w+", launch.name.removeprefix("calls"))[0] for launch in GPU.launches)
    return batch, GpuCounts(functions, GPU.cupy_operations, GPU.uploads, GPU.downloads)


def main() -> None:
    recipe, samples, rows = yolo_default(SIDE), small_photos(4 * BATCH, SIDE), []
    with emulated_gpu():
        for count in (1, 4, BATCH):
            _, counts = counted(recipe, samples, count)
            rows.append([count, counts.launches.total(), counts.cupy_operations, counts.uploads, counts.downloads])
    print(f"YOLO's default, with partners from {len(samples)} pictures. It launches {', '.join(counts.launches)}.\n")
    print(table(["Samples", "Launches", "CuPy's own operations", "Uploads", "Downloads"], rows))
    print(
        "\nEach picture that a batch uses is one upload. The rest are the launches' arguments, in a block or two each."
    )


if __name__ == "__main__":
    main()
