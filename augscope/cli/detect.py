"""`augscope detect`: a detector's raw candidates for a dataset."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.core.errors import AugscopeError

if TYPE_CHECKING:
    from augscope.formats import FileDataset
    from augscope.interop.detectors import Detected, Detector


def detect(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX file, or FILE.py:NAME.", show_default=False)],
    path: options.SetPath,
    out: Annotated[Path, typer.Argument(metavar="OUT.json", help="The COCO results to write.", show_default=False)],
    score_threshold: Annotated[float, typer.Option(help="Keep only candidates that score above this.")] = 0.001,
    size: Annotated[
        int | None, typer.Option(min=1, help="The input size, for a model that takes any.", show_default="its own")
    ] = None,
    keep_masks: Annotated[bool, typer.Option("--keep-masks", help="Keep a segmentation model's masks too.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace OUT.json if it exists.")] = False,
    labels: options.LabelsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    split: options.SplitOption = None,
) -> None:
    """Run MODEL over PATH, and keep its raw candidates. The exit status is 1 if some images failed."""
    from augscope.interop.detectors import load_detector

    if out.is_dir() or out.suffix.lower() != ".json":
        raise AugscopeError(f"{out} must be the name of a .json file.")
    if out.exists() and not overwrite:
        raise AugscopeError(f"{out} exists. Choose another name, or pass --overwrite.")
    detector = load_detector(model, score_threshold=score_threshold, size=size, masks=keep_masks)
    dataset = options.open_set(path, labels, box_format=box_format, normalized=normalized)
    done = run_detector(detector, dataset, out, split)
    options.say([f"Wrote {done} to {out}."])
    recipe_options.report_failures(done.failures)


def run_detector(detector: Detector, dataset: FileDataset, out: Path, split: str | None) -> Detected:
    """Write a dataset's candidates under a progress bar, and print what the user should know of them."""
    from augscope.interop.detectors import write_candidates

    with options.progress_bar() as progress:
        done = write_candidates(
            detector, dataset, out, indices=dataset.indices_of(split and str(split)), progress=progress
        )
    options.say(done.notices, err=True)
    return done
