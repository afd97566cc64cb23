"""What every How it works tab does alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import streamlit as st

from augscope.core.settings import Settings
from augscope.drawing.scene import Scene
from augscope.recipe import Trace
from augscope.steps import RecipeEntry
from augscope.ui.runtime.components import next_version
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.library import VIEW_POSITION
from augscope.ui.session.stored import Position, Section, Stored
from augscope.ui.session.visit import Local
from augscope.ui.viewer.component import Viewer
from augscope.ui.widgets.controls import controls
from augscope.ui.widgets.layout import columns

CROWDED_PHOTO = "images/citrus.jpg"
"""The sample photo on which every preset's moral shows."""


class LessonPlace(Settings):
    """How far a step-through has come."""

    step: Annotated[int, Position(label="Step", help="Play, or go a step at a time.", pace=0.8)] = 0


@dataclass(frozen=True)
class LessonPreset:
    """A setting that shows one thing.

    Attributes
    ----------
    label, moral : str
        Its button, and what to notice.
    step : RecipeEntry
    holds : callable
        Tells whether the moral is true of a draw, which may have been made without pixels.
    needs : str
        What a sample must have for that, to follow "It takes".
    """

    label: str
    moral: str
    step: RecipeEntry
    holds: Callable[[Trace], object]
    needs: str


@dataclass(frozen=True)
class StepThrough:
    """One draw in `count` frames, each with its words as the scene's remark. `aside` may add a chart to a frame."""

    count: int
    frame: Callable[[int], Scene]
    aside: Callable[[int], None] | None = None


_WALK: Local[tuple[ComputedDraw, StepThrough] | None] = Local(lambda: None, per_set=True)
_TRIED: Local[LessonPreset | None] = Local(lambda: None)


class Lesson:
    """The tab of one operator."""

    name: ClassVar[str]
    draws_searched: ClassVar[int] = 1
    """How many draws are tried for one that shows a preset's moral. One is enough where presets are not random."""

    def walk(self, work: ComputedDraw) -> StepThrough:
        """Take the draw in view apart. The last frame is the operator's result."""
        raise NotImplementedError

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        """Return a few paragraphs of Markdown, with the formula filled in. They hold none of the user's text."""
        raise NotImplementedError

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        """Return settings worth seeing on this sample."""
        raise NotImplementedError

    def adopt(self, step: RecipeEntry) -> None:
        """Make a preset's step the page's setting."""
        raise NotImplementedError

    def telling_draw(self, work: ComputedDraw, preset: LessonPreset) -> int:
        """Return the first draw, from the one in view on, that shows a preset's moral; if none does, that one."""
        recipe, sample = work.recipe.but(steps=[preset.step]), work.sample.but(image=work.sample.image[..., :0])
        draws = range(work.trace.draw, work.trace.draw + self.draws_searched)
        telling = (draw for draw in draws if preset.holds(recipe.trace(sample, draw=draw, dataset=work.dataset)))
        return next(telling, work.trace.draw)

    def __call__(self, work: ComputedDraw) -> None:
        picture, side = columns()
        place = self._place
        with picture:
            panel = st.container()
            held = _WALK.value
            walk = held[1] if held and held[0] is work else self.walk(work)
            _WALK.set((work, walk))
            step = min(place.value.step, walk.count - 1)
            Viewer("lesson", walk.frame(step), work.chosen.subject, next_version(), margin=320).show()
        with panel:
            tweaks = {"step": {"usual": (0, walk.count - 1)}}
            controls("steps", [Section(place.name, LessonPlace(step=step), place.update, None, tweaks)])
        with side:
            st.markdown("\n\n".join(self.explanation(work)))
            if walk.aside:
                walk.aside(step)
            st.markdown("**Try**")
            with st.container(horizontal=True, gap="xsmall"):
                for preset in self.presets(work):
                    if st.button(preset.label, key=f"preset {preset.label}"):
                        self._try(work, preset)
            self._moral(work)

    @property
    def _place(self) -> Stored[LessonPlace]:
        return Stored(f"{self.name}_lesson", LessonPlace(), undoable=False)

    def _try(self, work: ComputedDraw, preset: LessonPreset) -> None:
        VIEW_POSITION.update(draw=self.telling_draw(work, preset))
        self.adopt(preset.step)
        self._place.update(step=2**20)
        _TRIED.set(preset)
        st.rerun()

    def _moral(self, work: ComputedDraw) -> None:
        """Show the moral of the preset that made the setting, but only while the image bears it out."""
        tried = _TRIED.value
        if tried is None or tried.step != work.step:
            return
        if tried.holds(work.trace):
            st.info(tried.moral)
            return
        st.info(f"This draw of this sample does not show “{tried.label}”. It takes {tried.needs}.")
        if st.button("Show it on a sample photo", icon=":material/image:"):
            library.choose("photos", CROWDED_PHOTO)
            chosen = library.chosen()
            on_photo = traced(chosen, work.recipe, chosen.flat, work.trace.draw)
            self._try(on_photo, next(each for each in self.presets(on_photo) if each.label == tried.label))
