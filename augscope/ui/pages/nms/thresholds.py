"""The Thresholds tab: settings chosen on one part of the dataset, and what they score on the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from augscope.core.parameters import Choice, Number
from augscope.core.settings import Settings
from augscope.drawing import palette
from augscope.drawing.reports.thresholds import thresholds_report
from augscope.statistics.scoring.curves import ScoreCurve
from augscope.statistics.scoring.threshold_choice import Goal, ThresholdChoice
from augscope.statistics.thresholds import choose_thresholds, detection_findings, usable
from augscope.steps import Nms
from augscope.ui.pages.nms.confusion import show_confusion
from augscope.ui.session import jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.stored import Stored
from augscope.ui.tabs.many_draws.study import show_failures, show_verdict
from augscope.ui.widgets import charts
from augscope.ui.widgets.controls import controls
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import plain

_MOST_CURVES = 8


class ThresholdAim(Settings):
    """What the thresholds are chosen for."""

    metric: Annotated[
        str,
        Choice(
            label="Choose for",
            help="The best F1; the most recall at a required precision; or the most precision at a required recall.",
            options={"f1": "Best F1", "precision": "Precision", "recall": "Recall"},
        ),
    ] = "f1"
    required: Annotated[
        float,
        Number(
            label="At least",
            help="Each class's threshold is chosen to reach this, at an IoU of 0.5.",
            low=0,
            high=1,
            drawn=False,
            needs=("metric", ("precision", "recall")),
        ),
    ] = 0.9


AIM = Stored("aim", ThresholdAim(), undoable=False)


def show_thresholds(work: ComputedDraw, adopt: Callable[[Nms], None], opened: Callable[[Nms], None]) -> None:
    """Show the tab. `adopt` makes a step the page's own, and `opened` is given it when a cell's image is opened."""
    visitor_dataset, aim = work.chosen.visitor_dataset, AIM.value
    main, side = columns()
    if not (visitor_dataset.files.has_boxes and visitor_dataset.files.has_detections):
        main.info("Choosing thresholds takes a dataset with both labelled boxes and detections.")
        return
    with side:
        controls("aim controls", [AIM.section()])
    metric: Any = aim.metric
    goal = Goal() if metric == "f1" else Goal(metric, aim.required)
    with main:
        choice = jobs.background(
            "thresholds",
            (work.recipe, goal, work.chosen.version[:2], visitor_dataset.split),
            lambda report: choose_thresholds(
                work.recipe,
                visitor_dataset,
                goal,
                indices=usable(visitor_dataset.files, visitor_dataset.indices),
                input_findings=detection_findings(visitor_dataset.files),
                progress=report,
            ),
            what="Choosing thresholds",
        )
    if choice is None:
        return
    if choice.mix_up:
        main.error(plain(f"{choice.verdict} {choice.mix_up.cause}"), icon=":material/error:")
        return
    with side:
        _scores(choice, adopt)
    with main:
        show_verdict(choice.verdict, lambda: thresholds_report(choice, visitor_dataset), "thresholds")
        show_failures(choice.failures)
        _curves(choice)
        _table(choice)
        show_confusion(choice, visitor_dataset, opened)


def _scores(choice: ThresholdChoice, adopt: Callable[[Nms], None]) -> None:
    parts = {"Held out": choice.held_out, "Where chosen": choice.chosen_on, "Your setting, held out": choice.before}
    rows = [
        f"| {name} | {counts.precision:.3f} | {counts.recall:.3f} | {counts.f1:.3f} |".replace("nan", "–")
        for name, counts in parts.items()
    ]
    st.markdown("\n".join(["| | Precision | Recall | F1 |", "| --- | --- | --- | --- |", *rows]))
    st.caption(choice.parts.description)
    is_no_gain = choice.goal.metric == "f1" and choice.held_out.f1 <= choice.before.f1
    if st.button("Use these settings", type="secondary" if is_no_gain else "primary", width="stretch"):
        adopt(choice.step)
        st.rerun()
    text = choice.recipe.to_json()
    st.download_button(
        "Save as a recipe", text, "recipe.json", icon=":material/download:", width="stretch", on_click="ignore"
    )
    for finding in choice.shortfalls():
        st.info(plain(finding.message))


def _curves(choice: ThresholdChoice) -> None:
    common = sorted(choice.classes, key=lambda each: -each.held_out.objects)[:_MOST_CURVES]
    series = [_ClassCurve("all", palette.GREY, choice.curves.of(), None)]
    series += [
        _ClassCurve(charts.inert(each.name), colour, choice.curves.of(each.label), each.threshold)
        for colour, each in zip(palette.CLASSES, common, strict=False)
        if each.held_out.objects
    ]
    share, lowest = {"range": [0, 1.03]}, float(series[0].curve.scores.min(initial=1))
    plots = {
        "Precision and recall": ("recall", "precision", share | {"title": "recall"}),
        "F1": ("scores", "f1", {"title": "score threshold"}),
    }
    for place, (title, (x, y, xaxis)) in zip(st.columns(2), plots.items(), strict=True):
        with place:
            charts.show(
                f"curve {y}",
                f"{title}, held out",
                [trace for each in series for trace in each.traces(x, y, lowest)],
                height=340,
                xaxis=xaxis,
                yaxis=share | {"title": y.replace("f1", "F1")},
                showlegend=True,
                legend={"orientation": "h", "y": -0.2, "yanchor": "top"},
            )


class _ClassCurve(NamedTuple):
    name: str
    colour: str
    curve: ScoreCurve
    threshold: float | None

    def traces(self, x: str, y: str, lowest: float) -> Iterator[charts.Spec]:
        """Yield the line, and a dot at the chosen threshold."""
        curve = self.curve
        line = curve.drawn_points()
        dot = np.flatnonzero(curve.scores > np.float32(np.inf if self.threshold is None else self.threshold))[-1:]
        for points, mode in ((np.r_[line, line[-1:]], "lines"), (dot, "markers")):
            scores = curve.scores[points].astype(float)
            # A value holds for every threshold down to the next score, and the last one down to the lowest.
            scores[-1:] = lowest if mode == "lines" else self.threshold
            yield {
                "name": self.name,
                "legendgroup": self.name,
                "showlegend": mode == "lines",
                "mode": mode,
                "x": (scores if x == "scores" else getattr(curve, x)[points]).tolist(),
                "y": getattr(curve, y)[points].tolist(),
                "customdata": scores.tolist(),
                "hovertemplate": f"score %{{customdata:.3f}}: {y} %{{y:.3f}}",
                "line": {"color": self.colour, "shape": "hv" if x == "scores" else "vh"},
                "marker": {"color": self.colour, "size": 10},
            }


def _table(choice: ThresholdChoice) -> None:
    rows = [
        {"Class": each.name, "Score above": each.threshold, "Own threshold": each.is_own}
        | {"Objects chosen on": each.chosen_on.objects, "Held out": each.held_out.objects}
        | {"Precision": each.held_out.precision, "Recall": each.held_out.recall, "F1": each.held_out.f1}
        for each in sorted(choice.classes, key=lambda each: -each.chosen_on.objects - each.held_out.objects)
    ]
    formats = {name: st.column_config.NumberColumn(format="%.3f") for name in ("Precision", "Recall", "F1")}
    formats["Score above"] = st.column_config.NumberColumn(format="%.4f")
    height = min(248, 38 + 35 * len(rows))
    st.dataframe(pd.DataFrame(rows), hide_index=True, column_config=formats, height=height, placeholder="–")
