"""Writing an augmented dataset to a folder. See docs/apply.md."""

from augscope.batch.applying import Applied, apply_recipe, preview_notices

__all__ = ["Applied", "apply_recipe", "preview_notices"]
