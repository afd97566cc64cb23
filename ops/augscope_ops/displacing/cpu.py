"""Row by row: first where each pixel comes from, and then its value. Flat fields use the vector code of `warp`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import frozen
from .._images import value_range
from .._jit import as_int, kernel, subroutine
from .._lanes import LANES
from .._memory import copy_bytes, elements_like
from .._threads import run_split
from ..warping.cpu import ROWS_AHEAD, Plane, blend_pixel, copy_pixel, lanes_for, mix, mix_bytes, pixel_at, plane_of
from ..warping.groups import FRACTION_BITS, ONE, blend_group, copy_group

PIXELS_PER_THREAD = 1 << 17

Lattice = tuple[NDArray[np.float64], tuple[int, int, int], NDArray[np.float64], NDArray[np.float64]]
"""A field, its spacings, room for a row of its nodes, and room for the x, y and z that a row of pixels comes from."""


def resample(
    source: NDArray[Any],
    target: NDArray[Any],
    field: NDArray[np.float64],
    spacings: tuple[int, int, int],
    fill: NDArray[Any],
    blend: bool,
) -> None:
    """Fill one batch from another. A field of two components has one slice of nodes, which serves every item."""
    source, field = frozen(source), frozen(field)
    fill = fill if blend else fill.view(np.uint8)
    planes, highest = (plane_of(source), plane_of(target)), value_range(fill.dtype)[1]
    items, height, width, _ = source.shape

    def work(start: int, stop: int) -> None:
        lattice = field, spacings, np.empty(field.shape[2]), np.empty((3, max(width, LANES)))
        if field.shape[3] == 3:
            _volume_rows(*planes, items, lattice, fill, blend, highest, start, stop)
        elif blend:
            _blend_rows(*planes, lattice, fill, lanes_for(source, target, fill, blend), highest, start, stop)
        else:
            _copy_rows(*planes, lattice, fill, lanes_for(source, target, fill, blend), start, stop)

    run_split(work, items * height, PIXELS_PER_THREAD // width)


@subroutine
def _cell(index: int, spacing: int, nodes: int) -> tuple[int, int, float]:
    """The nodes before and after a pixel along one axis, and its share of the way between them."""
    before = min(index // spacing, nodes - 1)
    return before, min(before + 1, nodes - 1), index % spacing * (1 / spacing)


@subroutine
def _between(first: float, second: float, share: float) -> float:
    return first + (second - first) * share


@subroutine
def _locate_row(lattice: Lattice, z: int, y: int, width: int) -> None:
    """Write down where the centres of a row's pixels come from."""
    field, spacings, nodes, places = lattice
    front, back, deep = _cell(z, spacings[0], field.shape[0])
    top, bottom, down = _cell(y, spacings[1], field.shape[1])
    spacing, step = spacings[2], 1 / spacings[2]
    for axis in range(field.shape[3]):
        for node in range(len(nodes)):
            upper = _between(field[front, top, node, axis], field[back, top, node, axis], deep)
            lower = _between(field[front, bottom, node, axis], field[back, bottom, node, axis], deep)
            nodes[node] = _between(upper, lower, down)
        own, slope = (0.5, 1.0) if axis == 0 else (y + 0.5, 0.0) if axis == 1 else (z + 0.5, 0.0)
        for cell in range(-(-width // spacing)):
            left, right = nodes[min(cell, len(nodes) - 1)], nodes[min(cell + 1, len(nodes) - 1)]
            first = cell * spacing
            run, centre = places[axis, first : min(first + spacing, width)], own + slope * first
            for i in range(len(run)):
                offset = np.float64(np.int32(i))
                run[i] = (centre + slope * offset) + _between(left, right, offset * step)


@subroutine
def _start_row(source: Plane, target: Plane, lattice: Lattice, index: int) -> tuple[Plane, int, tuple[int, int]]:
    """For a row of the whole batch: the item that it reads, its own address, and those of its x and its y."""
    item, y = index // target[3], index % target[3]
    _locate_row(lattice, 0, y, target[4])
    plane = (source[0] + item * source[1], source[1], source[2], source[3], source[4])
    places = lattice[3]
    return plane, target[0] + index * target[2], (as_int(places[0].ctypes.data), as_int(places[1].ctypes.data))


@subroutine
def _fixed_line(lattice: Lattice, column: int) -> tuple[float, float, float, float, float, float]:
    """One pixel's place, as a line of `warp` that stays there."""
    places = lattice[3]
    return places[0, column], places[1, column], 1.0, 0.0, 0.0, 0.0


@kernel
def _copy_rows(
    source: Plane, target: Plane, lattice: Lattice, fill: NDArray[Any], lanes: Any, start: int, stop: int
) -> None:
    width, size = target[4], len(fill)
    for index in range(start, stop):
        plane, row, places = _start_row(source, target, lattice, index)
        for group in range(0, width, LANES):
            column = max(min(group, width - LANES), 0)
            left = copy_group(row + column * size, plane, places, column, lanes)
            while left and column < width:
                if left & 1:
                    copy_pixel(row + column * size, plane, _fixed_line(lattice, column), column, fill)
                left, column = left >> 1, column + 1


@kernel
def _blend_rows(
    source: Plane,
    target: Plane,
    lattice: Lattice,
    fill: NDArray[Any],
    lanes: Any,
    highest: float,
    start: int,
    stop: int,
) -> None:
    width, size = target[4], len(fill) * fill.itemsize
    for index in range(start, stop):
        plane, row, places = _start_row(source, target, lattice, index)
        for group in range(0, width, LANES):
            column = max(min(group, width - LANES), 0)
            left = blend_group(row + column * size, plane, places, column, lanes, highest, ROWS_AHEAD * plane[2])
            while left and column < width:
                if left & 1:
                    blend_pixel(row + column * size, plane, _fixed_line(lattice, column), column, fill, highest)
                left, column = left >> 1, column + 1


@subroutine
def _split(place: float, extent: int, blend: bool) -> tuple[int, float]:
    """The pixel that a place lies in; or, to blend, the one whose centre is before it, and the way from there."""
    fixed = as_int(np.rint(min(max(place, -2.0), extent + 2.0) * ONE)) - (ONE // 2 if blend else 0)
    return fixed >> FRACTION_BITS, (fixed & ONE - 1) / ONE


@subroutine
def _voxel_at(volume: Plane, depth: int, x: int, y: int, z: int, fill: NDArray[Any]) -> int:
    height = volume[3] if 0 <= z < depth else 0
    return pixel_at((volume[0] + z * volume[1], volume[1], volume[2], height, volume[4]), x, y, fill)


@subroutine
def _square_at(volume: Plane, depth: int, x: int, y: int, z: int, fill: NDArray[Any]) -> Any:
    """Four neighbours in a slice, row by row."""
    return (
        elements_like(_voxel_at(volume, depth, x, y, z, fill), fill),
        elements_like(_voxel_at(volume, depth, x + 1, y, z, fill), fill),
        elements_like(_voxel_at(volume, depth, x, y + 1, z, fill), fill),
        elements_like(_voxel_at(volume, depth, x + 1, y + 1, z, fill), fill),
    )


@kernel
def _volume_rows(
    source: Plane,
    target: Plane,
    depth: int,
    lattice: Lattice,
    fill: NDArray[Any],
    blend: bool,
    highest: float,
    start: int,
    stop: int,
) -> None:
    height, width, size, places = target[3], target[4], len(fill) * fill.itemsize, lattice[3]
    for index in range(start, stop):
        _locate_row(lattice, index // height, index % height, width)
        for column in range(width):
            x, across = _split(places[0, column], width, blend)
            y, down = _split(places[1, column], height, blend)
            z, deep = _split(places[2, column], depth, blend)
            at = target[0] + index * target[2] + column * size
            if not blend:
                copy_bytes(at, _voxel_at(source, depth, x, y, z, fill), size)
                continue
            a, b, c, d = _square_at(source, depth, x, y, z, fill)
            e, f, g, h = _square_at(source, depth, x, y, z + 1, fill)
            result = elements_like(at, fill)
            for i in range(len(fill)):
                if highest == 255:
                    near = mix_bytes(mix_bytes(a[i], b[i], across), mix_bytes(c[i], d[i], across), down)
                    far = mix_bytes(mix_bytes(e[i], f[i], across), mix_bytes(g[i], h[i], across), down)
                    result[i] = np.rint(mix_bytes(near, far, deep))
                else:
                    front = mix(mix(a[i], b[i], across), mix(c[i], d[i], across), down)
                    back = mix(mix(e[i], f[i], across), mix(g[i], h[i], across), down)
                    value = mix(front, back, deep)
                    result[i] = value if highest > 2.0**64 else np.rint(value)
