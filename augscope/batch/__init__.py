"""Writing an augmented set to a folder. See docs/apply.md."""

from augscope.batch.running import Applied, apply_recipe

__all__ = ["Applied", "apply_recipe"]
