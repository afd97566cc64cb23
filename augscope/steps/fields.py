"""Parameters that several steps declare alike."""

from typing import Annotated

import numpy as np

from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import Choice, Drawn, Number
from augscope.core.sample import Sample
from augscope.plan.pasting import GREY
from augscope.plan.pasting import fill_value as fill_value

Alpha = Annotated[
    Drawn,
    Number(
        label="Alpha",
        help="The share kept is drawn from Beta(α, α): uniform at 1, near a half above, near all or nothing below.",
        low=1e-3,
        high=1e3,
        usual=(0.05, 5),
        step=0.05,
    ),
]

Fill = Annotated[
    Drawn | None,
    Number(
        label="Fill",
        help="The value of the pixels that no image covers, in the image's own type.",
        low=-1e9,
        high=1e9,
        usual=(0, 255),
        step=1,
        unset="grey",
        main=False,
    ),
]

Fit = Annotated[
    str,
    Choice(
        label="Fit",
        help="Whether an image is scaled to lie inside the size, or to cover it.",
        options={"inside": "Inside", "cover": "Cover"},
        main=False,
    ),
]


FELL_BACK = FindingKind("fell_back", "a step gave up and did something plainer", fault=False)
CUT_TO_FIT = FindingKind("cut_to_fit", "a patch or a region is larger than there is room for", fault=False)
UNSUITED_FILL = FindingKind("unsuited_fill", "a fill was meant for another type of image", fault=False)


def fill_findings(fill: Drawn | None, sample: Sample) -> list[Finding]:
    """Say so where a fill was meant for another type of image."""
    if fill is None:
        return []
    dtype = sample.image.dtype
    if fill == GREY and dtype != np.uint8:
        message = f"The fill {GREY} is grey only in 8 bits. Set fill to null to get the grey of {dtype} images."
        return [UNSUITED_FILL(message)]
    if dtype.kind in "ui":
        limits = np.iinfo(dtype)
        if np.min(fill) < limits.min or np.max(fill) > limits.max:
            message = f"The fill is cut to what {dtype} images can hold, which is {limits.min} to {limits.max}."
            return [UNSUITED_FILL(message)]
    return []
