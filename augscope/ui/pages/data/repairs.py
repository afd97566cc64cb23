"""The repairs of a dataset's faults: each one before and after, a tick for each, and the changed files as a zip."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Collection, Sequence

import streamlit as st

from augscope.checks.verdict import REPAIRABLE
from augscope.core.findings import counted
from augscope.drawing.flat import still
from augscope.drawing.raster import data_uri
from augscope.drawing.reports.fix import repair_panes
from augscope.formats import FileDataset
from augscope.repair.plan import Repair, RepairKey
from augscope.repair.repairer import ChangedFiles, Repairer
from augscope.ui.session import jobs
from augscope.ui.session.library import SAMPLES, Selection
from augscope.ui.session.survey import Survey
from augscope.ui.session.visit import Local
from augscope.ui.widgets.findings import title_of
from augscope.ui.widgets.text import guarded, plain

_ON_A_PAGE = 3
_SIDE = 420
_MOST_LINES = 3
CHANGES_FILE = "augscope-changes.txt"

_UNTICKED: Local[frozenset[RepairKey]] = Local(frozenset, per_set=True)


def show(chosen: Selection) -> None:
    """Offer the repairs of the faults that have been found, if any has one."""
    files = chosen.visitor_dataset.files
    survey = Survey.of(files)
    is_inspecting = 0 < survey.inspected < len(files)
    findings = [finding for group in survey.groups() for finding in group if finding.fault]
    kinds = {kind.key for kind in REPAIRABLE}
    if is_inspecting or not any(each.kind in kinds or each.facts.get("before_rotation") for each in findings):
        return
    with guarded():
        signature = files, survey.inspected
        repairer = jobs.background(
            "repairs", signature, lambda report: Repairer(files, findings, report), what="Finding repairs", patience=1
        )
        if repairer is not None:
            _repairs(files, repairer)


def _repairs(files: FileDataset, repairer: Repairer) -> None:
    unticked = _UNTICKED.value
    repairs = repairer.plan(lambda key: key not in unticked).repairs
    if not repairs:
        return
    st.subheader("Repairs", anchor=False)
    st.caption("These faults have one right answer. Your files are not changed: tick repairs, and download the result.")
    for number, kind in enumerate(dict.fromkeys(repair.key.kind for repair in repairs)):
        group = [repair for repair in repairs if repair.key.kind == kind]
        title = f"{title_of(kind)} ({len(group):,})"
        expander = st.expander(title, expanded=number == 0, key=f"repairs {kind}", on_change="rerun")
        if expander.open:
            with expander:
                _group(files, group, unticked)
    count = sum(repair.key not in unticked for repair in repairs)
    st.download_button(
        f"Download the changed files ({counted(count, 'repair')})",
        lambda: zipped(repairer.changed_files(lambda key: key not in unticked)),
        "mended.zip",
        "application/zip",
        key="mended files",
        help=f"Unpack it over a copy of your dataset. {CHANGES_FILE} in it lists each change, and the files to delete.",
        icon=":material/download:",
        type="primary",
        on_click="ignore",
        disabled=not count,
    )


def _group(files: FileDataset, group: Sequence[Repair], unticked: Collection[RepairKey]) -> None:
    kind, pages = group[0].key.kind, -(-len(group) // _ON_A_PAGE)
    if len(group) > 1:
        _tick(f"All {len(group):,}", f"repair all {kind}", [repair.key for repair in group], unticked)
    rows = st.container()
    page = st.pagination(pages, key=f"repairs page {kind} {pages}", max_visible_pages=5) if pages > 1 else 1
    for number, repair in enumerate(group[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]):
        with rows.container(border=True):
            _tick(f"Mend {plain(repair.key.subject)}", f"repair {kind} {number}", [repair.key], unticked)
            for change in repair.changes[:_MOST_LINES]:
                st.caption(plain(f"{change.file}: {change.message}"))
            if more := len(repair.changes[_MOST_LINES:]):
                st.caption(f"And {counted(more, 'more change')}.")
            with guarded():
                for column, (title, picture) in zip(st.columns(2, wrap=False), _pictures(files, repair), strict=True):
                    column.image(picture, plain(title))


def _tick(label: str, key: str, repairs: Collection[RepairKey], unticked: Collection[RepairKey]) -> None:
    def toggled() -> None:
        before = _UNTICKED.value
        _UNTICKED.set(before.difference(repairs) if st.session_state[key] else before.union(repairs))

    st.session_state[key] = not any(each in unticked for each in repairs)
    st.checkbox(label, key=key, on_change=toggled)


def _pictures(files: FileDataset, repair: Repair) -> list[tuple[str, str]]:
    def paint() -> list[tuple[str, str]]:
        return [(pane.title, data_uri(still(pane, _SIDE))) for pane in repair_panes(files, repair)]

    return SAMPLES.get(("repair", repair.key, repair.before.tobytes(), repair.after.tobytes()), paint, owner=files)


def zipped(changed: ChangedFiles) -> bytes:
    """Return the changed files under their own names, with a list of the changes and of the files to delete."""
    lines = [f"{change.file}: {change.message}" for change in changed.changes]
    lines += (finding.message for finding in changed.findings)
    if deleted := [name for name, content in changed.contents.items() if content is None]:
        lines += ["", "Delete these files:", *deleted]
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(CHANGES_FILE, "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))
        for name, content in changed.contents.items():
            if content is not None:
                archive.writestr(name, content)
    return stream.getvalue()
