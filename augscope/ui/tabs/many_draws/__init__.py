"""The Many draws tab: what a setting does over many draws, over a range of settings, and against another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from augscope.launch.served import SERVED_MODELS
from augscope.ui.runtime.components import nothing
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.stored import Section
from augscope.ui.tabs.many_draws.comparison import show_comparison
from augscope.ui.tabs.many_draws.metrics import show_metrics
from augscope.ui.tabs.many_draws.picking import select
from augscope.ui.tabs.many_draws.study import SCOPES, STUDY, Study
from augscope.ui.tabs.many_draws.sweeps import show_sweep
from augscope.ui.widgets.controls import controls
from augscope.ui.widgets.layout import columns


@dataclass(frozen=True)
class ManyDraws:
    """The tab of one page.

    Attributes
    ----------
    page : str
        The page's title, under which the tab keeps its choices.
    adopt : callable
        Makes another recipe the page's own.
    one_step : bool
        Whether the page has controls only for the parameters of one step.
    opened : callable
        Called when one of the worst draws is opened.
    """

    page: str
    adopt: Callable[[Any], None]
    one_step: bool = False
    opened: Callable[[], None] = nothing

    def __call__(self, work: ComputedDraw) -> None:
        if not work.recipe.active_steps:
            st.info("Add a step, and this tab shows what it does to the labels and the pixels.")
            return
        study = Study.of(self.page, work)
        main, side = columns()
        with side:
            settings = STUDY.value.but(scope=study.scope, draws=study.draws)
            fields = ["view", "scope"] if len(work.chosen.visitor_dataset) > 1 else ["view"]
            fields.append("draws" if study.model is None else "model_draws")
            split = work.chosen.visitor_dataset.split
            scope = {"options": SCOPES | {"set": f"All {split}"} if split else SCOPES}
            section = Section(STUDY.name, settings, STUDY.update, fields, {"scope": scope, "draws": {"unset": None}})
            controls("study controls", [section])
            if SERVED_MODELS:
                select(STUDY, "model", "Model", {None: "No model"} | {each.name: each.name for each in SERVED_MODELS})
        with main:
            study.note_edits()
        if STUDY.value.view == "sweep":
            show_sweep(study, main, side, self.adopt, one_step=self.one_step)
        elif STUDY.value.view == "compare":
            show_comparison(study, main, side, self.adopt)
        else:
            show_metrics(study, main, side, self.opened, self.adopt, one_step=self.one_step)
