"""The user's own pipeline, run as it is. No library that it may be written in is imported before it is met."""

from augscope.interop.pipelines.pipeline import Pipeline, as_recipe, code_reference
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.transform import Transform
from augscope.interop.pipelines.tuning import Tuning
from augscope.interop.pipelines.writing import changed_calls

__all__ = ["Pipeline", "Returned", "Transform", "Tuning", "as_recipe", "changed_calls", "code_reference"]
