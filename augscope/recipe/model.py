"""The recipe, and its JSON form."""

from __future__ import annotations

import json
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from augscope import limits
from augscope.device import Device
from augscope.dice import Dice
from augscope.errors import RecipeError
from augscope.interop import ultralytics
from augscope.parameters import Choice, Kind, Number, mistake
from augscope.plan import Original
from augscope.recipe.partners import Partners
from augscope.recipe.planner import Planner
from augscope.recipe.traces import Trace, trace_of
from augscope.sample import Dataset, Sample, SampleList
from augscope.settings import Settings, unknown
from augscope.steps import STEPS, Step

VERSION = 1
"""The newest recipe format that this release reads, and the one that it writes."""

_log = logging.getLogger("augscope")
_DRAW = Number(label="Draw", help="", low=0, high=2**62, whole=True, drawn=False)


def step_from_dict(values: Mapping[str, Any]) -> Step:
    """Build a step from its entry in a recipe file."""
    op = values.get("op")
    if op is None:
        raise RecipeError("op is missing")
    if not isinstance(op, str) or op not in STEPS:
        raise RecipeError(unknown("op", op, STEPS))
    return STEPS[op](**{str(name): value for name, value in values.items() if name != "op"})


@dataclass(frozen=True, kw_only=True)
class _Steps(Kind):
    def _check(self, value: Any) -> tuple[Step, ...]:
        if not isinstance(value, list | tuple) or len(value) > limits.MAX_STEPS:
            raise mistake(f"a list of at most {limits.MAX_STEPS} steps", value)
        steps = []
        for number, step in enumerate(value, 1):
            if not isinstance(step, Step | Mapping):
                raise RecipeError(f"step {number} {mistake('an object with an op', step)}")
            try:
                steps.append(step if isinstance(step, Step) else step_from_dict(step))
            except RecipeError as error:
                op = next((f" ({op})" for op in STEPS if op == dict(step).get("op")), "")
                raise RecipeError(f"step {number}{op}: {error}") from None
        return tuple(steps)


