"""Colours. The usual ones come from Okabe and Ito's and Paul Tol's sets, which colour blindness keeps apart."""

from __future__ import annotations

import colorsys

ORANGE, SKY, GREEN, YELLOW = "#E69F00", "#56B4E9", "#009E73", "#F0E442"
BLUE, VERMILION, PINK, GREY, WHITE, BLACK = "#0072B2", "#D55E00", "#CC79A7", "#BBBBBB", "#FFFFFF", "#000000"

_USUAL = (SKY, ORANGE, GREEN, PINK, YELLOW, BLUE, "#44BB99", "#EE8866", "#AA4499", "#BBCC33", "#99DDFF")
_SPARE = ("#8A7BFF", "#FF3D9A", "#7CFC00", "#A0642D", "#00FFE0", "#FFD0DC", "#808000", "#5B3FD1", "#FFE9A8", "#1F7A7A")


def _generated(number: int) -> str:
    """Hues a golden angle apart, in three shades."""
    shade = ((0.85, 0.95), (0.45, 0.9), (0.9, 0.65))[number % 3]
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.381966 % 1, *shade)).hex().upper()


CLASSES = (*_USUAL, *_SPARE, *map(_generated, range(230)))
USUAL_COUNT = len(_USUAL)
"""A class takes the colour at its number modulo this, unless another class in view has it. See `colouring`."""

SERIES = (YELLOW, SKY, PINK, GREEN, ORANGE, BLUE)
"""For regions, in the order pasted."""


def series_colour(index: int) -> str:
    """Return the colour of the region of that number."""
    return SERIES[index % len(SERIES)]


def rgb(colour: str) -> tuple[int, ...]:
    """Turn ``#RRGGBB`` into three numbers."""
    return tuple(bytes.fromhex(colour[1:]))
