"""A pinned setting against the present one, on the same draws."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import streamlit as st

from augscope.core.parameters import Kind, parameters
from augscope.core.sample import Dataset
from augscope.core.settings import Settings
from augscope.drawing.numbers import exact
from augscope.drawing.reports.comparison import comparison_report
from augscope.drawing.reports.stats import worst_draws
from augscope.interop.pipelines import Pipeline, Tuning
from augscope.recipe import Augmenter, Recipe
from augscope.recipe.ultralytics.keys import keys_of
from augscope.statistics import Comparison, compare
from augscope.ui.session import pipeline
from augscope.ui.session.stored import Stored, of_page
from augscope.ui.tabs.many_draws import by_class, sizes
from augscope.ui.tabs.many_draws.picking import say_class, select_class
from augscope.ui.tabs.many_draws.study import STUDY, Study, fold, show_verdict
from augscope.ui.tabs.many_draws.worst import COLUMNS, draw_gallery
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.text import plain


@dataclass(frozen=True, kw_only=True)
class _RecipeKind(Kind):
    def _check(self, value: Any) -> Augmenter:
        if isinstance(value, Mapping) and isinstance(value.get("tuning"), Mapping):
            return pipeline.from_link(value["tuning"])
        return value if isinstance(value, Augmenter) else Recipe.from_dict(value)


class Pin(Settings):
    """A page's setting A."""

    recipe: Annotated[Augmenter | None, _RecipeKind(label="Pinned setting", help="", unset="none")] = None

    def to_dict(self) -> dict[str, Any]:
        if isinstance(self.recipe, Pipeline):
            return {"recipe": {"tuning": Tuning.of(self.recipe).to_dict()}}
        return {"recipe": self.recipe and self.recipe.to_dict()}


PIN = Stored("pinned", Pin())


def show_comparison(study: Study, main: Any, side: Any, adopt: Callable[[Augmenter], None]) -> None:
    """Offer to pin the page's setting as A, and compare it with whatever the setting then becomes."""
    pin = of_page(PIN, study.page)
    now = study.work.recipe
    pinned = pin.value.recipe if type(pin.value.recipe) is type(now) else None
    with side:
        st.button(
            "Pin this setting as A",
            icon=":material/keep:",
            type="secondary" if pinned else "primary",
            on_click=lambda: pin.update(recipe=now),
            width="stretch",
        )
        if pinned and st.button("Go back to A", icon=":material/undo:", width="stretch", disabled=pinned == now):
            adopt(pinned)
            lift()
    with main:
        if pinned is None or pinned.but(seed=now.seed) == now:
            first = (
                "Pin the present setting as A. Then change it" if pinned is None else "A is pinned. Change the setting"
            )
            st.info(f"{first}, and the two are compared on the same draws.")
            return
        st.markdown("**From A to B:** " + plain("; ".join(changes(pinned, now))))
        found = study.run((pinned, now), partial(_compared, pinned.but(seed=now.seed), now), "Comparing")
    if found is None:
        return
    metrics = [each.metric for each in found.differences()]
    with side:
        name = select_class(STUDY, "of_class", "Of the class", [found.a, found.b], metrics)
    with main:
        verdict = found.recommended(name).verdict
        show_verdict(verdict, partial(comparison_report, found, name), "comparison")
        study.show_remarks(verdict, [found.a, found.b])
        say_class(name)
        with fold("table", "The change in each metric"):
            _show_changes(found, name)
        with fold("worst", "The worst draws") as section:
            if section.open:
                _show_worst(study, found, name, partial(adopt, pinned.but(seed=now.seed)))
        with fold("charts", "Charts") as section:
            if section.open:
                grid = st.grid(2, min_column_width=320)
                for chart in _charts(found, {metric.key for metric in metrics}, name):
                    with grid.cell():
                        chart()


def _show_changes(found: Comparison, name: str | None) -> None:
    header, rows = found.table(name)
    shown = [dict(zip(header, row, strict=True)) for row in rows]
    for row, difference in zip(shown, found.changes(name), strict=True):
        if difference.clear:
            row["Verdict"] = f"**{difference.verdict}**"
    st.table(shown, border="horizontal")
    st.caption(found.interval_words)


def _show_worst(study: Study, found: Comparison, name: str | None, go_back: Callable[[], None]) -> None:
    st.markdown("**Under B**")
    if draw_gallery(study, "worst", worst_draws(found.b, name, COLUMNS)):
        lift()
    st.markdown("**Under A.** A click goes back to A.")
    if draw_gallery(study, "worst of A", worst_draws(found.a, name, COLUMNS)):
        go_back()
        lift()


def _compared(a: Augmenter, b: Augmenter, dataset: Dataset, **options: Any) -> Comparison:
    found = compare(a, b, dataset, **options)
    found.a.render(options["progress"])
    found.recommended()
    return found


def _charts(found: Comparison, keys: Collection[str], of_class: str | None) -> Iterator[Callable[[], None]]:
    sides = {"A": found.a, "B": found.b}
    if "median_size" in keys:
        yield partial(sizes.distribution, sides, of_class if of_class in found.a.classes("median_size") else None)
        yield partial(sizes.by_class, sides)
    for key in ("lost", "cut", "ap", *(metric.key for metric in by_class.worth_charting(sides))):
        if key in keys or key == "target_share":
            yield partial(by_class.metric_by_class, key, sides)
    if "hit" in keys:
        yield partial(by_class.hit_rates, sides)


def changes(a: Augmenter, b: Augmenter) -> list[str]:
    """Say in a few words each how two recipes differ."""
    if isinstance(a, Pipeline) and isinstance(b, Pipeline) and a.source is not b.source:
        return ["A is your code as it was before you saved it"]
    keys, new_keys = keys_of(a), keys_of(b)
    if keys is not None and new_keys is not None and keys != new_keys:
        return [
            f"{name} {_worded(value)} → {_worded(getattr(new_keys, name))}"
            for name, value in keys
            if value != getattr(new_keys, name)
        ]
    if [step.op for step in a.steps] != [step.op for step in b.steps]:
        return [" → ".join(", ".join(step.title for step in recipe.steps) for recipe in (a, b))]
    pairs: list[tuple[Settings, Settings]] = [*zip(a.steps, b.steps, strict=True), (a, b)]
    prefixes = [f"{step.title}: " if len(a.steps) > 1 else "" for step in a.steps]
    found = []
    for prefix, (old, new) in zip([*prefixes, ""], pairs, strict=True):
        for name, kind in parameters(type(old)).items():
            was, now = getattr(old, name), getattr(new, name)
            if name in ("steps", "seed") or was == now:
                continue
            values = "" if name == "regions" else f" {_worded(was)} → {_worded(now)}"
            found.append(f"{prefix}{kind.label}{values}")
    return found


def _worded(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_worded, value))}]"
    if isinstance(value, float):
        return exact(value)
    return "none" if value is None else str(value)
