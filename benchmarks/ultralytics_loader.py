"""Ultralytics' own dataset, to be timed and compared with. It is kept from reaching for the network."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from unittest import mock

with mock.patch.dict(os.environ, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false"):
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset, utils
    from ultralytics.utils import DEFAULT_CFG_DICT, DEFAULT_CFG_PATH

__all__ = ["DEFAULT_CFG_DICT", "DEFAULT_CFG_PATH", "get_cfg", "loader"]


def loader(data_yaml: Path, split: str, **settings: Any) -> Any:
    """Build a split's dataset as the trainer does, but without the blurs that an installed Albumentations adds."""
    with mock.patch.object(utils, "check_font"):  # which would download one
        data = utils.check_det_dataset(str(data_yaml), autodownload=False)
    with mock.patch("ultralytics.data.augment.Albumentations", return_value=lambda labels: labels):
        return build_yolo_dataset(get_cfg(overrides=settings), data[split], 4, data, mode=split)
