"""Colours, in two sets that never meet.

Classes and charts have muted ones, the first from Okabe and Ito's and Paul Tol's sets, which colour blindness keeps
apart. Marks, which are whatever else is drawn on an image, have the pure colours of `MARKS`.
"""

from __future__ import annotations

import colorsys

YELLOW, CYAN, MAGENTA, LIME, RED = "#FFF000", "#00FFFF", "#FF00FF", "#30FF00", "#FF1010"
GREY, WHITE, BLACK = "#BBBBBB", "#FFFFFF", "#000000"
MARKS = (YELLOW, CYAN, MAGENTA, LIME, RED, GREY, WHITE)

ORANGE, SKY, GREEN, BLUE, VERMILION, PINK = "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7"

_USUAL = (SKY, ORANGE, GREEN, PINK, "#8A7BFF", BLUE, "#88BB55", "#EE8866", "#AA4499", "#999933", "#A0642D")
_SPARE = ("#5B3FD1", "#1F7A7A", "#882255", "#117733", "#E8B070", "#332288", "#C79BF2", "#6B5B00", "#E0507F", "#4A6FE3")


def _generated(number: int) -> str:
    """Hues a golden angle apart, in three shades."""
    shade = ((0.6, 0.68), (0.9, 0.55), (0.55, 0.48))[number % 3]
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.381966 % 1, *shade)).hex().upper()


CLASSES = (*_USUAL, *_SPARE, *map(_generated, range(230)))
USUAL_COUNT = len(_USUAL)
"""A class takes the colour at its number modulo this, unless another class in view has it. See `colouring`."""

SERIES = (YELLOW, CYAN, MAGENTA, LIME, WHITE)
"""For regions, in the order pasted. Red is kept for what is lost or at fault."""


def series_colour(index: int) -> str:
    """Return the colour of the region of that number."""
    return SERIES[index % len(SERIES)]


def rgb(colour: str) -> tuple[int, ...]:
    """Turn ``#RRGGBB`` into three numbers."""
    return tuple(bytes.fromhex(colour[1:]))
