"""The tab that applies the recipe to a small dataset, and hands the result over as a zip."""

from __future__ import annotations

import io
import shlex
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import streamlit as st

from augscope.batch import Applied, apply_recipe, preview_notices
from augscope.core import limits
from augscope.core.errors import AugscopeError
from augscope.core.findings import counted
from augscope.core.memory import room_for
from augscope.core.parameters import Choice, Number
from augscope.core.progress import Progress
from augscope.core.settings import Settings
from augscope.formats import FileDataset
from augscope.interop.pipelines import Pipeline
from augscope.recipe import Augmenter
from augscope.ui.session import compute, jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import SAMPLES
from augscope.ui.session.origin import origin_of
from augscope.ui.session.stored import Stored
from augscope.ui.session.visit import Local
from augscope.ui.widgets.controls import controls
from augscope.ui.widgets.findings import in_controls
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import guarded, plain

_MOST_FAILURES = 5


class ZipOptions(Settings):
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
    val_share: Annotated[
        float,
        Number(
            label="Share held out as val",
            help="These images are not augmented, and no training image is mixed with them.",
            low=0,
            high=0.9,
            usual=(0, 0.5),
            step=0.05,
            drawn=False,
        ),
    ] = 0.0


OUTPUT = Stored("output", ZipOptions())

_WANTED: Local[tuple[Augmenter, FileDataset, ZipOptions, str | None] | None] = Local(lambda: None, per_set=True)
"""What the visitor has asked to have zipped."""


def apply_tab(work: ComputedDraw) -> None:
    """Offer the augmented dataset as a zip, and the command that does the same for a set of any size."""
    main, side = columns()
    output, visitor_dataset = OUTPUT.value, work.chosen.visitor_dataset
    files = visitor_dataset.files
    can_hold_out = "val" not in files.members and not visitor_dataset.split and len(files) > 1
    has_only_classes = files.has_image_labels and not (files.has_boxes or files.has_masks)
    options: dict[str, Any] = {"split": visitor_dataset.split}
    fields = ["draws"]
    if not has_only_classes:
        options["format"] = output.format
        fields.append("format")
    if can_hold_out:
        fields.append("val_share")
    if can_hold_out and output.val_share:
        options["val_share"] = output.val_share
    with side:
        controls("output controls", [OUTPUT.section(fields)])
    with main, guarded():
        _command(work, output.draws, options)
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
        options |= {"draws": output.draws, "device": compute.device().choice, "notify": lambda _: None}
        made = jobs.background(
            "zip", signature, lambda report: zipped(work.recipe, files, report, **options), what="Writing"
        )
        if made is not None:
            _offer(*made)


def _command(work: ComputedDraw, draws: int, options: Mapping[str, Any]) -> None:
    origin = origin_of(work.chosen)
    code = work.recipe.source.origin if isinstance(work.recipe, Pipeline) else None
    labels = "with masks and labels as the files have them" if "format" in options else "in a folder for each class"
    st.markdown(
        f"{counted(draws, 'draw')} each of {counted(len(work.chosen.visitor_dataset.indices), 'sample')}, "
        f"{labels}. For a dataset of any size, "
        f"{'put your changes in your code' if code else 'save the recipe'} and run:"
    )
    recipe = shlex.quote(f"{code.path}:{code.name}") if code else "recipe.json"
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in options.items() if value]
    words = [recipe, shlex.quote(origin.arguments["path"]), "OUT", f"--draws {draws}", *flags, *origin.flags]
    st.code(f"augscope apply {' '.join(words)}", "sh", wrap_lines=True)
    for note in origin.notes:
        st.caption(plain(note))


def _offer(content: bytes, applied: Applied) -> None:
    label = f"Download the zip ({len(content) / 1e6:,.1f} MB)"
    st.download_button(label, lambda: content, "augmented.zip", "application/zip", type="primary", on_click="ignore")
    for name, message in applied.failures[:_MOST_FAILURES]:
        st.warning(plain(message if name in message else f"{name}: {message}"))
    if more := len(applied.failures[_MOST_FAILURES:]):
        st.warning(f"And {counted(more, 'more fault')}, which the Data page lists.")


def zipped(recipe: Augmenter, files: FileDataset, report: Progress, **options: Any) -> tuple[bytes, Applied]:
    """Apply a recipe in a temporary folder, and return that as a zip."""
    with tempfile.TemporaryDirectory(prefix="augscope-") as folder:

        def written() -> list[Path]:
            return sorted(path for path in Path(folder).glob("[!.]*/**/*") if path.is_file())

        def progress(done: int, total: int, what: str) -> None:
            report(done, total, what)
            if sum(path.stat().st_size for path in written()) > limits.MAX_ZIP_BYTES:
                raise AugscopeError(f"A zip is limited to {limits.MAX_ZIP_BYTES >> 20} MB. Use augscope apply instead.")

        applied = apply_recipe(recipe, files, folder, progress=progress, **options)
        content = io.BytesIO()
        size = 2 * sum(path.stat().st_size for path in written())
        with room_for(size, "The zip"), zipfile.ZipFile(content, "w") as archive:
            for path in (*sorted(Path(folder).glob("[!.]*.*")), *written()):
                archive.write(path, path.relative_to(folder))
    return content.getvalue(), applied
