"""`warp` and `adjust_color` beside OpenCV, on one thread. Run ``python -m benchmarks.resampling``."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np

from augscope_ops import adjust_color, warp
from benchmarks import workloads
from benchmarks.timing import best_times, duration, processor, ratio, table, threads

Race = tuple[str, Callable[[], Any], Callable[[], Any], float]
"""The work, our call, OpenCV's, and the mean difference up to which they agree."""

SIZE = (640, 640)


def hsv_round_trip(image: np.ndarray, hue: float, saturation: float, value: float) -> np.ndarray:
    levels = np.arange(256)
    tables = np.dstack([(levels + hue * 180) % 180, levels * saturation, levels * value]).clip(0, 255).round()
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), tables.astype(np.uint8)), cv2.COLOR_HSV2RGB)


def races() -> Iterator[Race]:
    canvas = cv2.resize(workloads.frames(1)[0], (1280, 1280))
    for work, image, degrees, how in (
        ("`warp`, RGB 1280² to 640², upright", canvas, 0, "linear"),
        ("the same, turned by 20°", canvas, 20, "linear"),
        ("the same in float32", canvas.astype(np.float32), 20, "linear"),
        ("one channel of that", canvas[..., 0].astype(np.float32), 20, "linear"),
        ("a mask, turned, nearest", canvas[..., 0].copy(), 20, "nearest"),
    ):
        matrix = cv2.getRotationMatrix2D((640, 640), degrees, 0.83) - [[0, 0, 330.3]]
        centred = matrix + np.outer(matrix[:, :2].sum(1) / 2 - 0.5, [0, 0, 1])
        flags = cv2.INTER_LINEAR if how == "linear" else cv2.INTER_NEAREST
        ours = partial(warp, image, matrix, SIZE, interpolation=how, fill=114)
        yield work, ours, partial(cv2.warpAffine, image, centred, SIZE, flags=flags, borderValue=(114,) * 3), 0.5
    image = canvas[:640, :640].copy()
    settings: dict[str, Any] = {"hue": 0.05, "saturation": 1.3, "value": 0.8}
    ours = partial(adjust_color, image, **settings)
    yield "`adjust_color`, RGB 640², against an HSV round trip", ours, partial(hsv_round_trip, image, **settings), 1.5


def main() -> None:
    cv2.setNumThreads(1)
    rows = []
    for work, ours, peer, slack in races():
        assert np.abs(ours().astype(float) - peer()).mean() <= slack, f"{work}: the outputs differ"
        with threads(1):
            times = best_times({"ours": ours, "peer": peer})
        rows.append([work, duration(times["ours"]), duration(times["peer"]), ratio(times["peer"] / times["ours"])])
    print(f"{processor()}, OpenCV {cv2.__version__}. One thread on each side.\n")
    print(table(["Work", "augscope", "OpenCV", "Gain"], rows))


if __name__ == "__main__":
    main()
