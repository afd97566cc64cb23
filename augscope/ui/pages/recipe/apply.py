"""The tab that applies the recipe to a small dataset, and hands the result over as a zip."""

from __future__ import annotations

import io
import shlex
import tempfile
import zipfile
from pathlib import Path
from typing import Annotated, Any

import streamlit as st

from augscope.batch import Applied, apply_recipe, preview_notices
from augscope.core import limits
from augscope.core.errors import AugscopeError
from augscope.core.findings import counted
from augscope.core.memory import room_for
from augscope.core.parameters import Choice, Number
from augscope.core.settings import Settings
from augscope.formats import FileDataset
from augscope.interop.pipelines import Pipeline
from augscope.recipe import Recipe
from augscope.ui.session import compute, jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import SAMPLES
from augscope.ui.session.origin import origin_of
from augscope.ui.session.stored import Stored
from augscope.ui.session.visit import Local
from augscope.ui.widgets.controls import controls
from augscope.ui.widgets.findings import in_controls
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import plain


class Output(Settings):
    """What the zip holds."""

    draws: Annotated[
        int,
        Number(
            label="Draws per sample",
            help="How many augmented copies of each sample are written.",
            low=1,
            high=limits.MAX_DRAWS,
            usual=(1, 20),
            step=1,
            integer=True,
            drawn=False,
        ),
    ] = 1
    format: Annotated[
        str, Choice(label="Labels as", help="YOLO has no crowd regions.", options={"coco": "COCO", "yolo": "YOLO"})
    ] = "coco"


OUTPUT = Stored("output", Output())

_WANTED: Local[tuple[Recipe, FileDataset, Output, str | None] | None] = Local(lambda: None, per_set=True)
"""What the visitor has asked to have zipped."""


def apply_tab(work: ComputedDraw) -> None:
    """Offer the augmented dataset as a zip, and the command that does the same for a set of any size."""
    (main, side), output, visitor_dataset = columns(), OUTPUT.value, work.chosen.visitor_dataset
    files, origin, device = visitor_dataset.files, origin_of(work.chosen), compute.device().choice
    options: dict[str, Any] = {"format": output.format, "split": visitor_dataset.split}
    code = work.recipe.source.origin if isinstance(work.recipe, Pipeline) else None
    named = shlex.quote(f"{code.path}:{code.name}") if code else "recipe.json"
    with side:
        controls("output controls", [OUTPUT.section()])
    with main:
        st.markdown(
            f"{counted(output.draws, 'draw')} each of {counted(len(visitor_dataset.indices), 'sample')}, "
            "with masks and labels "
            "as the files have them. For a dataset of any size, "
            f"{'put your changes in your code' if code else 'save the recipe'} and run:"
        )
        words = [shlex.quote(origin.arguments["path"]), "OUT", f"--draws {output.draws} --format {output.format}"]
        words += [f"--split {visitor_dataset.split}"] * bool(visitor_dataset.split) + origin.flags
        st.code(f"augscope apply {named} {' '.join(words)}", "sh", wrap_lines=True)
        for note in origin.notes:
            st.caption(plain(note))
        if len(visitor_dataset.indices) * output.draws > limits.MAX_ZIP_DRAWS:
            st.info(f"A zip is limited to {limits.MAX_ZIP_DRAWS:,} draws.")
            return
        key = "zip notices", work.recipe.to_json(), *options.values()
        for notice in SAMPLES.get(key, lambda: preview_notices(work.recipe, files, **options), owner=files):
            st.info(plain(in_controls(notice, uploaded=False)))
        signature = work.recipe, files, output, visitor_dataset.split
        if _WANTED.value != signature:
            st.button(
                "Make the zip", icon=":material/folder_zip:", type="primary", on_click=lambda: _WANTED.set(signature)
            )
            return
        options |= {"draws": output.draws, "device": device, "notify": lambda _: None}
        made = jobs.background(
            "zip", signature, lambda report: zipped(work.recipe, files, report, **options), what="Writing"
        )
        if made is not None:
            content, applied = made
            label = f"Download the zip ({len(content) / 1e6:,.1f} MB)"
            st.download_button(
                label, lambda: content, "augmented.zip", "application/zip", type="primary", on_click="ignore"
            )
            for name, message in applied.failures[:5]:
                st.warning(plain(f"{name} is left out: {message}"))
            if len(applied.failures) > 5:
                st.warning(f"So are {len(applied.failures) - 5:,} more.")


def zipped(recipe: Recipe, files: FileDataset, report: jobs.Report, **options: Any) -> tuple[bytes, Applied]:
    """Apply a recipe in a temporary folder, and return that as a zip."""
    with tempfile.TemporaryDirectory(prefix="augscope-") as folder:

        def written() -> list[Path]:
            return sorted(path for path in Path(folder).glob("[!.]*/**/*") if path.is_file())

        def progress(done: int, total: int) -> None:
            report(done, total)
            if sum(path.stat().st_size for path in written()) > limits.MAX_ZIP_BYTES:
                raise AugscopeError(f"A zip is limited to {limits.MAX_ZIP_BYTES >> 20} MB. Use augscope apply instead.")

        applied, content = apply_recipe(recipe, files, folder, progress=progress, **options), io.BytesIO()
        size = 2 * sum(path.stat().st_size for path in written())
        with room_for(size, "The zip"), zipfile.ZipFile(content, "w") as archive:
            for path in (*sorted(Path(folder).glob("[!.]*.*")), *written()):
                archive.write(path, path.relative_to(folder))
    return content.getvalue(), applied
