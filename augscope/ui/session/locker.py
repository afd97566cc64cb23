"""What the server keeps for a browser, whatever its tabs do: its uploads and its recipe."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from augscope.core.settings import Settings
from augscope.launch.served import KEEP_VARIABLE, USUAL_KEEP_MINUTES
from augscope.ui.runtime.server import GRACE_SECONDS
from augscope.ui.session.uploads import Uploads

_lockers: dict[str, Locker] = {}
_register = threading.RLock()


class Locker:
    """All the tabs of one browser share this, and nobody else can reach it.

    Attributes
    ----------
    uploads : Uploads
        The visitor's dataset and predictions.
    field : Uploads
        Images from where their model must work.
    kept : dict
        The latest value of each `Stored` setting that is kept, by its name.
    clearings : int
        How often it has been emptied, by which a tab learns that another has done so.
    lock : RLock
        Is held while the files change.
    """

    def __init__(self) -> None:
        self.uploads = Uploads()
        self.field = Uploads()
        self.kept: dict[str, Settings] = {}
        self.clearings = 0
        self.lock = threading.RLock()
        self.connections = 0
        self.left_at = time.monotonic()

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to remove."""
        return not (self.uploads.value or self.field.value or self.kept)

    def clear(self) -> None:
        """Delete everything."""
        with self.lock:
            self.uploads.delete()
            self.field.delete()
            self.kept = {}
            self.clearings += 1


def kept_minutes() -> float:
    """Return for how long a locker is kept after its browser's last tab has closed."""
    return float(os.environ.get(KEEP_VARIABLE) or USUAL_KEEP_MINUTES)


def locker_of(browser: str) -> Locker:
    """Return the locker of the browser with that secret."""
    with _register:
        if browser not in _lockers:
            _lockers[browser] = Locker()
        return _lockers[browser]


@contextmanager
def connected(browser: str) -> Iterator[None]:
    """Keep a browser's locker at hand while one of its pages is connected."""
    with _register:
        locker = locker_of(browser)
        locker.connections += 1
    try:
        yield
    finally:
        with _register:
            locker.connections -= 1
            locker.left_at = time.monotonic()


def tidy() -> None:
    """Give up the memory of browsers that have left, and delete the files of those that have not come back in time."""
    for browser, locker in list(_lockers.items()):
        if locker.connections:
            continue
        with locker.lock:
            with _register:
                away = 0 if locker.connections else time.monotonic() - locker.left_at
                has_expired = away > max(60 * kept_minutes(), GRACE_SECONDS)
                if has_expired:
                    del _lockers[browser]
            if has_expired:
                locker.clear()
            elif away > GRACE_SECONDS:
                locker.uploads.put_away()
                locker.field.put_away()


def clear_all() -> None:
    """Delete every browser's files."""
    for locker in list(_lockers.values()):
        locker.clear()
