"""The exercise that comes with each operator, on the sample photos."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ShippedExercise:
    """A task that starts from one `step`, of which the `free` fields may move, and bounds on metrics.

    It opens on `photo`, and is checked on that alone unless it is about `all_photos`.
    """

    task: str
    photo: str
    step: Mapping[str, Any]
    free: tuple[str, ...]
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)
    all_photos: bool = False
    draws: int = 100

    def link_parts(self, page: str) -> dict[str, str]:
        """Return its link, for the page of that title."""
        sample = f"images/{self.photo}"
        goals = [
            {"metric": metric, "at_least": at_least, "bound": bound}
            for at_least, bounds in ((True, self.at_least), (False, self.at_most))
            for metric, bound in bounds.items()
        ]
        fields = {
            "page": page,
            "task": self.task,
            "start": {"steps": [self.step]},
            "goals": goals,
            "free": [f"{self.step['op']}.{name}" for name in self.free],
            "sample": None if self.all_photos else sample,
            "draws": self.draws,
        }
        parts = {f"exercise.{name}": json.dumps(value) for name, value in fields.items()}
        return {"set": "photos", "sample": sample, **parts}


EXERCISES = {
    "Mask pixel": ShippedExercise(
        "The bottle is small, so few patches are centred on it. Give it its share, and keep some background.",
        "living_room.jpg",
        {"op": "foreground_crop", "size": 128},
        ("balance", "foreground_share"),
        at_least={"hit[bottle]": 0.07},
        at_most={"hit": 0.9},
        draws=400,
    ),
    "GridMask": ShippedExercise(
        "Blank a fifth of the image. Large squares hide coins, and small ones leave none untouched.",
        "coins.jpg",
        {"op": "grid_mask", "tile": 200, "shift_x": [0, 200], "shift_y": [0, 200]},
        ("tile", "ratio"),
        at_least={"blanked": 0.2, "whole": 0.15},
        at_most={"lost": 0.01},
    ),
    "Paste": ShippedExercise(
        "This mosaic makes objects tiny, and pushes many out. Keep them large and in view.",
        "dogs.jpg",
        {"op": "mosaic", "centre": [0.1, 0.9], "size": [512, 512]},
        ("centre", "size"),
        at_most={"under_32": 0.05, "lost": 0.15},
        all_photos=True,
    ),
    "Crop": ShippedExercise(
        "Crop to about a quarter of the image, and keep half of the dogs whole.",
        "dogs.jpg",
        {"op": "distorted_crop"},
        ("area_range", "min_object_covered"),
        at_least={"whole": 0.5},
        at_most={"area": 0.27},
    ),
    "Warp": ShippedExercise(
        "Turning an image cuts off its corners. Keep most objects whole, without too much padding.",
        "coins.jpg",
        {"op": "affine", "degrees": [-45, 45], "scale": 1.2},
        ("scale",),
        at_least={"whole": 0.8},
        at_most={"padding": 0.35},
        all_photos=True,
    ),
    "Pixels": ShippedExercise(
        "Imitate a camera that is far out of focus, but do not let the thin towers fade.",
        "rocket.jpg",
        {"op": "blur", "sigma": 1},
        ("sigma",),
        at_least={"contrast_kept": 0.9},
        at_most={"sharpness": 0.035},
    ),
    "NMS": ShippedExercise(
        "Most of the kept boxes are wrong. Remove them without losing the objects.",
        "coins.jpg",
        {"op": "nms", "score_threshold": 0.05},
        ("iou_threshold", "score_threshold"),
        at_least={"precision": 0.65, "recall": 0.9},
        all_photos=True,
    ),
}
"""By the title of the page."""
