"""What the tab measures: which samples, how many draws, and running that in the background."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import streamlit as st

from augscope.core import limits
from augscope.core.errors import Failure
from augscope.core.parameters import Choice, Number
from augscope.core.settings import Settings
from augscope.drawing.report import HtmlReport
from augscope.interop.detectors import Detector
from augscope.launch.served import SERVED_MODELS
from augscope.statistics import Axis, Statistics, tables
from augscope.statistics.measuring import DEFAULT_DRAWS, DEFAULT_MODEL_DRAWS
from augscope.ui.session import compute, jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import SAMPLES, VisitorDataset
from augscope.ui.session.stored import Stored
from augscope.ui.widgets.edited import edits_in_words
from augscope.ui.widgets.report import report_button
from augscope.ui.widgets.text import plain, with_code

T = TypeVar("T")

SCOPES = {"sample": "Sample", "crowded": "Crowded", "set": "Dataset"}

_USUAL_DRAWS_IN_ALL = 100_000
"""Unless the visitor says otherwise, a large dataset gets so few draws of each sample that they add up to this."""

_USUAL_DRAWS_OF_A_POINT = 2000
"""The same for each of a sweep's points. They share their random numbers, so fewer draws tell them apart."""

Fold = Literal["worst", "charts", "table"]


class StudyView(Settings):
    """The choices that every view of the tab shares.

    `of_class` names the one class that metrics are about, and `model` one of the models that the app is served.
    """

    view: Annotated[
        str,
        Choice(
            label="Show",
            help="This setting's metrics; a metric over a range of settings; or this setting against a pinned one.",
            options={"figures": "Metrics", "sweep": "Sweep", "compare": "A against B"},
        ),
    ] = "figures"
    scope: Annotated[
        str,
        Choice(
            label="Measure",
            help="The sample in view, the quarter of the dataset that has the most objects, or every sample. With a "
            "split chosen, the dataset is that split.",
            options=SCOPES,
        ),
    ] = "set"
    draws: Annotated[
        int | None,
        Number(
            label="Draws per sample",
            help="More draws give narrower intervals, and take longer.",
            low=1,
            high=limits.MAX_DRAWS,
            usual=(10, 2000),
            step=10,
            integer=True,
            drawn=False,
            unset="by the dataset's size",
        ),
    ] = None
    model_draws: Annotated[
        int,
        Number(
            label="Draws per sample",
            help="The model is run on every one of them.",
            low=1,
            high=100,
            usual=(1, 32),
            step=1,
            integer=True,
            drawn=False,
        ),
    ] = DEFAULT_MODEL_DRAWS
    of_class: str | None = None
    model: str | None = None
    unfolded: tuple[Fold, ...] = ()


STUDY = Stored("study", StudyView(), undoable=False)


@dataclass(frozen=True)
class Study:
    """The draw in view, and the samples to measure around it: `indices`, or with None the whole dataset."""

    page: str
    work: ComputedDraw
    scope: str
    indices: Sequence[int] | None

    @classmethod
    def of(cls, page: str, work: ComputedDraw) -> Study:
        """Follow the visitor's choices. A lone image is measured alone, whatever it is mixed with."""
        visitor_dataset = work.chosen.visitor_dataset
        scope = "sample" if len(visitor_dataset) == 1 else STUDY.value.scope
        if scope == "crowded":
            key = scope, visitor_dataset.split
            return cls(
                page, work, scope, SAMPLES.get(key, lambda: _crowded(visitor_dataset), owner=visitor_dataset.files)
            )
        if scope == "set":
            return cls(page, work, scope, visitor_dataset.indices if visitor_dataset.split else None)
        return cls(page, work, scope, [work.chosen.index])

    @property
    def model(self) -> Detector | None:
        """The served model that the visitor has chosen."""
        return next((model for model in SERVED_MODELS if model.name == STUDY.value.model), None)

    @property
    def draws(self) -> int:
        """How many draws of each sample are counted without a model."""
        samples = len(self.work.dataset if self.indices is None else self.indices)
        in_all = _USUAL_DRAWS_OF_A_POINT if STUDY.value.view == "sweep" else _USUAL_DRAWS_IN_ALL
        return STUDY.value.draws or min(DEFAULT_DRAWS, math.ceil(in_all / samples))

    def note_edits(self) -> None:
        """Say so if the visitor's edits are among what is measured."""
        visitor_dataset = self.work.chosen.visitor_dataset
        names = (
            visitor_dataset.names if self.indices is None else (visitor_dataset.names[index] for index in self.indices)
        )
        if words := edits_in_words(visitor_dataset, names):
            st.info(f"These metrics include your edits: {words}.", icon=":material/edit:")

    def run(self, subject: Any, measure: Callable[..., T], what: str) -> T | None:
        """Call `measure` with the dataset and the keywords of `statistics.measure`, again when `subject` changes."""
        dataset = self.work.dataset
        device = compute.device()
        draws = self.draws if self.model is None else STUDY.value.model_draws
        options = {"draws": draws, "indices": self.indices, "model": self.model}
        signature = what, subject, self.work.chosen.version, options
        return jobs.background(
            "study", signature, lambda report: measure(dataset, device=device, progress=report, **options), what=what
        )

    def show_remarks(self, verdict: str, measured: Iterable[Statistics]) -> None:
        """Warn of what is not counted, but for what the verdict or the picture above already says."""
        for line in tables.remark_lines(measured, " ".join([verdict, *self.work.trace.notices])):
            st.warning(plain(line))


def _crowded(visitor_dataset: VisitorDataset) -> list[int]:
    indices = np.array(visitor_dataset.indices)
    counts = np.bincount(visitor_dataset.files.box_table().sample, minlength=len(visitor_dataset))[indices]
    return indices[np.argsort(-counts, kind="stable")[: math.ceil(len(indices) / 4)]].tolist()


def is_of_step(axis: Axis) -> bool:
    """Tell whether the page of one operator has a control for an axis."""
    return axis.step is not None and axis.field != "p"


def show_verdict(
    verdict: str, make_report: Callable[[], HtmlReport], name: str, try_change: Callable[[], None] | None = None
) -> None:
    """Lead a view with its verdict, beside the buttons that make the change which it names, and save its report."""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.container(border=True, key="verdict").markdown(with_code(verdict))
        if try_change and st.button("Try it", icon=":material/tune:", help="Make the verdict's change."):
            try_change()
            st.rerun()
        report_button(make_report, name)


def fold(name: Fold, label: str) -> Any:
    """Return a section that is folded away until the visitor opens it. Fill it only if it is ``open``."""
    key = f"{STUDY.name} fold {name}"

    def toggled() -> None:
        others = [each for each in STUDY.value.unfolded if each != name]
        STUDY.update(unfolded=[*others, name] if st.session_state[key] else others)

    # Streamlit forgets the state of a section while a measurement runs in its place.
    st.session_state[key] = name in STUDY.value.unfolded
    return st.expander(label, key=key, on_change=toggled)


def show_failures(failures: Sequence[Failure]) -> None:
    """Warn of the samples that are not counted."""
    for line in tables.failure_lines(failures):
        st.warning(plain(line))
