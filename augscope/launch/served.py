"""Where the app's own files are, and the sets that the command line has asked it to serve."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from augscope.formats import FileDataset
    from augscope.formats.predictions import Predictions
    from augscope.interop.detectors import Detector
    from augscope.interop.user_code import Reference
    from augscope.recipe import Recipe

_PACKAGE = Path(__file__).resolve().parents[1]

APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
"""Holds ``app.py``, ``pages/`` and ``sample_data/``: the clone itself, or their copy inside a wheel."""

EXAMPLE_PIPELINE = APP_FOLDER / "examples" / "planted_fault.py"

SERVED: dict[str, FileDataset] = {}
"""By the name that links use. It is filled before the server starts, so no page ever takes a path."""

SERVED_SPLITS: dict[str, str] = {}
"""The split at which a served dataset opens, where the command line has named one."""

SERVED_ARGUMENTS: dict[str, dict[str, Any]] = {}
"""The arguments of `load_dataset` that open each served dataset, for the code and the commands that pages show."""


@dataclass
class ServedRecipe:
    """What ``--pipeline`` has named: the user's `code`, or a file's `recipe` with `notes` on what it cannot follow."""

    code: Reference | None = None
    recipe: Recipe | None = None
    notes: tuple[str, ...] = ()


SERVED_RECIPE = ServedRecipe()
SERVED_PREDICTIONS: dict[str, Predictions] = {}
"""The predicted masks of a served dataset."""

SERVED_MODELS: list[Detector] = []
"""The detectors that the command line has named. Nothing else can add one."""

SERVED_FOLDERS: list[TemporaryDirectory[str]] = []
"""Where their candidates lie until the server stops."""

BUNDLED = {
    "photos": "Sample photos",
    "nuclei": "Sample nuclei",
    "volume": "Sample volume",
    "clip": "Sample clip",
    "mistakes": "Sample mistakes",
}
"""The folders of ``sample_data/``, and their captions."""

KEEP_VARIABLE = "AUGSCOPE_KEEP_MINUTES"
"""Holds for how long a browser's uploads and recipe are kept after its last tab has closed."""

USUAL_KEEP_MINUTES = 120

UPLOADS = "uploads"
"""The name of a visitor's own files."""
