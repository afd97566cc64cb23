"""The pipeline that the command line has named, as the visitor has tuned it.

A link holds only changes to its arguments. No page, link or upload can name code to load.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from augscope.core.errors import AugscopeError, RecipeError
from augscope.interop.pipelines import Pipeline, Tuning
from augscope.launch.served import SERVED_RECIPE
from augscope.ui.session.stored import Stored


class _StoredTuning(Stored[Tuning]):
    def describe(self, before: Tuning, after: Tuning) -> str:
        return ", ".join(before.differences(after))


TUNING = _StoredTuning("pipeline", Tuning(), kept_for="Recipe")


def pipeline() -> Pipeline:
    """Return the visitor's pipeline, from its file as that now stands. A mistake in the code is a CodeError."""
    return TUNING.value.applied(Pipeline.of(SERVED_RECIPE.code))


def code_state() -> str:
    """Return a text that changes whenever the pipeline's code is saved with a change."""
    try:
        return Pipeline.of(SERVED_RECIPE.code).source.digest
    except (AugscopeError, OSError) as error:
        return str(error)


def adopt(tuned: Any) -> None:
    """Make another setting of the pipeline the visitor's own."""
    TUNING.set(Tuning.of(tuned))


def from_link(document: Mapping[str, Any]) -> Pipeline:
    """Return the pipeline with the changes that a link holds."""
    if SERVED_RECIPE.code is None:
        raise RecipeError("it is a setting of a pipeline, and the app was started with none")
    return Tuning(**document).applied(Pipeline.of(SERVED_RECIPE.code))
