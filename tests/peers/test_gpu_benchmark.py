"""The GPU benchmark runs to its end on the emulator, with small inputs and PyTorch on the CPU."""

import pytest
import torch

from benchmarks import gpu as benchmark
from benchmarks import workloads

pytestmark = pytest.mark.peers


def test_every_race_is_checked_and_reported(emulator, monkeypatch, capsys):
    frames, mosaic = workloads.frames(2)[:, :54, :96].copy(), workloads.mosaic(2)
    monkeypatch.setattr(workloads, "frames", lambda count: frames)
    monkeypatch.setattr(
        workloads, "mosaic", lambda count: {k: v if k == "in_ids" else v // 20 for k, v in mosaic.items()}
    )
    small = {"FRAMES": 2, "VOLUME_SIDE": 16, "NMS_TARGETS": {100: 1, 1100: 2}, "SOFT_NMS_BOXES": 50, "DRAWS": 100}
    for name, value in {**small, "CALLS_PER_TIMING": 2, "TIMINGS": 1}.items():
        monkeypatch.setattr(benchmark, name, value)
    monkeypatch.setattr(benchmark, "as_tensor", lambda array: torch.from_numpy(array.get()))

    benchmark.main()

    lines = capsys.readouterr().out.splitlines()
    assert [line.split("`")[1] for line in lines if line.startswith("| `")] == [
        *("grid_mask", "multi_paste", "warp", "adjust_color"),
        *("random_mask_pixel", "nms", "nms", "soft_nms", "sample_distorted_bounding_box"),
    ]
    assert lines[-1].startswith("`nms` of 1,100 boxes takes 0.2 MB")
