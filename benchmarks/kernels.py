"""What can be known of the CUDA kernels with no GPU: the bytes that they move, and the registers that they take.

Run ``python -m benchmarks.kernels`` in the test environment. Nothing here is a time.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import augscope_ops as ops
from augscope_ops.devices import to_gpu
from benchmarks import workloads
from benchmarks.timing import ratio, table
from tests.emulator.gpu import emulated_gpu
from tests.emulator.nvrtc import ARCHITECTURES, compile_kernels, shipped_kernels

ComputedDraw = tuple[str, Callable[..., Any], tuple[np.ndarray, ...]]


def works() -> Iterator[ComputedDraw]:
    """The benchmarks' work, cut down to what the emulator does in seconds."""
    frames = np.ascontiguousarray(workloads.frames(2)[:, :270, :480])
    grid: dict[str, Any] = workloads.GRID
    mosaic: dict[str, Any] = {
        name: value if name == "in_ids" else value // 4 for name, value in workloads.mosaic(2).items()
    }
    yield "`grid_mask`, 2 frames of 270 × 480", partial(ops.grid_mask, **grid), (frames,)
    yield "`multi_paste`, a mosaic of them", partial(ops.multi_paste, **mosaic), (frames,)
    yield "`warp`, turning them", partial(ops.warp, matrix=workloads.TURN, size=(270, 480)), (frames,)
    color: dict[str, Any] = workloads.COLOR
    yield "`adjust_color` of them", partial(ops.adjust_color, **color), (frames,)
    draw = partial(ops.random_mask_pixel, foreground=True, seed=1)
    yield "`random_mask_pixel`, 128³", draw, (workloads.ball(128),)
    settings: dict[str, Any] = {**workloads.CROP, "seed": 1, "count": 10_000}
    crop = partial(ops.sample_distorted_bounding_box, workloads.CROP_IMAGE_SIZE, **settings)
    yield "`sample_distorted_bounding_box`, 10,000 draws", crop, (np.array(workloads.CROP_BOXES, np.float32),)
    for count in (1000, 10_000):
        yield f"`nms`, {count:,} boxes", ops.nms, workloads.detections(count)
    boxes, scores = workloads.detections(1000)
    yield "`nms_overlaps`, 1,000 boxes", ops.nms_overlaps, (ops.explain.box_overlaps(boxes, boxes), scores)
    yield "`soft_nms`, 1,000 boxes", partial(ops.soft_nms, score_threshold=0.001), (boxes, scores)


def traffic(work: ComputedDraw) -> list[object]:
    name, operator, inputs = work
    with emulated_gpu() as gpu:
        on_device = [to_gpu(array) for array in inputs]
        gpu.reset_counters()
        result = operator(*on_device)
    parts = [*inputs, *(result if isinstance(result, tuple | list) else [result])]
    read, written = sum(x.bytes_read for x in gpu.launches), sum(x.bytes_written for x in gpu.launches)
    share = ratio((read + written) / sum(part.nbytes for part in parts))
    return [name, len(gpu.launches), f"{read:,}", f"{written:,}", share, gpu.uploads, gpu.downloads]


def resources() -> Iterator[list[object]]:
    for file, kernels in shipped_kernels().items():
        builds = [compile_kernels(kernels.source(), kernels.names, number)[0] for number in ARCHITECTURES]
        for name in kernels.names:
            uses = [build[name] for build in builds]
            most = [max(getattr(use, field) for use in uses) for field in ("shared", "stack", "spilled")]
            yield [f"`{file}`", f"`{name}`", *(use.registers for use in uses), *most]


def main() -> None:
    print("Bytes of global memory that threads ask for, on the emulator. On a GPU, caches serve most repeated reads.\n")
    header = ["Work", "Launches", "Read", "Written", "Against input plus output", "Uploads", "Downloads"]
    print(table(header, map(traffic, works())))
    print("\nRegisters a thread by NVRTC, and the most bytes on any architecture:\n")
    print(table(["File", "Kernel", *(f"sm_{n}" for n in ARCHITECTURES), "Shared", "Stack", "Spilled"], resources()))


if __name__ == "__main__":
    main()
