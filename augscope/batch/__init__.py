"""Writing an augmented set to a folder. See docs/apply.md."""

from augscope.batch.running import Applied, apply_recipe, preview_notices

__all__ = ["Applied", "apply_recipe", "preview_notices"]
