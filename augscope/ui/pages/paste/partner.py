"""The control that picks the sample to mix with."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from augscope.core.device import Device
from augscope.core.errors import RecipeError
from augscope.core.parameters import Choice
from augscope.core.settings import Settings
from augscope.recipe import Recipe
from augscope.recipe.partners import Partners
from augscope.steps import Paste, Step
from augscope.ui.session.library import VIEW_POSITION, Selection
from augscope.ui.session.stored import Section, Stored
from augscope.ui.widgets.picker import short_names

_LISTED = 100
"""Partners listed on each side of the sample in view."""

_RANDOM = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class _SampleName(Choice):
    """Its options depend on the dataset, so the section that shows it supplies them."""

    def _check(self, value: Any) -> str:
        return str(value)


class PartnerChoice(Settings):
    """The first sample that the one in view is mixed with."""

    name: Annotated[
        str,
        _SampleName(
            label="Partner",
            help="Regions are cut from it. CutMix and the mosaic draw partners, so they go to a draw that has it.",
            options={},
        ),
    ] = _RANDOM


def partner_section(chosen: Selection, stored: Stored[Any]) -> Section:
    """Offer the other samples of the chosen one's split."""
    dataset, step = chosen.partners(), stored.value
    members = _partners(chosen).pool(chosen.flat)
    at = bisect_left(members, chosen.index)
    near = [dataset.names[index] for index in members[max(0, at - _LISTED) : at + _LISTED] if index != chosen.index]
    if isinstance(step, Paste):
        first = _first_source(step)
        now, save = first if isinstance(first, str) else _RANDOM, partial(_paste_from, stored)
        options = {_RANDOM: "Drawn at random"} | short_names(list(dict.fromkeys([*near, now] if now else near)))
    else:
        now, save = drawn_partner(chosen, step), partial(_go_to_draw, chosen, step)
        options = short_names(list(dict.fromkeys([*near, now])))
    return Section("partner", PartnerChoice(name=now), save, None, {"name": {"options": options}})


def drawn_partner(chosen: Selection, step: Step) -> str:
    """Return the name of a step's first partner in the draw in view."""
    return chosen.partners().names[_drawn(chosen, step, VIEW_POSITION.value.draw, 1)[0]]


def _partners(chosen: Selection) -> Partners:
    return Partners(chosen.partners(), image=False, mask=False)


def _drawn(chosen: Selection, step: Step, first: int, count: int) -> list[int]:
    """The index of the first partner in some draws."""
    dice = Recipe(steps=[step], seed=VIEW_POSITION.value.seed).dice(0, chosen.name, first, count)
    uniforms = step.choose(chosen.flat, dice, Device())["partners"]
    return _partners(chosen).indices(chosen.flat, uniforms[:, :1])[:, 0].tolist()


def _go_to_draw(chosen: Selection, step: Step, name: str) -> None:
    dataset = chosen.partners()
    wanted, count = dataset.positions.get(name), len(_partners(chosen).pool(chosen.flat)) + 100
    for first in range(VIEW_POSITION.value.draw, VIEW_POSITION.value.draw + 30 * count, count):
        if wanted in (drawn := _drawn(chosen, step, first, count)):
            VIEW_POSITION.update(draw=first + drawn.index(wanted))
            return
    raise RecipeError(f"No draw has {name} as its partner.")


def _first_source(step: Paste) -> int | str | None:
    return next((region.source for region in step.regions if region.source != 0), None)


def _paste_from(stored: Stored[Paste], name: str) -> None:
    """Cut the first partner's regions from another sample. With no such region, add the example one."""
    first, regions, source = _first_source(stored.value), stored.value.regions, name or 1
    if first is None:
        regions, first = (*regions, stored.initial.regions[1]), stored.initial.regions[1].source
    stored.update(regions=[each.but(source=source) if each.source == first else each for each in regions])
