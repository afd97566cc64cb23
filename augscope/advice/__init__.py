"""Which augmentation to use, and how strongly, from images of the place where the model must work."""

from augscope.advice.gaps import Gap
from augscope.advice.suggesting import suggest
from augscope.advice.suggestion import Suggestion

__all__ = ["Gap", "Suggestion", "suggest"]
