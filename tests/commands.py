"""Runs the command line in this process, and saves recipes for it."""

import contextlib
import io
import json
from typing import NamedTuple

import pytest

from augscope.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def augscope(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    return Ran(stop.value.code or 0, out.getvalue(), err.getvalue())


def recipe_file(folder, *steps, **options):
    path = folder / "steps.json"
    path.write_text(json.dumps({"version": 1, "steps": steps, **options}))
    return path
