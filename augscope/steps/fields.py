"""Parameters that several steps declare alike."""

from typing import Annotated

from augscope.parameters import Choice, Drawn, Number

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
    Drawn,
    Number(
        label="Fill",
        help="The value of the pixels that no image covers, in the image's own type.",
        low=-1e9,
        high=1e9,
        usual=(0, 255),
        step=1,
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
