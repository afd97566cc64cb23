"""What the emulator can say about speed: the bytes that kernels move, the launches, and the waits for the device."""

import math

import numpy as np
import pytest

import augscope_ops as ops
from augscope_ops.devices import to_gpu


@pytest.fixture
def frames(emulator):
    frames = to_gpu(np.ones((4, 96, 256, 3), np.uint8))
    emulator.reset_counters()
    return frames


def arguments_read(launch):
    """Every thread reads its call's few words, which a GPU serves from its cache."""
    return 100 * math.prod(launch.grid) * math.prod(launch.block)


@pytest.mark.parametrize(("ratio", "most_read"), [(0, 1), (0.5, 0.8), (2, 0)])
def test_grid_mask_writes_each_byte_once_and_reads_no_blanked_chunk(emulator, frames, ratio, most_read):
    ops.grid_mask(frames, tile=32, ratio=ratio)
    (launch,) = emulator.launches
    assert launch.bytes_written == frames.nbytes
    assert launch.bytes_read <= most_read * frames.nbytes + arguments_read(launch)
    assert (emulator.bytes_uploaded < 200, emulator.downloads) == (True, 0)


def test_paste_writes_each_byte_once_and_reads_no_hidden_region(emulator, frames):
    reads = []
    for layers in (1, 4):
        emulator.reset_counters()
        ops.multi_paste(frames, in_ids=np.zeros((4, layers), int))
        (launch,) = emulator.launches
        assert launch.bytes_written == frames.nbytes
        assert (emulator.uploads, emulator.downloads) == (2, 0)
        reads.append(launch.bytes_read)
    assert reads[1] - reads[0] < 0.01 * frames.nbytes


def test_a_foreground_draw_reads_the_mask_once(emulator, frames):
    ops.random_mask_pixel(frames, foreground=True)
    assert len(emulator.launches) == 3
    assert frames.nbytes <= sum(launch.bytes_read for launch in emulator.launches) < 1.05 * frames.nbytes
    assert emulator.uploads == emulator.downloads == 0


def test_a_draw_among_all_elements_reads_nothing(emulator, frames):
    ops.random_mask_pixel(frames, count=1000)
    assert [launch.bytes_read for launch in emulator.launches] == [0]


def test_seeds_on_the_device_stay_there(emulator):
    seeds = to_gpu(np.arange(2000).reshape(-1, 2))
    emulator.reset_counters()
    ops.sample_distorted_bounding_box([480, 640, 3], [[[0, 0, 1, 1]]], seed=seeds)
    assert (len(emulator.launches), emulator.downloads) == (1, 0)
    assert emulator.bytes_uploaded < 100
