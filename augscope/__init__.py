"""Check your labels and your training code, and choose augmentations and NMS thresholds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augscope.advice import suggest
    from augscope.audit import audit
    from augscope.core.boxes import Boxes
    from augscope.core.errors import AugscopeError, DataError, RecipeError
    from augscope.core.findings import Finding
    from augscope.core.sample import Dataset, Sample
    from augscope.core.shapes import Skeleton
    from augscope.drawing.notebook import show
    from augscope.formats import load_dataset
    from augscope.interop.pipelines import Pipeline
    from augscope.recipe import Recipe
    from augscope.recipe.batches import Batch, render_batch
    from augscope.repair import fix
    from augscope.statistics import score_masks, tune_thresholds

__all__ = [
    "AugscopeError",
    "Batch",
    "Boxes",
    "DataError",
    "Dataset",
    "Finding",
    "Pipeline",
    "Recipe",
    "RecipeError",
    "Sample",
    "Skeleton",
    "audit",
    "fix",
    "load_dataset",
    "render_batch",
    "score_masks",
    "show",
    "suggest",
    "tune_thresholds",
]

_HOMES = {
    "advice": ("suggest",),
    "audit": ("audit",),
    "core.boxes": ("Boxes",),
    "core.errors": ("AugscopeError", "DataError", "RecipeError"),
    "core.findings": ("Finding",),
    "formats": ("load_dataset",),
    "interop.pipelines": ("Pipeline",),
    "drawing.notebook": ("show",),
    "recipe": ("Recipe",),
    "recipe.batches": ("Batch", "render_batch"),
    "core.sample": ("Dataset", "Sample"),
    "core.shapes": ("Skeleton",),
    "repair": ("fix",),
    "statistics": ("score_masks", "tune_thresholds"),
}


def __getattr__(name: str) -> Any:
    """Import a name when it is first used, so that reading a dataset does not wait for Numba."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