class Recipe(Settings):
    """A chain of steps. It is immutable and picklable, and holds no random state.

    Examples
    --------
    >>> recipe = Recipe(steps=[{"op": "grid_mask", "tile": [32, 96]}], seed=7)
    >>> augmented = recipe(dataset[0], draw=epoch, dataset=dataset)  # doctest: +SKIP
    """

    steps: Annotated[tuple[Step, ...], _Steps(label="Steps", help="Applied in order.")] = ()
    seed: Annotated[
        int,
        Number(label="Seed", help="Fixes every draw.", low=-(2**63), high=2**64, step=1, whole=True, drawn=False),
    ] = 0
    min_visible: Annotated[
        float,
        Number(
            label="Drop objects visible up to",
            help="An object whose visible share is at or below this is dropped from the labels.",
            low=0,
            high=1,
            drawn=False,
        ),
    ] = 0.0
    visible_by: Annotated[
        str,
        Choice(
            label="Measure visible share by",
            help="The object's box; its own mask, where the labels have one; or, as YOLO does, the area of its new "
            "upright box, in which a turned box is cut to the image after it is enclosed.",
            options={"box": "Box", "mask": "Own mask", "bounds": "New box"},
        ),
    ] = "box"
    min_size: Annotated[
        float,
        Number(
            label="Drop objects thinner than",
            help="An object whose box is narrower or lower than this many pixels is dropped from the labels.",
            low=0,
            high=1e6,
            usual=(0, 32),
            step=1,
            drawn=False,
        ),
    ] = 0.0
    box_from: Annotated[
        str,
        Choice(
            label="A moved box encloses",
            help="Its own moved corners, which loosens a turned box, or its object's outline where it has one.",
            options={"corners": "Its corners", "outline": "The outline"},
        ),
    ] = "corners"

    @model_validator(mode="after")
    def _few_enough_sources(self) -> Self:
        sources = math.prod(1 + step.partner_count for step in self.steps if step.enabled)
        if sources > limits.MAX_SOURCES:
            raise ValueError(f"steps would read {sources:,} pictures a draw, past the limit of {limits.MAX_SOURCES}")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recipe:
        """Read a recipe file, or Ultralytics' settings, of which each that is not followed is logged as a warning.

        A mistake raises a RecipeError that names the file, the step and the field.
        """
        with Path(path).open("rb") as file:
            recipe, notes = cls.from_file(str(path), file.read(limits.MAX_RECIPE_BYTES + 1))
        for note in notes:
            _log.warning("%s: %s", path, note)
        return recipe

    @classmethod
    def from_file(cls, name: str, content: bytes) -> tuple[Recipe, list[str]]:
        """Read what `load` reads from a file's name and content. Also return a sentence for each unfollowed setting."""
        try:
            try:
                return cls.from_json(content), []
            except RecipeError:
                if len(content) > limits.MAX_RECIPE_BYTES or not ultralytics.recognises(name, content):
                    raise
            settings = ultralytics.parse(content)
            return cls.from_dict(ultralytics.recipe_document(settings)), list(ultralytics.unfollowed(settings))
        except RecipeError as error:
            raise RecipeError(f"{name}: {error}") from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Recipe:
        """Read a recipe from the content of its file."""
        if len(text) > limits.MAX_RECIPE_BYTES:
            raise RecipeError(f"a recipe may hold at most {limits.MAX_RECIPE_BYTES:,} bytes")
        try:
            return cls.from_dict(json.loads(text))
        except RecipeError:
            raise
        except RecursionError:
            raise RecipeError("not a recipe: its JSON is nested too deeply") from None
        except ValueError as error:
            raise RecipeError(f"not valid JSON: {error}") from None

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Recipe:
        """Read a recipe from its parsed JSON."""
        if not isinstance(document, Mapping) or not ({"steps", "version"} & document.keys()):
            raise RecipeError('not a recipe: expected a JSON object with a list of "steps"')
        values = dict(document)
        version = values.pop("version", 1)
        if isinstance(version, bool) or not isinstance(version, int | float) or version < 1 or version % 1:
            raise RecipeError(f"version {mistake('a whole number from 1', version)}")
        if version > VERSION:
            raise RecipeError(
                f"version {version} is newer than this augscope reads (up to {VERSION}): upgrade augscope"
            )
        recipe = cls(**values)
        if "steps" not in values:
            raise RecipeError("steps is missing")
        return recipe

    def to_dict(self) -> dict[str, Any]:
        """Return the recipe as its file holds it, with every field written out."""
        options = {name: value for name, value in self if name != "steps"}
        return {"version": VERSION, **options, "steps": [step.to_dict() for step in self.steps]}

    def to_json(self) -> str:
        """Return the text of the recipe's file, a step a line."""
        document = self.to_dict()
        steps = ",".join(f"\n    {json.dumps(step, ensure_ascii=False)}" for step in document.pop("steps"))
        return f'{json.dumps(document)[:-1]}, "steps": [{steps}\n]}}\n'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recipe's file."""
        Path(path).write_text(self.to_json(), encoding="utf-8")

    @property
    def active_steps(self) -> list[Step]:
        """The steps that are switched on."""
        return [step for step in self.steps if step.enabled]

    @property
    def is_random(self) -> bool:
        """Whether two draws can differ."""
        return any(step.is_random for step in self.active_steps)

    def up_to(self, count: int) -> Self:
        """Return the recipe with only its first `count` steps on. They make the same draws as before."""
        return self.but(steps=[*self.steps[:count], *(step.but(enabled=False) for step in self.steps[count:])])

    def executed(self, *, labels_only: bool = False) -> Recipe:
        """Return what is planned in its place: itself, or for a foreign pipeline one opaque step."""
        return self

    def narrowed(self, sample: Sample) -> tuple[Sample, list[str]]:
        """Return a sample without the labels that the recipe cannot move, and the kinds of any such."""
        return sample, []

    def keeps(self, xyxy: NDArray[np.float64], visible: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Tell which objects keep their labels, from their boxes and visible shares."""
        kept = visible > self.min_visible
        if self.min_size:
            kept &= np.minimum(xyxy[:, 2] - xyxy[:, 0], xyxy[:, 3] - xyxy[:, 1]) >= self.min_size - 1e-9
        return kept

    def dice(self, index: int, name: str, first: int = 0, count: int = 1) -> Dice:
        """Return the randomness of step `index` on the sample `name`.

        It is keyed by how many steps of the same kind come before, not by `index`, so that adding, moving or switching
        off other steps leaves this one's draws alone.
        """
        op = self.steps[index].op
        earlier = sum(step.op == op for step in self.steps[:index])
        return Dice.of(self.seed, name, op, earlier, first=first, count=count)

    def trace(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Trace:
        """Run one draw as calling the recipe does, and keep every stage and every lost object."""
        return self._trace(sample, draw, dataset, device, keep_stages=True)

    def _trace(
        self, sample: Sample, draw: int, dataset: Sequence[Sample] | None, device: Device | str, keep_stages: bool
    ) -> Trace:
        try:
            draw = _DRAW.check(draw)
        except ValueError as error:
            raise RecipeError(f"draw {error}") from None
        if dataset is not None and not isinstance(dataset, Dataset):
            dataset = SampleList(dataset)
        # Partners are read as fully as the sample was.
        image = sample.image.shape[-1] > 0
        mask = image or sample.mask is not None or any(step.needs_mask for step in self.active_steps)
        partners, device = (
            Partners(dataset, image=image, mask=mask),
            Device.named(device) if isinstance(device, str) else device,
        )
        return trace_of(self, Planner(self, Original(sample), partners, device, draw, keep_stages=keep_stages))

    def __call__(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Sample:
        """Augment a sample.

        Parameters
        ----------
        sample : Sample
        draw : int
            Which of the sample's draws to make; in training, the epoch.
        dataset : sequence of Sample
            Where steps that mix samples find their partners.
        device : "cpu", "gpu" or "auto"
            Where the operators run. The result is the same, and is on the host.

        Returns
        -------
        Sample
            Its image and mask are its own, contiguous and writable. `Sample.weights` has the mixing weights.
        """
        result = self._trace(sample, draw, dataset, device, keep_stages=False).result
        return result.but(image=_own(result.image, sample.image), mask=_own(result.mask, sample.mask))


def left_out(kinds: Iterable[str]) -> list[str]:
    """Return a sentence on the kinds of label that `Recipe.narrowed` has taken away, if there are any."""
    names = " or ".join(sorted(set(kinds)))
    return [f"The pipeline takes no {names}, so its results have none."] if names else []


def _own(array: Any, original: Any) -> Any:
    if array is None or (array.flags.owndata and array.flags.writeable and array is not original):
        return array
    return np.array(array, order="C")
