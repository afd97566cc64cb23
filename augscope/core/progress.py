"""How long work says how far it is."""

from __future__ import annotations

import inspect
from collections.abc import Callable

Progress = Callable[[int, int, str], object]
"""Called with how much is done, the total (0 where unknown), and what is being done. It may raise to stop the work."""


def silent(done: int, total: int, what: str) -> None:
    """Report to nobody."""


def as_progress(callback: Callable[..., object] | None) -> Progress:
    """Return a user's callback as a `Progress`. It may be None, or take only the two numbers."""
    if callback is None:
        return silent
    try:
        inspect.signature(callback).bind(0, 0, "")
    except TypeError:
        return lambda done, total, what: callback(done, total)
    except ValueError:  # Some built-in functions have no signature.
        pass
    return callback
