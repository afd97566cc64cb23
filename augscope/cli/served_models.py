"""The app's `--model` and `--predictions`, which are run and read before the server starts."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from augscope.cli import options, recipe_options
from augscope.cli.detect import run_detector
from augscope.launch.served import SERVED, SERVED_FOLDERS, SERVED_MODELS, SERVED_PREDICTIONS

if TYPE_CHECKING:
    from augscope.formats import FileDataset


def load_models(models: Sequence[str]) -> None:
    """Open each model, and offer it to the pages."""
    from augscope.interop.detectors import load_detector

    SERVED_MODELS.extend(map(load_detector, models))


def candidates_of(dataset: FileDataset, split: str | None) -> list[Path]:
    """Run each served detector over a dataset, and return the temporary files that hold its candidates."""
    from augscope.interop.detectors.base import NoDetector

    files = []
    for detector in SERVED_MODELS:
        SERVED_FOLDERS.append(tempfile.TemporaryDirectory(prefix="augscope-"))
        file = Path(SERVED_FOLDERS[-1].name, detector.file_name)
        try:
            done = run_detector(detector, dataset, file, split)
        except NoDetector:
            options.say([f"{detector.name} gives no boxes. The Many draws tab can score it."], err=True)
            continue
        files.append(file)
        options.say([f"{detector.name}: {done}. To keep them for the next start, use augscope detect."], err=True)
        recipe_options.name_failures(done.failures)
    return files


def load_predictions(name: str, path: Path) -> None:
    """Pair predicted masks with a served dataset."""
    from augscope.formats.predictions import Predictions

    with options.progress_bar() as progress:
        SERVED_PREDICTIONS[name] = Predictions.load(SERVED[name], path, progress)
