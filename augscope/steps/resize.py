"""A fixed output size."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import field_validator

from augscope.core.parameters import Choice, Size
from augscope.plan import Node, resized
from augscope.steps.base import DrawnValues, PlanContext, Step, Traits


class Resize(Step):
    """Stretch the image and its labels to one size."""

    op = "resize"
    title = "Resize"

    size: Annotated[tuple[int, int], Size(label="Size", help="Height and width of the result.")] = (512, 512)
    interpolation: Annotated[
        str,
        Choice(
            label="Interpolation",
            help="area averages the pixels of an image that shrinks, and is bilinear otherwise. linear is always "
            "bilinear, as OpenCV, Albumentations and Ultralytics are by default. Masks take the nearest pixel.",
            options={"area": "By area", "linear": "Bilinear"},
            main=False,
        ),
    ] = "area"

    @field_validator("interpolation", mode="before")
    @classmethod
    def _by_either_name(cls, value: Any) -> Any:
        """PyTorch and TensorFlow call "bilinear" what OpenCV calls "linear"."""
        return "linear" if isinstance(value, str) and value == "bilinear" else value

    @property
    def traits(self) -> Traits:
        return Traits(random=False)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        return resized(source, self.size, "resize" if self.interpolation == "area" else "resize_linear")
