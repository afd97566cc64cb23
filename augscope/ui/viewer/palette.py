"""Colours. They come from Okabe and Ito's and Paul Tol's sets, which stay apart under colour blindness."""

from __future__ import annotations

ORANGE, SKY, GREEN, YELLOW = "#E69F00", "#56B4E9", "#009E73", "#F0E442"
BLUE, VERMILION, PINK, GREY, WHITE, BLACK = "#0072B2", "#D55E00", "#CC79A7", "#BBBBBB", "#FFFFFF", "#000000"

CLASSES = (SKY, ORANGE, GREEN, PINK, YELLOW, BLUE, "#44BB99", "#EE8866", "#AA4499", "#BBCC33", "#99DDFF")
"""A class takes the colour at its number modulo this length, so it keeps it in every picture and on every page."""

SERIES = (YELLOW, SKY, PINK, GREEN, ORANGE, BLUE)
"""For regions, in the order pasted."""


def class_colour(label: int) -> str:
    """Return the colour of a box label or a mask label."""
    return CLASSES[int(label) % len(CLASSES)]


def series_colour(index: int) -> str:
    """Return the colour of the region of that number."""
    return SERIES[index % len(SERIES)]


def rgb(colour: str) -> tuple[int, ...]:
    """Turn ``#RRGGBB`` into three numbers."""
    return tuple(bytes.fromhex(colour[1:]))
