"""The Many draws tab."""

from collections.abc import Callable

from augscope.recipe import Recipe
from augscope.ui.compute import Work


def many_draws_tab(work: Work, adopt: Callable[[Recipe], None]) -> None:
    """Show what the draw's recipe does over many draws. `adopt` makes another recipe the page's own."""
