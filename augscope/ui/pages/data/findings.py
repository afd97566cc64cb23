"""How a dataset was read, and the list of what is wrong with it."""

from __future__ import annotations

from functools import partial

import streamlit as st

from augscope.checks import Finding
from augscope.checks.verdict import verdict as check_verdict
from augscope.core.findings import counted
from augscope.drawing.reports.check import check_report
from augscope.formats import FileDataset
from augscope.launch.served import UPLOADS
from augscope.ui.session import jobs, library
from augscope.ui.session.library import Selection
from augscope.ui.session.survey import Survey
from augscope.ui.session.visit import Local
from augscope.ui.widgets.findings import in_controls, title_of
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.picker import filter_by_finding
from augscope.ui.widgets.report import report_button
from augscope.ui.widgets.text import base_name, guarded, plain

_CHECKED_UNASKED = 1000
"""Up to this many samples, all pixels are checked without being asked."""

_ON_A_PAGE = 6

_INSPECTED: Local[FileDataset | None] = Local(lambda: None, per_set=True)
"""The large dataset whose pixels the visitor has asked to have checked."""


def verdict(files: FileDataset) -> None:
    """Run the checks, in the background if they take long, and sum up what they have found."""
    survey = Survey.of(files)
    summary = st.container()
    with guarded():
        if not survey.has_labels:
            jobs.background("labels", files, partial(survey.read_labels, files), what="Checking labels", patience=1)
        if survey.has_labels and survey.inspected < len(files):
            if len(files) <= _CHECKED_UNASKED or _INSPECTED.value is files:
                jobs.background(
                    "pixels", files, partial(survey.read_pixels, files), what="Checking pixels", patience=0.5
                )
            else:
                label = f"Check the pixels of all {len(files):,} too"
                st.button(label, on_click=lambda: _INSPECTED.set(files), icon=":material/fact_check:", width="stretch")
    if survey.has_labels:
        findings = [finding for group in survey.groups() for finding in group]
        faults = sum(finding.fault for finding in findings)
        so_far = "" if survey.inspected == len(files) else " so far"
        words = f"{counted(faults, 'fault') if faults else 'No fault'} in {counted(len(files), 'sample')}{so_far}"
        if faults and not so_far:
            summary.warning(plain(in_controls(check_verdict(findings, len(files)), uploaded=False)))
        elif faults:
            summary.warning(f"{words}, listed below.", icon=":material/warning:")
        else:
            summary.success(f"{words}.", icon=":material/check_circle:")


def show(chosen: Selection) -> None:
    """List the findings, each with a click through to its image, and say how the dataset was read."""
    files = chosen.visitor_dataset.files
    groups = Survey.of(files).groups()
    if Survey.of(files).has_labels:
        findings = [finding for group in groups for finding in group]
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom"):
            st.subheader("Findings" if groups else "No findings", anchor=False, width="content")
            report_button(lambda: check_report(files, findings), "check")
    for number, group in enumerate(groups):
        icon = ":material/warning:" if group[0].fault else ":material/info:"
        with st.expander(
            f"{title_of(group[0].kind)} ({len(group):,})", expanded=group[0].fault and number < 4, icon=icon
        ):
            _group(chosen, group)
    st.subheader("How it was read", anchor=False)
    st.markdown("\n\n".join(f"**{heading}:** {plain(text)}" for heading, text in files.summary.items()))


def _group(chosen: Selection, group: list[Finding]) -> None:
    files, kind, pages = chosen.visitor_dataset.files, group[0].kind, -(-len(group) // _ON_A_PAGE)
    rows = st.container()
    page = (
        st.pagination(pages, key=f"findings {chosen.visitor_dataset.name} {kind}", max_visible_pages=5)
        if pages > 1
        else 1
    )
    shown = group[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]
    for number, finding in enumerate(shown):
        message = plain(in_controls(finding.message, uploaded=chosen.visitor_dataset.name == UPLOADS))
        if finding.sample not in files.positions:
            rows.markdown(message)
            continue
        label = f":primary[**{plain(base_name(finding.sample or ''))}**] {message}"
        if rows.button(label, key=f"finding {kind} {number}", type="tertiary", width="stretch", wrap=True):
            library.choose(chosen.visitor_dataset.name, finding.sample)
            lift()
    for cause in dict.fromkeys(finding.cause for finding in shown if finding.cause):
        st.caption(f"Likely cause: {plain(in_controls(cause, uploaded=chosen.visitor_dataset.name == UPLOADS))}")
    if any(finding.sample in files.positions for finding in group) and len(group) > 1:
        st.button(
            "Filter by this finding",
            key=f"only {kind}",
            icon=":material/filter_alt:",
            type="tertiary",
            on_click=filter_by_finding,
            args=(kind,),
        )
