"""Running a recipe for a page: on which device, and how long it took."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar, cast

import streamlit as st

from augscope.core.cache import freeze
from augscope.core.device import Device
from augscope.core.sample import Dataset, Sample
from augscope.recipe import Recipe, Stage, Trace
from augscope.recipe.augmenter import Augmenter
from augscope.steps import DrawnValues, Outcome, RecipeEntry
from augscope.ui.runtime.server import is_running_page
from augscope.ui.session.library import SAMPLES, Selection
from augscope.ui.session.visit import Local
from augscope_ops import compiling, devices

T = TypeVar("T")

DEVICE = Local(lambda: "Auto")
"""The device that the visitor would rather use."""

LAST_DRAW: Local[ComputedDraw | None] = Local(lambda: None)
"""The draw that was last put on the screen."""

_TOLD_AT = Local(lambda: -math.inf)
_TOAST_SECONDS = 10


@dataclass(frozen=True, eq=False)
class ComputedDraw:
    """One draw, as a page has computed it. `dataset` is where its partners came from."""

    chosen: Selection
    dataset: Dataset
    trace: Trace
    device: Device

    @property
    def recipe(self) -> Recipe:
        """What was run."""
        return cast(Recipe, self.trace.recipe)

    @property
    def sample(self) -> Sample:
        """What it was run on: of a clip, the frame in view."""
        return self.trace.original

    @property
    def stage(self) -> Stage:
        """The last stage, which on an operator's page is the only one."""
        return self.trace.stages[-1]

    @property
    def step(self) -> RecipeEntry:
        """That stage's step."""
        return self.stage.step

    @property
    def choice(self) -> DrawnValues:
        """That stage's random choices."""
        return self.stage.choice or {}

    @property
    def outcome(self) -> Outcome:
        """That stage's outcome."""
        return self.stage.outcome

    @property
    def footnote(self) -> str:
        """Which device computed the draw and how long that took, and why not the GPU."""
        status = gpu_status()
        reason = "Checking the GPU…" if status is None else status.reason
        milliseconds = self.device.seconds * 1000
        took = f"{milliseconds:.2f}" if milliseconds < 1 else f"{milliseconds:,.1f}"
        return f"{self.device.name}, {took} ms" + (f" · {reason}" if reason else "")


@cache
def _self_check() -> Future[devices.GpuStatus]:
    """Start the GPU's self-check, once. It compiles every kernel, so no page waits for it."""
    check = ThreadPoolExecutor(1, "gpu-check").submit(devices.gpu_status)
    wait([check], timeout=0.2)
    return check


def gpu_status() -> devices.GpuStatus | None:
    """Return what the self-check found, or None while it runs."""
    check = _self_check()
    return check.result() if check.done() else None


def device() -> Device:
    """Return a fresh account on the visitor's device. Without a GPU that works, that is the CPU."""
    status = gpu_status()
    return Device(
        gpu=bool(status and status.usable) and DEVICE.value != "CPU", cache=SAMPLES, auto=DEVICE.value == "Auto"
    )


def announce_compiling() -> None:
    """Tell the visitor whose page is about to wait for the compiler. A job's progress bar says so itself."""
    if not is_running_page():
        compiling.log_once()
    elif time.monotonic() - _TOLD_AT.value > _TOAST_SECONDS:
        _TOLD_AT.set(time.monotonic())
        st.toast("Compiling a kernel. This happens once on this machine.", icon="spinner", duration=_TOAST_SECONDS)


def timed(work: Callable[[], T]) -> T:
    """Do work whose time a page shows. If it compiled a kernel it is done again, so that the time is the operator's."""
    with suppress(compiling.NotCompiled), compiling.on_compile(compiling.refuse):
        return work()
    work()
    return work()


def _unchanged_stages(chosen: Selection, recipe: Augmenter, sample: Sample, draw: int) -> list[Stage]:
    """The stages on the screen that come before the first step that has changed since. Their previews are kept too."""
    last = LAST_DRAW.value
    if last is None or len(recipe.steps) < 2 or not type(recipe) is type(last.recipe) is Recipe:
        return []
    now, then = ((each.version, each.index) for each in (chosen, last.chosen))
    if (now, draw, sample.kind) != (then, last.trace.draw, last.sample.kind):
        return []
    if any(value != getattr(last.recipe, name) for name, value in recipe if name != "steps"):
        return []
    same = [new == old for new, old in zip(recipe.steps, last.recipe.steps, strict=False)]
    stages = list(last.trace.stages[: same.index(False)]) if False in same else []
    freeze([(stage.outcome.sample.image, stage.outcome.sample.mask) for stage in stages])
    return stages


def traced(chosen: Selection, recipe: Augmenter, sample: Sample, draw: int) -> ComputedDraw:
    """Run one draw of a recipe on the chosen sample, or on the frame of it that is given."""
    dataset, known = chosen.partners(flat=sample.kind == "image"), _unchanged_stages(chosen, recipe, sample, draw)
    trace = partial(recipe.retrace, sample, known) if known else partial(recipe.trace, sample)

    def run() -> ComputedDraw:
        on = device()
        return ComputedDraw(chosen, dataset, trace(draw=draw, dataset=dataset, device=on), on)

    return timed(run)
