"""The Audit tab."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from augscope.audit import Finding, Findings, audit
from augscope.core import limits
from augscope.drawing.draw_scenes import labelled_pane
from augscope.drawing.flat import flattened
from augscope.drawing.raster import data_uri
from augscope.drawing.scene import Scene
from augscope.interop.pipelines import Pipeline
from augscope.launch.served import EXAMPLE_PIPELINE, SERVED_RECIPE
from augscope.recipe import Recipe
from augscope.ui.session import jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.visit import Local
from augscope.ui.widgets.findings import title_of
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import plain

_ON_EXAMPLE = Local(lambda: False)

_Images = dict[Finding, list[str]]


@dataclass(frozen=True)
class AuditTab:
    """Audits what `recipe` gives, which may be one whose draw in view has failed."""

    recipe: Callable[[], Recipe]

    def __call__(self, work: ComputedDraw) -> None:
        main, side = columns()
        with side:
            st.caption(
                "The audit sends probes through the steps: plain objects, with the size and the classes of this "
                "dataset's samples. It finds where each one went, and compares that with the labels, in up to "
                f"{limits.AUDIT_RUNS} runs."
            )
            example = st.toggle(
                "Audit an example with a planted fault",
                _ON_EXAMPLE.value,
                on_change=lambda: _ON_EXAMPLE.set(not _ON_EXAMPLE.value),
            )
            if SERVED_RECIPE.code is None:
                st.caption("To tune and audit your own code, start the app with `--pipeline FILE.py:NAME`.")
        with main:
            _report(Pipeline.of(f"{EXAMPLE_PIPELINE}:augment") if example else self.recipe(), work)
            if example:
                st.code(EXAMPLE_PIPELINE.read_text(encoding="utf-8"), line_numbers=True)


def _report(recipe: Recipe, work: ComputedDraw) -> None:
    visitor_dataset = work.chosen.visitor_dataset
    dataset = work.chosen.partners(flat=False)

    def run(report: jobs.Report) -> tuple[Findings, _Images]:
        findings = audit(recipe, dataset, indices=visitor_dataset.indices, progress=report)
        return findings, {finding: _images(finding) for finding in findings}

    done = jobs.background("audit", (recipe, work.chosen.version, visitor_dataset.split), run, what="Auditing")
    if done is None:
        return
    findings, images = done
    if findings.faults:
        st.error(plain(findings.summary), icon=":material/bug_report:")
    else:
        st.success(plain(findings.summary), icon=":material/check_circle:")
    for finding in findings:
        share = f" · {finding.share:.0%} of draws" if finding.share and finding.evidence else ""
        label = f"{'Fault' if finding.fault else 'Notice'}: {title_of(finding.kind)}{share}"
        with st.expander(label, finding.fault, icon=":material/error:" if finding.fault else ":material/info:"):
            _describe(finding, images[finding])


def _images(finding: Finding) -> list[str]:
    scene = Scene([labelled_pane("", sample) for sample in finding.evidence or ()])
    return [data_uri(flattened(pane, 640, tags=True)) for pane in scene.panes]


def _describe(finding: Finding, images: list[str]) -> None:
    st.markdown(plain(finding.message))
    for caption, text in (("Transform at fault", finding.transform), ("Likely cause", finding.cause)):
        if text:
            st.markdown(f"**{caption}:** {plain(text)}")
    if images:
        captions = "The worst draw: what went in", "What came out"
        for column, image, caption in zip(st.columns(2), images, captions, strict=True):
            column.image(image, caption, width="stretch")
