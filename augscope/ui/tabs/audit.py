"""The Audit tab."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from augscope.audit import Finding, Findings, audit
from augscope.core.progress import Progress
from augscope.core.settings import Settings
from augscope.drawing.flat import still
from augscope.drawing.raster import data_uri
from augscope.drawing.reports.audit import audit_report, evidence_panes
from augscope.drawing.scene import Scene
from augscope.interop.loaders import BOX_LAYOUTS
from augscope.interop.pipelines import Pipeline
from augscope.interop.user_code import Reference
from augscope.launch.served import EXAMPLE_PIPELINE, SERVED, SERVED_RECIPE
from augscope.recipe import Augmenter
from augscope.ui.session import jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.stored import Stored
from augscope.ui.widgets.findings import title_of
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.report import report_button
from augscope.ui.widgets.text import plain


class AuditView(Settings):
    """Whether the tab audits the bundled example, and how a loader writes its boxes."""

    example: bool = False
    returns: str | None = None


AUDIT_VIEW = Stored("audit", AuditView(), undoable=False)

_Images = dict[Finding, list[tuple[str, str]]]
"""For each finding, the captions and the data URIs of its pictures."""


@dataclass(frozen=True)
class AuditTab:
    """Audits what `subject` gives: a recipe or a pipeline, whose draw in view may have failed, or a loader's file."""

    subject: Callable[[], Augmenter | Reference]

    def __call__(self, work: ComputedDraw) -> None:
        main, side = columns()
        with side:
            st.caption(
                "The audit sends probes through the steps or the loader: plain images with the size and the labels "
                "of this dataset's samples. It finds where each part of them went, and compares that with the labels. "
                "In a picture, the plain blocks are a probe's objects."
            )
            example = st.session_state["audit example"] = AUDIT_VIEW.value.example
            st.toggle(
                "Audit an example with a planted fault",
                key="audit example",
                on_change=lambda: AUDIT_VIEW.update(example=st.session_state["audit example"]),
            )
            if SERVED_RECIPE.code is None:
                st.caption("To audit your own transform or loader, start the app with `--pipeline FILE.py:NAME`.")
        with main:
            subject = Pipeline.of(f"{EXAMPLE_PIPELINE}:augment") if example else self.subject()
            done = _audit_loader(subject) if isinstance(subject, Reference) else _audit_augmenter(subject, work)
            if done is not None:
                _report(*done, _name_of(subject))
            if example:
                st.code(EXAMPLE_PIPELINE.read_text(encoding="utf-8"), line_numbers=True)


def _name_of(subject: Augmenter | Reference) -> str:
    if isinstance(subject, Pipeline):
        return str(subject.source.name)
    return str(subject) if isinstance(subject, Reference) else "the recipe"


def _audit_augmenter(augmenter: Augmenter, work: ComputedDraw) -> tuple[Findings, _Images] | None:
    chosen = work.chosen
    dataset, indices = chosen.partners(flat=False), chosen.visitor_dataset.indices
    signature = augmenter, chosen.version, chosen.visitor_dataset.split
    return _in_background(signature, partial(audit, augmenter, dataset, indices=indices))


def _audit_loader(code: Reference) -> tuple[Findings, _Images] | None:
    """A loader reads a folder, so it is audited on the one that the command line has named first."""
    if not SERVED:
        st.info("A loader needs its dataset: start the app with `augscope PATH --pipeline FILE.py:NAME`.")
        return None
    name, dataset = next(iter(SERVED.items()))
    returns = AUDIT_VIEW.value.returns if AUDIT_VIEW.value.returns in BOX_LAYOUTS else None
    st.session_state["loader layout"] = returns or ""
    st.selectbox(
        plain(f"How {code} writes its boxes. It runs on {name}."),
        ["", *BOX_LAYOUTS],
        format_func=lambda layout: layout or "As its boxes declare, or else xyxy",
        key="loader layout",
        on_change=lambda: AUDIT_VIEW.update(returns=st.session_state["loader layout"] or None),
    )
    return _in_background((code, code.stamps(), returns), partial(audit, code, dataset, returns=returns))


def _in_background(signature: object, run_audit: Callable[..., Findings]) -> tuple[Findings, _Images] | None:
    def run(progress: Progress) -> tuple[Findings, _Images]:
        findings = run_audit(progress=progress)
        findings = replace(findings, findings=tuple(map(_without_example_folder, findings)))
        return findings, {finding: _images(finding) for finding in findings}

    return jobs.background("audit", signature, run, what="Auditing")


def _without_example_folder(finding: Finding) -> Finding:
    """Where the app is installed is no business of a visitor's."""
    if finding.transform is None:
        return finding
    return replace(finding, transform=finding.transform.replace(str(EXAMPLE_PIPELINE), EXAMPLE_PIPELINE.name))


def _images(finding: Finding) -> list[tuple[str, str]]:
    return [(pane.title, data_uri(still(pane, 640))) for pane in Scene(evidence_panes(finding)).panes]


def _report(findings: Findings, images: _Images, name: str) -> None:
    if findings.faults:
        st.error(plain(findings.verdict), icon=":material/bug_report:")
    else:
        st.success(plain(findings.verdict), icon=":material/check_circle:")
    for finding in findings:
        share = f" · {finding.share:.0%} of draws" if finding.share and finding.evidence else ""
        label = f"{'Fault' if finding.fault else 'Notice'}: {title_of(finding.kind)}{share}"
        with st.expander(label, finding.fault, icon=":material/error:" if finding.fault else ":material/info:"):
            _describe(finding, images[finding])
    report_button(partial(audit_report, findings, name), "audit")


def _describe(finding: Finding, images: list[tuple[str, str]]) -> None:
    st.markdown(plain(finding.message))
    for caption, text in (("From", finding.transform), ("Likely cause", finding.cause)):
        if text:
            st.markdown(f"**{caption}:** {plain(text)}")
    if images:
        for column, (caption, image) in zip(st.columns(2), images, strict=True):
            column.image(image, caption, width="stretch")
