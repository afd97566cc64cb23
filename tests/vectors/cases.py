"""Read the recorded cases beside this file."""

import json
from pathlib import Path

import numpy as np
import pytest


def _decode(node):
    if node.keys() == {"dtype", "shape", "data"}:
        return np.array(node["data"], node["dtype"]).reshape(node["shape"])
    return node


def load(name):
    """The cases of `name`.json, with NumPy arrays in place of their descriptions."""
    return json.loads((Path(__file__).parent / f"{name}.json").read_text(), object_hook=_decode)["cases"]


def each_case(name):
    """Run a test once for every case of a file, as its argument `case`."""
    return pytest.mark.parametrize("case", load(name), ids=lambda case: case["name"])
