"""The user's own pipeline, run as it is. No library that it may be written in is imported before it is met."""

from augscope.interop.pipelines.pipeline import Pipeline, Transform, as_recipe, up_to
from augscope.interop.pipelines.returned import Returned

__all__ = ["Pipeline", "Returned", "Transform", "as_recipe", "up_to"]
