"""See what an augmentation or a suppression does to your own images and labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augscope.audit import audit
    from augscope.boxes import Boxes
    from augscope.errors import AugscopeError, DataError, RecipeError
    from augscope.formats import load_dataset
    from augscope.interop.pipelines import Pipeline
    from augscope.notebook import show
    from augscope.recipe import Recipe
    from augscope.recipe.batches import Batch, render_batch
    from augscope.sample import Dataset, Sample
    from augscope.shapes import Skeleton

__all__ = [
    "AugscopeError",
    "Batch",
    "Boxes",
    "DataError",
    "Dataset",
    "Pipeline",
    "Recipe",
    "RecipeError",
    "Sample",
    "Skeleton",
    "audit",
    "load_dataset",
    "render_batch",
    "show",
]

_HOMES = {
    "audit": ("audit",),
    "boxes": ("Boxes",),
    "errors": ("AugscopeError", "DataError", "RecipeError"),
    "formats": ("load_dataset",),
    "interop.pipelines": ("Pipeline",),
    "notebook": ("show",),
    "recipe": ("Recipe",),
    "recipe.batches": ("Batch", "render_batch"),
    "sample": ("Dataset", "Sample"),
    "shapes": ("Skeleton",),
}


def __getattr__(name: str) -> Any:
    """Import a name when it is first used, so that reading a dataset does not wait for Numba."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
