"""The tab with a grid of a recipe's draws."""

from __future__ import annotations

import numpy as np
import streamlit as st

from augscope.core.progress import Progress
from augscope.drawing.draw_scenes import draw_thumbnail
from augscope.ui.session import compute, jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import VIEW_POSITION
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.link import lift

_COUNT = 12


def draws_tab(work: ComputedDraw) -> None:
    """Show the dozen draws among which the present one lies. A click opens one."""
    first, device = work.trace.draw // _COUNT * _COUNT, compute.device()

    def render(report: Progress) -> list[tuple[str, str]]:
        cells = []
        for draw in range(first, first + _COUNT):
            report(draw - first, _COUNT, "Drawing")
            trace = work.recipe.trace(work.sample, draw=draw, dataset=work.dataset, device=device)
            lost = np.count_nonzero(trace.shares[work.sample.boxes.is_object] == 0)
            caption = f"Draw {draw}"
            if lost:
                caption += f" · {lost} lost"
            if trace.fell_back:
                caption += " · gave up"
            cells.append((draw_thumbnail(trace), caption))
        return cells

    signature = work.recipe, work.chosen.version, work.chosen.index, first
    cells = jobs.background("grid of draws", signature, render, what="Drawing", patience=1)
    if cells is None:
        return
    clicked = gallery("draws", cells, current=work.trace.draw - first)
    if clicked is not None:
        VIEW_POSITION.update(draw=first + clicked)
        lift()
    with st.container(horizontal=True):
        earlier = st.button("Earlier draws", icon=":material/chevron_left:", type="tertiary", disabled=not first)
        later = st.button("Later draws", icon=":material/chevron_right:", icon_position="right", type="tertiary")
    if earlier or later:
        VIEW_POSITION.update(draw=first + (_COUNT if later else -_COUNT))
        st.rerun()
