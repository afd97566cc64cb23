"""A fixed output size."""

from __future__ import annotations

from typing import Annotated

from augscope.geometry import resized
from augscope.parameters import Size
from augscope.sample import Sample
from augscope.steps.base import Choices, Context, Outcome, Step


class Resize(Step):
    """Stretch the picture and its labels to one size."""

    op = "resize"
    title = "Resize"

    size: Annotated[tuple[int, int], Size(label="Size", help="Height and width of the result.")] = (512, 512)

    def apply(self, sample: Sample, choice: Choices, context: Context) -> Outcome:
        return Outcome(resized(sample, self.size, context.device), [sample])
