"""`apply` with a GridMask recipe, beside merely decoding and encoding the same files with as many workers."""

from __future__ import annotations

import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from augscope.core.workers import core_count
from augscope.formats.writing.images import JPEG_QUALITY
from benchmarks.sets import enlarged
from benchmarks.timing import best_times, duration, processor, ratio, table, threads, verdict

RECIPE = Recipe(steps=[{"op": "grid_mask", "tile": [32, 96], "ratio": 0.4, "angle": [0, 6.283]}])


def _ours(root: Path, workers: int) -> None:
    with tempfile.TemporaryDirectory() as out:
        assert not apply_recipe(RECIPE, load_dataset(root), out, workers=workers).failures


def _recode(root: Path, workers: int) -> None:
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor(workers) as pool:

        def one(path: Path) -> None:
            pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
            quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if path.suffix == ".jpg" else []
            assert pixels is not None and cv2.imwrite(f"{out}/{path.name}", pixels, quality)

        list(pool.map(one, root.glob("*/*")))


def _peak(root: Path) -> float:
    dataset = load_dataset(root)
    with tempfile.TemporaryDirectory() as out:
        tracemalloc.start()
        apply_recipe(RECIPE, dataset, out, workers=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak / 2**20


def main() -> None:
    """Print the table."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size, count, masks in (((1080, 1920), 100, False), ((480, 640), 500, False), ((480, 640), 500, True)):
            root = enlarged(Path(folder, f"{count}{masks}"), size, count, masks=masks)
            for workers in dict.fromkeys((1, core_count())):
                with threads(workers):
                    calls = {"ours": partial(_ours, root, workers), "plain": partial(_recode, root, workers)}
                    ours, plain = best_times(calls, rounds=3).values()
                work = f"{count} JPEGs of {size[1]} × {size[0]}" + ", with masks" * masks
                rows.append(
                    [work, workers, duration(ours), duration(plain), ratio(ours / plain), verdict(ours <= 1.3 * plain)]
                )
        peaks = {count: _peak(enlarged(Path(folder, str(count)), (480, 640), count)) for count in (200, 2000)}
    print(f"apply, on {processor()}\n")
    print(table(["Set", "Workers", "apply", "OpenCV decode and encode", "Ratio", "At most 1.3x"], rows))
    print("\nPeak memory: " + ", ".join(f"{peak:.1f} MiB for {count:,} images" for count, peak in peaks.items()))


if __name__ == "__main__":
    main()
