"""What an exercise is, which controls it holds still, and how a setting is measured against its goals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from augscope.core.errors import AugscopeError
from augscope.core.metrics import Metric
from augscope.core.parameters import parameters
from augscope.core.progress import Progress, silent
from augscope.core.sample import Split
from augscope.core.settings import Settings
from augscope.recipe import Augmenter, Recipe
from augscope.recipe.ultralytics.keys import added_steps, keys_of
from augscope.statistics import Limit, Statistics, measure
from augscope.statistics.metrics import metric_named
from augscope.ui.session.edits import Edits
from augscope.ui.session.library import Selection, VisitorDataset
from augscope.ui.session.stored import Section, Stored
from augscope.ui.tabs.linked_recipe import LinkedRecipe, linked_document

MOST_GOALS = 4
MOST_DRAWS = 1000
LONGEST_TASK = 600

KINDS_OF_STEPS = "mode"
"""The key of the steps' kinds and order. It is also the field with which a page chooses among its kinds of step."""


def _known_metric(key: str) -> str:
    try:
        return metric_named(key).key
    except AugscopeError as error:
        raise ValueError(str(error)) from None


class ExerciseGoal(Settings):
    """A bound on a metric, which may be one class's, as "lost[cat]" is."""

    metric: Annotated[str, AfterValidator(_known_metric)]
    at_least: bool
    bound: Annotated[float, Field(allow_inf_nan=False)]

    @property
    def measured(self) -> Metric:
        """The metric itself."""
        return metric_named(self.metric)

    def is_met_by(self, value: float) -> bool:
        """Judge a value by the digits that are shown of it. One that could not be measured meets nothing."""
        rounded = self.measured.unit.rounded
        return Limit(self.metric, rounded(self.bound), self.at_least).holds(rounded(value))

    def __str__(self) -> str:
        return str(Limit(self.metric, self.bound, self.at_least))


class Exercise(Settings):
    """A task for one page.

    Attributes
    ----------
    page : str
        That page's title.
    start : Recipe or Pipeline
        The setting to begin with. Its seed is that of every check, so that all students get the same numbers.
    free : tuple of str
        The keys of the controls that may move, as `controls_of` has them.
    dataset, split, sample, frame, edits, draws
        What is measured, wherever the student is looking: one sample if it is named, and one frame of each.
    begun : bool
        Whether the page has taken the start, so that a reload keeps the student's own values.
    """

    page: str = ""
    task: Annotated[str, Field(max_length=LONGEST_TASK)] = ""
    start: Annotated[Augmenter | None, LinkedRecipe(label="Start", unset="none")] = None
    goals: Annotated[tuple[ExerciseGoal, ...], Field(max_length=MOST_GOALS)] = ()
    free: tuple[str, ...] = ()
    dataset: str = "photos"
    split: Split | None = None
    sample: str | None = None
    frame: Annotated[int | None, Field(ge=0)] = None
    edits: Edits = Edits()
    draws: Annotated[int, Field(ge=1, le=MOST_DRAWS)] = 100
    begun: bool = False

    def to_dict(self) -> dict[str, Any]:
        plain = self.model_dump(mode="json", exclude={"start", "edits"})
        return plain | {"start": linked_document(self.start), "edits": self.edits.to_dict()}

    @property
    def fixed(self) -> dict[str, RecipeControl]:
        """The controls that may not move, with their values."""
        controls = {} if self.start is None else controls_of(self.start)
        return {key: control for key, control in controls.items() if key not in self.free or key == KINDS_OF_STEPS}

    def moved_in(self, recipe: Augmenter) -> list[str]:
        """Name the fixed controls that a recipe has changed all the same, as a preset or Undo can."""
        now = controls_of(recipe)
        moved = {key: control.label for key, control in self.fixed.items() if now.get(key) != control}
        return [moved[KINDS_OF_STEPS]] if KINDS_OF_STEPS in moved else list(moved.values())

    def locking(self, sections: Sequence[Section]) -> list[Section]:
        """Return a page's sections with the fixed controls locked."""
        fixed = self.fixed

        def locked(settings: Settings) -> list[str]:
            return [name for name in parameters(type(settings)) if _key_of(settings, name) in fixed]

        return [replace(section, locked=locked(section.settings)) for section in sections]

    def is_about(self, in_view: VisitorDataset) -> bool:
        """Tell whether a dataset is the one to measure."""
        has_split = self.split is None or self.split in in_view.members
        return in_view.name == self.dataset and has_split and self.sample in (None, *in_view.positions)

    def measure(self, recipe: Augmenter, in_view: VisitorDataset, progress: Progress = silent) -> Statistics:
        """Measure a setting on the exercise's own samples and draws."""
        own = replace(in_view, edits=self.edits, frame=self.frame, split=self.split)
        indices = own.indices if self.sample is None else [own.positions[self.sample]]
        dataset = Selection(own, indices[0]).partners(flat=False)
        seeded = recipe if self.start is None else recipe.but(seed=self.start.seed)
        return measure(seeded, dataset, draws=self.draws, indices=indices, progress=progress)


EXERCISE = Stored("exercise", Exercise(), undoable=False)


def exercise_of(page: str) -> Exercise | None:
    """Return the visitor's exercise, if it is a whole one and for the page of that title."""
    exercise = EXERCISE.value
    return exercise if exercise.page == page and exercise.start is not None and exercise.goals else None


class RecipeControl(NamedTuple):
    """What a parameter is called, and its value in each step that has it."""

    label: str
    values: list[Any]


def controls_of(recipe: Augmenter) -> dict[str, RecipeControl]:
    """Return all that can be changed in a recipe but its seed. A step's parameter has the key ``OP.FIELD``.

    Ultralytics' keys stand in for the steps that they describe.
    """
    keys = keys_of(recipe)
    steps = [recipe.steps[at] for at in added_steps(recipe)] if isinstance(recipe, Recipe) else recipe.steps
    controls = {KINDS_OF_STEPS: RecipeControl("the steps", [step.op for step in steps])}
    owners: list[tuple[Settings, str]] = [(step, f"{step.title}: " if len(recipe.steps) > 1 else "") for step in steps]
    if keys is not None:
        owners.append((keys, ""))
    for owner, prefix in [*owners, (recipe, "")]:
        for name, kind in parameters(type(owner)).items():
            if name not in ("steps", "seed", "settings_file"):
                control = controls.setdefault(_key_of(owner, name), RecipeControl(prefix + (kind.label or name), []))
                control.values.append(getattr(owner, name))
    return controls


def _key_of(owner: Settings, name: str) -> str:
    op = getattr(owner, "op", None)
    return name if op is None else f"{op}.{name}"
