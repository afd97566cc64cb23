"""Galleries of draws, of which a click opens one."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from augscope.core.errors import AugscopeError
from augscope.core.progress import Progress
from augscope.drawing.draw_scenes import draw_thumbnail
from augscope.drawing.reports.stats import CaptionedDraw
from augscope.ui.session import compute, jobs, library
from augscope.ui.session.library import VIEW_POSITION
from augscope.ui.tabs.many_draws.study import Study
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.text import base_name

COLUMNS = 5


def draw_gallery(study: Study, key: str, draws: Sequence[CaptionedDraw]) -> CaptionedDraw | None:
    """Show some draws. One that is clicked is put in view, and returned."""
    if not draws:
        st.caption("No draw stands out.")
        return None
    dataset, device = study.work.dataset, compute.device()

    def rendered(progress: Progress) -> list[tuple[CaptionedDraw, str]]:
        pictures = []
        for done, one in enumerate(draws):
            progress(done, len(draws), "Rendering")
            try:
                trace = one.recipe.trace(dataset[one.position], draw=one.draw, dataset=dataset, device=device)
            except AugscopeError:  # The metrics of labels need no pixel, so they stand even if an image is damaged.
                continue
            pictures.append((one, draw_thumbnail(trace)))
        return pictures

    shown = jobs.background(key, (draws, study.work.chosen.version), rendered, what="Rendering") or []
    clicked = gallery(key, [(picture, f"{base_name(one.name)}: {one.text}") for one, picture in shown], columns=COLUMNS)
    if clicked is None:
        return None
    one, chosen = shown[clicked][0], study.work.chosen
    if one.name != chosen.name:
        library.choose(chosen.visitor_dataset.name, one.name)
    VIEW_POSITION.update(draw=one.draw)
    return one
